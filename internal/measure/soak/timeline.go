package soak

import (
	"cmp"
	"slices"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/view"
	"yali-bench/internal/view/chart"
)

const timeline = "timeline"

// overTime returns the line as a short table for people, and a whole one for programs and for Draw.
func (j *journal) overTime(stalls []findings.Finding) []view.Table {
	points, start := j.line.all(), timeOfDay(j.start)
	for _, f := range stalls {
		after, _ := slices.BinarySearchFunc(points, f.At.Sub(start), func(p point, at time.Duration) int { return cmp.Compare(p.from, at) })
		p := &points[max(after-1, 0)]
		p.worstUS = max(p.worstUS, 1e6*f.Seconds)
	}
	layout := time.TimeOnly
	if j.elapsed() > 24*time.Hour {
		layout = "2 Jan 15:04"
	}
	const shown = 10
	all := view.Table{Name: timeline, Columns: []view.Column{{Name: "at"}, {Name: "median_us"}, {Name: "worst_us"}}}
	few := view.Table{Title: "Over time", Columns: slices.Concat(view.Left("from"), view.Right("median µs", "worst"))}
	for some := range slices.Chunk(points, max((len(points)+shown-1)/shown, int(time.Second/j.line.width))) {
		few.AddTexts(start.Add(some[0].from).Format(layout), units.Figure(median(lists.Map(some, func(p point) float64 { return p.medianUS }))),
			units.Figure(slices.Max(lists.Map(some, func(p point) float64 { return p.worstUS }))))
	}
	for _, p := range points {
		at := start.Add(p.from).Round(time.Millisecond)
		all.Add(false, view.Cell{Value: at, Text: at.Format(layout)}, view.Figure(&p.medianUS), view.Figure(&p.worstUS))
	}
	return []view.Table{few, all}
}

// Draw sets a soak's Sections from its tables. All the rest of its report survives encoding/json.
func Draw(r *findings.Report) {
	r.Sections = nil
	for _, t := range lists.Where(r.Tables, func(t view.Table) bool { return t.Name == timeline }) {
		when := func(i int) string { return t.Lines[i].Cells[0].Text }
		draw := func(of string, column int) chart.Figure {
			values := lists.Map(t.Lines, func(l view.Line) float64 { return l.Cells[column].Value.(float64) })
			return &chart.Timeline{Title: "The " + of + " call", Note: "µs", Of: of, Values: values, Name: when, Tip: when}
		}
		r.Sections = append(r.Sections, view.Section{Title: "Calls over time", ID: "over-time", Charts: []chart.Figure{draw("median", 1), draw("worst", 2)}})
	}
}
