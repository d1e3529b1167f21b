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

	"yali-bench/results"
)

// Merge returns one run with the rows of all, ordered by case and size. It
// leaves its arguments as they are, but may share their memory.
//
// Runs with the same set-up (tool, hardware and timing settings) form one sweep,
// in which rows that repeat are pooled. Different set-ups are never blended:
// each algorithm's name gains a label, as in "ring [8 ranks]", a warning
// describes each label, and the merged run states only what all have in common.
// It is complete if every run is.
func Merge(runs []*results.Run) (*results.Run, error) {
	if len(runs) == 0 {
		return nil, errors.New("merge: there are no runs")
	}
	setups := groupBySetup(runs)
	merged := header(runs)
	for _, s := range setups {
		var rows []results.Row
		for _, run := range s.runs {
			rows = append(rows, run.Results...)
			for _, w := range run.Warnings {
				merged.Warnings = append(merged.Warnings, strings.TrimSpace(bracketed(s.label)+" "+w))
			}
		}
		rows, repeats := pool(rows)
		if repeats > 0 {
			merged.Warnings = append(merged.Warnings, strings.TrimSpace(bracketed(s.label)+" "+pooledNote(repeats)))
		}
		if s.label != "" {
			merged.Warnings = append(merged.Warnings, fmt.Sprintf("%s is a set-up of its own: %s", bracketed(s.label), s.description))
			for i := range rows {
				rows[i].Algo += " " + bracketed(s.label)
			}
		}
		merged.Results = append(merged.Results, rows...)
	}
	merged.Warnings = distinct(merged.Warnings)
	sortRows(merged.Results)
	return merged, nil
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
	merged.Tool.Name = strings.Join(distinctOf(runs, func(r *results.Run) string { return r.Tool.Name }), " + ")
	return &merged
}

func mergeConfig(a, b results.Config) results.Config {
	c := common(a, b)
	c.MinBytes, c.MaxBytes = min(a.MinBytes, b.MinBytes), max(a.MaxBytes, b.MaxBytes)
	c.Algos = distinct(slices.Concat(a.Algos, b.Algos))
	c.Datatypes = distinct(slices.Concat(a.Datatypes, b.Datatypes))
	c.Ops = distinct(slices.Concat(a.Ops, b.Ops))
	c.Placements = distinct(slices.Concat(a.Placements, b.Placements))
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

// A subject is what a row measured, its size and algorithm aside.
type subject struct{ collective, datatype, op, placement string }

func subjectOf(r *results.Row) subject { return subject{r.Collective, r.Datatype, r.Op, r.Placement} }

// sortRows orders rows as a sweep does: by type and operator as they first
// appear, then by size.
func sortRows(rows []results.Row) {
	order := map[subject]int{}
	place := func(r *results.Row) int {
		s := subject{r.Collective, r.Datatype, r.Op, ""}
		if _, seen := order[s]; !seen {
			order[s] = len(order)
		}
		return order[s]
	}
	type position struct{ subject, index int }
	positions := make([]position, len(rows))
	for i := range rows {
		positions[i] = position{place(&rows[i]), i}
	}
	unsorted := slices.Clone(rows)
	slices.SortFunc(positions, func(a, b position) int {
		x, y := &unsorted[a.index], &unsorted[b.index]
		return cmp.Or(a.subject-b.subject, cmp.Compare(x.Bytes, y.Bytes), cmp.Compare(y.Placement, x.Placement), a.index-b.index)
	})
	for i, p := range positions {
		rows[i] = unsorted[p.index]
	}
}

// distinct returns the texts that are not empty, each once, in order.
func distinct(texts []string) []string {
	return distinctOf(texts, func(text string) string { return text })
}

func distinctOf[T any](items []T, text func(T) string) []string {
	var kept []string
	seen := map[string]bool{"": true}
	for _, item := range items {
		if t := text(item); !seen[t] {
			kept, seen[t] = append(kept, t), true
		}
	}
	return kept
}

// groupBy sorts items into groups with equal keys, all in order of appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, seen := index[k]
		if !seen {
			i, index[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
