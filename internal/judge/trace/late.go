package trace

import (
	"cmp"
	"math"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/stats"
)

// In a step, all ranks of a group take equally long, and the one that the others wait for spends the least
// of it in calls. All of a rank's calls count, so one that is late only because it waited in another group is not blamed.

// fewestSteps tell a habit from an accident. Where the profiler has marked none, like calls may be
// of one step, so it takes more of them.
const fewestSteps, fewestUnmarked = 3, 6

// A lateness is how far a rank is behind the others of a group.
type lateness struct {
	usual, mean float64 // in µs a step: the median, of its stalls if those are a habit, and the mean
	step        float64 // a step's length
	behind, of  int     // in how many steps it is behind
	computing   bool    // its other kernels take longer, where otherwise its GPU is idle
	habitual    bool    // beyond the tolerance and beyond chance
	whole       bool    // the group's ranks were all traced
}

// share is the usual lateness as a fraction of a step.
func (l lateness) share() float64 { return l.usual / l.step }

// judged reports whether there is enough to go by.
func (l lateness) judged() bool { return l.whole && l.of >= fewestSteps }

// latenesses returns the worst of each rank that meets others.
func (j *job) latenesses(tolerance float64) map[*rank]lateness {
	worst, tests := map[*rank]lateness{}, lists.Sum(j.meetings, func(m *meeting) int { return len(m.ranks) })
	grade := func(l lateness) int {
		return len(lists.Where([]bool{l.judged(), l.judged(), l.habitual}, func(b bool) bool { return b }))
	}
	for _, m := range j.meetings {
		for i, l := range m.latenesses(tolerance, tests) {
			if old, seen := worst[m.ranks[i]]; !seen || cmp.Or(grade(l)-grade(old), cmp.Compare(l.share(), old.share())) > 0 {
				worst[m.ranks[i]] = l
			}
		}
	}
	return worst
}

// latenesses returns one for each rank, or none if the calls took no time. The job has so many tests like each.
func (m *meeting) latenesses(tolerance float64, tests int) []lateness {
	steps, step := m.steps()
	if step <= 0 {
		return nil
	}
	delays := m.delays(steps)
	noise, ranks := deviation(delays), float64(len(m.ranks))
	// The median of n values strays by sqrt(π/2n) deviations. One in 500 even jobs would reach the limit.
	chance := math.Sqrt2 * math.Erfcinv(2*0.002/float64(tests)) * noise * math.Sqrt(math.Pi/2/float64(steps))
	computing := lessThanOthers(lists.Map(m.ranks, func(r *rank) float64 { return -r.compute / float64(steps) }))
	stalls := lists.Map(delays, func(own []float64) []float64 {
		return lists.Where(own, func(x float64) bool { return x > max(tolerance*step, 3*noise) })
	})
	all, allStalls := make([]lateness, len(m.ranks)), len(slices.Concat(stalls...))
	for i, own := range delays {
		l := lateness{usual: stats.Middle(own), mean: lists.Sum(own, func(x float64) float64 { return x }) / float64(steps), step: step, of: steps, whole: m.whole}
		l.behind = len(lists.Where(own, func(x float64) bool { return x > tolerance*step/2 }))
		l.computing = computing[i] > l.mean/2
		// Where ranks take turns at being late, one of them has the most turns.
		often := l.behind == steps || ranks*atLeast(l.behind, steps, 1/ranks) < 0.025
		l.habitual = steps >= fewestSteps && l.usual > max(tolerance*step, chance) && often
		// A data loader may stall only every few steps. That is a habit too, if far more of the stalls are this rank's than its share.
		if n := len(stalls[i]); n >= fewestSteps && l.mean > tolerance*step && float64(tests)*atLeast(n, allStalls, 1/ranks) < 0.002 {
			l.usual, l.behind, l.habitual = stats.Middle(stalls[i]), n, true
		}
		all[i] = l
	}
	return all
}

// deviation estimates how far a delay strays, from its changes between steps, which a habit does not affect.
// Their mean square is the surer figure for few steps, but rare pauses inflate it.
func deviation(delays [][]float64) float64 {
	var changes []float64
	for _, own := range delays {
		for k := range own[1:] {
			changes = append(changes, (own[k+1]-own[k])/math.Sqrt2)
		}
	}
	if changes == nil {
		return 0
	}
	return min(1.25*stats.Deviation(changes), math.Sqrt(lists.Sum(changes, func(x float64) float64 { return x * x })/float64(len(changes))))
}

// steps returns how often the group's calls repeat, and the usual time from once to the next.
// Without the profiler's marks it goes by the heaviest call that recurs.
func (m *meeting) steps() (steps int, step float64) {
	const unmarked = 10
	first, ops := m.ranks[0], m.streams[0].common
	steps, heaviest := len(ops), 0.0
	for _, same := range lists.GroupBy(ops, func(o op) kind { return *o.kind }) {
		if time := lists.Sum(same, func(o op) float64 { return float64(o.time) }); len(same) >= fewestSteps && time > heaviest {
			steps, heaviest = len(same), time
		}
	}
	if first.steps == 0 && steps < fewestUnmarked {
		steps = 1
	}
	if steps = min(steps, cmp.Or(first.steps, unmarked)); first.steps == 0 || steps < fewestSteps {
		return steps, first.span / float64(steps)
	}
	return steps, stats.LowerMedian(lists.Map(lists.UpTo(steps-1), func(k int) float64 {
		return lists.Sum(part(ops, k+1, steps), func(o op) float64 { return float64(o.gap) })
	}))
}

// part returns the k-th of so many equal parts.
func part(ops []op, k, parts int) []op { return ops[k*len(ops)/parts : (k+1)*len(ops)/parts] }

// delays returns, for each rank and step, how long the others waited for it. Calls that overlap compute each wait
// out the same delay, so it is the exposed part of the others' extra time. But it is no less than their wait in one call of
// this group, after the rank's own extra time in other groups.
func (m *meeting) delays(steps int) [][]float64 {
	all := make([][]float64, len(m.ranks))
	for k := range steps {
		time, exposed, here := make([]float64, len(all)), make([]float64, len(all)), make([]float64, len(all))
		for i, r := range m.ranks {
			for _, s := range r.streams {
				for _, o := range part(lists.Or(s.common, s.ops...), k, steps) {
					time[i], exposed[i] = time[i]+float64(o.time), exposed[i]+float64(o.exposed)
				}
			}
			here[i] = lists.Sum(part(m.streams[i].common, k, steps), func(o op) float64 { return float64(o.time) })
		}
		time, exposed, here = lessThanOthers(time), lessThanOthers(exposed), lessThanOthers(here)
		calls := float64(len(part(m.streams[0].common, k, steps)))
		for i := range all {
			all[i] = append(all[i], stats.Middle([]float64{here[i]/calls + min(0, time[i]-here[i]), exposed[i], time[i]}))
		}
	}
	return all
}

// lessThanOthers returns by how much each of two or more values is under the median of the others.
func lessThanOthers(values []float64) []float64 {
	sorted := slices.Sorted(slices.Values(values))
	return lists.Map(values, func(own float64) float64 {
		other := func(i int) float64 {
			if sorted[i] >= own {
				i++
			}
			return sorted[i]
		}
		return (other((len(values)-2)/2)+other((len(values)-1)/2))/2 - own
	})
}

// atLeast returns the chance of k or more hits in n tries, each of chance p.
func atLeast(k, n int, p float64) (chance float64) {
	logFactorial := func(n int) float64 {
		x, _ := math.Lgamma(float64(n + 1))
		return x
	}
	for ; k <= n; k++ {
		chance += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + float64(k)*math.Log(p) + float64(n-k)*math.Log1p(-p))
	}
	return chance
}
