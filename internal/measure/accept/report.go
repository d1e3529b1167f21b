package accept

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/job/version"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/view"
)

func newReport(scope string, started time.Time) *findings.Report {
	tool, date := version.Tool(), started.UTC().Truncate(time.Second)
	about := view.Table{Name: "test", Columns: []view.Column{{Name: "started"}, {Name: "tool"}}}
	about.Add(false, view.Cell{Value: date}, view.Cell{Value: tool})
	return &findings.Report{
		Command: "accept", Noun: "host", Scope: scope, Tables: []view.Table{about},
		Head: view.Document{view.Title{Text: "Acceptance test", Aside: lists.Joined(" ", date.Format("2006-01-02 15:04 MST,"), tool.Name, tool.Version, tool.Commit)}},
	}
}

// report returns what is known now, and shares nothing that the test goes on changing. It takes
// the finding of a test that has not ended.
func (t *test) report(cutShort *findings.Finding) *findings.Report {
	lacking := lists.Where(t.steps, func(s *step) bool { return !s.ran })
	scope := units.Count(len(t.hosts), "host") + lists.If(len(t.absent) > 0, fmt.Sprintf(" (%d expected)", len(t.Expect))) +
		lists.If(!t.gpu, " with no GPU") + lists.Prefixed(", not tested by ", namesOf(lacking))
	r := newReport(scope, t.started)
	r.Tolerance, r.Rule = t.tolerance(hostsStep), "Each step has the judge of its own command. A host that fails one is left out of those that follow."
	for _, same := range lists.GroupBy(lacking, func(s *step) string { return s.unfit }) {
		if why := same[0].unfit; why != "" {
			r.Add(findings.Finding{Kind: findings.Unexamined, Step: same[0].name, Message: fmt.Sprintf("%s could not run: %s", namesOf(same), why)})
		}
	}
	if cutShort != nil {
		r.Add(*cutShort)
	}
	r.Add(t.found.Findings...)
	r.Unjudged, r.Facts, r.Notes = slices.Clone(t.found.Unjudged), slices.Clone(t.found.Facts), slices.Clone(t.found.Notes)
	r.Subjects = append(lists.Map(t.hosts, func(h *host) findings.Subject { return h.subject(lacking) }), t.absent...)

	r.Tables = slices.Concat(r.Tables, []view.Table{t.stepsTable(r), t.figures, t.machinesTable()}, t.found.Tables)
	r.Sections, r.Appendix = slices.Clone(t.found.Sections), t.appendix()
	r.Close(nil, append(team(t.hosts).names(), t.Expect...))
	return r
}

func namesOf(steps []*step) string {
	return strings.Join(lists.Map(steps, func(s *step) string { return s.name }), ", ")
}

// subject passes a host only if it has been through every step.
func (h *host) subject(lacking []*step) findings.Subject {
	s := findings.Subject{Name: h.Name, Verdict: findings.Unexamined, Hosts: []string{h.Name}, Ranks: h.Ranks, Change: h.change, BusBW: h.busBW}
	switch {
	case h.verdict == findings.Unexamined:
		s.Remark = "left out at " + h.leftAt + ", and not blamed"
	case h.verdict != "":
		s.Verdict, s.Remark = h.verdict, "found by "+h.leftAt
	case h.doubted != "":
		s.Remark = "part of a finding of " + h.doubted + ", and not blamed"
	case lacking != nil:
		s.Remark = "not tested by " + namesOf(lacking)
	default:
		s.Verdict = findings.OK
	}
	return s
}

func (t *test) stepsTable(r *findings.Report) view.Table {
	table := view.Table{Name: "steps", Title: "The steps", Columns: []view.Column{
		{Name: "step", Title: "step", Left: true}, {Name: "result", Title: "result", Left: true}, {Name: "hosts", Title: "hosts"},
		{Name: "findings", Title: "findings"}, {Name: "seconds", Title: "seconds"}, {Name: "scope", Title: "what", Left: true, Width: 80}, {Name: "rule"},
	}}
	for _, s := range t.steps {
		result, count := "passed", len(lists.Where(r.Findings, func(f findings.Finding) bool { return f.Step == s.name && s.unfit == "" }))
		switch {
		case s.unfit != "" || s.began.IsZero():
			result = "not run"
		case !s.ran:
			result = "incomplete"
		case count > 0:
			result = "failed"
		}
		table.Add(result != "passed", view.Words(s.name), view.Status(result, result != "passed"), view.Count(s.hosts), view.Count(count),
			view.Cell{Value: s.took.Seconds(), Text: fmt.Sprintf("%.0f", s.took.Seconds())}, view.Words(cmp.Or(s.unfit, s.scope)), view.Words(s.rule))
	}
	return table
}

func newFigures() view.Table {
	return view.Table{Name: "bandwidths", Title: "Bus bandwidth at the largest size, GB/s", Columns: []view.Column{
		{Name: "step", Title: "step", Left: true}, {Name: "collective", Title: "collective", Left: true}, {Name: "algo", Title: "algo", Left: true}, {Name: "bytes", Title: "size"},
		{Name: "runs", Title: "runs"}, {Name: "lowest_gbs", Title: "lowest"}, {Name: "median_gbs", Title: "median"}, {Name: "highest_gbs", Title: "highest"},
	}}
}

// addFigures sums up the runs of a step.
func (t *test) addFigures(all []*runs.Run) {
	moving := lists.Where(runs.Rows(all...), func(r *runs.Row) bool { return stats.BusBW(r.Row) > 0 }) // one rank sends nothing
	for _, sweep := range lists.GroupBy(moving, func(r *runs.Row) runs.Key { return r.Key().Sweep() }) {
		largest := slices.MaxFunc(sweep, func(a, b *runs.Row) int { return cmp.Compare(a.Bytes, b.Bytes) })
		speeds := lists.Map(lists.Where(sweep, func(r *runs.Row) bool { return r.Bytes == largest.Bytes }), func(r *runs.Row) float64 { return *r.BusBW })
		t.figures.Add(false, view.Words(t.current.name), view.Words(largest.Collective), view.Words(largest.Algo), view.Size(largest.Bytes), view.Count(len(speeds)),
			view.Figure(new(slices.Min(speeds))), view.Figure(new(stats.Middle(speeds))), view.Figure(new(slices.Max(speeds))))
	}
}
