// Package findings is the rules that every verdict keeps, and what fleet, history and
// pairs answer with: who is to blame and for what, and the figures behind that.
//
// docs/verdicts.md states the rules. A [Ledger] accounts for every input and knows the few
// reasons to leave one unjudged, [Faults] is what always fails, [Lacks] tells a worse
// set-up from another one, and [Report.Close] lets no host be blamed without evidence.
package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fvbommel/sortorder"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/view"
)

// A Report is one command's answer. Its texts may quote files: the formats make them safe.
type Report struct {
	Command   string  // such as "fleet"
	Scope     string  // what was looked at, such as "16 nodes"
	Rule      string  // a sentence that says what it was held to
	Tolerance float64 // as a fraction
	Findings  []Finding
	Unjudged  Omissions // what was not judged, beside the subjects that say so
	Facts     []string  // sentences that say what passed
	Notes     []string  // what is doubtful, or over, and fails nothing

	Noun     string // what a subject is, such as "node"
	Subjects []Subject
	Tables   []view.Table   // the figures behind the findings; one with no title is only for JSON
	Sections []view.Section // the charts of the page
	// Head and Appendix stand before and after all else on the page.
	Head, Appendix view.Document
}

// A Kind is a short, stable name for a sort of finding, or for a subject's verdict.
type Kind string

// Only Wrong has an exit code of its own, so a command may add kinds.
const (
	Wrong       Kind = "wrong"      // the data
	Unreadable  Kind = "unreadable" // a file, which may be empty
	Missing     Kind = "missing"    // a host that should be there
	Incomplete  Kind = "incomplete" // a run
	Floor       Kind = "floor"      // the bandwidth is under --min-busbw
	Slow        Kind = "slow"
	Failed      Kind = "failed"       // a file records an error, or a gate that it failed
	BadLink     Kind = "link"         // a link between GPUs loses data
	Different   Kind = "different"    // the set-up is worse than its peers' or its past's
	Stale       Kind = "stale"        // a node's newest run is far older than the others'
	Unexamined  Kind = "unexamined"   // it could not be judged, for none of the Reasons
	BelowNormal Kind = "below_normal" // NCCL is well under what such hardware is known to reach
	Stall       Kind = "stall"        // a delay in a soak

	OK       Kind = "ok"       // a subject's verdict
	Unjudged Kind = "unjudged" // likewise, for a Reason
)

// A Finding is one reason to fail.
type Finding struct {
	Kind Kind `json:"kind"`
	// Hosts and Ranks are who is to blame, never their healthy partners.
	Hosts   []string `json:"hosts"`
	Ranks   []int    `json:"ranks"`
	Source  string   `json:"source"`  // the file that shows it, if any
	Change  *float64 `json:"change"`  // 0.1 is 10% slower; nil if there is no figure
	Message string   `json:"message"` // stands alone, and starts with who or when

	At      time.Time `json:"at,omitzero"`      // when a stall began
	Seconds float64   `json:"seconds,omitzero"` // and how long it lasted

	// Between has the two sides of a bad link, of which neither is to blame.
	Between     [][]string        `json:"between,omitempty"`
	Rows        []string          `json:"rows,omitempty"`        // those that show it, the worst first
	Labels      map[string]string `json:"labels,omitempty"`      // the source's
	Differences []string          `json:"differences,omitempty"` // in set-up, which may explain it

	Step   string `json:"step,omitempty"`   // that found it, in a command of several
	Repeat string `json:"repeat,omitempty"` // a command line that shows it again
}

// A Subject is one thing that was judged: a node, a row or a pair.
type Subject struct {
	Name    string   `json:"name"` // no other subject has it
	Verdict Kind     `json:"verdict"`
	Reason  Reason   `json:"reason,omitempty"` // why it is Unjudged
	Lacks   string   `json:"-"`                // for people, in place of that Reason's text
	Hosts   []string `json:"hosts"`
	Ranks   []int    `json:"ranks,omitempty"`
	Source  string   `json:"source,omitempty"`
	Change  *float64 `json:"change"`
	BusBW   *float64 `json:"busbw_gbs"`
	Remark  string   `json:"remark,omitempty"`
	// Figures are further members of its JSON, which only its command has.
	Figures map[string]any `json:",embed"`
}

// Why tells people why the subject is Unjudged, and is empty for another.
func (s Subject) Why() string { return cmp.Or(s.Lacks, s.Reason.Text()) }

// Failed reports whether some finding stands for the subject.
func (s Subject) Failed() bool { return s.Verdict != OK && s.Verdict != Unjudged }

// Badness orders findings. The worst is wrong data, then what has no figure, and then the greatest change.
func (f Finding) Badness() float64 {
	if f.Kind == Wrong {
		return math.Inf(1)
	}
	return *cmp.Or(f.Change, new(math.MaxFloat64))
}

// Add records findings, and keeps the worst first.
func (r *Report) Add(found ...Finding) {
	r.Findings = append(r.Findings, found...)
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(b.Badness(), a.Badness()) })
}

// Note records a note, once.
func (r *Report) Note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// Passed reports whether there is no finding.
func (r *Report) Passed() bool { return len(r.Findings) == 0 }

// Blamed returns the hosts of all findings, each once, the worst first.
func (r *Report) Blamed() []string {
	return lists.Distinct(lists.FlatMap(r.Findings, func(f Finding) []string { return f.Hosts }))
}

// Outcome is the first line: it counts the findings, what passed and what was not judged.
func (r *Report) Outcome() string {
	title, result := strings.ToUpper(r.Command[:1])+r.Command[1:], mark.Passed+": no findings"
	if !r.Passed() {
		result = mark.Failed + ": " + units.Count(len(r.Findings), "finding")
	}
	return fmt.Sprintf("%s %s in %s; %d passed, %s", title, result, r.Scope, len(r.having(OK)), r.Omitted().Tally())
}

// Err returns nil if the report passed, and otherwise the worst finding with the
// exit code of wrong data or of a regression.
func (r *Report) Err() error {
	if r.Passed() {
		return nil
	}
	code := exit.Regression
	if r.Findings[0].Kind == Wrong {
		code = exit.WrongData
	}
	more := lists.If(len(r.Findings) > 1, fmt.Sprintf(" with %d findings; the worst", len(r.Findings)))
	return exit.Errorf(code, "%s failed%s: %s", r.Command, more, printable.Line(r.Findings[0].Message))
}

// InOrder sorts the names of each side, and the sides by their first.
func InOrder(sides [][]string) [][]string {
	for _, side := range sides {
		slices.SortFunc(side, sortorder.NaturalCompare)
	}
	slices.SortFunc(sides, func(a, b []string) int { return sortorder.NaturalCompare(a[0], b[0]) })
	return sides
}

// Few lists the first few names, and counts the rest.
func Few(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

// Percent prints the size of a change, without its sign.
func Percent(change float64) string { return fmt.Sprintf("%.1f%%", 100*math.Abs(change)) }
