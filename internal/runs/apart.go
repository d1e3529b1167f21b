package runs

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// Apart returns the two sides of a comparison with each run once and in the order
// of their starts, and with no measurement on both, unless one side would be left
// with nothing. The notes say what it did.
func Apart(old, new []*Run) (_, _ []*Run, notes []string) {
	both := slices.Concat(old, new)
	old, new, traits := withWholeSizes(old, both), withWholeSizes(new, both), Traits(both)
	old, new, notes = distinct(byStart(old), traits), distinct(byStart(new), traits), []string{}
	old, new = paired(old, new, traits)
	rest, shared := without(old, new)
	if shared == nil {
		return old, new, notes
	}
	sources := units.Printable(strings.Join(units.DistinctOf(shared, func(r *Run) string { return r.Source }), ", "))
	if len(rest) > 0 {
		return rest, new, append(notes, "the new run is left out of its own baseline: "+sources)
	}
	if rest, _ = without(new, old); len(rest) > 0 {
		return old, rest, append(notes, "the baseline is left out of the new runs: "+sources)
	}
	return old, new, append(notes, "the baseline has no other figures than the new run's")
}

// paired labels the set-ups that do not compare with each other, if both sides
// have the same several. Their rows then pair within each.
func paired(old, new []*Run, traits []Trait) (_, _ []*Run) {
	traits = slices.DeleteFunc(slices.Clone(traits), func(t Trait) bool { return !t.Conflicts(new) })
	label := func(r *Run) (text string) {
		for _, t := range traits {
			text = units.Joined(", ", text, t.orUnset(t.text(r)))
		}
		return cmp.Or(r.Label, text)
	}
	labels := func(side []*Run) []string { return slices.Sorted(slices.Values(units.DistinctOf(side, label))) }
	if len(traits) == 0 || !slices.Equal(labels(old), labels(new)) {
		return old, new
	}
	var all []*Run
	for _, run := range slices.Concat(old, new) {
		all = append(all, &Run{run.Run, run.Source, label(run)})
	}
	return all[:len(old)], all[len(old):]
}

func byStart(runs []*Run) []*Run {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b *Run) int {
		return cmp.Or(a.Started.Compare(b.Started), strings.Compare(a.Source, b.Source))
	})
}

// without returns what is left of runs once the others' measurements are taken
// out, and the runs that had some.
func without(runs, others []*Run) (rest, shared []*Run) {
	for _, run := range runs {
		left := run
		for _, other := range others {
			if left != nil && left.partOf(other) {
				left = nil
			} else if left != nil && other.partOf(left) {
				left = left.unpooled(other)
			}
		}
		if left != run {
			shared = append(shared, run)
		}
		if left != nil {
			rest = append(rest, left)
		}
	}
	return rest, shared
}

// byKey returns the run's rows under keys with no label.
func (r *Run) byKey() map[Key][]*Row {
	rows := make(map[Key][]*Row, len(r.Results))
	for _, row := range Rows(&Run{Run: r.Run}) {
		rows[row.Key()] = append(rows[row.Key()], row)
	}
	return rows
}

// partOf reports whether every row of r is a measurement that other holds too:
// r is other, or an excerpt of it, or other was merged from it.
func (r *Run) partOf(other *Run) bool {
	if len(r.Results) == 0 || differ(r.pid(), other.pid()) || differ(r.host(), other.host()) {
		return false
	}
	// Only a merged file has another start than a run that it holds.
	together := r.Started.IsZero() || other.Started.IsZero() || r.Started.Equal(other.Started)
	holds := func(theirs, own *results.Row) bool {
		return pooledAt(theirs, own) >= 0 || together && sameTime(theirs, own)
	}
	if !slices.ContainsFunc(other.Results, func(theirs results.Row) bool { return holds(&theirs, &r.Results[0]) }) {
		return false // the usual answer, at little cost
	}
	theirs := other.byKey()
	return !slices.ContainsFunc(Rows(&Run{Run: r.Run}), func(own *Row) bool {
		return !slices.ContainsFunc(theirs[own.Key()], func(row *Row) bool { return holds(row.Row, own.Row) })
	})
}

// unpooled returns a run that was merged from part as it would be without it, or
// nil if it has no other samples of part's rows.
func (r *Run) unpooled(part *Run) *Run {
	rest, parts, pooled := &Run{new(*r.Run), r.Source, r.Label}, part.byKey(), false
	rest.Results = slices.Clone(r.Results)
	for _, row := range Rows(&Run{Run: rest.Run}) {
		for _, own := range parts[row.Key()] {
			if at := pooledAt(row.Row, own.Row); at >= 0 {
				row.SamplesUS, pooled = slices.Concat(row.SamplesUS[:at], row.SamplesUS[at+len(own.SamplesUS):]), true
				stats.Summarize(row.Row, r.ranks())
			}
		}
	}
	if !pooled {
		return nil
	}
	return rest
}

// sameTime allows for the rounding of a log, where one row has no samples.
func sameTime(a, b *results.Row) bool {
	if (len(a.SamplesUS) == 0) == (len(b.SamplesUS) == 0) {
		return a.TimeUS == b.TimeUS && slices.Equal(a.SamplesUS, b.SamplesUS)
	}
	return math.Abs(a.TimeUS-b.TimeUS) <= max(0.00501, 5.01e-6*a.TimeUS)
}

// pooledAt returns where the samples of part lie among more in pool, or -1. Samples
// that are all alike could lie there by chance.
func pooledAt(pool, part *results.Row) int {
	all, own := pool.SamplesUS, part.SamplesUS
	if len(own) == 0 || len(own) >= len(all) || slices.Min(own) == slices.Max(own) {
		return -1
	}
	for at := range len(all) - len(own) + 1 {
		if slices.Equal(all[at:at+len(own)], own) {
			return at
		}
	}
	return -1
}
