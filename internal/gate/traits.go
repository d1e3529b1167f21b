package gate

import (
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/exit"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// A trait is a property of a run that bears on its times.
type trait struct {
	name string
	rule rule
	of   func(*results.Run) string // "" is unknown
}

// A rule says what the gate does about a trait.
type rule int

const (
	mention  rule = iota // a difference is a note
	match                // a difference fails
	required             // a difference fails, and not knowing is a note
)

var traits = []trait{
	{"device", required, func(r *results.Run) string { return r.Environment.Device }},
	{"rank count", required, func(r *results.Run) string { return units.Nonzero(len(r.Environment.Ranks)) }},
	{"timing mode", required, func(r *results.Run) string { return r.Config.Timing }},
	{"launch mode", match, launchMode},
	{"average over ranks", match, average},
	{"GPU", match, gpuModels},
	{"device sharing", match, func(r *results.Run) string { return r.Environment.Sharing }},
	{"host count", match, func(r *results.Run) string { return units.Nonzero(r.Environment.Hosts) }},
	{"group count", match, func(r *results.Run) string { return units.Nonzero(r.Environment.Groups) }},
	{"link", mention, func(r *results.Run) string { return r.Environment.Link }},
	{"CPU", mention, func(r *results.Run) string { return r.Environment.CPU }},
	{"driver", mention, func(r *results.Run) string { return r.Environment.Driver }},
	{"MPI library", mention, func(r *results.Run) string { return r.Environment.MPI }},
	{"NCCL version", mention, func(r *results.Run) string { return r.Environment.NCCL }},
	{"tool", mention, func(r *results.Run) string { return strings.TrimSpace(r.Tool.Name + " " + r.Tool.Version) }},
}

// checkTraits fails runs that measured different things, on one side or across
// the two.
func (v *Verdict) checkTraits(old, new []*results.Run, o Options) {
	for _, t := range traits {
		was, is := t.values(old), t.values(new)
		if t.rule == required && (len(was) == 0 || len(is) == 0) {
			v.note("the %s is not checked, since one side does not record it", t.name)
		}
		if len(units.Distinct(slices.Concat(was, is))) < 2 {
			continue
		}
		message := fmt.Sprintf("the %s differs: %s in the baseline, %s in the new run", t.name, listValues(was), listValues(is))
		if t.rule == mention {
			v.note("%s", message)
		} else {
			v.failUnless(o.AllowMismatch, "mismatch", exit.Usage, message)
		}
	}
}

func (t trait) values(runs []*results.Run) []string {
	return slices.Sorted(slices.Values(units.DistinctOf(runs, t.of)))
}

func listValues(values []string) string {
	const most = 3
	switch {
	case len(values) == 0:
		return "unknown"
	case len(values) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(values[:most], ", "), len(values)-most)
	}
	return strings.Join(values, " and ")
}

func launchMode(run *results.Run) string {
	switch c := run.Config; {
	case c.Graph > 0:
		return fmt.Sprintf("graphs (-G %d)", c.Graph)
	case c.Blocking:
		return "blocking calls"
	case c.Timing != "":
		return "plain calls"
	}
	return ""
}

// average is unknown for another tool's log, whose default is not ours: holding
// that against it would refuse every such comparison.
func average(run *results.Run) string {
	if isForeign(run) {
		return ""
	}
	return run.Config.Average
}

func gpuModels(run *results.Run) string {
	models := units.DistinctOf(run.Environment.Ranks, func(r results.Rank) string { return r.GPU })
	slices.Sort(models)
	return strings.Join(models, " + ")
}
