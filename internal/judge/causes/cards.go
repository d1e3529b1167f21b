package causes

import (
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/results"
)

const fixCable = "Check its cable, its port of the switch and the subnet manager; ibstat shows its state."

// Failed reports whether NCCL lacks a card that shows by itself that it was meant to work.
// A port that is down and has never had a link may have no cable on purpose.
func Failed(c results.Card) bool {
	return c.Unused == results.UnusedDown && (c.State != results.Down || c.Downed > 0 || c.Named)
}

// bestRates returns, by name, the highest rate at which any host uses a card.
func bestRates(machines []results.Machine) map[string]float64 {
	rates := map[string]float64{}
	for _, c := range lists.FlatMap(machines, results.Machine.UsedCards) {
		rates[c.Name] = max(rates[c.Name], c.Gbits)
	}
	return rates
}

// kept words why NCCL cannot use any card, and the fix.
var kept = map[string][2]string{
	results.UnusedNoDevice: {"cannot open the cards' files in /dev/infiniband", "Give the container those devices."},
	results.UnusedNoVerbs:  {"cannot load libibverbs", "Install rdma-core."},
	results.UnusedExcluded: {"is kept from all cards by NCCL_IB_HCA", "Name the cards in it as ibstat does."},
}

func checkCards(add recorder, m results.Machine, elsewhere map[string]float64) {
	fastest := 0.0
	for _, c := range usedRDMA(m) {
		fastest = max(fastest, c.Gbits)
	}
	for _, c := range m.Cards {
		name, usual := "card "+c.Name+" on "+m.Host, elsewhere[c.Name]
		if c.Unused == "" {
			usual = max(usual, fastest)
			checkPCIe(add, name, c.PCIe, true) // a card does not lower its link to save power
		}
		switch down := c.State != "" && c.State != results.Active; {
		case Failed(c) && c.State != results.Down:
			add(fixCable, "%s has a link, but is in the state %s", name, c.State)
		case Failed(c):
			add(fixCable, "%s is down, %s", name, map[bool]string{true: "and has had a link before", false: "and NCCL_IB_HCA names it"}[c.Downed > 0])
		case down && usual > 0:
			add(fixCable, "%s is down, and other hosts use theirs", name)
		case 0 < c.Gbits && c.Gbits < usual && (c.Unused == "" || c.Unused == results.UnusedSpare):
			add(fixCable, "%s runs at %g Gbit/s, where others have %g", name, c.Gbits, usual)
		}
	}
}

func usedRDMA(m results.Machine) []results.Card {
	return lists.Where(m.UsedCards(), func(c results.Card) bool { return c.Kind != results.Socket })
}

// checkAccess finds a host whose cards work, and whose NCCL has none of them.
func checkAccess(add recorder, m results.Machine) {
	for _, same := range lists.GroupBy(m.Cards, func(c results.Card) string { return c.Unused }) {
		active := lists.Where(same, func(c results.Card) bool { return c.State == results.Active })
		if why, known := kept[same[0].Unused]; known && usedRDMA(m) == nil && active != nil {
			add(why[1], "NCCL on %s %s, so it takes sockets and not %s", m.Host, why[0], strings.Join(lists.Map(active, func(c results.Card) string { return c.Name }), ", "))
		}
	}
}
