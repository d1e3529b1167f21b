package tune

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/measure/bench"
)

const (
	// mostFinalists bounds the communicators, and so the memory, of the table's candidates.
	mostFinalists = 8
	// A finalist takes part where it was within finalReach of the search's leader.
	finalReach = 1.1
)

// Variants is the most that are open at once: the finalists, the defaults, the variables, and two kinds of buffer.
const Variants = mostFinalists + 4

// total returns a figure's sum over some calls as the job makes them, or infinity if one has no timing.
func (t *tuner) total(calls []int, timings []*Timing, figure func(*Timing) float64) (sum float64) {
	for _, i := range calls {
		if timings[i] == nil {
			return math.Inf(1)
		}
		sum += t.calls[i].count() * figure(timings[i])
	}
	return sum
}

func (t *tuner) cost(calls []int, e *Tried) float64 { return t.total(calls, e.Timings, (*Timing).cost) }

// A slot is what the plugin knows of a call. Calls that differ only in type or operator share a row.
type slot struct {
	*collective.Collective
	hosts, ranks int
	bytes        int64
}

func (c call) slot() slot { return slot{c.Collective, c.hosts, c.Ranks, c.Bytes} }

// slots returns the indexes of the calls in each.
func (t *tuner) slots() [][]int {
	return lists.GroupIndexes(len(t.calls), func(i int) slot { return t.calls[i].slot() })
}

// finalists returns the settings that the table may name. Each in turn is the one that brings the
// slots closest to their leaders. Then come the runners-up, which noise may have put second.
func (t *tuner) finalists() (chosen []*Tried) {
	named := lists.Where(t.tried, func(e *Tried) bool { return e.Proto != "" })
	slots := t.slots()
	for len(chosen) < mostFinalists {
		var next *Tried
		most := 0.0
		for _, e := range lists.Without(named, chosen) {
			worth := lists.Sum(slots, func(calls []int) float64 {
				own, usual := t.cost(calls, e), t.cost(calls, t.tried[0])
				held := t.least(calls, chosen)
				if own > finalReach*t.least(calls, named) || math.IsInf(own, 1) {
					return 0
				}
				const runnerUp = 1e-3
				return max(0, min(held, finalReach*max(usual, own))/own-1) + runnerUp*max(0, usual/own-1)
			})
			if worth > most {
				next, most = e, worth
			}
		}
		if next == nil {
			break
		}
		chosen = append(chosen, next)
	}
	return chosen
}

// least returns the lowest cost of some calls under any one of the settings.
func (t *tuner) least(calls []int, among []*Tried) float64 {
	least := math.Inf(1)
	for _, e := range among {
		least = min(least, t.cost(calls, e))
	}
	return least
}

// harms reports whether some size is slower than by default. That rules out variables for sizes
// from flags, of which nobody knows how often they occur.
func (t *tuner) harms(calls []int, timings, usual []*Timing) bool {
	return slices.ContainsFunc(calls, func(i int) bool { return t.calls[i].Weight.Calls == 0 && t.beats([]int{i}, usual, timings) })
}

// bestVariables returns the one setting under which all calls take least. It has one number of
// blocks, and a way for each collective that gains by one.
func (t *tuner) bestVariables() (best bench.Setting) {
	collectives := lists.GroupIndexes(len(t.calls), func(i int) *collective.Collective { return t.calls[i].Collective })
	least := (1 - leastGain) * t.cost(lists.UpTo(len(t.calls)), t.tried[0])
	for _, same := range lists.GroupBy(t.tried, func(e *Tried) int { return e.Blocks }) {
		s, sum := bench.Setting{Blocks: same[0].Blocks}, 0.0
		for _, calls := range collectives {
			cost := func(e *Tried) float64 {
				cost := t.cost(calls, e)
				if !e.way().algorithm().portable || math.IsInf(cost, 1) || t.harms(calls, e.Timings, t.tried[0].Timings) {
					return math.Inf(1)
				}
				return cost * (1 + leastGain/2*float64(len(lists.Distinct([]string{e.Algo, e.Proto})))) // the fewer variables the better
			}
			e, prefix := slices.MinFunc(same, func(a, b *Tried) int { return cmp.Compare(cost(a), cost(b)) }), nameOf(t.calls[calls[0]].Collective)+":"
			sum += cost(e)
			s.Algo, s.Proto = lists.Joined(";", s.Algo, lists.Prefixed(prefix, e.Algo)), lists.Joined(";", s.Proto, lists.Prefixed(prefix, e.Proto))
		}
		if sum < least {
			best, least = s, sum
		}
	}
	// A later entry wins, so the user's own go on holding for the other collectives.
	after := func(name, ours string) string { return lists.If(ours != "", lists.Joined(";", t.given[name], ours)) }
	best.Algo, best.Proto = after(nccl.AlgoVariable, best.Algo), after(nccl.ProtoVariable, best.Proto)
	return best
}

// nameOf returns a collective's name in NCCL's variables and in the plugin's table.
func nameOf(of *collective.Collective) string { return strings.ReplaceAll(of.Name, "_", "") }
