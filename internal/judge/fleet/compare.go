package fleet

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
)

// A size is one row as each node of a test measured it.
type size struct {
	runs.Key
	readings []*reading
	date     time.Time // of the present
	sweep    []*size   // all sizes of its sweep, in order
	index    int       // its place there
	twin     *size     // the same in the other placement, or nil

	norm  findings.Norm
	best  int       // how many nodes set the norm, if they are a minority
	noise float64   // the spread that is left when each node's own level is taken out
	blips []float64 // the changes of the nodes that are slow here, and at nothing near
}

func (s *size) judged() bool { return len(s.readings) >= minNodes }

// around returns the size, those up to so many steps away in its sweep, and their twins.
func (s *size) around(steps int) (near []*size) {
	for _, other := range s.sweep[max(s.index-steps, 0):min(s.index+steps+1, len(s.sweep))] {
		near = append(near, other, other.twin)
	}
	return slices.DeleteFunc(near, func(other *size) bool { return other == nil || !other.judged() })
}

// next returns the size's twin and its two neighbours, as far as they are judged.
func (s *size) next() []*size {
	return slices.DeleteFunc(s.around(1), func(other *size) bool { return other == s || other != s.twin && other.Placement != s.Placement })
}

// compare finds the nodes that are slow.
func (t *test) compare(tolerance float64) {
	t.findSizes()
	sizes := lists.Where(t.sizes, (*size).judged)
	findNorms(sizes, tolerance)
	for _, s := range sizes {
		for _, r := range s.readings {
			r.slow = s.norm.Slow(r.row.TimeUS, tolerance)
			r.backed = r.slow && r.bySamples(tolerance)
		}
	}
	for _, s := range sizes {
		for _, r := range s.readings {
			if r.slow && !r.backed && r.entry.slowIn(s.next()) == 0 {
				s.blips = append(s.blips, r.change())
			}
		}
	}
	for _, e := range t.entries {
		e.checkSpeed(tolerance)
	}
}

// findSizes gives each size the readings that compare, and its place in a sweep.
func (t *test) findSizes() {
	for _, e := range lists.Where(t.entries, func(e *entry) bool { return !e.aside() }) {
		for _, r := range e.readings {
			if r.size.readings = append(r.size.readings, r); len(r.size.readings) == 1 {
				t.sizes = append(t.sizes, r.size)
			}
		}
	}
	t.sweeps = lists.GroupBy(t.sizes, func(s *size) runs.Key { return s.Sweep() })
	for _, sweep := range t.sweeps {
		slices.SortFunc(sweep, func(a, b *size) int { return cmp.Compare(a.Bytes, b.Bytes) })
		for i, s := range sweep {
			twin := s.Key
			twin.Placement = map[string]string{"out": "in", "in": "out"}[s.Placement]
			s.sweep, s.index, s.twin = sweep, i, t.byKey[twin]
		}
	}
	t.sizes = slices.Concat(t.sweeps...)
}

// betweenHosts is the least spread of runs on several hosts. In a healthy cluster, those that
// cross more switches take up to an eighth longer.
const betweenHosts = 0.03

// findNorms gives each size its reference and its spread.
func findNorms(sizes []*size, tolerance float64) {
	for _, s := range sizes {
		s.noise = s.findNoise()
	}
	widen(sizes, func(s *size) *float64 { return &s.noise })
	for _, s := range sizes {
		hosts := lists.Map(s.readings, func(r *reading) []string { return r.entry.hosts })
		times := lists.Map(s.readings, func(r *reading) float64 { return r.row.TimeUS })
		if slices.ContainsFunc(hosts, func(own []string) bool { return len(own) < 2 }) {
			s.norm, s.best = findings.BestLevel(times, s.noise, tolerance)
		} else {
			s.norm, s.best = findings.JointLevel(hosts, times, s.noise, tolerance, s.Bytes < findings.BandwidthBytes)
			s.norm.Spread = max(s.norm.Spread, min(betweenHosts, 3*tolerance/findings.Spreads))
		}
		s.recall(slices.Min(times), tolerance)
	}
	widen(sizes, func(s *size) *float64 { return &s.norm.Spread })
	for _, s := range sizes {
		// Nodes that differ by more than this, and steadily, are not noisy: some of them are bad.
		const widest = 0.1
		s.norm.Spread = max(s.noise, min(s.norm.Spread, max(widest, 2*s.noise)))
	}
}

// recall makes a lone fast time the reference if a credible number of nodes have reached it, now or before.
func (s *size) recall(fastest, tolerance float64) {
	level := findings.Norm{Median: fastest, Spread: max(s.norm.Spread, s.noise)}
	if s.best > 0 || !level.Slow(s.norm.Median/(1+tolerance), tolerance) {
		return
	}
	reached := lists.Where(s.readings, func(r *reading) bool { return r.fastest <= fastest*(1+tolerance/2) })
	if len(reached) >= findings.Credible(len(s.readings)) && slices.ContainsFunc(reached, func(r *reading) bool { return s.norm.Change(r.row.TimeUS) >= -tolerance }) {
		s.norm, s.best = level, len(reached)
	}
}

// findNoise estimates how far one time strays, from how the nodes differ in its ratio to the times next to it.
func (s *size) findNoise() float64 {
	var estimates []float64
	for _, other := range s.next() {
		var ratios []float64
		for _, r := range s.readings {
			if theirs := r.entry.at[other]; theirs != nil {
				ratios = append(ratios, math.Log(r.row.TimeUS/theirs.row.TimeUS))
			}
		}
		if len(ratios) >= minNodes {
			estimates = append(estimates, stats.Deviation(ratios)/math.Sqrt2)
		}
	}
	if estimates == nil {
		return 0
	}
	return stats.LowerMedian(estimates) * (1 + 2/float64(len(s.readings))) // few nodes tell it only roughly
}

// widen raises each size's figure to the median of those around it. Among few nodes,
// some size's would otherwise be far too small by chance.
func widen(sizes []*size, figure func(*size) *float64) {
	medians := lists.Map(sizes, func(s *size) float64 {
		return stats.LowerMedian(lists.Map(s.around(2), func(other *size) float64 { return *figure(other) }))
	})
	for i, s := range sizes {
		*figure(s) = max(*figure(s), medians[i])
	}
}

func (r *reading) change() float64 { return r.norm.Change(r.row.TimeUS) }

func slowestFirst(a, b *reading) int { return cmp.Compare(b.change(), a.change()) }

func (e *entry) checkSpeed(tolerance float64) {
	all := lists.Where(e.readings, func(r *reading) bool { return r.judged() })
	if e.aside() || all == nil {
		return
	}
	slices.SortStableFunc(all, slowestFirst)
	if e.change == nil || all[0].change() > *e.change {
		e.change = new(all[0].change())
	}
	if unsure := lists.Where(all, func(r *reading) bool { return r.poolsUnlike(tolerance) }); len(unsure) > 1 && e.many(unsure) {
		e.fail(findings.Unexamined, e.file, "was slow in only some of the runs that a merged file has pooled").unblamed = "the runs themselves say which is the newest"
		return
	}
	for _, run := range lists.GroupBy(all, func(r *reading) *runs.Run { return r.row.From }) {
		whole := len(run) >= min(2, len(all)) && !slices.ContainsFunc(run, func(r *reading) bool { return !r.slow })
		for _, r := range run {
			r.backed = r.backed || whole || r.slow && r.byOthers(tolerance)
		}
	}
	slow := lists.Where(all, func(r *reading) bool { return r.backed })
	if slow == nil {
		return
	}
	worst := slow[0]
	f := e.fail(findings.Slow, worst.row.From.Source, "is %s, and slow in %d of %s", worst.describe(), len(slow), units.Count(len(all), "row"))
	f.change, f.Rows = new(worst.change()), lists.DistinctOf(slow, func(r *reading) string { return runs.Describe(r.Key) })
	if own := worst.ownVariables(); own != nil {
		f.unblamed = explainedBy(own)
	} else if len(all) == 1 && !worst.bySamples(tolerance) && !worst.byOthers(tolerance) {
		f.unblamed = "that is its only time, so run it again"
	}
}

// many reports whether some readings are a quarter of the entry's, or more.
func (e *entry) many(some []*reading) bool { return some != nil && 4*len(some) >= len(e.readings) }

func (r *reading) describe() string {
	reference := "the median"
	if r.best > 0 {
		reference = fmt.Sprintf("the best %d", r.best)
	}
	return fmt.Sprintf("%s slower than %s at %s (%s µs against %s)", findings.Percent(r.change()), reference,
		runs.Labelled(runs.Describe(r.Key), r.entry.test.name), units.Figure(r.row.TimeUS), units.Figure(r.norm.Median))
}
