package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/units"
)

// A chart is curves laid out for SVG. Every position is a percentage of the plot,
// so the page can give the plot any size while its text and lines keep theirs.
type chart struct {
	Title, Note    string
	XTicks, YTicks []mark
	Par            string // where the line of no change lies, if there is one
	Lines          []chartLine
	Columns        []column
}

type mark struct{ At, Label string }

// A chartLine holds a curve's SVG paths. Dots and Band may be empty.
type chartLine struct{ Name, Style, Line, Dots, Band string }

// A column is the strip around one size, which tells its values on hover.
type column struct {
	X, Width string
	Tips     []string
}

// maxDots is the most sizes that can be told apart, and so get dots and tips.
const maxDots = 80

// draw lays out the curves that have points, or returns nil. A par other than 0
// is kept in view.
func draw(title, note string, curves []curve, par float64) *chart {
	curves = slices.DeleteFunc(curves, func(c curve) bool { return len(c.points) == 0 })
	if len(curves) == 0 {
		return nil
	}
	x, y := axes(curves, par)
	c := &chart{Title: title, Note: note, Columns: columns(curves, x)}
	for _, t := range x.ticks {
		c.XTicks = append(c.XTicks, mark{position(x.percent(t.value)), t.label})
	}
	for _, t := range y.ticks {
		c.YTicks = append(c.YTicks, mark{position(100 - y.percent(t.value)), t.label})
	}
	if par != 0 {
		c.Par = position(100 - y.percent(par))
	}
	for _, curve := range curves {
		c.Lines = append(c.Lines, curve.paths(x, y))
	}
	return c
}

func position(percent float64) string { return fmt.Sprintf("%.2f", percent) }

func axes(curves []curve, par float64) (x, y axis) {
	smallest, largest := int64(math.MaxInt64), int64(0)
	least, most := math.Inf(1), par
	if par != 0 {
		least = par
	}
	for _, c := range curves {
		for _, p := range c.points {
			smallest, largest = min(smallest, p.bytes), max(largest, p.bytes)
			least, most = min(least, p.value, p.low), max(most, p.value, p.high)
		}
	}
	return sizeAxis(smallest, largest), valueAxis(least, most)
}

func (c curve) paths(x, y axis) chartLine {
	var line, highs, lows []string
	for _, p := range c.points {
		at := func(value float64) string {
			return position(x.percent(float64(p.bytes))) + " " + position(100-y.percent(value))
		}
		line, highs, lows = append(line, at(p.value)), append(highs, at(p.high)), append(lows, at(p.low))
	}
	l := chartLine{Name: c.name, Style: c.style, Line: "M" + strings.Join(line, " ")}
	if len(line) <= maxDots {
		l.Dots = "M" + strings.Join(line, "h0M") + "h0" // round caps make dots of these
	}
	if !slices.Equal(highs, lows) {
		slices.Reverse(lows)
		l.Band = "M" + strings.Join(slices.Concat(highs, lows), " ") + "z"
	}
	return l
}

func columns(curves []curve, x axis) []column {
	tips := map[int64][]string{}
	for _, c := range curves {
		for _, p := range c.points {
			if tips[p.bytes] = append(tips[p.bytes], c.name+": "+units.Figure(p.value)); len(tips) > maxDots {
				return nil
			}
		}
	}
	var all []column
	sizes, left := slices.Sorted(maps.Keys(tips)), 0.0
	for i, size := range sizes {
		right := 100.0
		if i+1 < len(sizes) {
			right = (x.percent(float64(size)) + x.percent(float64(sizes[i+1]))) / 2
		}
		all = append(all, column{position(left), position(right - left), append([]string{units.Exact(size)}, tips[size]...)})
		left = right
	}
	return all
}
