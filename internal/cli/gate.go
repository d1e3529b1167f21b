package cli

import (
	"slices"

	"yali-bench/internal/bench"
	"yali-bench/internal/gate"
	"yali-bench/mpi"
	"yali-bench/results"
)

// gated reports whether this sweep has a baseline or a floor to meet. Only rank 0
// knows: the others may not see the same environment.
func (s *sweep) gated() bool {
	return s.world.Rank() == 0 && (s.baseline != nil || s.flags.gate.hasFloor())
}

// judge returns the gate's verdict on the run, or nil if there is no gate.
func (s *sweep) judge() *gate.Verdict {
	if !s.gated() {
		return nil
	}
	return gate.Compare(s.baseline, []*results.Run{&s.run}, s.flags.gate.Options)
}

// remeasureSuspects measures again the cases that look slower than they should be,
// so that one disturbed measurement does not fail the gate.
func (s *sweep) remeasureSuspects() error {
	suspects, err := s.suspects()
	if err != nil || len(suspects) == 0 {
		return err
	}
	var again []results.Row
	total := gate.Repeats * len(suspects)
	for done := 0; done < total && err == nil; done++ {
		var rows []results.Row
		rows, err = s.measure(suspects[done%len(suspects)], done, total)
		again = append(again, rows...)
	}
	gate.Fold(&s.run, again)
	return err
}

// suspects returns, on every rank, the cases that rank 0 doubts.
func (s *sweep) suspects() ([]bench.Case, error) {
	var mine []bench.Case
	if s.gated() {
		doubted := gate.Suspects(s.baseline, &s.run, s.flags.gate.Options)
		for _, c := range s.bench.Cases() {
			if slices.Contains(doubted, gate.Case{Datatype: c.Type.String(), Op: c.Op.String(), Bytes: c.Bytes}) {
				mine = append(mine, c)
			}
		}
	}
	all, err := mpi.Gather(s.world, "choose the sizes to measure again", mine)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}
