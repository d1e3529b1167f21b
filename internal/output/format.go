// Package output writes runs, verdicts and findings to standard output and to files, and holds
// the formats for programs. What people read is built by view/documents and rendered by view.
package output

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/view"
)

// A content is what a format writes: runs, a verdict, or both; or else findings, or advice.
type content struct {
	advice  *Advice
	found   *findings.Report
	set     *runs.Set
	verdict *gate.Verdict
	color   bool
}

// A format is one way to write a content.
type format struct {
	name       string
	extensions []string
	// write writes a run, a verdict or both, but for a run if there is a stream.
	write  func(*bytes.Buffer, content) error
	stream func(color bool) stream
	// findings writes a report of them; it is nil if the format has no place for one.
	findings func(*bytes.Buffer, content) error
	// advice writes that; it is nil if the format has no place for it.
	advice func(*bytes.Buffer, content) error
	// verdict says where the format can show one.
	verdict verdictSupport
	// drawsRuns formats show the new runs of a comparison too.
	drawsRuns bool
	// judges formats are what a machine reads a pass from, so none may outlive its run.
	judges bool
	// forPeople formats hold no result to read back, so a verdict or a failure with no rows may replace one.
	forPeople bool
	// report matches the start of a file of ours in this format that no command reads.
	report *regexp.Regexp
	// retract takes the pass out of the text of a file, which stays as it is if it has none.
	retract func([]byte) []byte
	// costly formats are too slow to write again after every row.
	costly bool
}

type verdictSupport int

const (
	never verdictSupport = iota
	withoutRun
	always
)

// A stream writes a run piece by piece, as its rows finish.
type stream interface {
	begin(*bytes.Buffer, *runs.Set)
	rows(*bytes.Buffer, []*runs.Row) error
	end(*bytes.Buffer, content) error
}

var jsonFormat = format{
	name: "json", extensions: []string{".json"}, write: writeJSON, findings: writeFindingsJSON, advice: writeAdviceJSON, verdict: always,
	retract: retractJSON, report: starts(jsonVerdict + `"command": "(fleet|history|trace|tune)"`),
}

// formats has the default first.
var formats = []*format{
	{name: "table", write: writeTable, findings: writeTable, advice: writeTable, stream: newLiveTable, verdict: always},
	&jsonFormat,
	{
		name: "csv", extensions: []string{".csv"}, write: writeCSV, findings: writeFindingsCSV, verdict: withoutRun,
		report: starts(`record,name,kind,|collective,algo,(old_algo|setup),`),
	},
	{
		name: "markdown", extensions: []string{".md", ".markdown"}, write: writeMarkdown, findings: writeMarkdown, advice: writeMarkdown, verdict: always, forPeople: true,
		retract: view.RetractMarkdown, report: starts(`## (\w+ (` + mark.Passed + `|` + mark.Failed + `|withdrawn)\b|.*: .*\n\n- \*\*[\w -]+:\*\* )`),
	},
	{name: "gobench", extensions: []string{".txt", ".bench", ".gobench"}, write: writeGoBench, report: starts(`(\w+: .*\n)*Unit busbw-GB/s `)},
	{name: "nccl", stream: newNCCLLog},
	{
		name: "junit", extensions: []string{".xml"}, write: writeJUnit, findings: writeFindingsJUnit, verdict: always, judges: true,
		retract: retractJUnit, report: starts(`<\?xml .*\n<testsuites .*\n *<testsuite name="yali-bench|\z`),
	},
	{
		name: "prometheus", extensions: []string{".prom"}, write: writePrometheus, findings: writeFindingsGauges, verdict: always, judges: true,
		retract: retractGauges, report: starts(`# HELP yali_bench_|\z`),
	},
	{
		name: "html", extensions: []string{".html", ".htm"}, write: writeHTML, findings: writeHTML, advice: writeHTML, verdict: always, drawsRuns: true, forPeople: true, costly: true,
		retract: view.RetractHTML, report: starts(`<!doctype html>(?s:.*)<style>:root \{\s*color-scheme: light dark;\s*--page:`),
	},
	{name: "hosts", findings: writeBlamed},
	{name: "env", extensions: []string{".env"}, advice: writeVariables, report: adviceStart},
	{name: "conf", extensions: []string{".conf"}, advice: writeTunerTable, report: adviceStart},
}

// jsonVerdict is how a verdict or findings start as JSON.
const jsonVerdict = `\{\s*"schema": \d+,\s*"passed": \w+,\s*("withdrawn": true,\s*)?`

// savedComparison is a report only to compare. Other commands read a failure from it.
var savedComparison = starts(jsonVerdict + `"tolerance"`)

func starts(pattern string) *regexp.Regexp { return regexp.MustCompile(`\A(` + pattern + `)`) }

// Formats returns the names of those that can show a run.
func Formats() []string {
	return names(func(f *format) bool { return f.write != nil || f.stream != nil })
}

// VerdictFormats returns the names of those that can show a comparison.
func VerdictFormats() []string { return names(func(f *format) bool { return f.verdict != never }) }

// FindingsFormats returns the names of those that can show findings.
func FindingsFormats() []string { return names(func(f *format) bool { return f.findings != nil }) }

func names(wanted func(*format) bool) []string {
	return lists.DistinctOf(formats, func(f *format) string { return lists.If(wanted(f), f.name) })
}

// formatOfFile returns the format that the file's extension picks.
func formatOfFile(path string) (*format, error) {
	var known []string
	for _, f := range formats {
		if slices.Contains(f.extensions, strings.ToLower(filepath.Ext(path))) {
			return f, nil
		}
		known = append(known, f.extensions...)
	}
	return nil, exit.Usagef("its extension names no format: use one of %s", strings.Join(known, ", "))
}

func (f *format) render(c content) ([]byte, error) {
	var text bytes.Buffer
	write := f.write
	if c.found != nil {
		write = f.findings
	} else if c.advice != nil {
		write = f.advice
	}
	err := write(&text, c)
	return text.Bytes(), err
}
