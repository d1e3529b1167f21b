package cli

import (
	"cmp"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/job/version"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/normal"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/output"
	"yali-bench/ranks"
	"yali-bench/results"
)

// A sweep is one run of the benchmark on this rank. Its methods are collective.
type sweep struct {
	*job
	flags *sweepFlags
	bench *bench.Bench // of the stage in progress

	blank  results.Run  // what the run of every stage starts as
	run    *results.Run // of the stage in progress, which is the last of runs
	runs   []*runs.Run
	traced *results.Job // nil without --from

	// Only rank 0 keeps these up, and the runs' rows.
	sink       *output.Sink
	baseline   []*runs.File
	reference  *normal.Reference
	prechecked *gate.Verdict // the failure that made measuring pointless
	variables  map[string]string
	warnings   []string // those that are not the open benchmark's
	warned     []string // those that have been printed
	progress   progressBar
}

// runSweep measures, judges and exports. started is when this process set out to
// join the job.
func runSweep(j *job, f *sweepFlags, started time.Time) error {
	joined := time.Since(started)
	s := &sweep{job: j, flags: f, blank: results.Run{
		Schema: results.Schema, Tool: version.Tool(), Started: started.UTC().Truncate(time.Second), Labels: f.labels.labels,
	}}
	if f.progress && j.world.Rank() == 0 {
		s.progress.w = j.app.stderr
	}
	if err := s.prepareOutput(); err != nil {
		return err
	}
	stages, failure := s.listStages()
	failedEarly := false
	for i := 0; i < len(stages) && failure == nil; i++ {
		failedEarly, failure = s.runStage(stages[i])
	}
	switch {
	case failure != nil && (!agreed(failure) || s.runs == nil):
		return failure // a peer may be dead, so the abort hooks do the rest
	case s.runs == nil:
		return sharedError{nothingToMeasure(*s.traced)}
	}
	for _, run := range s.runs {
		run.Complete = failure == nil && !failedEarly
	}
	s.run.Phases["mpi_init"], s.run.Phases["total"] = joined.Seconds(), time.Since(started).Seconds()
	return cmp.Or(failure, s.exportAll())
}

// runStage connects the ranks, measures and closes. It reports whether the gate failed before any row.
func (s *sweep) runStage(st stage) (failedEarly bool, failure error) {
	if err := s.open(st.config); err != nil {
		return false, err
	}
	measurable := s.begin(st)
	if measurable {
		if failedEarly, failure = s.precheck(); failure == nil && !failedEarly {
			if failure = s.measureAll(); failure == nil {
				failure = s.remeasureSuspects()
			}
			if failure == nil {
				failure = s.bench.ReadMachines()
			}
		}
	}
	if failure != nil && !agreed(failure) {
		return false, failure
	}
	s.pause("teardown")
	if err := s.bench.Close(); err != nil {
		if failure != nil && s.world.Rank() == 0 {
			s.app.printError(failure)
		}
		return false, err
	}
	if measurable {
		s.refresh()
	}
	return failedEarly, failure
}

// onRoot runs step on rank 0, and fails on every rank if it does.
func (s *sweep) onRoot(what string, step func() error) error {
	var err error
	if s.world.Rank() == 0 {
		err = step()
	}
	return ranks.Agree(s.world, what, err)
}

// listStages settles what the ranks will measure.
func (s *sweep) listStages() ([]stage, error) {
	if err := s.takeNamedGPU(); err != nil {
		return nil, err
	}
	gpu, err := s.onGPU()
	if err != nil {
		return nil, err
	}
	if s.flags.bench.Split, err = s.flags.split.agree(s.world); err != nil {
		return nil, err
	}
	if err := agreeOnPattern(s.world, s.flags.bench.Pattern); err != nil {
		return nil, err
	}
	config, recorded, err := s.flags.config(gpu)
	if err == nil {
		err = s.flags.checkParts(config, s.world.Size())
	}
	if err != nil {
		return nil, sharedError{err}
	}
	recorded.Args = variables.Args(s.app.args[1:])
	if s.variables, s.warnings, err = s.flags.labels.recordVariables(s.world); err != nil {
		return nil, err
	}
	s.warnings = slices.Concat(s.flags.warnings, s.flags.unheeded(config.Algos), s.warnings)
	only := stage{config: config, recorded: recorded}
	if s.flags.from.given() {
		return s.stagesFrom(only)
	}
	return []stage{only}, nil
}

// open connects the ranks.
func (s *sweep) open(config bench.Config) (err error) {
	if s.bench, err = bench.Open(s.world, config); err == nil {
		s.onAbort(s.bench.Abort)
	} else if s.flags.onlyNCCL && config.Algos[0] == bench.NCCL {
		err = exit.WithFix(err, "%s measures NCCL, as that of nccl-tests does. --algo auto asks for our kernels", s.flags.program)
	}
	return err
}

// recordPlan states what headers must know before any row: the collectives that have
// rows at all, and any baseline that runs in place of the algorithms that were asked for.
func recordPlan(c *results.Config, planned []results.Row) {
	c.Collectives = lists.DistinctOf(planned, func(r results.Row) string { return r.Collective })
	if len(c.Collectives) == 1 && runs.Implied(c.Collectives[0]) {
		c.Collectives = nil
	}
	for _, row := range planned {
		if runs.IsBaseline(row.Algo) && !slices.Contains(c.Algos, row.Algo) && !slices.Contains(c.Algos, bench.All) {
			c.Algos = append(slices.Clip(c.Algos), row.Algo)
		}
	}
}

// onGPU reports whether the sweep will run on GPUs, where its sizes or its algorithm depend on that.
func (s *sweep) onGPU() (bool, error) {
	t := s.flags.job.transport
	if t.Device != "auto" || (!s.flags.sizes.openEnded() || s.flags.from.given()) && !s.flags.onlyNCCL {
		return t.Device == "cuda", nil
	}
	place, err := topology.Place(s.world, topology.Request(t))
	return err == nil && place.GPU != nil, err
}

// measureAll measures every case, exporting its rows as it goes.
func (s *sweep) measureAll() error {
	cases := s.bench.Cases()
	total := len(cases) * cmp.Or(s.flags.cycles, maxCases/len(cases))
	for done := range total {
		if err := s.exportRows(); err != nil {
			return err
		}
		rows, err := s.measure(cases[done%len(cases)], done, total)
		if s.world.Rank() == 0 {
			s.run.Results = append(s.run.Results, rows...) // those with wrong data too
			s.summarize(cases[done%len(cases)], rows)
		}
		if err != nil {
			return err
		}
	}
	return s.exportRows()
}

func (s *sweep) measure(c bench.Case, done, total int) ([]results.Row, error) {
	s.progress.show(done, total, c)
	defer s.progress.erase()
	rows, err := s.bench.Measure(c)
	for i, now := 0, time.Now().Truncate(time.Second); s.flags.ncclTests.timestamps && i < len(rows); i++ {
		rows[i].Ended = &now
	}
	return rows, err
}
