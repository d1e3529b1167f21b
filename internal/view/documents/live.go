package documents

import (
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/view"
)

// A Live is a sweep's document for the terminal, in pieces that can be shown as its rows finish.
type Live struct {
	*sheet
	notes   footnotes
	limited bool // some table shows the limit

	// The table in progress.
	title   string
	shape   shape
	columns []column
	stacked bool // each row has its own line, and not each group
}

// NewLive takes a set that need have no rows yet.
func NewLive(set *runs.Set) *Live { return &Live{sheet: newSheet(set)} }

// Head returns the first piece.
func (l *Live) Head() view.Document { return view.Document{title(l.Set), view.Facts{setup(l.Header)}} }

// Rows takes whole groups. A table starts anew when they need another column.
func (l *Live) Rows(rows []*runs.Row) (d view.Document) {
	if l.By != nil {
		return sideBySide(l.By)
	}
	title := func(g *runs.Group) string { return runs.Labelled(g.Call(l.named), g.Label) }
	for _, groups := range lists.GroupBy(runs.Groups(rows), title) {
		if title(groups[0]) != l.title {
			l.title, l.shape = title(groups[0]), shape{}
		}
		grew := l.shape.include(groups)
		if grew {
			l.arrange()
		}
		t := view.Table{Title: l.title + lists.If(!l.shape.inPlace, ", "+placementName("out")), Columns: heads(l.columns), Live: true, Continued: !grew}
		for _, g := range groups {
			if line := entriesOf(g); l.stacked {
				for _, e := range line {
					t.Add(false, cells(l.columns, e)...)
				}
			} else if line = lists.Where(line, func(e entry) bool { return e.Algo != runs.Limit }); line != nil { // the limit is only a share
				t.Add(false, cells(l.columns, line...)...)
			}
		}
		d = append(d, t)
	}
	return d
}

// End returns the last piece. The verdict may be nil.
func (l *Live) End(set *runs.Set, v *gate.Verdict) view.Document {
	l.Set = set
	legend := view.Text{Footnotes: l.notes}
	if l.limited {
		legend.Paragraphs = set.LimitLegends()
	}
	parts, slow := l.parts()
	d := slices.Concat(view.Document{legend}, l.beside(), parts, view.Document{view.Facts{l.headlines(slow)}}, Jobs(set))
	if v != nil {
		d = append(d, Gate(v)...)
	}
	return d
}

// A shape is what decides a live table's columns.
type shape struct {
	algos   []string // in order of appearance
	inPlace bool     // some rows are in place
	tails   bool     // some rows have percentiles
	link    bool     // some rows count the bytes between groups
}

// include widens the shape to hold the groups, and reports whether it had to.
func (s *shape) include(groups []*runs.Group) (grew bool) {
	const most = 16 // more than we have, and a bound on the work for a strange file
	old := *s
	for _, g := range groups {
		s.inPlace = s.inPlace || g.Placement != "out"
		for _, r := range g.Rows {
			s.tails = s.tails || r.P50US != nil || r.P99US != nil || r.MaxUS != nil
			s.link = s.link || r.LinkBytes != nil
			if len(s.algos) < most && !s.has(r.Algo) {
				s.algos = append(s.algos, r.Algo)
			}
		}
	}
	return len(s.algos) != len(old.algos) || s.inPlace != old.inPlace || s.tails != old.tails || s.link != old.link
}

func (s *shape) has(algo string) bool { return slices.Contains(s.algos, algo) }

// arrange puts the algorithms side by side where they fit. Stacked they always do, if need be
// without the last speed-ups, which the headlines have too.
func (l *Live) arrange() {
	baselines := slices.DeleteFunc(slices.Clone(l.shape.algos), func(algo string) bool {
		return !runs.IsBaseline(algo) || !slices.ContainsFunc(l.shape.algos, runs.IsOurs)
	})
	var middle []column
	for _, algo := range l.shape.algos {
		for _, m := range l.measures(algo, baselines) {
			middle = append(middle, under(algo, m))
		}
	}
	l.limited = l.limited || l.shape.has(runs.Limit)
	if l.stacked = !l.frame(middle) || middle == nil; !l.stacked {
		return
	}
	name := measure(view.Column{Title: "algo", Left: true, Width: 6}, func(e entry) string { return e.Algo })
	if l.shape.has("nccl-best") {
		name.Width = len("nccl-best")
	}
	for !l.frame(append([]column{name}, l.measures("", baselines)...)) && len(baselines) > 0 {
		baselines = baselines[:len(baselines)-1]
	}
}

// frame sets the columns, and reports whether they fit.
func (l *Live) frame(middle []column) bool {
	if l.shape.inPlace {
		middle = append([]column{placeColumn}, middle...)
	}
	l.columns = slices.Concat([]column{sizeColumn}, middle, []column{checkColumn(absent), l.notes.column()})
	return view.Fits(heads(l.columns))
}

// measures returns what is shown of an algorithm, or of any if algo is empty.
func (l *Live) measures(algo string, baselines []string) []column {
	if algo == runs.Limit {
		return nil
	}
	all := append([]column{timeColumn}, rateColumns...)
	if l.shape.tails {
		all = append(all, tailColumns...)
	}
	if limit := l.limit(); l.shape.has(runs.Limit) {
		all = append(all, measure(view.Column{Title: "% of", Unit: "limit", Width: 5}, func(e entry) string { return limit.lead(e).share() }))
	} else if l.shape.link && !runs.IsBaseline(algo) { // groups have no limit
		all = append(all, linkColumn)
	}
	for _, name := range baselines {
		if library, kind, _ := strings.Cut(name, "-"); runs.IsOurs(algo) {
			ref := baseline(name, true)
			all = append(all, measure(view.Column{Title: "vs " + library, Unit: kind, Width: len(library) + 3}, func(e entry) string { return ref.lead(e).factor() }))
		}
	}
	if l.shape.has("auto") && (algo == "" || algo == "auto") {
		all = append(all, choiceColumn)
	}
	return all
}

// under makes a measure show one algorithm of a line.
func under(algo string, m column) column {
	m.Banner = algo
	return column{m.Column, func(line []entry) view.Cell {
		if i := slices.IndexFunc(line, func(e entry) bool { return e.Algo == algo }); i >= 0 {
			return m.cell(line[i:])
		}
		return view.Cell{}
	}}
}
