package soak

import (
	"math"
	"slices"
	"time"
)

// A histogram counts times in bins that are a thousandth wide, from a nanosecond to a day.
type histogram struct {
	bins  [32_200]int64
	count int64
	worst float64
}

const leastUS, binWidth = 1e-3, 1e-3

func (h *histogram) add(us float64) {
	bin := int(math.Log(max(us, leastUS)/leastUS) / binWidth)
	h.bins[min(bin, len(h.bins)-1)]++
	h.count, h.worst = h.count+1, max(h.worst, us)
}

// quantile returns the time that a share of the times do not exceed. There must be one.
func (h *histogram) quantile(share float64) float64 {
	bin := 0
	for left := int64(math.Ceil(share * float64(h.count))); left > h.bins[bin]; bin++ {
		left -= h.bins[bin]
	}
	return min(leastUS*math.Exp((float64(bin)+0.5)*binWidth), h.worst)
}

func median[T float64 | time.Duration](values []T) (middle T) {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}

// A line is the time of a call over the course of the soak, in at most mostPoints stretches of one width.
type line struct {
	width  time.Duration
	points []point
	open   histogram // the last point's
}

type point struct {
	from              time.Duration // since the start
	medianUS, worstUS float64
}

const mostPoints = 600

func newLine(duration time.Duration) *line {
	return &line{width: max(duration/mostPoints, 250*time.Millisecond)}
}

func (l *line) add(at time.Duration, us []float64) {
	if from := at.Truncate(l.width); len(l.points) == 0 || from > l.points[len(l.points)-1].from {
		l.points = append(l.all(), point{from: from})
		l.open = histogram{}
	}
	for _, one := range us {
		l.open.add(one)
	}
}

func (l *line) all() []point {
	all := slices.Clone(l.points)
	if l.open.count > 0 {
		all[len(all)-1].medianUS, all[len(all)-1].worstUS = l.open.quantile(0.5), l.open.worst
	}
	return all
}

// A drift finds the slowest level that the calls have held for some windows in a row, against that of
// the first ones. A window's level is its median, so stalls do not move it.
type drift struct {
	width time.Duration
	open  histogram
	from  time.Duration // of the open window

	recent  []point // the last heldFor windows
	firstUS float64 // zero until there were that many
	slowest point   // zero until there were as many again
	windows int

	tolerance float64
	peakUS    float64 // the slowest window's level
	fall      float64 // the largest factor by which the calls got faster again
	leaps     float64 // the product of the rises of over tolerance from one window to the next
}

const (
	heldFor = 3
	// mostLeaps is what a move to other cores, or a neighbour on them, can cost a call in host memory.
	mostLeaps = 4
)

func newDrift(duration time.Duration, tolerance float64) *drift {
	return &drift{width: min(max(duration/20, 2*time.Second), 30*time.Second), tolerance: tolerance, fall: 1, leaps: 1}
}

func (d *drift) add(at time.Duration, us []float64) {
	if from := at.Truncate(d.width); from > d.from {
		d.close()
		d.from = from
	}
	for _, one := range us {
		d.open.add(one)
	}
}

func (d *drift) close() {
	if d.open.count == 0 {
		return
	}
	level := d.open.quantile(0.5)
	d.peakUS = max(d.peakUS, level)
	d.fall = max(d.fall, d.peakUS/level)
	if n := len(d.recent); n > 0 && level > d.recent[n-1].medianUS*(1+d.tolerance) {
		d.leaps = min(d.leaps*level/d.recent[n-1].medianUS, mostLeaps)
	}
	d.recent = append(d.recent[max(0, len(d.recent)+1-heldFor):], point{from: d.from, medianUS: level})
	d.open, d.windows = histogram{}, d.windows+1
	var levels []float64
	for _, p := range d.recent {
		levels = append(levels, p.medianUS)
	}
	if held := slices.Min(levels); d.windows == heldFor {
		d.firstUS = median(levels)
	} else if d.windows >= 2*heldFor && held > d.slowest.medianUS {
		d.slowest = point{from: d.recent[0].from, medianUS: held}
	}
}

// change is nil if the soak was too short to tell.
func (d *drift) change() *float64 {
	if d.slowest.medianUS == 0 {
		return nil
	}
	return new(d.slowest.medianUS/d.firstUS - 1)
}

// wander is the factor of a slowdown that is not like one from heat, since it came at once or went again.
func (d *drift) wander() float64 { return max(d.fall, d.leaps) }
