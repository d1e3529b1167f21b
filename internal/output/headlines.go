package output

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
)

// headlines are the figures that close a run, and what casts doubt on them.
func headlines(set *runs.Set) []field {
	var lines []field
	for _, s := range runs.SpeedUps(set.Rows) {
		lines = append(lines, field{"Speed-up", fmt.Sprintf("%s over %s, %.2fx as the geometric mean and at least %.2fx", runs.Labelled(s.Algo, s.Label), s.Baseline, s.Mean, s.Least)})
	}
	if subjects := runs.Subjects(set.Rows); len(subjects) > 0 {
		lowest := slices.MinFunc(subjects, func(a, b *runs.Row) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
		lines = append(lines,
			field{"Peak bandwidth", peakBandwidth(subjects)},
			field{"Lowest latency", units.Figure(lowest.TimeUS) + " µs " + where(lowest)})
	}
	for _, r := range set.Rows {
		if stats.Wrong(r.Row) != 0 {
			lines = append(lines, field{"WRONG DATA", units.Count(*r.Wrong, "wrong element") + " " + where(r)})
		}
	}
	if !set.Header.Complete {
		lines = append(lines, field{"Incomplete", incomplete})
	}
	return lines
}

func peakBandwidth(rows []*runs.Row) string {
	if peak := runs.Peak(rows); stats.BusBW(peak.Row) > 0 {
		return units.Figure(*peak.BusBW) + " GB/s busbw " + where(peak)
	}
	peak := slices.MaxFunc(rows, func(a, b *runs.Row) int { return cmp.Compare(a.AlgBW, b.AlgBW) })
	return units.Figure(peak.AlgBW) + " GB/s algbw " + where(peak)
}

const incomplete = "the run ended before its last row"

func where(r *runs.Row) string {
	return fmt.Sprintf("at %s (%s, %s %s, %s)", units.Exact(r.Bytes), r.Name(), r.Datatype, r.Op, placementName(r.Placement))
}

func placementName(placement string) string {
	return lookUp(map[string]string{"out": "out of place", "in": "in place"}, placement)
}
