package transport

import (
	"slices"

	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
)

// A ledger derives each lane's sequence base from the plans of the calls made.
// A call only counts itself; the work for each lane waits for settle.
type ledger struct {
	layout  plan.Layout
	bases   map[string][]uint64 // by algorithm, then lane
	touched map[string]bool     // algorithms settled since the last audit
	pending []*Call
}

func newLedger(layout plan.Layout, first uint64) ledger {
	l := ledger{layout: layout, bases: map[string][]uint64{}, touched: map[string]bool{}}
	for algo, area := range layout.Areas {
		l.bases[algo] = slices.Repeat([]uint64{first}, area.Lanes)
	}
	return l
}

func (l *ledger) add(k *Call, times uint64) {
	if k.issued == 0 {
		l.pending = append(l.pending, k)
	}
	k.issued += times
}

// withdraw returns the pending calls and forgets them.
func (l *ledger) withdraw() map[*Call]uint64 {
	calls := make(map[*Call]uint64, len(l.pending))
	for _, k := range l.pending {
		calls[k], k.issued = k.issued, 0
	}
	l.pending = slices.Delete(l.pending, 0, len(l.pending))
	return calls
}

func (l *ledger) settle() {
	for k, times := range l.withdraw() {
		p := k.plan
		bases := l.bases[p.Algo]
		for lane := range p.Lanes {
			bases[lane] = l.layout.Advance(p.Algo, bases[lane], times*p.LaneSteps(lane))
		}
		l.touched[p.Algo] = true
	}
}

// Audit waits for the stream, then checks that every lane's sequence base is
// where the plans of the calls so far put it.
func (c *Comm) Audit() error {
	if err := c.Wait(); err != nil {
		return err
	}
	c.ledger.settle()
	defer clear(c.ledger.touched)
	for algo := range c.ledger.touched {
		actual, err := c.engine.bases(algo)
		if err != nil {
			return c.poison(err)
		}
		for lane, want := range c.ledger.bases[algo] {
			if actual[lane] != want {
				return c.poison(exit.Errorf(exit.WrongData, "%s lane %d has sequence base %d, but its calls add up to %d", algo, lane, actual[lane], want))
			}
		}
	}
	return nil
}
