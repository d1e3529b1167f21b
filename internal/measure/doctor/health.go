package doctor

import (
	"fmt"
	"os"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/view"
	"yali-bench/results"
)

// warnOfCauses adds what is amiss in the machines and, on GPUs, in this rank's variables.
func (r *Report) warnOfCauses() {
	scope := causes.Scope{Cards: true, NCCL: r.Device == topology.CUDA && r.Ranks[0].NCCL != "", Network: len(r.Machines) > 1}
	found := causes.OfMachines(r.Machines, scope)
	for _, c := range append(found, causes.OfVariables(variables.Recorded(os.Environ(), nil), scope)...) {
		r.add(Finding{Warning, c.Text, c.Fix})
	}
}

// healthTable has a line for each GPU that NVML knows, and for each card that can matter.
func (r *Report) healthTable() view.Table {
	t := view.Table{Columns: view.Left("host", "device", "link", "PCIe", "state")}
	for _, m := range r.Machines {
		for _, g := range m.GPUs {
			links := lists.Optional(g.NVLinks, func(l results.NVLinks) string { return fmt.Sprintf("%d of %d NVLinks", l.Up, l.Up+l.Down) }, "")
			if state := lists.Joined("; ", g.Clocks(), lists.If(g.Celsius > 0, fmt.Sprint(g.Celsius, " °C"))); links+g.PCIe.String()+state != "" {
				t.AddTexts(m.Host, "GPU "+g.PCI, links, g.PCIe.String(), lists.Joined("; ", lists.If(!g.Loaded, "idle"), state))
			}
		}
		for _, c := range lists.Where(m.Cards, func(c results.Card) bool { return c.Kind != results.Socket || len(r.Machines) > 1 }) {
			link := lists.Joined(" ", c.Kind, lists.If(c.Gbits > 0, units.Decimal(c.Gbits)+" Gbit/s"))
			t.AddTexts(m.Host, c.Name, link, c.PCIe.String(), c.State+lists.If(c.Unused != "" && c.Unused != c.State, "; unused: "+c.Unused))
		}
	}
	return t
}
