package accept

import (
	"cmp"
	"fmt"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/measure/doctor"
	"yali-bench/internal/view"
	"yali-bench/results"
)

// libraries returns the NCCL that a host's ranks load, and their MPI.
func (h *host) libraries() (nccl, mpi string) {
	if h.doctor == nil {
		return "", ""
	}
	return strings.Join(lists.DistinctOf(h.doctor.Ranks, func(r doctor.Rank) string { return r.NCCL }), ", "),
		lists.Optional(h.doctor.MPI, func(m doctor.MPI) string { return m.Library }, "")
}

// machinesTable is only for JSON.
func (t *test) machinesTable() view.Table {
	table := view.Table{Name: "machines"}
	for name := range strings.FieldsSeq("host cpu kernel driver cuda nccl mpi gpus cards") {
		table.Columns = append(table.Columns, view.Column{Name: name})
	}
	for _, h := range t.hosts {
		m := cmp.Or(h.machine, new(results.Machine))
		nccl, mpi := h.libraries()
		table.Add(false, lists.Map([]any{h.Name, h.cpu, m.Kernel, m.Driver, m.CUDA, nccl, mpi, m.GPUs, m.Cards}, func(value any) view.Cell { return view.Cell{Value: value} })...)
	}
	return table
}

// appendix has what each step was held to, and a card for each host.
func (t *test) appendix() view.Document {
	rules := lists.DistinctOf(t.steps, func(s *step) string { return lists.Prefixed(s.name+": ", s.rule) })
	return view.Document{view.Text{Paragraphs: rules}, view.Section{Title: "What each host has", Folded: len(t.hosts) > 64, Blocks: view.Document{view.Facts(lists.Map(t.hosts, (*host).card))}}}
}

func (h *host) card() view.List {
	card, m := view.List{Title: h.Name}, cmp.Or(h.machine, new(results.Machine))
	add := func(name string, texts ...string) {
		card.Items = append(card.Items, view.Item{Name: name, Text: lists.Joined(", ", texts...)})
	}
	nccl, mpi := h.libraries()
	add("Ranks", fmt.Sprint(len(h.Ranks)), lists.If(h.machine == nil, "which reported nothing"))
	for _, same := range lists.GroupBy(m.GPUs, func(g results.GPU) string { return g.Name + g.VBIOS }) {
		add("GPUs", fmt.Sprintf("%d × %s", len(same), same[0].Name), lists.Prefixed("VBIOS ", same[0].VBIOS))
		for _, g := range same {
			card.Items = append(card.Items, view.Item{Name: g.PCI, Text: g.UUID, Code: true})
		}
	}
	add("Driver", m.Driver, lists.Prefixed("CUDA ", m.CUDA))
	describe := func(c results.Card) string {
		return lists.Joined(", ", c.Kind, c.State, lists.If(c.Gbits > 0, units.Decimal(c.Gbits)+" Gbit/s"), lists.Prefixed("firmware ", c.Firmware), lists.If(c.Unused != "", "unused"))
	}
	for _, same := range lists.GroupBy(m.Cards, describe) {
		add("Cards", strings.Join(lists.Map(same, func(c results.Card) string { return c.Name }), " ")+" ("+describe(same[0])+")")
	}
	add("NCCL", nccl)
	add("MPI", mpi)
	add("CPU", h.cpu)
	add("Kernel", m.Kernel)
	return card
}
