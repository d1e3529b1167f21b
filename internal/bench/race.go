package bench

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

const (
	heatTime   = 2 * time.Millisecond   // of one trial in one round
	raceBudget = 300 * time.Millisecond // after which no further round starts
	finalists  = 5                      // the most trials that go past the first round
	// tie is the lead that a trial needs over an earlier one. It keeps the choice
	// between equals the same from run to run.
	tie = 1.01
)

// margins has an entry for each round: a trial that is this much slower than the
// leader, even at its best, drops out.
var margins = []float64{2, 1.3, 1.15, 1.1, 1.06, 1.06, 1.04, 1.04, 1.04}

// race returns the fastest of each algorithm's trials, the same on every rank.
func (b *Bench) race(fields [][]*trial) (winners []*trial, _ error) {
	defer b.phase("tune")()
	for _, trials := range fields {
		runtime.GC()
		winner, err := fastest(trials)
		if err != nil {
			return nil, err
		}
		winners = append(winners, winner)
	}
	return winners, nil
}

// fastest calibrates and races trials, and frees all but the winner.
func fastest(trials []*trial) (*trial, error) {
	for _, t := range trials {
		for _, step := range []func() error{t.prime, t.calibrate, t.ramp} {
			if err := step(); err != nil {
				return nil, err
			}
		}
	}
	winner, err := runHeats(trials)
	if err != nil {
		return nil, err
	}
	for _, t := range trials {
		if t != winner {
			err = cmp.Or(err, t.free())
		}
	}
	return winner, winner.agree(err)
}

// prime makes the first call, in which a library may load kernels and connect,
// and then captures the graph. It is collective and agreed.
func (t *trial) prime() error {
	err := t.guarded(func() error { return t.iterate(0, 1) })
	if err := t.agree(err); err != nil {
		return err
	}
	if err = t.b.comm.Wait(); err == nil && t.graph {
		t.replay, err = t.capture(func() error { return t.iterate(0, t.iters) })
	}
	return t.agree(err)
}

// A runner is a trial in a race.
type runner struct {
	*trial
	timesUS []float64 // the slowest rank's, for each call; ascending
}

// typicalUS is the lower median.
func (r *runner) typicalUS() float64 { return r.timesUS[(len(r.timesUS)-1)/2] }

// runHeats returns the fastest of trials that have been calibrated.
func runHeats(trials []*trial) (*trial, error) {
	field := make([]*runner, len(trials))
	for i, t := range trials {
		field[i] = &runner{trial: t}
	}
	var spentUS float64
	for round, margin := range margins {
		if len(field) == 1 || round >= 2 && spentUS > microseconds(raceBudget) {
			break
		}
		for i := range field {
			r := field[(i+round)%len(field)]
			steps := r.pace.stepsIn(heatTime)
			byRank, err := r.run(steps, false)
			if err != nil {
				return nil, err
			}
			slowest := slices.Max(byRank)
			r.timesUS = append(r.timesUS, slowest)
			slices.Sort(r.timesUS)
			spentUS += slowest * float64(r.calls(steps))
		}
		field = thin(field, margin)
	}
	return leader(field).trial, nil
}

// bestUS counts the pace too, so that one interruption does not end a race for
// the fastest.
func (r *runner) bestUS() float64 { return min(r.timesUS[0], r.pace.stepUS()/float64(r.calls(1))) }

// thin drops the runners that are out of reach of the leader, or not among the best.
func thin(field []*runner, margin float64) []*runner {
	var bestsUS []float64
	for _, r := range field {
		bestsUS = append(bestsUS, r.bestUS())
	}
	slices.Sort(bestsUS)
	reachUS := min(margin*leader(field).typicalUS(), bestsUS[min(len(field), finalists)-1])
	return slices.DeleteFunc(field, func(r *runner) bool { return r.bestUS() > reachUS })
}

// leader returns the first runner that ties with the fastest.
func leader(field []*runner) *runner {
	if len(field) == 1 {
		return field[0]
	}
	leastUS := field[0].typicalUS()
	for _, r := range field {
		leastUS = min(leastUS, r.typicalUS())
	}
	return field[slices.IndexFunc(field, func(r *runner) bool { return r.typicalUS() <= tie*leastUS })]
}
