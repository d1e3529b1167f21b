package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/units"
	"yali-bench/results"
)

// A setup is a set of runs that agree in every trait.
type setup struct {
	runs        []*results.Run
	label       string // tells it from the others; empty if its algorithms do
	description string // every trait in which it differs from another
}

func (s *setup) rows() []results.Row {
	var rows []results.Row
	for _, run := range s.runs {
		rows = append(rows, run.Results...)
	}
	return rows
}

func (s *setup) algos() []string {
	return units.DistinctOf(s.rows(), func(r results.Row) string { return r.Algo })
}

func (t trait) in(s *setup) string { return t.text(s.runs[0]) }

func groupBySetup(runs []*results.Run) []*setup {
	var setups []*setup
	for _, same := range groupBy(runs, traitsOf) {
		setups = append(setups, &setup{runs: same})
	}
	if len(setups) > 1 {
		describe(setups)
		if needLabels(setups) {
			label(setups)
		}
	}
	return setups
}

func traitsOf(run *results.Run) string {
	var texts []string
	for _, t := range traits {
		texts = append(texts, t.text(run))
	}
	return fmt.Sprintf("%q", texts)
}

func describe(setups []*setup) {
	for _, t := range traits {
		if len(groupBy(setups, t.in)) == 1 {
			continue
		}
		for _, s := range setups {
			if t.in(s) != "" {
				s.description = units.Joined(", ", s.description, fmt.Sprintf("%s %v", t.name, t.of(s.runs[0])))
			}
		}
	}
}

// conflicts reports whether set-ups are known to differ in a major trait.
func (t trait) conflicts(setups []*setup) bool {
	return t.major && len(units.DistinctOf(setups, t.in)) > 1
}

// needLabels is false for different algorithms on like hardware, such as our run
// and a log of nccl-tests from the same machine.
func needLabels(setups []*setup) bool {
	var algos []string
	for _, s := range setups {
		algos = append(algos, s.algos()...)
	}
	return len(units.Distinct(algos)) < len(algos) || slices.ContainsFunc(traits, func(t trait) bool { return t.conflicts(setups) })
}

const maxLabel = 64

// label gives each set-up the traits that it takes to tell it from the rest. A
// label of one trait also gets the first that conflicts.
func label(setups []*setup) {
	for _, t := range traits {
		conflict := t.conflicts(setups)
		for _, alike := range groupBy(setups, func(s *setup) string { return s.label }) {
			splits := len(groupBy(alike, t.in)) > 1
			for _, s := range alike {
				if splits || conflict && t.in(s) != "" && !strings.Contains(s.label, ",") {
					s.label = units.Joined(", ", s.label, cmp.Or(t.in(s), t.name+" unset"))
				}
			}
		}
	}
	for i, s := range setups {
		if len(s.label) > maxLabel {
			s.label = fmt.Sprintf("%d: %.*s…", i+1, maxLabel, s.label)
		}
	}
}
