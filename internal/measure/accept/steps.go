package accept

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/measure/doctor"
	"yali-bench/internal/view"
	"yali-bench/internal/view/chart"
	"yali-bench/results"
)

func (t *test) examine(in team) {
	type warning struct {
		host string
		doctor.Finding
	}
	var warnings []warning
	teams, found := each(in), make([][]findings.Finding, len(in))
	for i, r := range t.order(teams, "") {
		h := in[i]
		if found[i] = t.mishaps(teams[i], r); r.Doctor == nil {
			continue
		}
		h.doctor, h.machine, t.gpu = r.Doctor, r.Machine, t.gpu || len(r.Machine.GPUs) > 0
		if err := r.Doctor.Err(); err != nil && found[i] == nil {
			found[i] = doctorsFindings(h, r.Doctor)
		}
		found[i] = append(t.countGPUs(h), found[i]...)
		for _, f := range lists.Where(r.Doctor.Findings, func(f doctor.Finding) bool { return f.Severity == doctor.Warning }) {
			warnings = append(warnings, warning{h.Name, f})
		}
	}
	t.recordAll(teams, found, "")
	for _, same := range lists.GroupBy(warnings, func(w warning) string { return w.Fix }) {
		hosts := findings.Few(lists.DistinctOf(same, func(w warning) string { return w.host }))
		t.found.Note("%s: %s%s. %s", hosts, same[0].Problem, lists.If(len(same) > 1, ", and the like"), same[0].Fix)
	}
	t.current.scope = "the launcher, the devices and each pair of a host's ranks"
}

func doctorsFindings(h *host, r *doctor.Report) []findings.Finding {
	failures := slices.Clone(r.Failures)
	if first := slices.IndexFunc(r.Findings, func(f doctor.Finding) bool { return f.Severity == doctor.Error }); failures == nil {
		failures = []results.Failure{{Kind: results.FailedRun, Message: r.Findings[first].Problem + ". " + r.Findings[first].Fix}}
	}
	faults := lists.Firsts(findings.FileFaults(&runs.File{Failures: failures}), func(f findings.Fault) findings.Kind { return f.Kind })
	return lists.Map(faults, func(f findings.Fault) findings.Finding {
		return findings.Finding{Kind: f.Kind, Hosts: []string{h.Name}, Message: h.Name + " " + f.What}
	})
}

// countGPUs finds a host whose ranks have not each taken one of all the GPUs that it should have.
// Where that number is not given, a single GPU may be shared.
func (t *test) countGPUs(h *host) []findings.Finding {
	seen := len(h.machine.GPUs)
	taken := len(lists.DistinctOf(h.doctor.Ranks, func(r doctor.Rank) string {
		return lists.Optional(r.GPU, func(g doctor.GPU) string { return g.UUID }, "")
	}))
	switch gpus := units.Count(seen, "GPU"); {
	case seen < t.ExpectGPUs:
		return []findings.Finding{{Kind: findings.Missing, Hosts: []string{h.Name}, Message: fmt.Sprintf("%s shows %s, where %d are expected", h.Name, gpus, t.ExpectGPUs)}}
	case t.ExpectGPUs == 0 && 1 < seen && seen < len(h.Ranks):
		return []findings.Finding{{Kind: findings.Missing, Hosts: []string{h.Name}, Message: fmt.Sprintf("%s shows %s for its %d ranks", h.Name, gpus, len(h.Ranks))}}
	case h.doctor.OK && taken < cmp.Or(t.ExpectGPUs, seen):
		return []findings.Finding{{Kind: findings.Unexamined, Message: fmt.Sprintf("%s shows %s, of which the job has only %d: start a rank for each", h.Name, gpus, taken)}}
	}
	return nil
}

// delegate is a step of one team, whose first rank has the judge.
func (t *test) delegate(in team) {
	r := t.order([]team{in}, "")[0]
	found := t.mishaps(in, r)
	if r.Report == nil {
		t.current.ran = false
		t.record(in, found, "")
		return
	}
	named := lists.Set(lists.FlatMap(r.Report.Findings, func(f findings.Finding) []string { return slices.Concat(append(f.Between, f.Hosts)...) }))
	found = lists.Where(found, func(f findings.Finding) bool { return len(f.Hosts) == 0 || !named[f.Hosts[0]] })
	t.record(in, append(r.Report.Findings, found...), "")
	t.adopt(r.Report)
	t.current.scope, t.current.rule = r.Report.Scope, r.Report.Rule
	t.current.ran = !slices.ContainsFunc(r.Report.Findings, func(f findings.Finding) bool { return f.Kind == findings.Incomplete })
	t.found.Tables = append(t.found.Tables, r.Report.Tables...)
	if r.Charts != nil {
		t.found.Sections = append(t.found.Sections, view.Section{Title: "The step " + t.current.name, Charts: lists.Map(r.Charts, func(d drawn) chart.Figure { return d })})
	}
}

// adopt takes over what a step's judge has passed and noted, and what it has not judged.
func (t *test) adopt(r *findings.Report) {
	for _, fact := range r.Facts {
		t.found.Facts = append(t.found.Facts, t.current.name+": "+fact)
	}
	for _, note := range r.Notes {
		if !t.noted[note] {
			t.noted[note], t.found.Notes = true, append(t.found.Notes, t.current.name+": "+note)
		}
	}
	for _, o := range r.Unjudged {
		o.Source, o.Message = "", t.current.name+": "+o.Message
		t.found.Unjudged = append(t.found.Unjudged, o)
	}
}
