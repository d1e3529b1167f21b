package causes

import (
	"cmp"
	"slices"

	"yali-bench/results"
)

const (
	fixLinks  = "Check nvidia-smi nvlink -s, and the fabric manager's log."
	fixClocks = "Check its cooling, power and locked clocks with nvidia-smi -q -d PERFORMANCE,CLOCK."
)

// mostLinks returns, by model, the best links that any GPU has to switches. Bridges
// between cards are no measure: a healthy host may have them on some pairs only.
func mostLinks(machines []results.Machine) map[string]results.NVLinks {
	most := map[string]results.NVLinks{}
	for _, m := range machines {
		for _, g := range m.GPUs {
			if l := g.NVLinks; l != nil && l.Switched {
				most[g.Name] = results.NVLinks{Up: max(most[g.Name].Up, l.Up), GBs: max(most[g.Name].GBs, l.GBs)}
			}
		}
	}
	return most
}

// distress are the throttles that a healthy GPU never has. It does reach its power cap.
var distress = []string{"hardware_slowdown", "software_heat", "hardware_heat", "power_brake"}

func checkGPU(add recorder, name string, g results.GPU, others results.NVLinks, wired bool) {
	switch l := cmp.Or(g.NVLinks, new(results.NVLinks)); {
	case g.NVLinks == nil && g.PCIe.MaxWidth == 0: // NVML says nothing of it
	case l.Up < others.Up:
		add(fixLinks, "%s has %d active NVLinks to the switches, where others have %d", name, l.Up, others.Up)
	case wired && l.Down > 0:
		add(fixLinks, "%s has %d of its %d NVLinks down", name, l.Down, l.Up+l.Down)
	case 0 < l.GBs && l.GBs < 0.9*others.GBs:
		add(fixLinks, "%s has an NVLink at %.1f GB/s, where others have %.1f", name, l.GBs, others.GBs)
	}
	checkPCIe(add, name, g.PCIe, g.Loaded)
	// The highest clock is a boost, which a healthy GPU need not hold.
	low := func(now, most int) bool { return g.Loaded && 0 < now && 3*now < 2*most }
	if low(g.SMMHz, g.MaxSMMHz) || low(g.MemoryMHz, g.MaxMemoryMHz) || slices.ContainsFunc(g.Throttles, func(t string) bool { return slices.Contains(distress, t) }) {
		add(fixClocks, "%s is held back (%s)", name, g.Clocks())
	}
}
