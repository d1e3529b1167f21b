package report

import (
	"cmp"
	"slices"

	"yali-bench/internal/runs"
)

// A curve is a line of a chart, in the chart's units.
type curve struct {
	name, style string
	points      []point
}

// A point's interval is from low to high, which equal value if it has none.
type point struct {
	bytes            int64
	value, low, high float64
}

// charts returns those of a section's charts that have something to show.
func charts(l *lineup, bw bandwidth) []*chart {
	var speeds, times, leads, tails []curve
	for _, s := range l.all {
		name := s.name
		if s.isLimit() {
			name += " (the limit)"
		}
		speeds = append(speeds, s.trace(name, "", func(r *runs.Row) point { return inverse(r, bw.of(r)) }))
		times = append(times, s.trace(name, "", timeOf))
		if ref := l.reference(s); ref != nil {
			leads = append(leads, s.trace(s.name+" over "+s.nameFor(ref), "", func(r *runs.Row) point { return speedUp(r, ref.at(r.Bytes)) }))
		}
		if !s.isLimit() {
			tails = append(tails,
				s.trace(s.name+" p50", "d0", func(r *runs.Row) point { return exactly(r.P50US) }),
				s.trace(s.name+" p99", "d1", func(r *runs.Row) point { return exactly(r.P99US) }),
				s.trace(s.name+" max", "d2", func(r *runs.Row) point { return exactly(r.MaxUS) }))
		}
	}
	all := []*chart{
		draw(bw.name, "GB/s, higher is better", speeds, 0),
		draw("Latency", "µs per call, lower is better", times, 0),
		draw("Speed-up", "above 1 is faster", leads, 1),
		draw("Tail latency", "µs of single calls", tails, 0),
	}
	return slices.DeleteFunc(all, func(c *chart) bool { return c == nil })
}

// trace makes a curve of the points that logarithmic axes can show. A dash
// replaces the series' own.
func (s *series) trace(name, dash string, of func(*runs.Row) point) curve {
	c := curve{name: name, style: s.style}
	if dash != "" {
		c.style = s.style[:len("c0 ")] + dash
	}
	for _, r := range s.rows {
		if p := of(r); r.Bytes > 0 && drawable(p.value) && drawable(p.low) && drawable(p.high) {
			p.bytes = r.Bytes
			c.points = append(c.points, p)
		}
	}
	return c
}

// drawable leaves room to round an axis outwards.
func drawable(value float64) bool { return 1e-100 < value && value < 1e100 }

func timeOf(r *runs.Row) point {
	return point{value: r.TimeUS, low: cmp.Or(valueOr(r.LowUS, 0), r.TimeUS), high: cmp.Or(valueOr(r.HighUS, 0), r.TimeUS)}
}

// inverse gives the row's interval to a value that falls as its time rises.
func inverse(r *runs.Row, value float64) point {
	t := timeOf(r)
	return point{value: value, low: value * (t.value / t.high), high: value * (t.value / t.low)}
}

// speedUp is in doubt by both rows' intervals. Without the other row it is zero.
func speedUp(r, other *runs.Row) point {
	if other == nil {
		return point{}
	}
	own, theirs := timeOf(r), timeOf(other)
	return point{value: theirs.value / own.value, low: theirs.low / own.high, high: theirs.high / own.low}
}

func exactly(us *float64) point {
	value := valueOr(us, 0)
	return point{value: value, low: value, high: value}
}

func valueOr(p *float64, otherwise float64) float64 {
	if p == nil {
		return otherwise
	}
	return *p
}
