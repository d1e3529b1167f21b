package accept

import (
	"cmp"
	"errors"
	"html/template"
	"os"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/cuda"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/job/split"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/job/version"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/measure/doctor"
	"yali-bench/internal/measure/health"
	"yali-bench/internal/measure/pairs"
	"yali-bench/internal/measure/soak"
	"yali-bench/internal/view"
	"yali-bench/internal/view/chart"
	"yali-bench/ranks"
	"yali-bench/results"
)

// An outcome is what a rank has of a step. All but the failure comes from just one rank of a team.
type outcome struct {
	Failure *Failure `json:",omitzero"`
	Stuck   bool     `json:",omitzero"` // as a Failure's, also where a report stands for that

	Doctor  *doctor.Report   `json:",omitzero"`
	Machine *results.Machine `json:",omitzero"`
	Run     *results.Run     `json:",omitzero"`
	Report  *findings.Report `json:",omitzero"` // with no subjects, and no sections but these
	Charts  []drawn          `json:",omitzero"`
}

// merge keeps the failure that explains the others: one rank's error may be why the rest timed out.
func (o *outcome) merge(other outcome) {
	if o.Failure == nil || o.Failure.Code == exit.Timeout && other.Failure != nil && other.Failure.Code != exit.Timeout {
		o.Failure = other.Failure
	}
	o.Doctor, o.Machine, o.Run = cmp.Or(o.Doctor, other.Doctor), cmp.Or(o.Machine, other.Machine), cmp.Or(o.Run, other.Run)
	if o.Report == nil {
		o.Report, o.Charts = other.Report, other.Charts
	}
}

// failureOf returns nil for nil.
func failureOf(err error) *Failure {
	if known, ok := errors.AsType[*Failure](err); ok || err == nil {
		return known
	}
	code := exit.Code(err)
	return &Failure{Code: code, Text: exit.OneLine(err), Stuck: code == exit.Timeout || !ranks.Agreed(err)}
}

// A drawn chart is one that can go from rank to rank.
type drawn template.HTML

func (d drawn) HTML() (template.HTML, error) { return template.HTML(d), nil }

// keep takes a judge's report, with the charts that its own page would show unfolded.
func (o *outcome) keep(r *findings.Report) {
	own := *r
	own.Subjects, own.Sections = nil, nil
	own.Tables = lists.Where(r.Tables, func(t view.Table) bool { return t.Name != "" })
	shown := lists.FlatMap(r.Sections, func(s view.Section) []chart.Figure {
		return slices.DeleteFunc(slices.Clone(s.Charts), func(chart.Figure) bool { return s.Folded })
	})
	o.Report, o.Charts = &own, nil
	for _, figure := range shown {
		if html, err := figure.HTML(); err == nil {
			o.Charts = append(o.Charts, drawn(html))
		}
	}
}

// A worker carries out orders.
type worker struct {
	Options
	world ranks.Comm
	draft func(*findings.Report) // takes that of a soak that goes on; only the lead has it
}

// carryOut is collective over the members. The first of them tells beat what share of the work is done.
func (w *worker) carryOut(o order, members []int, beat func(share float64)) (out outcome) {
	if w.world.Rank() != members[0] {
		beat = func(float64) {}
	}
	comm, err := w.world.Part(members)
	if step, _ := fault.Lookup("freeze", w.world.Rank()); step == o.Step {
		time.Sleep(time.Hour)
	}
	if err == nil {
		switch o.Step {
		case doctorStep:
			err = w.examine(comm, &out)
		case pairsStep:
			err = w.measurePairs(comm, len(o.Hosts) > allPairsHosts, beat, &out)
		case soakStep:
			err = w.soak(comm, &out)
		default:
			err = w.measure(comm, o, beat, &out)
		}
	}
	if err == nil { // after a failure the others may never come to close it
		err = comm.Close()
	}
	if out.Failure = failureOf(err); out.Failure != nil {
		out.Stuck = out.Failure.Stuck
	}
	return out
}

func (w *worker) examine(comm ranks.Comm, out *outcome) error {
	report, err := doctor.Examine(comm, w.Launcher, doctor.Options{
		Transport: w.Transport, AllowSingle: true, MPILibrary: w.MPILibrary, NCCLLibrary: w.NCCLLibrary, OnAbort: w.OnAbort,
	})
	if comm.Rank() == 0 {
		gpus := visibleGPUs(report)
		machine := health.ReadHost(lists.Map(gpus, func(g doctor.GPU) string { return g.PCI }))
		for _, g := range gpus {
			read, _ := health.ReadGPU(cuda.Device{UUID: g.UUID, Name: g.Name, PCI: g.PCI}, nil) // only a load can fail
			machine.GPUs = append(machine.GPUs, read)
		}
		out.Doctor, out.Machine, report.Machines = report, &machine, nil // which lack those that no rank took
	}
	return err
}

func visibleGPUs(r *doctor.Report) []doctor.GPU {
	return lists.Firsts(lists.FlatMap(r.Ranks, func(r doctor.Rank) []doctor.GPU { return r.Visible }), func(g doctor.GPU) string { return g.UUID })
}

// place returns a team's placement, and the sweep of a step there.
func (w *worker) place(comm ranks.Comm, step string) (*topology.Placement, sweep, error) {
	place, err := topology.Place(comm, topology.Request(w.Transport))
	return place, sweepOf(step, err == nil && place.GPU != nil), err
}

func (w *worker) measurePairs(comm ranks.Comm, quick bool, beat func(share float64), out *outcome) error {
	place, s, err := w.place(comm, pairsStep)
	if err != nil {
		return err
	}
	cluster, err := pairs.Describe(comm, place, place.GroupOf)
	if err != nil {
		return err
	}
	runner := pairs.New(comm, cluster, pairs.Config{
		Sizes: s.sizes, Algos: s.algos, Quick: quick, Tolerance: *cmp.Or(w.Tolerance, new(pairs.DefaultTolerance)), Transport: w.Transport, NCCLLibrary: w.NCCLLibrary,
	})
	rounds := 0.0
	runner.Warn, runner.OnRound = w.Say, func(left int) {
		beat(rounds / (rounds + 1 + float64(left)))
		rounds++
	}
	w.OnAbort(runner.Abort)
	return runner.Run(func(s *pairs.Survey) error {
		r := s.Report()
		r.Unjudged = lists.Where(r.Unjudged, func(o findings.Omission) bool { return o.Noun != r.Noun }) // the scope counts those
		r.Tables = lists.Where(r.Tables, func(t view.Table) bool { return t.Title != "" })               // not every pair's figures
		out.keep(r)
		return r.Err()
	})
}

// measure runs a step's sweep. Wrong data ends it, with the rows that show it.
func (w *worker) measure(comm ranks.Comm, o order, beat func(share float64), out *outcome) error {
	place, s, err := w.place(comm, o.Step)
	if err != nil {
		return err
	}
	cfg := bench.Config{
		Collectives: s.collectives, Sizes: s.sizes, Algos: s.algos, ShrinkToFit: true, NoLimit: len(s.algos) == 1,
		Warmup: -1, Check: true, Seed: 1, Timing: bench.Throughput, Average: "max", NCCLLibrary: w.NCCLLibrary, Transport: w.Transport,
	}
	if place.GPU == nil {
		cfg.Span = s.sizes[len(s.sizes)-1] // many hosts may have the memory of one machine
	}
	cfg.Split, _ = split.Parse(o.Split) // the lead has spelt it, or left it empty
	run := &results.Run{Schema: results.Schema, Tool: version.Tool(), Started: time.Now().UTC(), Config: results.Config{
		Collectives: s.names(), Algos: s.algos, Check: true, Seed: cfg.Seed, Timing: cfg.Timing, Average: cfg.Average, Split: o.Split,
	}}
	b, err := bench.Open(comm, cfg)
	if err != nil {
		return err
	}
	w.OnAbort(b.Abort)
	var long *collective.Collective
	fastest := o.Step == hostsStep && place.GPU == nil && place.Crowded
	for i, c := range b.Cases() {
		if beat(float64(i) / float64(len(b.Cases()))); err != nil || c.Collective == long {
			continue
		}
		var rows []results.Row
		rows, err = b.Measure(c)
		for _, row := range rows {
			if row.RanksUS = nil; o.Step != hostsStep && row.TimeUS > float64(longCall.Microseconds()) {
				long = c.Collective
			}
			if fastest { // the scheduler sets the others
				row.SamplesUS = slices.Sorted(slices.Values(row.SamplesUS))[:3]
				stats.Summarize(&row, c.Ranks)
			}
			run.Results = append(run.Results, row)
		}
	}
	if err == nil {
		err = b.ReadMachines()
	}
	if comm.Rank() == 0 {
		run.Complete, run.Environment, run.Warnings, run.Failures = err == nil, b.Environment(), b.Warnings(), b.Failures()
		run.Environment.Variables, out.Run = variables.Recorded(os.Environ(), nil), run
		run.Warnings = lists.Distinct(append(run.Warnings, lists.If(fastest, "ranks share CPUs, so only the three fastest samples count")))
	}
	if failure := failureOf(err); failure != nil && failure.Stuck {
		b.Abort(time.Second)
		return err
	}
	return cmp.Or(b.Close(), err)
}

func (w *worker) soak(comm ranks.Comm, out *outcome) error {
	place, _, err := w.place(comm, soakStep)
	if err != nil {
		return err
	}
	runner := soak.New(comm, soak.Config{
		Duration: w.Duration, MaxStall: w.MaxStall, Tolerance: w.Tolerance, Algo: lists.If(place.GPU != nil, bench.NCCL), NCCLLibrary: w.NCCLLibrary, Transport: w.Transport,
	})
	if runner.Say = w.Say; w.draft != nil {
		runner.Save = w.draft
	}
	w.OnAbort(runner.Abort)
	report, err := runner.Run()
	if report != nil {
		out.keep(report)
	}
	return err
}
