package report

import (
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// pool replaces the rows of one set-up that measure the same thing by one row,
// with a warning if there are any.
func pool(rows []results.Row) (pooled []results.Row, warnings []string) {
	repeats := 0
	for _, same := range groupBy(pointers(rows), stats.KeyOf) {
		if len(same) == 1 {
			pooled = append(pooled, *same[0])
		} else {
			pooled, repeats = append(pooled, combine(same)), repeats+1
		}
	}
	if repeats > 0 {
		warnings = []string{units.Count(repeats, "row") + " measured more than once: each gives the median of all its samples, and its worst tail"}
	}
	return pooled, warnings
}

// combine pools the samples of rows. A row without samples counts as one, and a
// row that was given twice counts once, or it would narrow the interval.
func combine(rows []*results.Row) results.Row {
	out := *rows[0]
	var samples []float64
	var wrong *int64
	for _, copies := range groupBy(rows, fingerprint) {
		r := copies[0]
		samples = append(samples, r.SamplesUS...)
		if len(r.SamplesUS) == 0 {
			samples = append(samples, r.TimeUS)
		}
		if r.Wrong != nil {
			wrong = new(*r.Wrong + valueOr(wrong, 0))
		}
		out = common(out, *r)
	}
	out.SamplesUS, out.Wrong = samples, wrong
	out.Chosen = strings.Join(units.DistinctOf(rows, func(r *results.Row) string { return r.Chosen }), "/")
	out.CacheWarm = slices.ContainsFunc(rows, func(r *results.Row) bool { return r.CacheWarm })
	if unchecked := slices.ContainsFunc(rows, func(r *results.Row) bool { return r.Wrong == nil }); unchecked && valueOr(wrong, 0) == 0 {
		out.Wrong = nil
	}
	if p50s := measured(rows, func(r *results.Row) *float64 { return r.P50US }); len(p50s) > 0 {
		p50, _, _ := stats.Median(p50s)
		out.P50US = &p50
	}
	out.P99US = worst(measured(rows, func(r *results.Row) *float64 { return r.P99US }))
	out.MaxUS = worst(measured(rows, func(r *results.Row) *float64 { return r.MaxUS }))

	// The rank count may be unknown, but the first row's ratio holds for all.
	stats.Summarize(&out, 0)
	if first := rows[0]; first.BusBW != nil && first.AlgBW > 0 {
		out.BusBW = new(out.AlgBW * (*first.BusBW / first.AlgBW))
	} else {
		out.BusBW = first.BusBW
	}
	return out
}

// fingerprint is equal for copies of a row with samples, and for no others.
func fingerprint(r *results.Row) any {
	if len(r.SamplesUS) < 2 {
		return r
	}
	return fmt.Sprint(r.SamplesUS, valueOr(r.Wrong, -1))
}

func measured(rows []*results.Row, value func(*results.Row) *float64) []float64 {
	var values []float64
	for _, r := range rows {
		if v := value(r); v != nil {
			values = append(values, *v)
		}
	}
	return values
}

func worst(times []float64) *float64 {
	if len(times) == 0 {
		return nil
	}
	return new(slices.Max(times))
}
