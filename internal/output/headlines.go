package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// headlines are the figures that close a run, and what casts doubt on them.
func headlines(run *results.Run) []field {
	lines := speedUps(run.Results)
	if subjects := stats.Subjects(run.Results); len(subjects) > 0 {
		lowest := slices.MinFunc(subjects, func(a, b *results.Row) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
		lines = append(lines,
			field{"Peak bandwidth", peakBandwidth(subjects)},
			field{"Lowest latency", units.Figure(lowest.TimeUS) + " µs " + where(lowest)})
	}
	for i := range run.Results {
		if r := &run.Results[i]; stats.Wrong(r) != 0 {
			lines = append(lines, field{"WRONG DATA", units.Count(*r.Wrong, "wrong element") + " " + where(r)})
		}
	}
	if !run.Complete {
		lines = append(lines, field{"Incomplete", incomplete})
	}
	return lines
}

func peakBandwidth(rows []*results.Row) string {
	if peak := stats.Peak(rows); stats.BusBW(peak) > 0 {
		return units.Figure(*peak.BusBW) + " GB/s busbw " + where(peak)
	}
	peak := slices.MaxFunc(rows, func(a, b *results.Row) int { return cmp.Compare(a.AlgBW, b.AlgBW) })
	return units.Figure(peak.AlgBW) + " GB/s algbw " + where(peak)
}

const incomplete = "the run ended before its last row"

func where(r *results.Row) string {
	return fmt.Sprintf("at %s (%s, %s %s, %s)", units.Exact(r.Bytes), r.Algo, r.Datatype, r.Op, placementName(r.Placement))
}

func placementName(placement string) string {
	return lookUp(map[string]string{"out": "out of place", "in": "in place"}, placement)
}

// speedUps sums up each of our algorithms against each baseline.
func speedUps(rows []results.Row) []field {
	groups := stats.Groups(rows)
	var s shape
	s.include(groups)
	var lines []field
	for _, baseline := range s.algos {
		for _, algo := range s.algos {
			if stats.IsBaseline(baseline) && stats.IsOurs(algo) {
				lines = append(lines, field{"Speed-up", meanSpeedUp(groups, algo, baseline)})
			}
		}
	}
	return knownFields(lines...)
}

// meanSpeedUp returns "" if the two were never measured together and right.
func meanSpeedUp(groups []*stats.Group, algo, baseline string) string {
	sound := func(r *results.Row) bool { return r != nil && r.TimeUS > 0 && stats.Wrong(r) == 0 }
	n, logs, least := 0.0, 0.0, math.Inf(1)
	for _, g := range groups {
		if ours, theirs := g.Find(algo), g.Find(baseline); sound(ours) && sound(theirs) {
			x := theirs.TimeUS / ours.TimeUS
			n, logs, least = n+1, logs+math.Log(x), min(least, x)
		}
	}
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%s over %s, %.2fx as the geometric mean and at least %.2fx", algo, baseline, math.Exp(logs/n), least)
}
