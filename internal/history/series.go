package history

import (
	"math"
	"slices"

	"yali-bench/internal/findings"
	"yali-bench/internal/runs"
)

// lasting is the fewest runs of a level that others are held against.
const lasting = 3

// minRuns is the fewest that can show a slowdown: a level that lasts, and two slower runs.
const minRuns = lasting + 2

// The fit's grain is a quarter of the tolerance, up to this.
const coarsestGrain = 0.01

// A series is one row over time.
type series struct {
	runs.Key
	rows   []*runs.Row
	nights []int // for each row, its index in the timeline

	*fit            // nil if there are too few rows
	best    int     // the index of the fastest level that lasted
	bar     float64 // that level's value
	slow    bool    // the current level is beyond the tolerance and the noise
	retired bool    // the row is no longer measured
	steps   []*step
	drift   *step // if the row is slow and no steps explain that
}

// A step is the start of a level, or of several that lead the same way and do not last.
type step struct {
	*series
	level                 // the first after it
	before, after float64 // the values of the levels on either side
	repaired      *level  // where the series came back, if it has
	blamed        bool    // it is why the series is slow
}

func (s *step) change() float64 { return math.Expm1(s.after - s.before) }

// night returns where the step is in the timeline.
func (s *step) night() int { return s.nights[s.from] }

func (s *series) current() level { return s.levels[len(s.levels)-1] }

// change returns how much slower the current level is than the best.
func (s *series) change() float64 { return math.Expm1(s.current().value - s.bar) }

func (s *series) judge(tolerance float64) {
	if len(s.rows) < minRuns {
		return
	}
	logs := make([]float64, len(s.rows))
	for i, row := range s.rows {
		logs[i] = math.Log(row.TimeUS)
	}
	allowed := math.Log1p(findings.Norm{}.Limit(tolerance))
	s.fit = fitLevels(logs, min(allowed/4, coarsestGrain))
	s.findBest()
	now, best := s.current(), s.levels[s.best]
	noise := s.noise * math.Sqrt(1/float64(now.to-now.from)+1/float64(max(best.to-best.from, lasting)))
	s.slow = now.value-s.bar > max(allowed, findings.Spreads*noise)
	s.findSteps(allowed)
	if s.slow {
		s.explain(allowed)
	}
}

// findBest takes a level that is too short to last as the slowest of the runs from its start,
// so that a series which drifts from its first run has a best level too.
func (s *series) findBest() {
	s.bar = math.Inf(1)
	for i, l := range s.levels {
		if l.to-l.from < lasting {
			l.value = slices.Max(s.values[l.from:min(l.from+lasting, len(s.values))])
		}
		if l.value < s.bar && l.from+lasting <= len(s.values) {
			s.best, s.bar = i, l.value
		}
	}
}

// findSteps keeps the sharp steps of over half the tolerance, or of over 2%.
func (s *series) findSteps(allowed float64) {
	const worthTelling = 0.02
	for i := 1; i < len(s.levels); i++ {
		next := &step{series: s, level: s.levels[i], before: s.levels[i-1].value, after: s.levels[i].value}
		first := i
		for ; i+1 < len(s.levels) && s.levels[i].to-s.levels[i].from < lasting && (s.levels[i+1].value > next.after) == (next.after > next.before); i++ {
			next.after = s.levels[i+1].value
		}
		if way := s.levels[first : i+1]; len(way) > 1 { // a run or two on the way make one step, and more a drift
			enough := min(allowed, math.Abs(next.after-next.before)/2)
			next.from = way[slices.IndexFunc(way, func(l level) bool { return math.Abs(l.value-next.before) >= enough })].from
			next.gradual, next.latest = s.levels[i].from-way[0].from >= lasting, s.levels[i].latest
		}
		if next.gradual || math.Abs(next.after-next.before) <= min(allowed/2, worthTelling) {
			continue
		}
		back := next.before + min(allowed, (next.after-next.before)/2)
		if j := slices.IndexFunc(s.levels[i:], func(l level) bool { return l.value < back }); j >= 0 && next.after > next.before {
			next.repaired = &s.levels[i+j]
		}
		s.steps = append(s.steps, next)
	}
}

// explain blames the steps since the best level that are over the tolerance and still
// hold, or one that is most of the slowdown. If those leave much of it, it is a drift.
func (s *series) explain(allowed float64) {
	const most = 0.55
	excess, explained := s.current().value-s.bar, 0.0
	var blamed []*step
	for _, up := range s.steps {
		rise := min(up.after, s.current().value) - up.before
		if up.from > s.levels[s.best].from && rise > min(allowed, most*excess) && up.repaired == nil {
			blamed, explained = append(blamed, up), explained+rise
		}
	}
	if blamed != nil && explained >= min(excess-allowed, most*excess) {
		for _, up := range blamed {
			up.blamed, up.after = true, min(up.after, s.current().value)
		}
		return
	}
	first := len(s.levels) - 1
	for first > s.best+1 && s.levels[first-1].value-s.bar > allowed {
		first--
	}
	s.drift = &step{series: s, level: s.levels[first], before: s.bar, after: s.current().value, blamed: true}
	for s.drift.from+1 < s.drift.to && s.values[s.drift.from]-s.bar <= allowed {
		s.drift.from++
	}
}

// repairs reports whether the step undoes an earlier one.
func (s *step) repairs() bool {
	return slices.ContainsFunc(s.steps, func(up *step) bool {
		return up.repaired != nil && s.from <= up.repaired.from && up.repaired.from <= s.latest
	})
}

// lastIsOdd reports whether only the last run is slow, which the next may confirm.
func (s *series) lastIsOdd(tolerance float64) bool {
	return findings.Norm{Median: s.now(), Spread: s.noise}.Slow(s.rows[len(s.rows)-1].TimeUS, tolerance)
}

// now returns the current level in microseconds.
func (s *series) now() float64 { return math.Exp(s.current().value) }
