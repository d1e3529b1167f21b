package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
)

// A section shows one type, operator and placement.
type section struct {
	ID, Title     string
	Open          bool
	Peak, Fastest *tile // nil if no row is right
	Tiles         []*tile
	Charts        []*chart
	Table         table
}

// A tile is a headline figure.
type tile struct{ Name, Value, Unit, Note string }

// sweepOf returns what the rows of one section have in common.
func sweepOf(r *runs.Row) runs.Point {
	p := r.Key().Point
	p.Bytes = 0
	return p
}

func sections(rows []*runs.Row) []*section {
	look, bySize := stylesOf(rows), func(a, b *runs.Row) int { return cmp.Compare(a.Bytes, b.Bytes) }
	limits := map[runs.Point][]*runs.Row{}
	for _, r := range rows {
		if r.Algo == runs.Limit {
			limits[sweepOf(r)] = append(limits[sweepOf(r)], r)
		}
	}
	var all []*section
	for i, own := range runs.GroupBy(rows, sweepOf) {
		sweep := sweepOf(own[0])
		s := &section{ID: fmt.Sprint("sweep-", i+1), Title: title(sweep), Open: i < openSections}
		drawn := own
		if limits[sweep] == nil { // a copy has no placement of its own
			sweep.Placement = "out"
			drawn = slices.Concat(own, limits[sweep])
		}
		slices.SortStableFunc(own, bySize)
		slices.SortStableFunc(drawn, bySize)
		l, bw := newLineup(drawn, look), bandwidthOf(own)
		s.setTiles(l, bw)
		s.Charts, s.Table = charts(l, bw), rowTable(own, l)
		all = append(all, s)
	}
	return all
}

func title(p runs.Point) string {
	placement := "out of place"
	if p.Placement == "in" {
		placement = "in place"
	}
	return units.Joined(" · ", strings.TrimPrefix(p.Collective, "all_reduce"), p.Datatype, p.Op, placement)
}

// A bandwidth is the measure that a section shows.
type bandwidth struct {
	name string
	of   func(*runs.Row) float64
}

// bandwidthOf returns bus bandwidth, unless a row has none: it has one rank, or
// does not know how many.
func bandwidthOf(rows []*runs.Row) bandwidth {
	if slices.ContainsFunc(rows, func(r *runs.Row) bool { return r.AlgBW > 0 && stats.BusBW(r.Row) == 0 }) {
		return bandwidth{"Algorithm bandwidth", func(r *runs.Row) float64 { return r.AlgBW }}
	}
	return bandwidth{"Bus bandwidth", func(r *runs.Row) float64 { return stats.BusBW(r.Row) }}
}

func (s *section) setTiles(l *lineup, bw bandwidth) {
	var rows []*runs.Row
	for _, subject := range l.subjects() {
		rows = append(rows, subject.rows...)
	}
	if rows = slices.DeleteFunc(rows, func(r *runs.Row) bool { return r.Bytes == 0 }); len(rows) == 0 {
		return
	}
	where := func(r *runs.Row) string { return r.Name() + " at " + units.Bytes(r.Bytes) }
	peak := slices.MaxFunc(rows, func(a, b *runs.Row) int { return cmp.Compare(bw.of(a), bw.of(b)) })
	fastest := slices.MinFunc(rows, func(a, b *runs.Row) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	s.Peak = &tile{"Peak " + strings.ToLower(bw.name), units.Figure(bw.of(peak)), "GB/s", where(peak)}
	s.Fastest = &tile{"Shortest time", units.Figure(fastest.TimeUS), "µs", where(fastest)}
	s.Tiles = []*tile{s.Peak, s.Fastest}

	best := l.byName[peak.Name()]
	if share, ok := l.limit(best).lead(peak); ok {
		s.Tiles = append(s.Tiles, &tile{"Share of the limit", fmt.Sprintf("%.0f", 100*share), "%", where(peak)})
	}
	ref := l.reference(best)
	if lead, ok := ref.lead(peak); ok {
		s.Tiles = append(s.Tiles, &tile{"Speed-up", units.Figure(lead), "×", where(peak) + ", over " + best.nameFor(ref)})
	}
}
