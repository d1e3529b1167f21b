package normal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/results"
)

const (
	// perGbit is the bus bandwidth in GB/s that a card gives for each Gbit/s: 24 for 200 (nccl-tests issue 119).
	perGbit = 24.0 / 200
	// fabricShare of that is still normal, since switches and distance take their part.
	fabricShare = 0.8
	// A ring fills its links from bytesPerRank for each rank, and from largeBytes in all.
	bytesPerRank, largeBytes = 32 << 20, 128 << 20
)

// The collectives that a ring makes at the cards' rate. On few hosts a tree can pass it.
var ringed = []*collective.Collective{collective.AllReduce, collective.AllGather, collective.ReduceScatter}

// betweenHosts holds a part of a job to its best equipped host, so that a card that is
// down or slow does not lower the figure that it is to be found by.
func (t table) betweenHosts(run *runs.Run, gpu string, part []results.Rank) source {
	if strings.HasPrefix(model(gpu), "GB") {
		return nothing("hosts that NVLink may join")
	} else if run.Environment.Machines == nil {
		return nothing("several hosts in a file that does not record their cards")
	}
	inJob, inPart := lists.Index(run.Environment.Ranks, hostOf), lists.Index(part, hostOf)
	var best Figure
	gpus := len(inPart[part[0].Host])
	for _, m := range run.Environment.Machines {
		own, all := len(inPart[m.Host]), len(inJob[m.Host])
		if own == 0 {
			continue
		} else if own != gpus {
			return nothing("hosts with unequal numbers of ranks")
		}
		// Parts run at the same time, and share the cards.
		if cards, gbs := capacity(m, all); gbs*float64(own)/float64(all) > best.GBs {
			best.GBs, best.Of = gbs*float64(own)/float64(all), fmt.Sprintf("hosts with %s of %g Gbit/s", units.Count(len(cards), "card"), cards[0].Gbits)
		}
	}
	least := max(largeBytes, bytesPerRank*int64(len(part)))
	return func(row *runs.Row) (Figure, string) {
		f, within := best, t[line{model(gpu), gpus, collective.AllGather.Name, false}] // the ring goes through each host too
		switch {
		case f.GBs == 0:
			return f, "hosts that have no RDMA card with a known rate"
		case !slices.Contains(ringed, collective.Find(row.Collective)):
			return f, "this collective between hosts"
		case curve{{least, 1}}.at(row.Bytes) == 0:
			return f, fmt.Sprintf("sizes under %s on %d ranks between hosts", units.Exact(least), len(part))
		case gpus > 1 && within.at(row.Bytes) == 0:
			return f, fmt.Sprintf("hosts with %d × %s", gpus, gpu)
		case gpus > 1:
			f.GBs = min(f.GBs, within.at(row.Bytes))
		}
		f.Floor = fabricShare * f.GBs
		// There NCCL takes trees, or rings that close badly, and a healthy job may get half of the cards' rate.
		if len(inPart) < 4 && gpus > 1 && stats.BusBW(row.Row) < f.Floor && peak(row, curve{{least, f.GBs}}) > 1.0/3 && causes.OfRow(row, false) == nil {
			return f, "two or three hosts that are under their cards' rate and report no fault"
		}
		return f, ""
	}
}

// capacity returns the cards that some GPUs of a host should send through, the fastest first, and their bus
// bandwidth. They include those that have failed, and those that NCCL is kept from as a whole.
func capacity(m results.Machine, gpus int) (cards []results.Card, gbs float64) {
	cards = lists.Where(m.Cards, func(c results.Card) bool {
		return c.Kind != results.Socket && (causes.Failed(c) || c.Gbits > 0 && c.Unused != results.UnusedSpare && c.Unused != results.UnusedExcluded)
	})
	slices.SortStableFunc(cards, func(a, b results.Card) int { return cmp.Compare(b.Gbits, a.Gbits) })
	if len(cards) == 0 || cards[0].Gbits == 0 {
		return nil, 0
	}
	each := 1 // a GPU has one card, or four of AWS's
	if cards[0].Kind == results.EFA {
		each = 4
	}
	cards = cards[:min(len(cards), each*gpus)]
	// The ports of one card share its slot.
	slot := func(c results.Card) string { return cmp.Or(strings.Split(c.PCI, ".")[0], c.Name) }
	for _, ports := range lists.GroupBy(cards, slot) {
		gbs += min(payload(ports[0].PCIe), perGbit*lists.Sum(ports, func(c results.Card) float64 { return cmp.Or(c.Gbits, cards[0].Gbits) }))
	}
	// A GPU that has its CPU on the same chip shows a link of one lane, which it does not use.
	if len(m.GPUs) > 0 && m.GPUs[0].PCIe.MaxWidth > 1 {
		gbs = min(gbs, float64(gpus)*payload(m.GPUs[0].PCIe))
	}
	return cards, gbs
}

// payload returns the GB/s that a PCIe link carries at its best, 24 for 16 lanes of the fourth generation.
func payload(p results.PCIe) float64 {
	if p.MaxGeneration == 0 || p.MaxWidth == 0 {
		return math.Inf(1)
	}
	return math.Ldexp(24.0/16*float64(p.MaxWidth), p.MaxGeneration-4)
}
