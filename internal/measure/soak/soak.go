// Package soak makes checked calls for minutes or days, and dates every stall.
//
// The ranks go through rounds of some batches, and then trade notes. Barriers cut that into legs
// of a call or a few milliseconds, so a delay on any rank or link lengthens a leg of rank 0, whose journal
// has every moment in some leg. Each rank also watches whether its own process stands still, and
// reads its counters when asked: that is the evidence for who held the others up.
package soak

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/collective"
	"yali-bench/internal/engine/race"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/bench"
	"yali-bench/kernels"
	"yali-bench/ranks"
	"yali-bench/transport"
)

// The defaults of a Config. Other programs share the host's memory, so its speed wanders more.
const (
	Duration = 10 * time.Minute
	MaxStall = 100 * time.Millisecond

	gpuBytes, hostBytes         = 128 << 20, 1 << 20
	gpuTolerance, hostTolerance = 0.10, 0.25
)

// Collectives are those in which every rank waits for all others, and has as much to check.
var Collectives = []*collective.Collective{collective.AllReduce, collective.AllGather, collective.ReduceScatter, collective.AllToAll}

// A Config must be the same on every rank, but for the library. Zero is the default.
type Config struct {
	Duration  time.Duration
	MaxStall  time.Duration // the longest delay that passes
	Tolerance *float64      // the drift that passes

	Collective  *collective.Collective // one of Collectives
	Bytes       int64
	Algo        string // by default NCCL where it can run, and else the fastest of ours
	NCCLLibrary string
	Transport   transport.Options
}

// A Runner is one rank's part in a soak.
type Runner struct {
	// Only rank 0 calls these, each on one goroutine and beside the calls. Those wait for neither, nor Save for Say.
	Say  func(line string)      // with the start, each stall and the progress
	Save func(*findings.Report) // with the report so far, which never passes

	world ranks.Comm
	cfg   Config

	mu      sync.Mutex
	bench   *bench.Bench
	journal *journal // on rank 0
}

// New returns a Runner that has done nothing yet.
func New(world ranks.Comm, cfg Config) *Runner {
	cfg.Duration, cfg.MaxStall = cmp.Or(cfg.Duration, Duration), cmp.Or(cfg.MaxStall, MaxStall)
	cfg.Collective = cmp.Or(cfg.Collective, collective.AllReduce)
	r := &Runner{Say: func(string) {}, Save: func(*findings.Report) {}, world: world, cfg: cfg}
	if world.Rank() == 0 {
		r.journal = &journal{duration: cfg.Duration, maxStall: cfg.MaxStall}
		for rank := range world.Size() {
			r.journal.hosts = append(r.journal.hosts, world.Member(rank).Host)
			r.journal.ranks = append(r.journal.ranks, world.Member(rank).Rank)
		}
	}
	return r
}

// Run is collective, and returns the report on rank 0. A finding is no error. An error
// means that the soak could not start or go on, which the report then says too.
func (r *Runner) Run() (*findings.Report, error) {
	err := r.run()
	if err != nil {
		r.Abort(time.Second)
	}
	if late, ok := errors.AsType[*ranks.TimeoutError](err); ok && !late.Died && r.journal == nil {
		// Rank 0 is about to time out too, and its report is to say for whom.
		ranks.Poll(3*time.Second, func() bool { return ranks.Attend(r.world, late.Limit) != nil })
	}
	return r.Report(err), err
}

func (r *Runner) run() error {
	place, err := topology.Place(r.world, topology.Request(r.cfg.Transport))
	if err != nil {
		return err
	}
	cfg, notes, err := r.benchConfig(place)
	if err != nil {
		return err
	}
	b, err := bench.Open(r.world, cfg)
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.bench = b
	r.mu.Unlock()
	loop, err := b.Loop(b.Cases()[0])
	if err != nil {
		return err
	}
	if j := r.journal; j != nil {
		tolerance := map[bool]float64{true: gpuTolerance, false: hostTolerance}[place.GPU != nil]
		j.describe(setup{
			Case: b.Cases()[0], algo: cfg.Algos[0], chosen: loop.Chosen, gpu: place.GPU != nil, lapCalls: loop.LapCalls,
			tolerance: *cmp.Or(r.cfg.Tolerance, &tolerance), notes: append(notes, b.Warnings()...), failures: b.Failures(),
		})
	}
	if err := r.repeat(loop, place); err != nil {
		return err
	}
	return b.Close()
}

// benchConfig is collective.
func (r *Runner) benchConfig(place *topology.Placement) (_ bench.Config, notes []string, _ error) {
	algo, bytes := cmp.Or(r.cfg.Algo, bench.Auto), cmp.Or(r.cfg.Bytes, hostBytes)
	if place.GPU != nil {
		bytes = cmp.Or(r.cfg.Bytes, gpuBytes)
	}
	if r.cfg.Algo == "" && (place.GPU != nil || r.cfg.NCCLLibrary != "") {
		lacks, err := ranks.Gather(r.world, "look for NCCL", r.lackOfNCCL(place))
		if err != nil {
			return bench.Config{}, nil, err
		}
		if slices.Contains(lacks, "") { // where only some lack it, that is their fault
			algo = bench.NCCL
		} else {
			notes = []string{"this says nothing of NCCL, which cannot run: " + lacks[0]}
		}
	}
	// Several calls in a row need buffers of their own, or the later ones would hide what the first wrote.
	const calls, mostSpan = 8, 1 << 30
	return bench.Config{
		Collectives: []*collective.Collective{r.cfg.Collective}, Sizes: []int64{bytes}, Types: []kernels.Type{kernels.Float32},
		Algos: []string{algo}, NoLimit: true, Check: true, Warmup: -1, Seed: 1, Span: max(race.Span(place.CacheBytes()), min(calls*min(bytes, mostSpan), mostSpan)),
		NCCLLibrary: r.cfg.NCCLLibrary, Transport: r.cfg.Transport,
	}, notes, nil
}

// lackOfNCCL says why NCCL cannot run here, or nothing. One that the user named must.
func (r *Runner) lackOfNCCL(place *topology.Placement) string {
	if r.cfg.NCCLLibrary != "" {
		return ""
	} else if _, err := bench.LoadNCCL(place, ""); err != nil {
		return exit.OneLine(err)
	}
	return ""
}

// Abort drains this rank's device. Any goroutine may call it.
func (r *Runner) Abort(limit time.Duration) {
	r.mu.Lock()
	b := r.bench
	r.mu.Unlock()
	if b != nil {
		b.Abort(limit)
	}
}

// Report ends the journal, and returns its report on rank 0. Any goroutine may call it. If the
// soak has not run its course, cause says why.
func (r *Runner) Report(cause error) *findings.Report {
	if r.journal == nil {
		return nil
	}
	return r.journal.end(cause)
}
