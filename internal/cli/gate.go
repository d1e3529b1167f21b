package cli

import (
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/measure/bench"
	"yali-bench/ranks"
	"yali-bench/results"
)

// gated reports whether this sweep has a baseline or a floor to meet. Only rank 0
// knows: the others may not see the same environment.
func (s *sweep) gated() bool {
	return s.world.Rank() == 0 && (s.baseline != nil || s.flags.gate.hasFloor())
}

// judge returns the gate's verdict on the run, or nil if there is no gate.
func (s *sweep) judge() *gate.Verdict {
	if !s.gated() || s.prechecked != nil {
		return s.prechecked
	}
	return gate.CompareFiles(s.baseline, []*runs.File{{Runs: s.runs}}, s.flags.gate.Options)
}

// precheck reports, on every rank, whether the gate fails whatever the times.
func (s *sweep) precheck() (bool, error) {
	if s.baseline != nil && !s.staged() { // later stages are not planned yet
		s.refresh()
		s.prechecked = gate.Precheck(s.baseline, s.planned(), s.flags.gate.Options)
	}
	return fromRoot(s.world, "hold the plan against the baseline", s.prechecked != nil)
}

// planned returns the run with every row that it is to have, and no real times.
func (s *sweep) planned() *runs.Run {
	run := *s.run
	run.Complete, run.Results = true, s.bench.Planned()
	for i := range run.Results {
		run.Results[i].TimeUS = 1
	}
	return &runs.Run{Run: &run}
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
	runs.Fold(s.run, again)
	return err
}

// suspects returns, on every rank, the cases that rank 0 doubts.
func (s *sweep) suspects() ([]bench.Case, error) {
	cases := s.bench.Cases()
	var mine []int
	if s.gated() {
		doubted := gate.Suspects(s.ownBaseline(), s.runs[len(s.runs)-1], s.flags.gate.Options)
		for i, c := range cases {
			isDoubted := func(placement string) bool {
				row := runs.Row{Row: new(c.Row("", placement))}
				return slices.Contains(doubted, row.Key().Point)
			}
			if slices.ContainsFunc(s.run.Config.Placements, isDoubted) {
				mine = append(mine, i)
			}
		}
	}
	indexes, err := fromRoot(s.world, "choose the sizes to measure again", mine)
	suspects := lists.Pick(cases, indexes)
	return suspects, err
}

// shareVerdict fails on every rank if rank 0's verdict is a failure.
func (s *sweep) shareVerdict(verdict *gate.Verdict) error {
	if verdict == nil || verdict.Passed {
		return shareFailure(s.world, nil)
	}
	return shareFailure(s.world, verdict.Err())
}

// shareFailure fails on every rank if rank 0 has a failure.
func shareFailure(world ranks.Comm, own error) error {
	var mine struct {
		Code int
		Text string
	}
	if own != nil {
		mine.Code, mine.Text = exit.Code(own), own.Error()
	}
	failure, err := fromRoot(world, "share the verdict", mine)
	if err != nil || failure.Code == exit.OK {
		return err
	}
	return sharedError{exit.Errorf(failure.Code, "%s", failure.Text)}
}

// fromRoot returns rank 0's value on every rank.
func fromRoot[T any](world ranks.Comm, what string, mine T) (T, error) {
	all, err := ranks.Gather(world, what, mine)
	if err != nil {
		return mine, err
	}
	return all[0], nil
}
