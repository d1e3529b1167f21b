package bench

import (
	"slices"
	"time"
)

// A pace estimates how long a step takes. It sees only times that all ranks know,
// so every rank draws the same decisions from it.
type pace struct {
	recent []float64 // µs for each step, in the last few batches
}

// paceMemory is how many batches in a row must be disturbed to mislead a pace.
const paceMemory = 3

func (p *pace) observe(stepUS float64) {
	const clockTickUS = 0.001
	p.recent = append(p.recent, max(stepUS, clockTickUS))
	p.recent = p.recent[max(0, len(p.recent)-paceMemory):]
}

// stepUS takes the least, since cold starts and interruptions only add time.
func (p *pace) stepUS() float64 { return slices.Min(p.recent) }

// stepsIn returns how many steps take about d: at least one, and one if unknown.
func (p *pace) stepsIn(d time.Duration) int64 {
	if len(p.recent) == 0 {
		return 1
	}
	return max(1, int64(microseconds(d)/p.stepUS()+0.5))
}

// calibrate finds t's pace from batches that grow until their own start and end
// no longer show. Long calls get only one or two.
func (t *trial) calibrate() error {
	const (
		enough   = 500 * time.Microsecond
		patience = 20 * time.Millisecond
		longStep = 100 * time.Millisecond
		growth   = 16
	)
	var spentUS float64
	for steps, batches := int64(1), 1; ; batches++ {
		if _, err := t.run(steps, false); err != nil {
			return err
		}
		spentUS += float64(steps) * t.pace.stepUS()
		wanted := t.pace.stepsIn(enough)
		settled := batches >= paceMemory || batches == 2 && spentUS > microseconds(patience) || spentUS > microseconds(longStep)
		if settled && wanted <= 2*steps {
			return nil
		}
		steps = min(wanted, growth*steps)
	}
}

// ramp keeps the device busy until its clocks are up, once in a run.
func (t *trial) ramp() error {
	b := t.b
	if b.ramped || b.cfg.Warmup == 0 {
		return nil
	}
	b.ramped = true
	length := 20 * time.Millisecond
	if b.gpu != nil {
		length = 100 * time.Millisecond
	}
	for spentUS := 0.0; spentUS < microseconds(length); {
		steps := t.pace.stepsIn(sampleTime)
		byRank, err := t.run(steps, false)
		if err != nil {
			return err
		}
		spentUS += slices.Max(byRank) * float64(t.calls(steps))
	}
	return nil
}
