package accept

import (
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/job/split"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/fleet"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/normal"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/measure/pairs"
	"yali-bench/results"
)

// A trial is a team's part in a step of sweeps.
type trial struct {
	team
	tries int
	run   *runs.Run // the newest; nil if that failed
	found []findings.Finding
}

// measure is a step whose teams each run a sweep, which fleet holds against the others' and against
// what is normal. A team that is slow runs it again, and its newest run counts.
func (t *test) measure(teams []team, rule string) {
	var (
		all     = lists.Map(teams, func(m team) *trial { return &trial{team: m} })
		named   = lists.Index(all, func(one *trial) string { return t.nameOf(one.team) })
		of      = func(source string) *trial { return lists.Or(named[source], all[0])[0] } // a rail is of the only one
		whole   []*runs.Run
		verdict *findings.Report
	)
	for again := all; len(again) > 0; {
		for i, r := range t.order(lists.Map(again, func(one *trial) team { return one.team }), rule) {
			one := again[i]
			if one.tries, one.found, one.run = one.tries+1, t.mishaps(one.team, r), nil; one.found == nil {
				one.run = &runs.Run{Run: r.Run, Source: t.nameOf(one.team)}
			}
		}
		whole = lists.Where(lists.Map(all, func(one *trial) *runs.Run { return one.run }), func(run *runs.Run) bool { return run != nil })
		verdict = t.judge(whole)
		slow := lists.Where(verdict.Subjects, func(s findings.Subject) bool { return s.Verdict == findings.Slow || s.Verdict == findings.BelowNormal })
		again = lists.Where(lists.Unique(lists.Map(slow, func(s findings.Subject) *trial { return of(s.Source) })), func(one *trial) bool { return one.tries < attempts })
	}
	t.current.ran = whole != nil || len(teams[0]) == 1
	for _, f := range verdict.Findings {
		switch {
		case f.Kind == findings.Incomplete && t.current.name == blocksStep: // it stopped at a long call, and the sizes before that are judged
		case f.Source == "": // it is about them all
			t.record(slices.Concat(teams...), []findings.Finding{f}, rule)
		default:
			one := of(f.Source)
			f.Ranks = lists.Pick(one.team[0].Ranks, f.Ranks) // fleet names them only in one host's run, and by their place there
			one.found = append(one.found, f)
		}
	}
	t.recordAll(teams, lists.Map(all, func(one *trial) []findings.Finding { return one.found }), rule)
	if unsteady := lists.Where(all, func(one *trial) bool { return one.tries > 1 && one.found == nil }); unsteady != nil {
		verdict.Note("%s: slow at first, but not when measured again", findings.Few(lists.Map(unsteady, func(one *trial) string { return one.run.Source })))
	}
	for _, s := range verdict.Subjects {
		if one := of(s.Source); t.current.name == hostsStep {
			one.team[0].keep(s, one.run)
		}
	}
	t.adopt(verdict)
	t.addFigures(lists.Or(lists.FlatMap(whole, rails), whole...))
	t.current.scope, t.current.rule = sweepOf(t.current.name, t.gpu).String(), verdict.Rule
}

// hostMemoryTolerance allows for the cores that ranks happen to get, whose caches may be near or far.
const hostMemoryTolerance = 0.5

// tolerance is fleet's for the GPUs of a host, and that of pairs between hosts, where times stray more.
func (t *test) tolerance(step string) float64 {
	switch {
	case t.Tolerance != nil:
		return *t.Tolerance
	case step != hostsStep:
		return pairs.DefaultTolerance
	case t.gpu:
		return gate.Defaults.Tolerance
	}
	return hostMemoryTolerance
}

// judge returns fleet's report on some runs and on their rails, with each run under the name of its source.
func (t *test) judge(all []*runs.Run) *findings.Report {
	judge := func(all []*runs.Run, reference *normal.Reference) *findings.Report {
		files := lists.Map(all, func(run *runs.Run) *runs.File { return &runs.File{Path: run.Source, Runs: []*runs.Run{run}} })
		return fleet.Judge(files, fleet.Options{Tolerance: t.tolerance(t.current.name), Reference: reference})
	}
	reference := t.Reference
	if reference.Given() && t.current.name != hostsStep { // the user's is of one machine
		reference = nil
	}
	r := judge(all, reference)
	if own := lists.FlatMap(all, rails); own != nil {
		none, _ := normal.Load(normal.None)
		apart := judge(own, none)
		r.Findings, r.Notes, r.Subjects = append(r.Findings, apart.Findings...), append(r.Notes, apart.Notes...), append(r.Subjects, apart.Subjects...)
	}
	joint := lists.Where(r.Subjects, func(s findings.Subject) bool { return len(s.Hosts) > 1 })
	rename := strings.NewReplacer(lists.FlatMap(joint, func(s findings.Subject) []string { return []string{s.Name, s.Source} })...).Replace
	for i, f := range r.Findings {
		r.Findings[i].Message = rename(f.Message)
	}
	for i, o := range r.Unjudged {
		r.Unjudged[i].Message = rename(o.Message)
	}
	r.Notes, r.Facts = lists.Map(r.Notes, rename), lists.Map(r.Facts, rename)
	if !slices.ContainsFunc(r.Subjects, func(s findings.Subject) bool { return s.Verdict == findings.OK && s.Hosts != nil }) {
		r.Facts = nil // they would only say again that nothing was compared
	}
	for _, same := range lists.GroupBy(r.Subjects, func(s findings.Subject) findings.Reason { return s.Reason }) {
		if why := same[0].Reason; why != "" {
			r.Unjudged = append(r.Unjudged, findings.Omission{Noun: "speed", Count: len(same), Reason: why, Message: fmt.Sprintf(
				"the speed of %s: no reference, and %s", findings.Few(lists.Map(same, func(s findings.Subject) string { return s.Source })), why.Text())})
		}
	}
	return r
}

// keep takes what a host's sweep says of it.
func (h *host) keep(s findings.Subject, run *runs.Run) {
	h.change, h.cpu = s.Change, run.Environment.CPU
	if rows := jobsRows(run); rows != nil {
		h.busBW = runs.Peak(rows).BusBW
	}
}

// jobsRows returns those of the algorithm that jobs use.
func jobsRows(all ...*runs.Run) []*runs.Row {
	return lists.Where(runs.Rows(all...), func(r *runs.Row) bool { return r.Algo == r.From.Config.Algos[0] })
}

// railsOf returns the rule that makes a part of the k-th ranks of all hosts, or the zero Rule.
func railsOf(m team) split.Rule {
	if slices.ContainsFunc(m, func(h *host) bool { return len(h.Ranks) != len(m[0].Ranks) }) {
		return split.Rule{}
	}
	members, rails := slices.Sorted(slices.Values(lists.FlatMap(m, func(h *host) []int { return h.Ranks }))), make([][]int, len(m[0].Ranks))
	for _, h := range m {
		for rail, rank := range h.Ranks {
			at, _ := slices.BinarySearch(members, rank)
			rails[rail] = append(rails[rail], at)
		}
	}
	return split.Infer(rails)
}

// rails makes a run of each part of a split one, so that they can be held against each other. They
// name no host, since a rail is on all.
func rails(whole *runs.Run) (all []*runs.Run) {
	for rail := range whole.Results[0].PartsUS {
		run := results.Run{Complete: true, Tool: whole.Tool, Started: whole.Started, Config: whole.Config}
		run.Config.Split, run.Environment.Device = "", whole.Environment.Device
		run.Results = lists.Map(whole.Results, func(row results.Row) results.Row {
			faster := row.TimeUS / row.PartsUS[rail]
			row.TimeUS, row.AlgBW, row.BusBW = row.PartsUS[rail], faster*row.AlgBW, new(faster*stats.BusBW(&row))
			row.SamplesUS, row.PartsUS, row.LowUS, row.HighUS = nil, nil, nil, nil
			return row
		})
		all = append(all, &runs.Run{Run: &run, Source: fmt.Sprint("rail ", rail)})
	}
	return all
}
