package documents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/view"
)

// Sweep returns the document of some runs, after the verdict on them, which may be nil. It has a section
// for each collective, type, operator, root and placement, in which rows that repeat are pooled.
// Rows with wrong data are in the tables but not in the charts.
func Sweep(set *runs.Set, v *gate.Verdict) (d view.Document) {
	run, s := set.Header, newSheet(set)
	rows, pooled := runs.PoolRepeats(set.Rows)
	s.index(rows, v)
	warnings := slices.Concat(run.Warnings, pooled)
	if v != nil { // its notes repeat the readers' warnings
		d = append(d, verdict(v, s))
		warnings = slices.DeleteFunc(warnings, func(warning string) bool { return slices.Contains(v.Notes, printable.Line(warning)) })
	}
	parts, slow := s.parts()
	d = slices.Concat(d, view.Document{title(set)}, Jobs(set), view.Document{view.Facts{s.headlines(slow), setup(run)}, view.Notes{Kind: "Warning", Texts: warnings}})
	if sections := func() view.Document { return s.sections(rows) }; set.By != nil {
		d = slices.Concat(d, sideBySide(set.By), parts, view.Document{view.Detail(sections)})
	} else {
		d = slices.Concat(d, s.beside(), parts, sections())
	}
	factor := cmp.Or(lists.If(set.OnlyAllReduce(), "2(n−1)/n for n ranks"), "the factor that nccl-tests gives the collective")
	return append(d, environment(run), footer(append(set.LimitLegends(),
		"A hollow point rests on a noisy time, and a red circle marks a row that failed. Both axes are logarithmic. "+
			"Where a row has samples, its figure is their median and the shaded band its 95% interval; a speed-up's band spans both rows' intervals.",
		"A speed-up is the reference's time over this one, and its mean is geometric; over [a set-up], the reference is the same algorithm there.",
		"algbw is size over time, busbw is algbw × "+factor+", and a GB is 10⁹ bytes.")...))
}

// A sheet is a set of runs, and what ties its rows to each other and to a verdict.
type sheet struct {
	*runs.Set
	named   bool // titles name even the implied collective
	setupOf map[*runs.Run]*runs.Setup

	// The rest is known once all rows are, and so not to a live table.
	rowOf    map[runs.Key]*runs.Row
	verdict  *gate.Verdict           // may be nil
	gated    map[*runs.Row]*gate.Row // the worst comparison of each row
	compared map[*gate.Row]*runs.Row // the first row of each comparison
	ids      map[*runs.Row]string    // of the rows that failed
	wrong    []view.Link             // to those with wrong data
}

func newSheet(set *runs.Set) *sheet {
	s := &sheet{Set: set, named: !set.OnlyAllReduce(), setupOf: map[*runs.Run]*runs.Setup{}}
	for _, setup := range set.Setups {
		for _, run := range setup.Runs {
			s.setupOf[run] = setup
		}
	}
	return s
}

// index takes rows of which none repeats.
func (s *sheet) index(rows []*runs.Row, v *gate.Verdict) {
	s.rowOf, s.gated, s.compared, s.ids = make(map[runs.Key]*runs.Row, len(rows)), map[*runs.Row]*gate.Row{}, map[*gate.Row]*runs.Row{}, map[*runs.Row]string{}
	var comparisons map[runs.Key][]*gate.Row
	if s.verdict = v; v != nil {
		s.named = s.named || !v.OnlyAllReduce()
		comparisons = lists.Index(worstFirst(v), func(c *gate.Row) runs.Key { return c.Key })
	}
	for i, r := range rows {
		key := r.Key()
		if s.rowOf[key] = r; comparisons[key] == nil { // the gate pools the set-ups of one side
			key.Label = ""
		}
		for _, c := range comparisons[key] {
			s.gated[r], s.compared[c] = cmp.Or(s.gated[r], c), cmp.Or(s.compared[c], r)
		}
		if isWrong(r) || s.gated[r] != nil && s.gated[r].Failed {
			s.ids[r] = fmt.Sprint("row-", i+1)
		}
		if isWrong(r) {
			s.wrong = append(s.wrong, view.Link{ID: s.ids[r], Text: runs.Describe(r.Key())})
		}
	}
}

func isWrong(r *runs.Row) bool { return stats.Wrong(r.Row) != 0 }

// openSections is how many sections start unfolded, besides those with a failure.
const openSections = 2

// sections lists them first, where some are folded.
func (s *sheet) sections(rows []*runs.Row) (d view.Document) {
	overview := view.Table{Title: "Sweeps", Detail: true, Columns: append(view.Left("sweep"), view.Right("peak GB/s", "shortest µs", "rows")...)}
	looks := looksOf(rows)
	for i, groups := range bySweep(rows) {
		section := newSection(s, groups, looks).block()
		section.ID, section.Folded = fmt.Sprint("sweep-", i+1), i >= openSections && section.Badge == ""
		tiles := append(section.Tiles, view.Tile{}, view.Tile{})
		line := overview.AddTexts(section.Title, tiles[0].Value, tiles[1].Value, section.Badge)
		d, line.Link, line.Failed = append(d, section), section.ID, section.Badge != ""
	}
	if len(d) > openSections {
		return append(view.Document{overview}, d...)
	}
	return d
}

// bySweep returns the groups of each collective, type, operator, root and placement.
func bySweep(rows []*runs.Row) [][]*runs.Group {
	return lists.GroupBy(runs.Groups(rows), func(g *runs.Group) runs.Key { return runs.Key{Point: g.Point}.Sweep() })
}

func sweepTitle(p runs.Point, named bool) string {
	return p.Call(named) + ", " + placementName(p.Placement)
}

func placementName(placement string) string {
	return wording(placement, map[string]string{"out": "out of place", "in": "in place"})
}

// wording returns that of a setting, or else the setting itself.
func wording(setting string, wordings map[string]string) string {
	return cmp.Or(wordings[setting], setting)
}

func title(set *runs.Set) view.Title {
	run, subject := set.Header, set.Title()
	if run.Config.From != nil {
		subject = "the calls of a job"
	}
	return view.Title{
		Text:  strings.TrimSpace(cmp.Or(run.Tool.Name, "yali-bench")+" "+run.Tool.Version) + ": " + subject,
		Aside: lists.If(!run.Started.IsZero(), run.Started.UTC().Format("2006-01-02 15:04 MST")),
	}
}
