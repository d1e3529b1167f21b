package gate

import (
	"math"
	"slices"

	"yali-bench/results"
)

// An Estimate is one side of a comparison: a time in microseconds, or a ratio
// to the reference's time, and the band that noise alone could move it over.
type Estimate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	Runs  int     `json:"runs"` // the rows behind it
	// Repeats is how often a live run measured the row again.
	Repeats int `json:"repeats,omitempty"`
}

const (
	// notch scales a quartile range so that the bands of two medians overlap
	// unless they differ at about the 95% level, as a box plot's notches do.
	notch = 1.58
	// From minRunsToTrim runs on, one that lies farOut quartile ranges outside
	// the quartiles is an accident, and does not widen the band.
	minRunsToTrim = 5
	farOut        = 3
)

func positive(x float64) bool { return x > 0 && !math.IsInf(x, 0) }

// observe estimates a row's time. The band comes from the samples' quartiles
// and not from the 95% interval, which for few samples reaches to the slowest
// one: a single hiccup in the baseline would hide a regression.
func observe(r *results.Row) Estimate {
	e := Estimate{Value: r.TimeUS, Low: r.TimeUS, High: r.TimeUS, Runs: 1, Repeats: r.Repeats}
	switch {
	case len(r.SamplesUS) > 1:
		e.bandFrom(slices.Clone(r.SamplesUS))
	case r.LowUS != nil && r.HighUS != nil && *r.LowUS <= r.TimeUS && r.TimeUS <= *r.HighUS:
		e.Low, e.High = *r.LowUS, *r.HighUS
	}
	return e
}

// observeRatio estimates a row's time over its reference's. Their samples were
// taken in turn, so dividing them pair by pair cancels the noise that they share.
func observeRatio(r, reference *results.Row) Estimate {
	top, bottom := observe(r), observe(reference)
	e := top
	e.Value /= bottom.Value
	if len(r.SamplesUS) < 2 || len(r.SamplesUS) != len(reference.SamplesUS) {
		e.Low = e.Value - math.Hypot(top.Value-top.Low, e.Value*(bottom.High-bottom.Value))/bottom.Value
		e.High = e.Value + math.Hypot(top.High-top.Value, e.Value*(bottom.Value-bottom.Low))/bottom.Value
		return e
	}
	ratios := make([]float64, len(r.SamplesUS))
	for i, us := range r.SamplesUS {
		ratios[i] = us / reference.SamplesUS[i]
	}
	e.bandFrom(ratios)
	return e
}

// bandFrom sets the band from samples, which it sorts. Each side has its own
// width, since disturbances make calls slower and hardly ever faster.
func (e *Estimate) bandFrom(samples []float64) {
	q1, median, q3 := quartiles(samples)
	scale := 2 * notch / math.Sqrt(float64(len(samples))) * e.Value / median
	e.Low, e.High = e.Value-scale*(median-q1), e.Value+scale*(q3-median)
}

// usable reports whether the estimate can be compared.
func (e Estimate) usable() bool {
	return positive(e.Value) && positive(e.Value+e.High-e.Low)
}

// combine joins the estimates of one row from one or more runs. The value is
// their median. The band spans their values, and is no narrower than a typical
// run's own.
func combine(runs []Estimate) *Estimate {
	if len(runs) == 1 {
		return &runs[0]
	}
	var values, below, above []float64
	for _, e := range runs {
		values, below, above = append(values, e.Value), append(below, e.Value-e.Low), append(above, e.High-e.Value)
	}
	q1, median, q3 := quartiles(values)
	_, down, _ := quartiles(below)
	_, up, _ := quartiles(above)
	all := &Estimate{Value: median, Low: median - down, High: median + up, Runs: len(runs)}
	fence := farOut * (q3 - q1)
	for _, e := range runs {
		all.Repeats += e.Repeats
		if len(runs) < minRunsToTrim || q1-fence <= e.Value && e.Value <= q3+fence {
			all.Low, all.High = min(all.Low, e.Value), max(all.High, e.Value)
		}
	}
	return all
}

// quartiles sorts one or more values and interpolates their quartiles.
func quartiles(values []float64) (q1, median, q3 float64) {
	slices.Sort(values)
	at := func(q float64) float64 {
		position := q * float64(len(values)-1)
		below, above := values[int(position)], values[int(math.Ceil(position))]
		return below + (above-below)*(position-math.Floor(position))
	}
	return at(0.25), at(0.5), at(0.75)
}
