package report

import (
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
)

// A table has only the columns in which some row has a value.
type table struct {
	Head []string
	Rows []tableRow
}

type tableRow struct {
	Class string
	cells []string
}

// Cells escapes a row in one step: a template action for each cell would take
// most of the time of a long page.
func (r tableRow) Cells() template.HTML {
	var html strings.Builder
	for _, cell := range r.cells {
		html.WriteString("<td>" + template.HTMLEscapeString(units.Printable(cell)) + "</td>")
	}
	return template.HTML(html.String())
}

func newTable(head []string, rows []tableRow) table {
	for i := len(head) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(rows, func(r tableRow) bool { return r.cells[i] != "" }) {
			head = slices.Delete(head, i, i+1)
			for j := range rows {
				rows[j].cells = slices.Delete(rows[j].cells, i, i+1)
			}
		}
	}
	return table{head, rows}
}

// rowTable takes rows that are sorted by size.
func rowTable(rows []*runs.Row, l *lineup) table {
	var lines []tableRow
	for i, r := range rows {
		s := l.byName[r.Name()]
		line := tableRow{cells: []string{
			units.Exact(r.Bytes), units.Joined(" → ", r.Name(), r.Chosen), units.Figure(r.TimeUS), interval(r), units.Figure(r.AlgBW), known(r.BusBW),
			ratio(l.limit(s), r, 100, "%.0f%%"), ratio(l.reference(s), r, 1, "%.2f×"),
			known(r.P50US), known(r.P99US), known(r.MaxUS), cache(r), wrong(r),
		}}
		if i > 0 && rows[i-1].Bytes != r.Bytes {
			line.Class = "next"
		}
		if stats.Wrong(r.Row) > 0 {
			line.Class += " wrong"
		}
		lines = append(lines, line)
	}
	return newTable([]string{
		"size", "algorithm", "time, µs", "95% interval", "algbw, GB/s", "busbw, GB/s", "of limit", "speed-up",
		"p50, µs", "p99, µs", "max, µs", "cache", "wrong",
	}, lines)
}

func interval(r *runs.Row) string {
	if r.LowUS == nil || r.HighUS == nil {
		return ""
	}
	return units.Figure(*r.LowUS) + " – " + units.Figure(*r.HighUS)
}

func ratio(other *series, r *runs.Row, scale float64, form string) string {
	if lead, ok := other.lead(r); ok {
		return fmt.Sprintf(form, scale*lead)
	}
	return ""
}

func cache(r *runs.Row) string {
	if r.CacheWarm {
		return "warm"
	}
	return ""
}

func wrong(r *runs.Row) string {
	if r.Wrong == nil {
		return "unchecked"
	}
	return strconv.FormatInt(*r.Wrong, 10)
}

// known prints a figure, and nothing for one that was not measured.
func known(x *float64) string {
	if x == nil {
		return ""
	}
	return units.Figure(*x)
}
