package findings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
)

// plainHost matches a name that a scheduler or a shell takes for one host and nothing else.
var plainHost = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Close ends a judge's work. What it left open becomes a finding: in the ledger, which
// may be nil, and among the subjects. Only the known hosts, those that a run recorded or
// that the user expects, stay blamed.
func (r *Report) Close(l *Ledger, known []string) {
	omitted, found := cmp.Or(l, new(Ledger)).Close()
	r.Unjudged = append(r.Unjudged, omitted...)
	for i := range r.Subjects {
		s := &r.Subjects[i]
		if s.Verdict == "" || s.Verdict == Unjudged && reasonTexts[s.Reason] == "" {
			s.Verdict = Unexamined
			found = append(found, Finding{Kind: Unexamined, Source: s.Source, Message: s.Name + " could not be judged"})
		} else if s.Failed() && r.Passed() { // else the judge's own findings stand for it
			found = append(found, Finding{Kind: s.Verdict, Source: s.Source, Message: fmt.Sprintf("%s is %s", s.Name, s.Verdict)})
		}
	}
	r.Add(found...)

	blameable := map[string]bool{}
	for _, host := range known {
		blameable[host] = plainHost.MatchString(host) && !strings.EqualFold(host, "ALL") // which Slurm takes for every node
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Hosts = slices.DeleteFunc(slices.Clone(f.Hosts), func(host string) bool { return !blameable[host] })
	}
}

// Omitted returns all that was not judged, the subjects first.
func (r *Report) Omitted() Omissions {
	subjects := lists.Map(r.having(Unjudged), func(s Subject) Omission { return Omission{Noun: r.Noun, Count: 1, Reason: s.Reason} })
	return append(subjects, r.Unjudged...)
}

func (r *Report) having(verdict Kind) []Subject {
	return lists.Where(r.Subjects, func(s Subject) bool { return s.Verdict == verdict })
}

// NotJudged says to people what was not judged, and why.
func (r *Report) NotJudged() (lines []string) {
	for _, same := range lists.GroupBy(r.having(Unjudged), Subject.Why) {
		lines = append(lines, Few(lists.DistinctOf(same, func(s Subject) string { return s.Name }))+": "+same[0].Why())
	}
	return append(lines, r.Unjudged.Lines()...)
}
