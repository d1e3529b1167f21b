package history

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/exit"
	"yali-bench/internal/launch"
	"yali-bench/internal/runs"
	"yali-bench/internal/units"
)

// inOrder sorts the runs that have a start among themselves, and leaves the others in their places.
func inOrder(all []*runs.Run) []*runs.Run {
	dated := slices.DeleteFunc(slices.Clone(all), func(r *runs.Run) bool { return r.Started.IsZero() })
	slices.SortStableFunc(dated, func(a, b *runs.Run) int { return a.Started.Compare(b.Started) })
	ordered := slices.Clone(all)
	for i, run := range ordered {
		if !run.Started.IsZero() {
			ordered[i], dated = dated[0], dated[1:]
		}
	}
	return ordered
}

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly}

// firstSince returns the index of the first run that a file, a time or a label names.
func firstSince(all []*runs.Run, since string) (int, error) {
	if since == "" {
		return 0, nil
	}
	if i := slices.IndexFunc(all, func(r *runs.Run) bool { return launch.SameFile(r.Source, since) }); i >= 0 {
		return i, nil
	}
	for _, layout := range timeLayouts {
		if from, err := time.Parse(layout, since); err == nil {
			return firstFrom(all, from, since)
		}
	}
	key, value, isLabel := strings.Cut(since, "=")
	i := slices.IndexFunc(all, func(r *runs.Run) bool {
		if isLabel {
			return value != "" && r.Labels[key] == value
		}
		return filepath.Base(r.Source) == since
	})
	if i < 0 {
		return 0, exit.Usagef("--since %s matches no run: give a date such as 2026-03-01, one of the files, or a label as KEY=VALUE", since)
	}
	return i, nil
}

func firstFrom(all []*runs.Run, from time.Time, since string) (int, error) {
	if i := slices.IndexFunc(all, func(r *runs.Run) bool { return !r.Started.Before(from) && !r.Started.IsZero() }); i >= 0 {
		return i, nil
	}
	if last := all[len(all)-1]; !last.Started.IsZero() {
		return 0, exit.Usagef("--since %s is after the last run, which started at %s", since, last.Started.UTC().Format(time.RFC3339))
	}
	return 0, exit.Usagef("--since %s: these logs have no dates, so give one of the files instead", since)
}

// A night is one run or, in a log, the runs of several collectives that follow each other.
type night struct {
	runs []*runs.Run
	rows []*runs.Row
	name string // its file, and its place there if that has several
}

func (n *night) first() *runs.Run { return n.runs[0] }

// day is a short label for the night.
func (n *night) day(layout string) string {
	if n.first().Started.IsZero() {
		return ""
	}
	return n.first().Started.UTC().Format(layout)
}

// String says which run it is: its file, its start and its labels.
func (n *night) String() string {
	about := []string{n.day("2006-01-02 15:04 MST")}
	for _, key := range slices.Sorted(maps.Keys(n.first().Labels)) {
		about = append(about, key+"="+n.first().Labels[key])
	}
	if text := units.Joined(", ", about...); text != "" {
		return n.name + " (" + text + ")"
	}
	return n.name
}

func nightsOf(all []*runs.Run) (nights []*night) {
	var has map[runs.Key]bool
	for _, run := range all {
		rows := runs.Speeds(run)
		repeats := func(r *runs.Row) bool { return has[r.Key()] }
		if last := len(nights) - 1; last < 0 || nights[last].first().Source != run.Source || slices.ContainsFunc(rows, repeats) {
			nights, has = append(nights, &night{name: cmp.Or(run.Source, "a run")}), map[runs.Key]bool{}
		}
		n := nights[len(nights)-1]
		n.runs, n.rows = append(n.runs, run), append(n.rows, rows...)
		for _, row := range rows {
			has[row.Key()] = true
		}
	}
	for _, same := range units.GroupBy(nights, func(n *night) string { return n.name }) {
		for i := 0; len(same) > 1 && i < len(same); i++ {
			same[i].name = fmt.Sprintf("run %d of %s", i+1, same[i].name)
		}
	}
	return nights
}
