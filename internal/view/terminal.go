package view

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"

	"github.com/charmbracelet/x/ansi"
)

// Width is the most columns that a paragraph or a Live table takes in the terminal.
const Width = 120

// A Terminal renders a document, or the pieces of one in turn.
type Terminal struct {
	Color bool

	wholeLines bool // paragraphs are not wrapped, since they hold paths and commands to copy
	text       []byte
	parted     bool // the next block needs a blank line before it
}

// Render returns whole lines.
func (t *Terminal) Render(d Document) []byte {
	t.text = nil
	t.blocks(d)
	return t.text
}

// Print writes a document with no colour and with whole lines, in one piece.
func Print(w io.Writer, d Document) error {
	_, err := w.Write((&Terminal{wholeLines: true}).Render(d))
	return err
}

func (t *Terminal) blocks(d Document) {
	for _, b := range d {
		b.terminal(t)
	}
}

func (t *Terminal) line(text string) {
	t.text, t.parted = append(append(t.text, strings.TrimRight(text, " ")...), '\n'), true
}

// part leaves a blank line, unless there is one already or nothing above.
func (t *Terminal) part() {
	if t.parted {
		t.text, t.parted = append(t.text, '\n'), false
	}
}

var colors = map[Tone]string{Good: "32", Doubtful: "33", Bad: "1;31", Best: "1"}

func (t *Terminal) paint(tone Tone, text string) string {
	if !t.Color || tone == 0 {
		return text
	}
	return "\x1b[" + colors[tone] + "m" + text + "\x1b[0m"
}

// wrap writes a paragraph that hangs under a short label. Unlike ansi.Wrap it never breaks
// at a hyphen, which flags and host names have.
func (t *Terminal) wrap(tone Tone, label, text string) {
	for text = printable.Line(text); text != ""; label = spaces(len(label)) {
		line := text
		if !t.wholeLines && len(label)+len(text) > Width {
			const enough = 8 * Width // bytes, so that a long text is not measured again for each line
			line = ansi.Truncate(text[:min(len(text), enough)], max(Width-len(label), Width/2), "")
		}
		if space := strings.LastIndexByte(line, ' '); line != text && space > 0 {
			line = line[:space]
		}
		t.line(label + t.paint(tone, line))
		text = strings.TrimPrefix(text[len(line):], " ")
	}
}

func (t *Terminal) heading(text string) {
	t.part()
	t.wrap(Best, "", text)
	t.parted = false
}

// list writes items one under the other, with their texts aligned.
func (t *Terminal) list(items []Item, suffix string) {
	longest := 0
	for _, item := range items {
		longest = max(longest, len(item.Name+suffix))
	}
	for _, item := range items {
		t.wrap(0, fmt.Sprintf("%-*s ", longest, printable.Line(item.Name+suffix)), item.Text)
	}
}

func (title Title) terminal(t *Terminal) { t.heading(Clip(title.Text, Width)) }

func (Detail) terminal(*Terminal) {}

func (s Section) terminal(t *Terminal) {
	t.heading(s.Title)
	t.blocks(s.Blocks)
}

// The outcome follows its rows, so that it is on the screen when the command ends.
func (v Verdict) terminal(t *Terminal) {
	rule := Text{Paragraphs: []string{v.Rule}}
	if v.Rows.Lines != nil {
		rule.terminal(t)
		t.part()
		t.grid(v.Rows, 2)
	}
	t.part()
	t.line(t.paint(map[bool]Tone{true: Good, false: Bad}[v.Passed], printable.Line(v.Outcome)))
	for _, p := range v.Problems {
		if t.wrap(0, "  - ", p.Text); p.Command != "" {
			t.line("    $ " + printable.Line(p.Command))
		}
	}
	for _, fact := range v.Facts {
		t.wrap(0, "", fact)
	}
	if t.blocks(v.remarks()); v.Rows.Lines == nil && v.Rule != "" {
		rule.terminal(t)
	}
}

func (f Facts) terminal(t *Terminal) {
	for _, l := range f {
		if items := said(l.Items); items != nil {
			t.part()
			t.list(items, lists.If(l.Colons, ":"))
		}
	}
}

func (text Text) terminal(t *Terminal) {
	if len(text.Paragraphs)+len(text.Footnotes) > 0 {
		t.part()
	}
	for _, p := range text.Paragraphs {
		t.wrap(0, "", p)
	}
	t.list(text.Footnotes, ")")
}

func (n Notes) terminal(t *Terminal) {
	for _, text := range n.Texts {
		t.wrap(0, n.Kind+": ", text)
	}
}

func (table Table) terminal(t *Terminal) {
	switch {
	case table.shown(false) == nil:
	case table.Continued:
		t.grid(table, 2)
	case table.Title != "":
		t.heading(table.Title)
		t.grid(table, 2)
	default:
		t.part()
		t.grid(table, 0)
	}
}

// Fits reports whether a Live table can have these columns.
func Fits(columns []Column) bool { return span(columns, 1) <= Width }

func span(columns []Column, gap int) int {
	return lists.Sum(columns, func(c Column) int { return gap + c.Width })
}

// grid writes a table's head and lines, with the columns aligned.
func (t *Terminal) grid(table Table, indent int) {
	gap, head := 2, 1
	if table.Live {
		if head = 2; span(table.Columns, gap) > Width {
			gap, indent = 1, 1
		}
		if banner := banner(table.Columns, gap); !table.Continued && strings.TrimSpace(banner) != "" {
			t.line(banner)
		}
	}
	lines := make([][]byte, head+len(table.Lines))
	for _, i := range table.shown(false) {
		for j, text := range t.column(table, i) {
			lines[j] = append(append(lines[j], spaces(indent)...), text...)
		}
		indent = gap
	}
	if table.Continued {
		lines = lines[head:]
	}
	for _, line := range lines {
		t.line(string(line))
	}
}

// column returns the head and the cells of one column, all of one width.
func (t *Terminal) column(table Table, i int) []string {
	c := table.Columns[i]
	cells, widest := append(make([]Cell, 0, 2+len(table.Lines)), Cell{Text: c.Head()}), 0
	if table.Live {
		cells, widest = append(cells[:0], Cell{Text: c.Title}, Cell{Text: c.Unit}), c.Width
	}
	for _, l := range table.Lines {
		cell := l.Cells[i]
		if cell.Text == "" && table.Live && !c.Left {
			cell.Text = "-"
		}
		if i == 0 && l.Failed {
			cell.Tone = Bad
		}
		cells = append(cells, cell)
	}
	starred := slices.ContainsFunc(cells, func(c Cell) bool { return c.Tone == Best })
	texts := make([]string, len(cells))
	for j, cell := range cells {
		if texts[j] = Clip(cell.Text, c.Width); cell.Tone == Best {
			texts[j] += "*"
		} else if starred { // to keep the digits in line
			texts[j] += " "
		}
		widest = max(widest, width(texts[j]))
	}
	for j, text := range texts {
		if room := spaces(widest - width(text)); c.Left {
			texts[j] = t.paint(cells[j].Tone, text) + room
		} else {
			texts[j] = room + t.paint(cells[j].Tone, text)
		}
	}
	return texts
}

// banner rules off the columns that share a name.
func banner(columns []Column, gap int) (text string) {
	for len(columns) > 0 {
		name, rule, span := columns[0].Banner, " ", -gap
		for ; len(columns) > 0 && columns[0].Banner == name; columns = columns[1:] {
			span += gap + columns[0].Width
		}
		if name != "" {
			name, rule = " "+Clip(name, span-4)+" ", "-"
		}
		rest := span - width(name)
		text += spaces(gap) + strings.Repeat(rule, rest/2) + name + strings.Repeat(rule, rest-rest/2)
	}
	return text
}

func spaces(n int) string { return strings.Repeat(" ", n) }

// width returns the columns that printable text takes. Nearly every cell is ASCII, which needs no tables.
func width(text string) int {
	if len(text) == utf8.RuneCountInString(text) {
		return len(text)
	}
	return ansi.StringWidth(text)
}

// Clip makes text printable and no wider than so many columns, of which 0 is any.
func Clip(text string, columns int) string {
	if text = printable.Line(text); columns == 0 || len(text) <= columns {
		return text
	}
	return ansi.Truncate(text, columns, "~")
}
