package output

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"yali-bench/internal/base/printable"
	"yali-bench/internal/view"
)

// Advice is settings for NCCL, for people and for the programs that take them.
type Advice struct {
	Document view.Document
	JSON     any

	Variables map[string]string
	Rows      []string // of the example tuner plugin's table
	// The comments at the head of the two files, which may hold any text.
	AboutVariables, AboutRows []string
}

// AdviceFormats returns the names of those that can show advice.
func AdviceFormats() []string { return names(func(f *format) bool { return f.advice != nil }) }

// Advise is Finish for advice.
func (s *Sink) Advise(a *Advice) error {
	return s.end(func(*format) content { return content{advice: a} })
}

const adviceHead = "Written by yali-bench tune."

var adviceStart = starts("# " + adviceHead)

func writeAdviceJSON(w *bytes.Buffer, c content) error { return WriteJSON(w, c.advice.JSON) }

func writeVariables(w *bytes.Buffer, c content) error {
	writeComments(w, c.advice.AboutVariables)
	for _, name := range slices.Sorted(maps.Keys(c.advice.Variables)) {
		fmt.Fprintf(w, "export %s='%s'\n", name, strings.ReplaceAll(c.advice.Variables[name], "'", `'\''`))
	}
	return nil
}

func writeTunerTable(w *bytes.Buffer, c content) error {
	writeComments(w, c.advice.AboutRows)
	for _, row := range c.advice.Rows {
		fmt.Fprintln(w, row)
	}
	return nil
}

// writeComments keeps lines short: the plugin reads 255 bytes at a time, and would take the rest
// of a longer one for a row.
func writeComments(w *bytes.Buffer, texts []string) {
	const width = 110
	for _, text := range append([]string{adviceHead}, texts...) {
		for rest := printable.Line(text); rest != ""; {
			line := rest
			if len(line) > width {
				line = strings.ToValidUTF8(line[:width], "")
				if space := strings.LastIndexByte(line, ' '); space > 0 {
					line = line[:space]
				}
			}
			fmt.Fprintln(w, "#", line)
			rest = strings.TrimLeft(rest[len(line):], " ")
		}
	}
}
