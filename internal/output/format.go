// Package output writes runs and verdicts in every format, to standard output
// and to files.
package output

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"yali-bench/internal/exit"
	"yali-bench/internal/gate"
	"yali-bench/internal/report"
	"yali-bench/results"
)

// A document is what a format writes: a run, a verdict, or both.
type document struct {
	run     *results.Run
	verdict *gate.Verdict
	color   palette
}

// A format is one way to write a document.
type format struct {
	name       string
	extensions []string
	// write writes a whole document, but for a run if there is a stream.
	write  func(*bytes.Buffer, document) error
	stream func(palette) stream
	// verdict says where the format can show one.
	verdict verdictSupport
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
	begin(*bytes.Buffer, *results.Run)
	rows(*bytes.Buffer, []results.Row) error
	end(*bytes.Buffer, document) error
}

var (
	tableFormat = format{name: "table", write: writeVerdictTable, stream: newTable, verdict: always}
	jsonFormat  = format{name: "json", extensions: []string{".json"}, write: writeJSON, verdict: always}
)

var formats = []*format{
	&tableFormat,
	&jsonFormat,
	{name: "csv", extensions: []string{".csv"}, write: writeCSV, verdict: withoutRun},
	{name: "markdown", extensions: []string{".md", ".markdown"}, write: writeMarkdown, verdict: always},
	{name: "gobench", extensions: []string{".txt", ".bench", ".gobench"}, write: writeGoBench},
	{name: "nccl", stream: newNCCLLog},
	{name: "junit", extensions: []string{".xml"}, write: writeJUnit, verdict: always},
	{name: "prometheus", extensions: []string{".prom"}, write: writePrometheus, verdict: always},
	{name: "html", extensions: []string{".html", ".htm"}, write: writeHTML, costly: true},
}

func writeHTML(w *bytes.Buffer, d document) error { return report.HTML(w, d.run) }

// Formats returns the name of every format, the default first.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

func formatNamed(name string) (*format, error) {
	i := slices.Index(Formats(), strings.ToLower(cmp.Or(name, tableFormat.name)))
	if i < 0 {
		return nil, exit.Usagef("unknown format %q: use one of %s", name, strings.Join(Formats(), ", "))
	}
	return formats[i], nil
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

// render returns the whole document.
func (f *format) render(d document) ([]byte, error) {
	if d.run == nil && f.verdict == never {
		return nil, exit.Usagef("the %s format cannot show a comparison: use table, json, csv, markdown, junit or prometheus", f.name)
	}
	var text bytes.Buffer
	err := f.write(&text, d)
	return text.Bytes(), err
}

// WriteVerdict writes a verdict with no run, in the named format.
func WriteVerdict(w io.Writer, format string, v *gate.Verdict, color bool) error {
	f, err := formatNamed(format)
	if err != nil {
		return err
	}
	text, err := f.render(document{verdict: v, color: palette(color)})
	if err != nil {
		return err
	}
	return emit(w, text)
}
