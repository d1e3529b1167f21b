// Package report draws a set of runs as one offline HTML page.
package report

import (
	"bufio"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"sync"

	"yali-bench/internal/gate"
	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
)

//go:embed page.html page.css
var files embed.FS

// pageTemplate is parsed on first use, so that it costs nothing at start-up.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{"text": units.Printable}).ParseFS(files, "page.html", "page.css"))
})

// A page is what the template shows.
type page struct {
	Tool     string
	Summary  string
	Alerts   []string
	Warnings []string
	Sections []*section
	Facts    []factList
	Ranks    table
}

// openSections is how many sections start unfolded.
const openSections = 2

// HTML writes the runs, and the verdict if there is one, as one page that has no scripts and loads nothing. It has
// a section for each type, operator and placement, in which rows that repeat are
// pooled. Rows with wrong data are in the tables but not in the charts.
func HTML(w io.Writer, set *runs.Set, verdict *gate.Verdict) error {
	run := set.Header
	rows, pooled := runs.PoolRepeats(set.Rows)
	p := page{
		Tool:     units.Joined(" ", run.Tool.Name, run.Tool.Version),
		Summary:  summary(run),
		Alerts:   alerts(set, verdict),
		Warnings: slices.Concat(run.Warnings, pooled),
		Sections: sections(rows),
		Facts:    facts(run),
		Ranks:    rankTable(run.Environment.Ranks),
	}
	buffer := bufio.NewWriter(w)
	if err := cmp.Or(pageTemplate().Execute(buffer, p), buffer.Flush()); err != nil {
		return fmt.Errorf("write the HTML report: %w", err)
	}
	return nil
}

func alerts(set *runs.Set, verdict *gate.Verdict) []string {
	var all []string
	if verdict != nil && verdict.Err() != nil {
		all = append(all, verdict.Err().Error())
	}
	wrong := 0
	for _, r := range set.Rows {
		if stats.Wrong(r.Row) > 0 {
			wrong++
		}
	}
	if wrong > 0 {
		all = append(all, fmt.Sprintf("Wrong data in %s, marked in the tables and left out of the charts.", units.Count(wrong, "row")))
	}
	if !set.Header.Complete {
		all = append(all, "The run is incomplete: it is still going, or ended before its last row.")
	}
	if len(set.Rows) == 0 {
		all = append(all, "There are no rows.")
	}
	return all
}
