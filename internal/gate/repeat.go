package gate

import (
	"cmp"
	"slices"

	"yali-bench/internal/stats"
	"yali-bench/results"
)

// Repeats is how often a live run measures a suspect case again. With the first
// measurement that makes three, so the majority decides the median. One repeat
// would leave a tie, and repeating until a row passes would pass anything.
const Repeats = 2

// A Case is what a live run measures at once: every algorithm and placement.
type Case struct {
	Datatype, Op string
	Bytes        int64
}

// Suspects returns the cases that a live run should measure again, Repeats
// times, before it calls Compare: those with a row over the tolerance, whether
// or not noise excuses it, and those whose peak falls short of the floor. It
// returns none if the runs cannot be compared at all.
func Suspects(old []*results.Run, run *results.Run, o Options) []Case {
	v := Compare(old, []*results.Run{run}, o)
	if slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Check == "mismatch" || p.Check == "wrong" }) {
		return nil
	}
	var cases []Case
	seen := map[Case]bool{}
	suspect := func(p stats.Point) {
		if c := (Case{p.Datatype, p.Op, p.Bytes}); !seen[c] {
			cases, seen[c] = append(cases, c), true
		}
	}
	for i := range v.Rows {
		if row := &v.Rows[i]; row.Status == Slower || row.Status == Noise {
			suspect(row.Point)
		}
	}
	if subjects := stats.Subjects(run.Results); len(subjects) > 0 && stats.BusBW(stats.Peak(subjects)) < o.MinBusBW {
		suspect(stats.KeyOf(stats.Peak(subjects)).Point)
	}
	return cases
}

// Fold pools the rows of repeated measurements, all given at once, into the
// run's own rows. No sample is dropped and every algorithm of a case is treated
// alike, so neither verdict is favoured, and the result file gives the verdict
// that the live run gave.
func Fold(run *results.Run, again []results.Row) {
	repeats := map[stats.Key][]results.Row{}
	for i := range again {
		key := stats.KeyOf(&again[i])
		repeats[key] = append(repeats[key], again[i])
	}
	for i := range run.Results {
		row := &run.Results[i]
		key := stats.KeyOf(row)
		if more := repeats[key]; more != nil {
			*row = pool(append([]results.Row{*row}, more...))
			stats.Summarize(row, len(run.Environment.Ranks))
			delete(repeats, key)
		}
	}
}

// pool joins measurements of one row. What cannot be pooled, such as the
// percentiles and what auto took, comes from the one with the middle time.
func pool(rows []results.Row) results.Row {
	byTime := slices.SortedStableFunc(slices.Values(rows), func(a, b results.Row) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	all := byTime[len(rows)/2]
	all.SamplesUS, all.Wrong, all.Repeats = nil, nil, rows[0].Repeats+len(rows)-1
	for _, r := range rows {
		all.SamplesUS = append(all.SamplesUS, r.SamplesUS...)
		if r.Wrong != nil {
			all.Wrong = new(stats.Wrong(&all) + *r.Wrong)
		}
		if r.MaxUS != nil && (all.MaxUS == nil || *r.MaxUS > *all.MaxUS) {
			all.MaxUS = r.MaxUS
		}
	}
	return all
}
