package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/measure/bench"
)

// A finalist is a setting on a fresh communicator. Its Tried has the samples that confirm.
type finalist struct {
	Tried
	variant
	searched *Tried // for the table's candidates
}

// A final is the settings that are open together.
type final struct {
	*tuner
	complete  bool // the search ended before its time did
	usual     *finalist
	variables *finalist // nil if the search found none
	buffers   []*finalist
	named     []*finalist // the table's candidates
	// picks has, for each call, its timing under the candidate that was chosen for its slot, or nil.
	picks []*Timing
}

func (t *tuner) final() (*final, error) {
	f := &final{tuner: t, complete: !t.outOfTime(), picks: make([]*Timing, len(t.calls))}
	if err := f.openAll(); err != nil {
		return nil, err
	}
	all := slices.Concat(f.everywhere(), f.named)
	slots, begun := t.slots(), 0.0
	for k, calls := range slots {
		if err := t.step(fmt.Sprintf("confirming %d of %d: %v", k+1, len(slots), t.calls[calls[0]].Case)); err != nil {
			return nil, err
		}
		if k == 0 {
			begun = t.spent
		}
		late := k > 0 && begun+(t.spent-begun)*float64(len(slots))/float64(k) > 1
		if err := f.settle(calls, late); err != nil {
			return nil, err
		}
	}
	for _, e := range all {
		if err := t.inspect(e.variant, e.Timings); err != nil {
			return nil, err
		}
		if err := e.close(); err != nil {
			return nil, err
		}
	}
	for i, timing := range f.usual.Timings {
		timing.Algo, timing.Proto = t.choices[i].algo, t.choices[i].proto
	}
	return f, nil
}

func (f *final) openAll() (err error) {
	if err := f.step("connecting the leaders afresh"); err != nil {
		return err
	}
	open := func(s bench.Setting) *finalist {
		var v variant
		if err == nil {
			v, err = f.open(s)
		}
		if v == nil {
			return nil
		}
		return &finalist{Tried: Tried{s, make([]*Timing, len(f.calls))}, variant: v}
	}
	f.usual = open(bench.Setting{})
	if s := f.bestVariables(); s != (bench.Setting{}) {
		f.variables = open(s)
	}
	for _, e := range f.finalists() {
		if one := open(e.Setting); one != nil {
			one.searched, f.named = e, append(f.named, one)
		}
	}
	for _, kind := range []string{bench.Registered, bench.Symmetric} {
		if one := open(bench.Setting{Buffers: kind}); one != nil {
			f.buffers = append(f.buffers, one)
		}
	}
	return err
}

// everywhere returns the finalists that are timed at every call.
func (f *final) everywhere() []*finalist {
	return lists.Where(append([]*finalist{f.usual, f.variables}, f.buffers...), func(e *finalist) bool { return e != nil })
}

// settle chooses a slot's candidate, and then times it again, so that the luck which made it win
// is no part of its figure. A final that is running late takes the fewest samples that have an interval.
func (f *final) settle(calls []int, late bool) error {
	choice, proof := choiceSamples, proofSamples
	if late {
		choice, proof = 1, stats.MinSamples
	}
	lead := f.least(calls, lists.Map(f.named, func(e *finalist) *Tried { return e.searched }))
	field := lists.Where(f.named, func(e *finalist) bool { return !math.IsInf(lead, 1) && f.cost(calls, e.searched) <= finalReach*lead })
	if len(field) > 1 {
		if err := f.time(calls, field, choice); err != nil {
			return err
		}
		pick := slices.MinFunc(field, func(a, b *finalist) int { return cmp.Compare(f.cost(calls, &a.Tried), f.cost(calls, &b.Tried)) })
		field = []*finalist{pick}
	}
	if err := f.time(calls, append(f.everywhere(), field...), proof); err != nil {
		return err
	}
	for _, pick := range field {
		for _, i := range calls {
			f.picks[i] = pick.Timings[i]
		}
	}
	return nil
}

// time replaces the timings of some finalists at some calls.
func (f *final) time(calls []int, field []*finalist, samples int) error {
	for _, i := range calls {
		all, err := f.machine.compare(f.calls[i], lists.Map(field, func(e *finalist) variant { return e.variant }), samples)
		if err != nil {
			return err
		}
		for k, e := range field {
			if e.Timings[i] = newTiming(e.Setting, all[k]); e.searched != nil {
				e.Timings[i].Blocks, e.Timings[i].widened = e.searched.Timings[i].Blocks, e.searched.Timings[i].widened
			} else {
				e.Timings[i].Algo, e.Timings[i].Proto = "", ""
			}
		}
	}
	return nil
}
