package cli

import (
	"fmt"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/measure/bench"
	"yali-bench/results"
)

// A stage is the cases of a sweep that share one split of the ranks. Flags make one, and a
// trace one for each kind of group. Files hold several as the set-ups of a merged run.
type stage struct {
	label    string // empty if it is the only one
	config   bench.Config
	recorded results.Config
}

// stagesFrom returns the stages of the trace, which take all but their cases from the flags' own.
func (s *sweep) stagesFrom(flags stage) (stages []stage, _ error) {
	w, err := s.flags.from.workload(s.world)
	if err != nil {
		return nil, err
	}
	s.traced, s.warnings = &w.Job, append(s.warnings, w.Notes...)
	cases := lists.Sum(w.Stages, func(s bench.Stage) int { return len(s.Cases) })
	switch {
	case cases*s.flags.cycles > maxCases:
		return nil, sharedError{exit.Usagef("the trace's %d cases × %d cycles is over the limit of %d", cases, s.flags.cycles, maxCases)}
	case len(w.Stages) > 1 && s.flags.output.format == "nccl":
		return nil, sharedError{exit.Usagef("--format nccl shows one kind of group, and the trace has %d: choose another format", len(w.Stages))}
	}
	for _, own := range w.Stages {
		label := lists.Joined(", ", fmt.Sprint("among ", own.Cases[0].Ranks), own.Split.String())
		stages = append(stages, stage{lists.If(len(w.Stages) > 1, label), own.In(flags.config), recordCases(flags.recorded, own)})
	}
	return stages, nil
}

// recordCases returns c with a trace's cases in place of the flags' range.
func recordCases(c results.Config, s bench.Stage) results.Config {
	sizes := lists.Map(s.Cases, func(c bench.Case) int64 { return c.Bytes })
	c.MinBytes, c.MaxBytes, c.StepFactor, c.Split = slices.Min(sizes), slices.Max(sizes), 0, s.Split.String()
	c.Datatypes = lists.DistinctOf(s.Cases, func(c bench.Case) string { return c.Type.String() })
	c.Ops = lists.DistinctOf(s.Cases, func(c bench.Case) string { return c.Op.String() })
	return c
}

// begin starts the run of a stage whose bench is open, unless none of its calls can be measured.
func (s *sweep) begin(st stage) bool {
	planned := s.bench.Planned()
	if s.traced != nil {
		traced := *s.traced // the output may be reading the old one
		traced.Unmeasured = slices.Concat(traced.Unmeasured, s.bench.Unmeasured())
		s.traced = &traced
	}
	measurable := s.traced == nil || slices.ContainsFunc(planned, func(r results.Row) bool { return r.Algo != bench.Copy })
	if measurable {
		s.run = new(s.blank)
		s.run.Config, s.run.Phases = st.recorded, map[string]float64{}
		recordPlan(&s.run.Config, planned)
		s.runs = append(s.runs, &runs.Run{Run: s.run, Label: st.label})
	}
	for _, run := range s.runs {
		run.Config.From = s.traced
	}
	return measurable
}

// staged reports whether the sweep has several stages.
func (s *sweep) staged() bool { return s.runs[0].Label != "" }

// ownBaseline returns the baseline's runs of the stage in progress.
func (s *sweep) ownBaseline() (own []*runs.File) {
	if !s.staged() {
		return s.baseline
	}
	for _, run := range runs.RunsOf(s.baseline) {
		if runs.Split(&run.Environment) == runs.Split(&s.run.Environment) {
			own = append(own, &runs.File{Path: run.Source, Runs: []*runs.Run{run}})
		}
	}
	return own
}
