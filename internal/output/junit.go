package output

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/view/documents"
	"yali-bench/results"
)

type junitSuite struct {
	Name       string           `xml:"name,attr"`
	Tests      int              `xml:"tests,attr"`
	Failures   int              `xml:"failures,attr"`
	Errors     int              `xml:"errors,attr"`
	Skipped    int              `xml:"skipped,attr"`
	Properties *[]junitProperty `xml:"properties>property"`
	Cases      []junitCase      `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// properties returns the path between GPUs, the split and the labels, or nil if there are none.
func properties(run *results.Run) *[]junitProperty {
	env := &run.Environment
	known := knownFields(
		field{"via", env.Via}, field{"exchange", env.Exchange}, field{"split", runs.Split(env)}, field{"labels", strings.Join(lists.Pairs(run.Labels), ", ")})
	list := lists.Map(known, func(f field) junitProperty { return junitProperty{f.name, printable.Line(f.value)} })
	if list == nil {
		return nil
	}
	return &list
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
}

// writeJUnit writes a test case for each row and one for the whole: those of the
// gate if there is a verdict, else those of the run's own checks.
func writeJUnit(w *bytes.Buffer, all content) error {
	suite := junitSuite{Name: "yali-bench"}
	switch {
	case all.verdict == nil:
		suite.Cases = append(lists.Map(all.set.Rows, runCase), completeCase(all.set.Header))
	case len(all.verdict.Rows) == 0 && all.set != nil:
		suite.Cases = append(lists.Map(all.set.Rows, runCase), gateCases(all.verdict)...)
	default:
		suite.Cases = gateCases(all.verdict)
	}
	if all.set != nil {
		suite.Properties, suite.Cases = properties(all.set.Header), append(suite.Cases, jobCases(all.set)...)
		for i, f := range all.set.Header.Failures {
			suite.Cases = append(suite.Cases, junitCase{Class: "yali-bench", Name: fmt.Sprint("recorded failure ", i+1), Failure: &junitMessage{printable.Line(f.Message)}})
		}
	}
	return suite.write(w)
}

// write counts the cases, and writes the suite as a whole file.
func (suite junitSuite) write(w *bytes.Buffer) error {
	for _, c := range suite.Cases {
		suite.Tests++
		if c.Failure != nil {
			suite.Failures++
		} else if c.Skipped != nil {
			suite.Skipped++
		}
	}
	w.WriteString(xml.Header)
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	err := encoder.Encode(struct {
		XMLName  xml.Name   `xml:"testsuites"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Suite    junitSuite `xml:"testsuite"`
	}{Tests: suite.Tests, Failures: suite.Failures, Suite: suite})
	w.WriteByte('\n')
	return err
}

func rowCase(k runs.Key, output string) junitCase {
	return junitCase{Class: printable.Line("yali-bench." + k.Collective), Name: printable.Line(runs.Describe(k)), Output: output}
}

func runCase(r *runs.Row) junitCase {
	c := rowCase(r.Key(), fmt.Sprintf("%s µs, %s GB/s busbw", units.Figure(r.TimeUS), lists.Optional(r.BusBW, units.Figure, "-")))
	c.Output += lists.Prefixed("; each part in µs: ", decimals(brief(r.PartsUS)))
	if stats.Wrong(r.Row) != 0 {
		c.Failure = &junitMessage{units.Count(*r.Wrong, mark.WrongElement)}
	} else if r.Wrong == nil {
		c.Skipped = &junitMessage{"not checked"}
	}
	return c
}

func completeCase(run *results.Run) junitCase {
	c := junitCase{Class: "yali-bench", Name: "complete"}
	if !run.Complete {
		c.Failure = &junitMessage{documents.Incomplete}
	}
	return c
}

func gateCases(v *gate.Verdict) []junitCase {
	var cases []junitCase
	for i := range v.Rows {
		r := &v.Rows[i]
		c := rowCase(r.Key, documents.Comparison(v, r))
		if r.Failed {
			c.Failure = &junitMessage{c.Output}
		} else if !r.Judged() {
			c.Skipped = &junitMessage{c.Output}
		}
		cases = append(cases, c)
	}
	for i, o := range v.Unjudged {
		if o.Noun != "row" { // a row has its own case
			cases = append(cases, junitCase{Class: "yali-bench", Name: fmt.Sprint("not judged ", i+1), Skipped: &junitMessage{o.Message}})
		}
	}
	return append(cases, wholeGateCase(v))
}

// wholeGateCase fails for the problems that no row's case stands for.
func wholeGateCase(v *gate.Verdict) junitCase {
	c := junitCase{Class: "yali-bench", Name: "soundness and floors", Output: strings.Join(slices.Concat([]string{v.Outcome()}, v.Unjudged.Lines(), v.Notes), "\n")}
	var reasons []string
	for _, p := range v.Problems {
		if !slices.Contains([]string{"slower", "noisy", "missing"}, p.Check) || !slices.ContainsFunc(v.Rows, func(r gate.Row) bool { return r.Failed }) {
			reasons = append(reasons, p.Message)
		}
	}
	if len(reasons) > 0 || !v.Passed && len(v.Problems) == 0 {
		c.Failure = &junitMessage{strings.Join(reasons, "; ")}
	}
	return c
}
