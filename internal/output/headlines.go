package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
)

// headlines are the figures that close a run, and what casts doubt on them.
func headlines(set *runs.Set) []field {
	lines := speedUps(set.Rows)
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

// speedUps sums up each of our algorithms against each baseline.
func speedUps(rows []*runs.Row) []field {
	groups := runs.Groups(rows)
	var s shape
	s.include(groups)
	var lines []field
	for _, baseline := range s.algos {
		for _, algo := range s.algos {
			if runs.IsBaseline(baseline) && runs.IsOurs(algo) {
				lines = append(lines, field{"Speed-up", meanSpeedUp(groups, algo, baseline)})
			}
		}
	}
	return knownFields(lines...)
}

// meanSpeedUp returns "" if the two were never measured together and right.
func meanSpeedUp(groups []*runs.Group, algo, baseline string) string {
	n, logs, least := 0.0, 0.0, math.Inf(1)
	for _, g := range groups {
		if ours, theirs := g.Find(algo), g.Find(baseline); ours.Sound() && theirs.Sound() {
			x := theirs.TimeUS / ours.TimeUS
			n, logs, least = n+1, logs+math.Log(x), min(least, x)
		}
	}
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%s over %s, %.2fx as the geometric mean and at least %.2fx", algo, baseline, math.Exp(logs/n), least)
}
