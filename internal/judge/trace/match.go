package trace

import (
	"cmp"
	"math"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
)

// A meeting is the traced ranks of a group, whose streams have their calls in common.
type meeting struct {
	ranks   []*rank
	streams []*stream
	whole   bool // no rank of the group is missing
}

// match finds each call in the traces of all who made it. A kernel ends at about the same moment on all
// of them, so the shortest is that of the last to arrive. It is the transfer, and the rest of the others' is waiting.
func (j *job) match() {
	var order []group
	byGroup := map[group]*meeting{}
	for _, r := range j.ranks {
		for _, g := range lists.Without(r.groups(), []group{apart}) {
			if byGroup[g] == nil {
				byGroup[g], order = new(meeting), append(order, g)
			}
			byGroup[g].ranks, byGroup[g].streams = append(byGroup[g].ranks, r), append(byGroup[g].streams, r.streams[g])
		}
	}
	var unlike []string
	for _, g := range order {
		m := byGroup[g]
		size := m.streams[0].ops[0].ranks
		if len(m.ranks) < 2 {
			continue
		} else if size > 0 && len(m.ranks) > size {
			j.note("the traces do not say which ranks make each group of %d, so its waits are unknown", size)
			continue
		}
		if odd := m.align(); odd != nil {
			unlike = append(unlike, odd.name+" and "+m.ranks[0].name)
			continue
		}
		if j.meetings, m.whole = append(j.meetings, m), len(m.ranks) == cmp.Or(size, j.world); m.whole {
			m.separateWaits()
		}
		if m.whole && size == 0 && len(m.ranks) > 2 {
			j.note("calls that name no group are taken for those of all ranks, since all have them in one order")
		}
	}
	if unlike != nil {
		j.note("the calls of a group, or their pace, differ between %s, so its waits are unknown: profile the same steps of one run on every rank", findings.Few(lists.Distinct(unlike)))
	}
}

// align sets what the streams have in common, or returns a rank that has too little of it.
func (m *meeting) align() (odd *rank) {
	shifts, from, to := make([]int, len(m.streams)), 0, len(m.streams[0].ops)
	for i, s := range m.streams[1:] {
		shift, found := shiftOf(m.streams[0], s)
		shifts[i+1], from, to = shift, max(from, shift), min(to, shift+len(s.ops))
		if own, other := overlap(m.streams[0].ops, s.ops, shift); !found || from >= to || !keepPace(m.ranks[0], m.ranks[i+1], own, other) {
			return m.ranks[i+1]
		}
	}
	for i, s := range m.streams {
		s.common = s.ops[from-shifts[i] : to-shifts[i]]
	}
	return nil
}

// keepPace reports whether two ranks take as long from their first common call to their last. Those of two runs need not.
func keepPace(a, b *rank, own, other []op) bool {
	const drift = 0.005 // far more than any clock's
	elapsed := func(ops []op) float64 { return lists.Sum(ops[1:], func(o op) float64 { return float64(o.gap) }) }
	return math.Abs(elapsed(own)-elapsed(other)) <= a.lead+b.lead+drift*a.span
}

// shiftOf returns the index in a of b's first call, since profilers start and stop at different
// moments. If the calls have no numbers, it is the one at which the gaps between their ends agree.
func shiftOf(a, b *stream) (shift int, found bool) {
	if numbered := int(b.sequence - a.sequence); min(a.sequence, b.sequence) > 0 {
		own, other := overlap(a.ops, b.ops, numbered)
		return numbered, len(own) > 0 && slices.EqualFunc(own, other, alike)
	}
	const farthest, sampled = 256, 64
	least, shorter := math.Inf(1), min(len(a.ops), len(b.ops))
	for i := range 2*farthest + 1 {
		tried := (i + 1) / 2 * (i%2*2 - 1) // 0, 1, -1, 2, …
		own, other := overlap(a.ops, b.ops, tried)
		if 2*len(own) <= shorter || len(own) < min(shorter, 3) {
			continue
		}
		const jitter = 5 // µs
		differ, gaps := 0.0, min(len(own)-1, sampled)
		for k := range gaps {
			differ += math.Abs(float64(own[k+1].gap - other[k+1].gap))
		}
		if differ = differ/float64(max(gaps, 1)) + jitter; differ < least/3 && slices.EqualFunc(own, other, alike) {
			shift, found, least = tried, true, differ
		}
	}
	return shift, found
}

func overlap(a, b []op, shift int) (own, other []op) {
	own, other = a[min(max(shift, 0), len(a)):], b[min(max(-shift, 0), len(b)):]
	n := min(len(own), len(other))
	return own[:n], other[:n]
}

// alike reports whether two ranks' records may be of one call.
func alike(a, b op) bool {
	return a.collective == b.collective && a.bytes == b.bytes || a.exchanges() && b.exchanges()
}

func (m *meeting) separateWaits() {
	transfers := lists.Map(m.streams[0].common, func(o op) float32 { return o.time })
	for _, s := range m.streams {
		s.transfers = transfers
		for i, o := range s.common {
			transfers[i] = min(transfers[i], o.time)
		}
	}
}
