package bench

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"yali-bench/results"
)

// Measure measures one of Cases, and may be called again for the same one. It is
// collective, and returns the same rows on every rank: one for each placement and
// algorithm. Where elements are wrong it returns the rows with an agreed error,
// and the Bench stays usable. After any other error it is not.
func (b *Bench) Measure(c Case) ([]results.Row, error) {
	if b.ended {
		return nil, errors.New("the benchmark is closed or has failed")
	}
	if !slices.Contains(b.cases, c) {
		return nil, fmt.Errorf("%v is not in the sweep", c)
	}
	defer holdCollector()()
	var (
		rows  []results.Row
		wrong error
	)
	for _, placement := range b.cfg.Placements {
		all, err := b.measure(c, placement)
		if err != nil {
			b.ended = true
			b.Abort(time.Second)
			return nil, err
		}
		for _, s := range all {
			rows, wrong = append(rows, s.row), cmp.Or(wrong, s.wrong)
		}
	}
	return rows, wrong
}

// holdCollector keeps the garbage collector from starting by itself. The limit
// is for batches of millions of calls into C, each of which allocates.
func holdCollector() (release func()) {
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(1<<30)
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}

func (b *Bench) measure(c Case, placement string) ([]*series, error) {
	winners, err := b.tune(c, placement)
	if err != nil {
		return nil, err
	}
	defer b.dropLatencies()
	all, err := b.sample(winners)
	if err != nil {
		return nil, err
	}
	defer b.phase("check")()
	for _, s := range all {
		if err := s.conclude(placement); err != nil {
			return nil, err
		}
		if err := s.agree(s.free()); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// tune returns the fastest trial of each algorithm that can do c.
func (b *Bench) tune(c Case, placement string) ([]*trial, error) {
	fields, err := b.prepare(c, placement)
	if err != nil {
		return nil, err
	}
	defer b.phase("tune")()
	var winners []*trial
	for _, trials := range fields {
		runtime.GC()
		winner, err := b.fastest(trials)
		if err != nil {
			return nil, err
		}
		winners = append(winners, winner)
	}
	return winners, nil
}

// prepare returns each algorithm's trials, with inputs in their buffers. It
// loads all our kernels while none is running.
func (b *Bench) prepare(c Case, placement string) (fields [][]*trial, _ error) {
	defer b.phase("prepare")()
	stocked := map[*pool]bool{}
	for _, e := range b.entrants {
		unsupported, err := b.any(e.supports(c.Type, c.Op) != nil)
		if err != nil {
			return nil, err
		} else if unsupported {
			continue
		}
		methods, err := e.methods(c)
		trials := make([]*trial, len(methods))
		for i, m := range methods {
			trials[i] = b.newTrial(e.name, m, c, placement)
			if !stocked[m.pool] {
				stocked[m.pool], err = true, cmp.Or(err, b.checker.stock(trials[i]))
			}
		}
		if err := b.world.Agree(fmt.Sprintf("prepare %s for %v", e.name, c), cmp.Or(err, b.comm.Wait())); err != nil {
			return nil, err
		}
		fields = append(fields, trials)
	}
	return fields, nil
}

// fastest calibrates and races trials, and frees all but the winner.
func (b *Bench) fastest(trials []*trial) (*trial, error) {
	for _, t := range trials {
		for _, step := range []func() error{t.prime, t.calibrate, t.ramp} {
			if err := step(); err != nil {
				return nil, err
			}
		}
	}
	winner, err := race(trials)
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
