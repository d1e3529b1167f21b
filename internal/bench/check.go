package bench

import (
	"cmp"
	"errors"
	"fmt"

	"yali-bench/internal/exit"
	"yali-bench/internal/verify"
	"yali-bench/mpi"
)

const (
	// A batch has maxWitnesses, or as many as make witnessBytes, or one.
	maxWitnesses = 8
	witnessBytes = 16 << 20
	// changeRounds is how often the back-to-back run changes every input.
	changeRounds = 2
)

// A checker makes the inputs of trials and checks their outputs.
type checker struct {
	b *Bench
	// reductions makes this rank's inputs. copies makes rank 0's on every rank,
	// which is also the result of an all-reduce over that rank alone.
	reductions, copies verify.Checker
	calls              uint64 // patterns used so far
}

func newChecker(b *Bench) (_ *checker, err error) {
	k := &checker{b: b}
	if k.reductions, err = verify.New(b.place.GPU, b.comm.Stream(), b.world.Rank()); err != nil {
		return nil, err
	}
	k.copies, err = verify.New(b.place.GPU, b.comm.Stream(), 0)
	return k, err
}

func (k *checker) close() error { return errors.Join(k.reductions.Close(), k.copies.Close()) }

func (k *checker) of(t *trial) verify.Checker {
	if t.kind == plainCopy {
		return k.copies
	}
	return k.reductions
}

// next returns a pattern for t that no call has had.
func (k *checker) next(t *trial) verify.Pattern {
	k.calls++
	ranks := t.c.Ranks
	if t.kind == plainCopy {
		ranks = 1
	}
	return t.c.pattern(k.b.cfg.Seed, k.calls, ranks, t.kind != ourReduction || k.b.place.Groups > 1)
}

// stock fills all inputs of t's pool that its size can reach with ordinary numbers.
func (k *checker) stock(t *trial) (err error) {
	element := int64(t.c.Type.Size())
	r := t.pool.rotation(t.count, element)
	t.pool.fresh = 0
	for _, side := range t.pool.sides() {
		err = cmp.Or(err, k.reductions.Fill(r.src+side, r.extent()/element, t.c.pattern(k.b.cfg.Seed, 0, t.c.Ranks, true)))
	}
	return err
}

// A witness is an output whose call has inputs of its own, and is checked.
type witness struct {
	dst     uintptr
	pattern verify.Pattern
	packed  bool // its guards lie in the outputs of other calls
}

// witnesses returns how many of so many slots may be witnesses at once.
func (t *trial) witnesses(slots int64) int64 {
	return max(1, min(maxWitnesses, witnessBytes/t.c.Bytes, slots))
}

// arm picks witnesses among the calls from slot first on, the last call included.
// It fills their inputs, and poisons and guards their outputs.
func (k *checker) arm(t *trial, r rotation, first, calls int64) ([]witness, error) {
	distinct := min(calls, r.slots)
	count := t.witnesses(distinct / r.gap)
	var witnesses []witness
	for i := range count {
		dst, src := r.slot(first + calls - 1 - i*(distinct/count))
		pattern, prepare := k.next(t), k.of(t).Poison
		if t.inPlace() {
			prepare = k.of(t).Fence
		}
		for _, side := range t.pool.sides() {
			if err := cmp.Or(k.of(t).Fill(src+side, t.count, pattern), prepare(dst+side, t.count, pattern)); err != nil {
				return nil, err
			}
			witnesses = append(witnesses, witness{dst + side, pattern, r.gap > 1})
		}
	}
	return witnesses, nil
}

func (k *checker) check(t *trial, witnesses []witness) error {
	for _, w := range witnesses {
		if w.packed { // an overrun is then left for backToBack to find
			if err := k.of(t).Fence(w.dst, t.count, w.pattern); err != nil {
				return err
			}
		}
		if err := k.of(t).Check(w.dst, t.count, w.pattern); err != nil {
			return err
		}
	}
	return nil
}

// backToBack runs calls whose inputs change, on the same buffers, with no
// synchronisation between ranks or with the host. A trial with a graph replays one.
func (k *checker) backToBack(t *trial) (err error) {
	r := t.rotation.apart()
	calls := t.witnesses(r.slots)
	burst := func() error { return r.run(t.call, 0, calls) }
	enqueue := func() error { return t.guarded(burst) }
	if t.graph {
		graph, failed := t.capture(burst)
		if failed != nil {
			return failed
		}
		defer func() { err = cmp.Or(err, graph.Free()) }()
		enqueue = graph.Launch
	}
	for range changeRounds {
		witnesses, err := k.arm(t, r, 0, calls)
		if err != nil {
			return err
		}
		if err := cmp.Or(enqueue(), k.check(t, witnesses)); err != nil {
			return err
		}
	}
	return k.b.comm.Wait()
}

// findings is what the checks of one series have found on this rank.
type findings struct {
	wrong int64
	first error
}

// collect adds what the checks since the last collect have found.
func (k *checker) collect(t *trial, when string, f *findings) error {
	if err := k.b.comm.Wait(); err != nil {
		return err
	}
	report, err := k.of(t).Collect()
	if f.wrong += report.Wrong; report.Wrong > 0 && f.first == nil {
		f.first = exit.Errorf(exit.WrongData, "wrong data %s: %v", when, report)
	}
	return err
}

// check finishes the checks of each series, and frees its trial.
func (b *Bench) check(all []*series) error {
	defer b.phase("check")()
	for _, s := range all {
		if b.cfg.Check {
			if err := s.addVerdict(); err != nil {
				return err
			}
		}
		if err := s.agree(s.free()); err != nil {
			return err
		}
	}
	return nil
}

// addVerdict runs the back-to-back check, and adds up the findings of all ranks.
func (s *series) addVerdict() error {
	k, world := s.b.checker, s.b.world
	if s.kind != plainCopy { // a copy does not wait for its peer
		if err := k.backToBack(s.trial); err != nil {
			return fmt.Errorf("check %s: %w", s.what, err)
		}
		if err := s.agree(cmp.Or(k.collect(s.trial, "in back-to-back calls", &s.found), s.b.comm.Audit())); err != nil {
			return err
		}
	}
	byRank, err := mpi.Gather(world, s.what, s.found.wrong)
	if err != nil {
		return err
	}
	s.wrongElements = new(int64)
	for _, wrong := range byRank {
		*s.wrongElements += wrong
	}
	if s.wrong = s.agree(s.found.first); exit.Code(s.wrong) != exit.WrongData {
		return s.wrong
	}
	return nil
}
