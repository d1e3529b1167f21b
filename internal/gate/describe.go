package gate

import (
	"fmt"
	"strings"

	"yali-bench/internal/runs"
	"yali-bench/internal/units"
)

// The words that fleet and history share with the gate.

// DescribeSweep is Describe without the size.
func DescribeSweep(k runs.Key) string {
	return strings.Join([]string{k.Name(), k.Call(false), k.Placement}, " ")
}

// DescribeAll names each row once.
func DescribeAll(rows []*runs.Row) []string {
	return units.DistinctOf(rows, func(r *runs.Row) string { return Describe(r.Key()) })
}

// WrongData says of one or more rows that they have wrong data, after a subject.
func WrongData(rows []*runs.Row) string {
	return fmt.Sprintf("has wrong data in %s, first %s: %s", units.Count(len(rows), "row"), Describe(rows[0].Key()), units.Count(*rows[0].Wrong, "wrong element"))
}

// Ending says how an incomplete run ended, with the failure that its log reports.
func Ending(run *runs.Run) string {
	for _, warning := range run.Warnings {
		if strings.Contains(warning, "the run failed: ") {
			return run.Source + ": " + strings.TrimPrefix(warning, run.Source+": ")
		}
	}
	return fmt.Sprintf("%s ends after %s", run.Source, units.Count(len(run.Results), "row"))
}
