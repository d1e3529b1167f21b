package bench

import (
	"cmp"
	"time"
)

// A timing is what one rank's clock saw of a batch.
type timing struct {
	total time.Duration
	steps []time.Duration // each one's time, under Latency
}

// time runs a batch of steps, which all ranks start together, and waits for it.
func (t *trial) time(steps int64) (timing, error) {
	b := t.b
	var each []time.Duration
	if b.cfg.Timing == Latency {
		each = make([]time.Duration, steps)
		clear(each) // so that its pages are not faulted in under the clock
	}
	if err := b.comm.Wait(); err != nil {
		return timing{}, err
	}
	if err := b.world.Barrier(t.what); err != nil {
		return timing{}, err
	}
	switch {
	case b.cfg.Timing == Latency:
		return t.timeEach(each)
	case b.cfg.Timing == Events:
		return t.timeByEvents(steps)
	case b.cfg.Blocking:
		return t.timeBlocking(steps)
	}
	start := time.Now()
	err := t.complete(steps)
	return timing{total: time.Since(start)}, err
}

// complete runs steps to their end.
func (t *trial) complete(steps int64) error {
	if err := t.enqueue(steps); err != nil {
		return err
	}
	return t.b.comm.Wait()
}

// timeEach reads the clock once a step: the end of one is the start of the next.
func (t *trial) timeEach(each []time.Duration) (timing, error) {
	var before time.Duration
	start := time.Now()
	for i := range each {
		if err := t.complete(1); err != nil {
			return timing{}, err
		}
		now := time.Since(start)
		each[i], before = now-before, now
	}
	return timing{before, each}, nil
}

func (t *trial) timeBlocking(steps int64) (timing, error) {
	start := time.Now()
	for range steps {
		if err := t.complete(1); err != nil {
			return timing{}, err
		}
		if err := t.b.world.Barrier(t.what); err != nil {
			return timing{}, err
		}
	}
	return timing{total: time.Since(start)}, nil
}

// timeByEvents adds up bursts, each short enough to fit in the launch queue.
func (t *trial) timeByEvents(steps int64) (sum timing, _ error) {
	for burst := t.burst(); steps > 0; steps -= burst {
		elapsed, err := t.timeBurst(min(burst, steps))
		if err != nil {
			return timing{}, err
		}
		sum.total += elapsed
	}
	return sum, nil
}

func (t *trial) timeBurst(steps int64) (time.Duration, error) {
	gate := t.b.gpu.gate
	if err := t.enqueueBehindGate(steps); err != nil {
		return 0, err
	}
	if err := t.b.comm.Wait(); err != nil {
		return 0, err
	}
	return gate.stop.Since(gate.start)
}

// enqueueBehindGate opens the gate when every rank has enqueued its steps. Calls
// that wait for the stream cannot be held back, and get only the events.
func (t *trial) enqueueBehindGate(steps int64) error {
	gate, stream := t.b.gpu.gate, t.b.gpu.stream
	defer gate.open()
	if !t.waits {
		if err := gate.shut(); err != nil {
			return err
		}
	}
	if err := cmp.Or(gate.start.Record(stream), t.enqueue(steps), gate.stop.Record(stream)); err != nil {
		return err
	}
	return t.b.world.Barrier(t.what)
}
