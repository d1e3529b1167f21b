package chart

import (
	"cmp"
	"html/template"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/base/units"
)

// A Timeline is a line through evenly spaced values, and the levels that they held.
type Timeline struct {
	Title, Note string
	Of          string    // the line's name in the legend; by default "each run"
	Values      []float64 // one or more, all positive
	// Name returns a tick's label for a value, and Tip what hovering shows. A label has
	// about ten characters.
	Name, Tip func(i int) string
	Levels    []Level
	Par       float64 // a value that gets a line; 0 is none
}

// A Level lasts from the index of a value to the next level.
type Level struct {
	From  int
	Value float64
	Alert bool // the step to it is ringed
}

// maxCorners is about as many points of a line as a plot has pixels for.
const maxCorners = 600

// HTML returns a figure with the chart and its legend.
func (c *Timeline) HTML() (template.HTML, error) {
	n := len(c.Values)
	x, y := c.across(), narrowAxis(slices.Min(c.Values), slices.Max(c.Values))
	at := func(i, value float64) dot { return dot{X: position(x.percent(i)), Y: position(100 - y.percent(value))} }
	values, levels := paths{Name: cmp.Or(c.Of, "each run"), Look: Look{Colour: 0}}, paths{Name: "its level", Look: Look{Colour: 1}}
	var line, steps []string
	for _, i := range extremes(c.Values) {
		d := at(float64(i), c.Values[i])
		if line = append(line, d.X+" "+d.Y); n <= 2*maxDots {
			values.Dots = append(values.Dots, d)
		}
	}
	for i, level := range c.Levels {
		end := n
		if i+1 < len(c.Levels) {
			end = c.Levels[i+1].From
		}
		from, to := at(float64(level.From)-0.5, level.Value), at(float64(end)-0.5, level.Value)
		if steps = append(steps, from.X+" "+from.Y, to.X+" "+to.Y); level.Alert {
			first := at(float64(level.From), level.Value)
			first.Alert = true
			levels.Dots = append(levels.Dots, first)
		}
	}
	values.Line, levels.Line = "M"+strings.Join(line, " "), "M"+strings.Join(steps, " ")
	drawn := plot{frame: newFrame(c.Title, c.Note, x, y), Scale: "time", Paths: []paths{values}}
	if steps != nil {
		drawn.Paths = append(drawn.Paths, levels)
	}
	if c.Par != 0 {
		drawn.Par = at(0, c.Par).Y
	}
	for i := range n {
		if n <= 2*maxDots || slices.ContainsFunc(c.Levels, func(l Level) bool { return l.From == i && l.Alert }) {
			width := max(100/float64(n), 1)
			drawn.Columns = append(drawn.Columns, column{position(x.percent(float64(i)) - width/2), position(width), []string{c.Tip(i), units.Figure(c.Values[i])}})
		}
	}
	return render("lines", drawn)
}

// across returns the axis of the values' indexes. Its ticks keep clear of the right
// edge, since their labels are long.
func (c *Timeline) across() axis {
	n := float64(len(c.Values))
	x := axis{from: -0.5, to: n - 0.5, linear: true}
	for i := 0.0; x.percent(i) < 88; i += math.Ceil(n * 0.25) {
		x.ticks = append(x.ticks, tick{i, c.Name(int(i))})
	}
	return x
}

// extremes returns the indexes that draw the same line as all would: of each few
// neighbours, the least and the greatest.
func extremes(values []float64) (kept []int) {
	few := (2*len(values) + maxCorners - 1) / maxCorners
	for from := 0; from < len(values); from += few {
		near := values[from:min(from+few, len(values))]
		least, most := from+slices.Index(near, slices.Min(near)), from+slices.Index(near, slices.Max(near))
		kept = append(kept, min(least, most), max(least, most))
	}
	return slices.Compact(kept)
}
