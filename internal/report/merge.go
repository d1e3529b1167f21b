// Package report merges runs and draws a run as one offline HTML page.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// Merge returns one run with the rows of all, ordered by case and size. It
// leaves its arguments as they are, but may share their memory.
//
// Runs with the same set-up (tool, hardware and timing settings) form one sweep,
// in which rows that repeat are pooled. Different set-ups are never blended:
// a warning describes each, and the merged run states only what all have in
// common. If their hardware or timing differs, or they share an algorithm, each
// algorithm's name gains a label, as in "ring [8 ranks]". The merged run is
// complete if every run is.
func Merge(runs []*results.Run) (*results.Run, error) {
	if len(runs) == 0 {
		return nil, errors.New("merge: there are no runs")
	}
	setups := groupBySetup(runs)
	merged := header(runs)
	for _, s := range setups {
		rows, warnings := s.merge()
		if len(setups) > 1 {
			merged.Warnings = append(merged.Warnings, fmt.Sprintf("%s: measured in a separate set-up (%s)",
				stats.Labelled(cmp.Or(strings.Join(s.algos(), ", "), "no rows"), s.label), cmp.Or(s.description, "which states less than the others")))
		}
		merged.Results, merged.Warnings = append(merged.Results, rows...), append(merged.Warnings, warnings...)
	}
	merged.Warnings = units.Distinct(merged.Warnings)
	merged.Results = sorted(merged.Results)
	return merged, nil
}

// merge returns the set-up's rows and warnings, labelled.
func (s *setup) merge() (rows []results.Row, warnings []string) {
	for _, run := range s.runs {
		warnings = append(warnings, run.Warnings...)
	}
	rows, notes := pool(s.rows())
	warnings = append(warnings, notes...)
	for i := range rows {
		rows[i].Algo = stats.Labelled(rows[i].Algo, s.label)
	}
	for i := range warnings {
		warnings[i] = stats.Labelled(warnings[i], s.label)
	}
	return rows, warnings
}

// header returns all of the merged run but its rows and warnings.
func header(runs []*results.Run) *results.Run {
	merged := *runs[0]
	merged.Results, merged.Warnings, merged.Phases = nil, nil, maps.Clone(merged.Phases)
	for _, run := range runs[1:] {
		merged.Complete = merged.Complete && run.Complete
		if merged.Started.IsZero() || !run.Started.IsZero() && run.Started.Before(merged.Started) {
			merged.Started = run.Started
		}
		for phase, seconds := range run.Phases {
			if merged.Phases == nil {
				merged.Phases = map[string]float64{}
			}
			merged.Phases[phase] += seconds
		}
		merged.Tool = common(merged.Tool, run.Tool)
		merged.Config = mergeConfig(merged.Config, run.Config)
		merged.Environment = mergeEnvironment(merged.Environment, run.Environment)
	}
	merged.Tool.Name = strings.Join(units.DistinctOf(runs, func(r *results.Run) string { return r.Tool.Name }), " + ")
	return &merged
}

func mergeConfig(a, b results.Config) results.Config {
	c := common(a, b)
	c.MinBytes, c.MaxBytes = min(a.MinBytes, b.MinBytes), max(a.MaxBytes, b.MaxBytes)
	c.Algos = units.Distinct(slices.Concat(a.Algos, b.Algos))
	c.Datatypes = units.Distinct(slices.Concat(a.Datatypes, b.Datatypes))
	c.Ops = units.Distinct(slices.Concat(a.Ops, b.Ops))
	c.Placements = units.Distinct(slices.Concat(a.Placements, b.Placements))
	return c
}

func mergeEnvironment(a, b results.Environment) results.Environment {
	env := common(a, b)
	if len(a.Ranks) == len(b.Ranks) {
		env.Ranks = slices.Clone(a.Ranks)
		for i := range env.Ranks {
			env.Ranks[i] = common(a.Ranks[i], b.Ranks[i])
		}
	}
	return env
}

// common returns the struct a with every field zeroed in which b differs.
func common[T any](a, b T) T {
	kept, other := reflect.ValueOf(&a).Elem(), reflect.ValueOf(b)
	for i := range kept.NumField() {
		if !reflect.DeepEqual(kept.Field(i).Interface(), other.Field(i).Interface()) {
			kept.Field(i).SetZero()
		}
	}
	return a
}

// sorted orders rows as a sweep does: by type and operator as they first appear,
// then by size, then out of place before in place.
func sorted(rows []results.Row) []results.Row {
	all := make([]results.Row, 0, len(rows))
	for _, sweep := range groupBy(pointers(rows), func(r *results.Row) [3]string { return [3]string{r.Collective, r.Datatype, r.Op} }) {
		slices.SortStableFunc(sweep, func(a, b *results.Row) int {
			return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(b.Placement, a.Placement))
		})
		for _, r := range sweep {
			all = append(all, *r)
		}
	}
	return all
}
