package view

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/printable"
)

// These keep Markdown under the 1 MiB that GitHub takes for a job summary. A verdict's
// table has mostLines, and all other tables have as many together.
const mostLines, mostBytes = 3000, 1000 << 10

type markdown struct {
	bytes.Buffer
	room     int  // lines that tables may still take
	leftOut  int  // lines that had no room
	skipping bool // the last table was left out whole, and so is what explains it
	inList   bool // the last line is an item
}

// Markdown renders a document as GitHub's Markdown.
func Markdown(d Document) []byte {
	m := &markdown{room: mostLines}
	m.blocks(d)
	m.makeRoom()
	return m.Bytes()
}

func (m *markdown) blocks(d Document) {
	for _, b := range d {
		b.markdown(m)
	}
}

func (m *markdown) full() bool { return m.room == 0 || m.Len() > mostBytes }

// makeRoom says what was left out, and counts lines afresh.
func (m *markdown) makeRoom() {
	m.paragraph("", LeftOut(m.leftOut, 0, "row"))
	m.room, m.leftOut, m.skipping = mostLines, 0, false
}

// part ends the block above.
func (m *markdown) part() {
	if m.inList = false; m.Len() > 0 {
		m.WriteByte('\n')
	}
}

func (m *markdown) paragraph(prefix, text string) {
	if text != "" {
		m.part()
		m.WriteString(prefix + escape(text) + "\n")
	}
}

// list goes on with the list above, if there is one.
func (m *markdown) list(items []Item) {
	for i, item := range items {
		if i == mostItems || m.Len() > mostBytes {
			m.paragraph("", LeftOut(len(items), i, "line"))
			return
		}
		if !m.inList {
			m.part()
		}
		fmt.Fprintf(m, "- **%s:** %s\n", escape(item.Name), escape(item.Text))
		if m.inList = true; item.Command != "" { // a fence cannot end within a line that starts otherwise
			fmt.Fprintf(m, "  ```\n  $ %s\n  ```\n", printable.Line(item.Command))
		}
	}
}

func (t Title) markdown(m *markdown) { m.paragraph("## ", t.Text) }

func (Detail) markdown(*markdown) {}

func (s Section) markdown(m *markdown) {
	m.paragraph("### ", lists.If(!m.full(), s.Title))
	m.blocks(s.Blocks)
}

func (v Verdict) markdown(m *markdown) {
	m.paragraph("## ", v.Outcome)
	m.list(v.Problems)
	m.blocks(append(v.remarks(), Text{Paragraphs: append(slices.Clip(v.Facts), v.Rule)}, v.Rows))
	m.makeRoom()
}

func (f Facts) markdown(m *markdown) {
	for _, l := range f {
		m.list(said(l.Items))
	}
}

func (t Text) markdown(m *markdown) {
	if m.skipping {
		return
	}
	for _, p := range t.Paragraphs {
		m.paragraph("", p)
	}
	m.list(t.Footnotes)
}

func (n Notes) markdown(m *markdown) {
	m.list(lists.Map(n.Texts, func(text string) Item { return Item{Name: n.Kind, Text: text} }))
}

func (t Table) markdown(m *markdown) {
	shown, lines := t.shown(false), t.Lines
	if shown == nil {
		return
	}
	if m.skipping = m.full(); m.skipping {
		m.leftOut += len(lines)
		return
	}
	if len(lines) > m.room { // the failures must be among those shown
		failed := slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return !l.Failed })
		lines = append(failed, slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return l.Failed })...)
	}
	write := func(cell func(i int) string) {
		for _, i := range shown {
			m.WriteString("| " + cell(i) + " ")
		}
		m.WriteString("|\n")
	}
	m.paragraph("### ", t.Title)
	m.part()
	write(func(i int) string { return escape(t.Columns[i].Head()) })
	write(func(i int) string { return map[bool]string{true: ":--", false: "--:"}[t.Columns[i].Left] })
	for ; len(lines) > 0 && !m.full(); lines = lines[1:] {
		cells := lines[0].Cells
		write(func(i int) string { return escape(cells[i].Text + lists.If(cells[i].Tone == Best, "*")) })
		m.room--
	}
	m.leftOut += len(lines)
}

// markup matches what Markdown could take for markup within a line, bare links
// and mentions included.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]|~#$@!]|://|(?i:www)\\.")

var entities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func escape(text string) string {
	return entities.Replace(markup.ReplaceAllStringFunc(printable.Line(text), func(match string) string {
		last := len(match) - 1
		return match[:last] + `\` + match[last:]
	}))
}

var passedMarkdown = regexp.MustCompile(`\A## (\w+) ` + mark.Passed + `\b.*`)

// RetractMarkdown returns a document with its pass withdrawn and all its figures. Any other text stays as it is.
func RetractMarkdown(text []byte) []byte {
	return passedMarkdown.ReplaceAll(text, []byte("## $1 withdrawn: "+withdrawn))
}
