package gate

import (
	"slices"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// A job's log often holds more collectives than its gate is about. Those beside the
// implied one are incidental: they count only where both sides have them.
func incidental(r *runs.Row) bool { return r.From.Foreign() && !runs.Implied(r.Collective) }

func collectivesOf(rows []*runs.Row) []string {
	return units.DistinctOf(rows, func(r *runs.Row) string { return r.Collective })
}

// setAside returns a side without the incidental rows of collectives that the other
// side lacks, with a note on each. Sides that share no collective stay whole, and fail.
func (v *Verdict) setAside(who string, side, other []*runs.Run) []*runs.Run {
	rows := runs.Rows(side...)
	if !slices.ContainsFunc(rows, incidental) {
		return side
	}
	theirs := collectivesOf(runs.Rows(other...))
	if !slices.ContainsFunc(rows, func(r *runs.Row) bool { return slices.Contains(theirs, r.Collective) }) {
		return side
	}
	alone := func(r *runs.Row) bool { return incidental(r) && !slices.Contains(theirs, r.Collective) }
	for _, same := range runs.ByCollective(slices.DeleteFunc(rows, func(r *runs.Row) bool { return !alone(r) })) {
		v.note("only %s has %s, which is not gated", who, same[0].Collective)
		if i := slices.IndexFunc(same, func(r *runs.Row) bool { return stats.Wrong(r.Row) != 0 }); i >= 0 {
			v.note("%s has WRONG DATA that is not gated, first in %s", who, Describe(same[i].Key()))
		}
	}
	var kept []*runs.Run
	for _, run := range side {
		rest := &runs.Run{Run: new(*run.Run), Source: run.Source, Label: run.Label}
		rest.Results = slices.DeleteFunc(slices.Clone(run.Results), func(r results.Row) bool { return alone(&runs.Row{Row: &r, From: run}) })
		if len(rest.Results) > 0 || len(run.Results) == 0 {
			kept = append(kept, rest)
		}
	}
	return kept
}

// floored returns, for each collective that a floor holds, the rows that it holds.
// Incidental rows are held only where there are no others.
func floored(all ...*runs.Run) (subjects [][]*runs.Row) {
	rows := runs.Rows(all...)
	if meant := slices.DeleteFunc(slices.Clone(rows), incidental); len(meant) > 0 {
		rows = meant
	}
	for _, same := range runs.ByCollective(rows) {
		subjects = append(subjects, runs.Subjects(same))
	}
	return subjects
}

// Plain reports whether the verdict has only rows of the implied collective.
func (v *Verdict) Plain() bool {
	return !slices.ContainsFunc(v.Rows, func(r Row) bool { return !runs.Implied(r.Collective) })
}
