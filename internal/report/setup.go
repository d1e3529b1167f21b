package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/results"
)

// A trait is one thing that makes runs incomparable when it differs.
type trait struct {
	name  string
	form  string // how a label shows its value
	major bool   // in the label whenever it differs, even if others would do
	of    func(*results.Run) any
}

// traits are in the order in which labels prefer them. A zero value is unknown,
// or the default.
var traits = []trait{
	{"tool", "%v", true, func(r *results.Run) any { return r.Tool.Name }},
	{"device", "%v", true, func(r *results.Run) any { return r.Environment.Device }},
	{"ranks", "%v ranks", true, func(r *results.Run) any { return len(r.Environment.Ranks) }},
	{"GPU", "%v", true, func(r *results.Run) any { return ofRanks(r, func(k results.Rank) string { return k.GPU }) }},
	{"sharing", "%v", false, func(r *results.Run) any { return r.Environment.Sharing }},
	{"timing", "%v", false, func(r *results.Run) any { return r.Config.Timing }},
	{"graph", "graph %v", false, func(r *results.Run) any { return r.Config.Graph }},
	{"average", "%v over ranks", false, func(r *results.Run) any { return r.Config.Average }},
	{"blocking", "blocking %v", false, func(r *results.Run) any { return r.Config.Blocking }},
	{"aggregation", "aggregated by %v", false, func(r *results.Run) any { return max(r.Config.AggIters, 1) }},
	{"unalign", "unalign %v", false, func(r *results.Run) any { return r.Config.Unalign }},
	{"lanes", "%v lanes", false, func(r *results.Run) any { return r.Config.Lanes }},
	{"slots", "%v slots", false, func(r *results.Run) any { return r.Config.Slots }},
	{"slot size", "%v B slots", false, func(r *results.Run) any { return r.Config.SlotBytes }},
	{"delivery", "%v", false, func(r *results.Run) any { return r.Config.Delivery }},
	{"groups", "%v groups", false, func(r *results.Run) any { return r.Environment.Groups }},
	{"version", "%v", false, func(r *results.Run) any { return r.Tool.Version }},
	{"commit", "%.12v", false, func(r *results.Run) any { return r.Tool.Commit }},
	{"NCCL", "NCCL %v", false, func(r *results.Run) any { return r.Environment.NCCL }},
	{"MPI", "%v", false, func(r *results.Run) any { return r.Environment.MPI }},
	{"driver", "driver %v", false, func(r *results.Run) any { return r.Environment.Driver }},
	{"link", "%v", false, func(r *results.Run) any { return r.Environment.Link }},
	{"hosts", "%v", false, func(r *results.Run) any { return ofRanks(r, func(k results.Rank) string { return k.Host }) }},
	{"CPU", "%v", false, func(r *results.Run) any { return r.Environment.CPU }},
	{"GPU address", "%v", false, func(r *results.Run) any { return ofRanks(r, func(k results.Rank) string { return k.PCI }) }},
	{"variables", "%v", false, func(r *results.Run) any { return strings.Join(tuning(r.Environment.Variables), " ") }},
}

// ofRanks lists the different values that the ranks have.
func ofRanks(run *results.Run, value func(results.Rank) string) string {
	return strings.Join(slices.Sorted(slices.Values(distinctOf(run.Environment.Ranks, value))), "+")
}

// tuning returns the variables that steer a library, as sorted NAME=value. Those
// that name the job or its folders differ from run to run and do not count.
func tuning(variables map[string]string) []string {
	var set []string
	for name, value := range variables {
		if strings.HasPrefix(name, "NCCL_") && !strings.HasPrefix(name, "NCCL_DEBUG") || strings.HasPrefix(name, "UCX_") {
			set = append(set, name+"="+value)
		}
	}
	slices.Sort(set)
	return set
}

// text returns the trait as a label shows it, or "" for a zero value.
func (t trait) text(run *results.Run) string {
	switch value := t.of(run); value {
	case "", 0, int64(0), false:
		return ""
	default:
		return fmt.Sprintf(t.form, value)
	}
}

// A setup is a set of runs that agree in every trait.
type setup struct {
	runs        []*results.Run
	label       string // tells it from the others; empty if there are none
	description string // every trait in which it differs from another
}

func groupBySetup(runs []*results.Run) []*setup {
	var setups []*setup
	for _, same := range groupBy(runs, traitsOf) {
		setups = append(setups, &setup{runs: same})
	}
	if len(setups) > 1 {
		label(setups)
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

// label gives each set-up the few traits that tell it from the others.
func label(setups []*setup) {
	for _, t := range traits {
		text := func(s *setup) string { return t.text(s.runs[0]) }
		if len(groupBy(setups, text)) == 1 {
			continue
		}
		conflict := t.major && len(distinctOf(setups, text)) > 1
		for _, alike := range groupBy(setups, func(s *setup) string { return s.label }) {
			splits := len(groupBy(alike, text)) > 1
			for _, s := range alike {
				if splits || conflict && text(s) != "" {
					s.label = listed(s.label, cmp.Or(text(s), t.name+" unset"))
				}
				if text(s) != "" {
					s.description = listed(s.description, fmt.Sprintf("%s %v", t.name, t.of(s.runs[0])))
				}
			}
		}
	}
	for i, s := range setups {
		s.description = cmp.Or(s.description, s.label)
		if len(s.label) > maxLabel {
			s.label = fmt.Sprintf("%d: %.*s…", i+1, maxLabel-8, s.label)
		}
	}
}

const maxLabel = 64

func listed(list, item string) string {
	if list == "" {
		return item
	}
	return list + ", " + item
}

func bracketed(label string) string {
	if label == "" {
		return ""
	}
	return "[" + label + "]"
}

// splitAlgo undoes Merge's labelling of an algorithm's name.
func splitAlgo(name string) (algo, label string) {
	algo, label, _ = strings.Cut(name, " [")
	return algo, strings.TrimSuffix(label, "]")
}
