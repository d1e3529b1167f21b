package bench

import (
	"cmp"
	"errors"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/engine/race"
	"yali-bench/internal/measure/verify"
)

const (
	// A Loop keeps loopParts of its buffers' parts ready, and a batch uses up to batchParts.
	// Each part takes launches of its own to check.
	loopParts, batchParts = 1 << 14, 256
	// A buffer keeps its inputs for so many turns, which halves the work. Two calls in a row never have the same.
	inputTurns = 8
	// A lap is long enough for the marks at its ends to cost about a hundredth.
	hostLap, gpuLap = 5 * time.Microsecond, 250 * time.Microsecond
)

// A Loop repeats one case for as long as its user likes, in constant memory, and checks every
// call. Calls and Check take turns. A buffer is made ready when it has been checked, and
// then waits for its turn in the rotation, so calls meet the same caches as in a sweep.
type Loop struct {
	// A batch has Laps, each of so many calls that are timed together.
	Laps, LapCalls int
	Chosen         string // the method, as a row names it

	t     *candidate
	armed []verify.Call // by slot
}

// Loop readies the fastest method of the first algorithm, out of place. It is collective.
func (b *Bench) Loop(c Case) (*Loop, error) {
	fields, err := b.prepare(c, OutOfPlace)
	if err != nil {
		return nil, err
	} else if len(fields) == 0 {
		return nil, errors.New("no algorithm can measure " + c.String())
	}
	winners, err := b.race(fields[:1])
	if err != nil {
		return nil, err
	}
	t, lap, parts := winners[0], hostLap, c.Bytes/c.Part()
	if b.gpu != nil {
		lap = gpuLap
	}
	t.rotation.Slots, *t.cursor = min(t.rotation.Slots, max(1, loopParts/parts)), 0
	calls := min(t.pace.StepsIn(sampleTime), t.rotation.Slots, max(1, batchParts/parts))
	lapCalls := min(t.pace.StepsIn(lap), calls)
	l := &Loop{Laps: int(calls / lapCalls), LapCalls: int(lapCalls), Chosen: t.label, t: t, armed: make([]verify.Call, t.rotation.Slots)}
	err = b.stopwatch.reserve(b.gpu, int64(l.Laps))
	for slot := range t.rotation.Slots {
		err = cmp.Or(err, l.arm(slot))
	}
	return l, t.agree(cmp.Or(err, b.comm.Wait()))
}

func (l *Loop) arm(slot int64) error {
	armed, err := l.t.b.checker.arm(l.t, l.t.rotation, slot, 1)
	copy(l.armed[slot:], armed)
	return err
}

// Calls makes a batch of calls back to back, and waits for them. It is collective.
func (l *Loop) Calls() error {
	b := l.t.b
	err := b.stopwatch.mark(b.gpu, 0)
	for lap := 1; lap <= l.Laps && err == nil; lap++ {
		err = cmp.Or(l.t.enqueue(int64(l.LapCalls)), b.stopwatch.mark(b.gpu, int64(lap)))
	}
	if err == nil {
		err = b.comm.Wait()
	}
	if err != nil {
		return exit.During(l.t.what, err)
	}
	return nil
}

// Check checks the last batch on this rank, and returns the µs of a call in each of its laps. On
// the host, where that can take long, it calls meanwhile every few milliseconds: equally
// often on ranks whose buffers are equally long.
func (l *Loop) Check(meanwhile func()) (us []float64, err error) {
	t, b := l.t, l.t.b
	defer b.checker.Meanwhile(meanwhile)()
	for back := int64(l.Laps * l.LapCalls); back > 0 && err == nil; back-- {
		turn, slot := (*t.cursor-back)/t.rotation.Slots, (*t.cursor-back)%t.rotation.Slots
		if call := l.armed[slot]; (turn+slot)%inputTurns == 0 || t.rotation.Slots == 1 {
			err = cmp.Or(b.checker.Audit(call), l.arm(slot))
		} else {
			call.SkipInput, call.HasInput = true, true
			err = cmp.Or(b.checker.Audit(call), b.checker.Arm(call))
		}
	}
	for lap := 0; lap < l.Laps && err == nil; lap++ {
		var took time.Duration
		took, err = b.stopwatch.lap(b.gpu, int64(lap))
		us = append(us, race.Microseconds(b.faults.stretched(t, took))/float64(l.LapCalls))
	}
	return us, cmp.Or(err, b.checker.collect(t, "from "+t.what))
}

// Wrong describes the first wrong data that this rank has had, or is nil.
func (l *Loop) Wrong() error { return l.t.firstWrong }
