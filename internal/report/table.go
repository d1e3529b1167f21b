package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/results"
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
func rowTable(rows []*results.Row, l *lineup) table {
	var lines []tableRow
	for i, r := range rows {
		s := l.byName[r.Algo]
		line := tableRow{cells: []string{
			units.Exact(r.Bytes), joined(" → ", r.Algo, r.Chosen), figure(r.TimeUS), interval(r), figure(r.AlgBW), figure(r.BusBW),
			ratio(l.limit(s), r, 100, "%.0f%%"), ratio(l.reference(s), r, 1, "%.2f×"),
			figure(valueOr(r.P50US, 0)), figure(valueOr(r.P99US, 0)), figure(valueOr(r.MaxUS, 0)), cache(r), wrong(r),
		}}
		if i > 0 && rows[i-1].Bytes != r.Bytes {
			line.Class = "next"
		}
		if stats.Wrong(r) > 0 {
			line.Class += " wrong"
		}
		lines = append(lines, line)
	}
	return newTable([]string{
		"size", "algorithm", "time, µs", "95% interval", "algbw, GB/s", "busbw, GB/s", "of limit", "speed-up",
		"p50, µs", "p99, µs", "max, µs", "cache", "wrong",
	}, lines)
}

func interval(r *results.Row) string {
	if r.LowUS == nil || r.HighUS == nil {
		return ""
	}
	return figure(*r.LowUS) + " – " + figure(*r.HighUS)
}

func ratio(other *series, r *results.Row, scale float64, form string) string {
	if lead, ok := other.lead(r); ok {
		return fmt.Sprintf(form, scale*lead)
	}
	return ""
}

func cache(r *results.Row) string {
	if r.CacheWarm {
		return "warm"
	}
	return ""
}

func wrong(r *results.Row) string {
	if r.Wrong == nil {
		return "unchecked"
	}
	return strconv.FormatInt(*r.Wrong, 10)
}

// figure prints at least three significant digits with no exponent, and nothing
// for the zero that stands for unknown.
func figure(x float64) string {
	if !drawable(x) {
		return ""
	}
	return strconv.FormatFloat(x, 'f', min(max(2-int(math.Floor(math.Log10(x))), 0), 12), 64)
}

// joined joins the texts that are not empty.
func joined(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(t string) bool { return t == "" }), separator)
}
