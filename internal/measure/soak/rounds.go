package soak

import (
	"cmp"
	"encoding/json"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/bench"
	"yali-bench/ranks"
)

const what = "soak"

// A note is what a rank tells after a round.
type note struct {
	Orders   *orders       `json:",omitzero"` // rank 0's
	Still    []span        `json:",omitzero"` // when its process did not run, by rank 0's clock
	Own      time.Duration `json:",omitzero"` // its work between rounds
	Chores   time.Duration `json:",omitzero"` // and beside them
	Calling  time.Duration `json:",omitzero"` // the time of its calls
	Laps     [][]float64   `json:",omitzero"` // the timekeeper's: for each batch, the µs of a call in each lap
	Wrong    string        `json:",omitzero"`
	Readings []reading     `json:",omitzero"`
}

// orders say what follows a round.
type orders struct {
	Now     time.Duration // rank 0's clock
	Batches int           // in the next round; none ends the soak
	Keeper  int           // the rank whose times count in it: the slowest of late, since others may leave a call early
	Read    int           // the number of a reading to take, or 0
}

// rounds is the state of a rank that makes calls.
type rounds struct {
	*Runner
	loop   *bench.Loop
	meter  *meter
	chores *chores
	voice  *chores // apart, so that files and counters do not wait for a reader of the lines
	watch  *watch
	ahead  []time.Duration // what rank 0's clock was at least ahead of ours by, in the last few rounds
	heap   uint64          // bytes allocated at the last collection
	met    time.Duration   // when the ranks last did
	keeper int
	next   note // as far as it is known
}

// repeat is collective, and runs rounds until rank 0 ends them.
func (r *Runner) repeat(loop *bench.Loop, place *topology.Placement) error {
	// Garbage is collected between rounds. The collector starts by itself only in a long wait.
	defer debug.SetGCPercent(debug.SetGCPercent(1600))
	s := &rounds{Runner: r, loop: loop, meter: newMeter(r.world, place), chores: startChores(), voice: startChores()}
	defer s.voice.finish()
	defer s.chores.finish()
	s.watch = startWatch(r.cfg.MaxStall, s.tellOverdue)
	defer s.watch.stop()
	defer func() { s.journal.leave(s.watch.take()) }()
	for batches := 1; batches > 0; {
		if err := s.round(batches); err != nil {
			return err
		}
		next, err := s.trade()
		if err != nil {
			return err
		}
		if batches, s.keeper = next.Batches, next.Keeper; next.Read > 0 {
			s.chores.add(func() { s.meter.read(next.Read) })
		}
	}
	if err := s.round(0); err != nil {
		return err
	}
	s.journal.stop()
	s.meter.read(lastReading)
	_, err := s.trade()
	return err
}

// round first ends the leg in which the ranks have traded notes.
func (s *rounds) round(batches int) error {
	err := s.meet(trading)
	for ; batches > 0 && err == nil; batches-- {
		err = s.batch()
	}
	return err
}

func (s *rounds) batch() (err error) {
	if err = s.loop.Calls(); err != nil {
		return err
	}
	s.next.Calling += clock() - s.met
	if err = s.meet(calling); err != nil {
		return err
	}
	us, failed := s.loop.Check(func() {
		if err == nil {
			err = s.meet(checking)
		}
	})
	if err = cmp.Or(err, failed); err != nil {
		return err
	}
	if s.world.Rank() == s.keeper {
		s.next.Laps = append(s.next.Laps, us)
	}
	return s.meet(checking)
}

// meet ends a leg when all ranks have.
func (s *rounds) meet(ended activity) error {
	err := s.world.Barrier(what)
	if err == nil {
		s.met = clock()
		s.journal.mark(ended)
	}
	return err
}

// trade is collective. It gives every rank's note to the journal, and returns rank 0's orders.
func (s *rounds) trade() (orders, error) {
	s.collectGarbage()
	mine := s.next
	mine.Chores, mine.Readings, s.next = s.chores.spent()+s.voice.spent(), s.meter.take(), note{}
	for _, still := range s.watch.take() {
		if len(s.ahead) > 0 {
			by := slices.Max(s.ahead)
			mine.Still = append(mine.Still, span{still.From + by, still.To + by})
		}
	}
	if wrong := s.loop.Wrong(); wrong != nil {
		mine.Wrong = wrong.Error()
	}
	if s.journal != nil {
		mine.Orders = new(s.journal.orders())
	}
	text, _ := json.Marshal(mine) // it has nothing that cannot be encoded
	texts, err := s.world.Allgather(what, text)
	if err != nil {
		return orders{}, err
	}
	arrived := clock()
	if s.journal == nil {
		texts = texts[:1]
	}
	notes := make([]note, len(texts))
	for rank, text := range texts {
		if err := json.Unmarshal(text, &notes[rank]); err != nil {
			return orders{}, exit.During("read the note of "+ranks.Name(s.world, rank), err)
		}
	}
	const remembered = 16
	s.ahead = append(s.ahead[max(0, len(s.ahead)-remembered):], notes[0].Orders.Now-arrived)
	if s.journal != nil {
		s.tell(s.journal.hear(notes))
		s.next.Own += clock() - arrived
	}
	return *notes[0].Orders, nil
}

func (s *rounds) collectGarbage() {
	const every = 4 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	if metrics.Read(allocated); allocated[0].Value.Uint64() > s.heap+every {
		start := clock()
		runtime.GC()
		s.heap, s.next.Own = allocated[0].Value.Uint64(), s.next.Own+clock()-start
	}
}

// tell has the chores pass news on. It saves first, so that what has been said is in the files.
func (s *rounds) tell(lines []string, save bool) {
	if save {
		s.chores.add(func() {
			if report := s.journal.draft(); report != nil {
				s.Save(report)
			}
		})
	}
	for _, line := range lines {
		s.chores.add(func() { s.voice.add(func() { s.Say(line) }) })
	}
}

// tellOverdue runs on the watch's goroutine.
func (s *rounds) tellOverdue() {
	if line := s.journal.overdue(); line != "" {
		s.tell([]string{line}, true)
	}
}
