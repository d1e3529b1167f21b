package bench

import (
	"cmp"
	"runtime"
	"slices"

	"yali-bench/internal/race"
)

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
	runners := make([]race.Runner, len(trials))
	for i, t := range trials {
		runners[i] = t.runner()
		for _, step := range []func() error{t.prime, runners[i].Calibrate, t.ramp} {
			if err := step(); err != nil {
				return nil, err
			}
		}
	}
	index, err := race.Fastest(runners)
	if err != nil {
		return nil, err
	}
	winner := trials[index]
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

func (t *trial) runner() race.Runner {
	return race.Runner{Calls: t.calls(1), Pace: &t.pace, Run: func(steps int64) (float64, error) {
		byRank, err := t.run(steps, false)
		if err != nil {
			return 0, err
		}
		return slices.Max(byRank), nil
	}}
}

// ramp brings the device's clocks up, once in a run.
func (t *trial) ramp() error {
	b := t.b
	if b.ramped || b.cfg.Warmup == 0 {
		return nil
	}
	b.ramped = true
	return t.runner().Ramp(b.gpu != nil)
}
