package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"
)

// A summary is one of our JSON files that has a verdict and no rows.
type summary struct {
	Passed   *bool    `json:"passed"`
	OK       *bool    `json:"ok"`       // doctor's word for it
	Command  string   `json:"command"`  // of those that have findings
	Failure  *remark  `json:"failure"`  // of stress
	Problems []remark `json:"problems"` // of compare
	Findings []remark `json:"findings"`
	// Ranks and Pairs are doctor's. Others have other things under these names.
	Ranks jsontext.Value `json:"ranks"`
	Pairs jsontext.Value `json:"pairs"`
}

// A remark has the members of a failure, a problem and both sorts of finding.
type remark struct {
	Kind     string   `json:"kind"`
	Code     int      `json:"exit_code"`
	Severity string   `json:"severity"`
	Message  string   `json:"message"`
	Problem  string   `json:"problem"`
	Hosts    []string `json:"hosts"`
}

// readSummary returns a run that only stands for the document and has its failures.
func (d *document) readSummary(s *summary, failures []Failure) (*Run, error) {
	passed := cmp.Or(s.Passed, s.OK)
	if passed == nil {
		return nil, d.errorAt(0, `"complete" is missing`)
	}
	run := &Run{Schema: Schema, Complete: true}
	if s.Command == "fleet" || s.Command == "history" || s.Command == "trace" || s.Command == "tune" { // their findings lie in other files
		return run.skip(d.line, "skipped a report of %s", s.Command), nil
	}
	if failures != nil { // of stress and doctor, whose findings say the same without the kind and the host
		s.Findings, s.Pairs = lists.Map(failures, func(f Failure) remark { return remark{Kind: f.Kind, Message: f.Message, Hosts: f.Hosts} }), nil
	}
	if s.Failure != nil {
		s.Findings = append(s.Findings, *s.Failure)
	}
	for _, r := range slices.Concat(s.Problems, s.Findings) {
		message, _, _ := strings.Cut(cmp.Or(r.Message, r.Problem), "\n")
		f := Failure{FailedRun, printable.Line(message), r.Hosts}
		if r.Kind == FailedData || r.Code == exit.WrongData {
			f.Kind = FailedData
		} else if r.Kind == FailedLink {
			f.Kind = FailedLink
		}
		if r.Severity != "warning" {
			run.Failures = append(run.Failures, f)
		}
	}
	if !*passed && run.Failures == nil {
		run.Failures = []Failure{{Kind: FailedRun, Message: "its verdict is that it failed"}}
	}
	if s.OK != nil {
		run.Failures = s.placed(run.Failures)
	}
	return run.skip(d.line, "skipped a verdict that has no rows"), nil
}

// placed returns doctor's failures, with one for each pair that failed its probe, for whatever cause, and with
// their host where there is no doubt of it.
func (s *summary) placed(failures []Failure) []Failure {
	var ranks []struct {
		Host string `json:"host"`
	}
	var pairs []struct {
		Ranks [2]uint `json:"ranks"`
		Probe string  `json:"ipc_probe"`
	}
	json.Unmarshal(s.Ranks, &ranks) // the verdict stands without either
	json.Unmarshal(s.Pairs, &pairs)
	if len(ranks) > 0 && len(slices.Compact(slices.Clone(ranks))) == 1 && ranks[0].Host != "" {
		for i := range failures {
			failures[i].Hosts = []string{ranks[0].Host}
		}
	}
	for _, p := range pairs {
		if a, b := p.Ranks[0], p.Ranks[1]; p.Probe == "failed" && max(a, b) < uint(len(ranks)) && ranks[a] == ranks[b] {
			failures = append(failures, Failure{FailedRun, fmt.Sprintf("ranks %d and %d failed doctor's probe", a, b), []string{ranks[a].Host}})
		}
	}
	return failures
}
