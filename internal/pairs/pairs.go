// Package pairs measures pairs of GPUs and of hosts, and blames the GPU, the rail, the
// host or the link that explains the bad ones.
//
// Rank 0 plans the rounds and keeps the figures; the other ranks carry out its orders.
// Once the pairs have begun no step needs all ranks, so a dead link costs only its pair.
package pairs

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"yali-bench/internal/bench"
	"yali-bench/internal/exit"
	"yali-bench/internal/findings"
	"yali-bench/mpi"
	"yali-bench/transport"
)

// DefaultTolerance is the slowdown that passes. Half of a link's lanes are far beyond it.
const DefaultTolerance = 0.25

// A Config must be the same on every rank.
type Config struct {
	Sizes     []int64 // that are judged: whole float32 elements, ascending
	Algos     []string
	Quick     bool
	Tolerance float64
	// Latency also has pairs judged at LatencyBytes, apart from their verdicts: see [Pair.Late].
	Latency bool

	Transport   transport.Options // the job's
	NCCLLibrary string
	// Paths, if not nil, has the pairs of a group to measure, each with a path of its
	// own. Otherwise all take the job's.
	Paths map[[2]int]string
}

// The verdicts of a pair, besides those of package findings.
const (
	TimedOut findings.Kind = "timeout" // or it would, at the largest size
	Failed   findings.Kind = "failed"
)

// A Pair is two ranks, the lower first, and what is known of them.
type Pair struct {
	Ranks [2]int
	// Figures are the best of all attempts, by ascending size from LatencyBytes on. They
	// end early where the next size would have taken too long.
	Figures []Figure
	Failure *Failure

	Verdict findings.Kind
	Change  *float64 // against like pairs, at the figure that decides the verdict
	worst   Figure   // that figure
	// Late says that its latency is slow. Where ranks share CPUs it never does, since
	// the scheduler then decides that time.
	Late bool

	class    class
	usual    []Figure // those of the planned rounds, which alone make the norm
	attempts int
}

// A Figure is the time of an all-reduce of float32.
type Figure struct {
	Algo      string
	Bytes     int64
	TimeUS    float64 // the median sample
	FastestUS float64
}

// BusBW returns GB/s. For two ranks it is the algorithm's bandwidth too.
func (f Figure) BusBW() float64 { return float64(f.Bytes) / f.TimeUS / 1e3 }

// A Failure is an error on its way between ranks.
type Failure struct {
	Code int
	Text string
	// Stuck says that MPI may be left with transfers that never end. The ranks cannot
	// then meet again, and rank 0 has to abort the job.
	Stuck bool
}

func (f *Failure) Error() string { return f.Text }

// ExitCode makes a Failure keep its code.
func (f *Failure) ExitCode() int { return f.Code }

// failureOf returns nil for nil.
func failureOf(err error) *Failure {
	if known, ok := errors.AsType[*Failure](err); ok || err == nil {
		return known
	}
	code := exit.Code(err)
	return &Failure{code, err.Error(), code == exit.Timeout || !errors.As(err, new(*mpi.AgreedError))}
}

// A Runner is one rank's part in measuring the pairs.
type Runner struct {
	world *mpi.Comm
	mail  mail

	mutex  sync.Mutex // guards the survey, and is free while a round runs
	survey *Survey
	bench  atomic.Pointer[bench.Bench] // of the pair that is running
}

// New returns a runner for the ranks of world, which cluster describes.
func New(world *mpi.Comm, cluster *Cluster, cfg Config) *Runner {
	return &Runner{world: world, mail: mail{world: world, spare: map[int][]uintptr{}}, survey: newSurvey(cluster, cfg)}
}

// Run is collective. Rank 0 hands what it has found to conclude, whose error then is
// every rank's, as a *Failure. Any other error is only this rank's.
func (r *Runner) Run(conclude func(*Survey) error) error {
	if r.world.Rank() != root {
		return r.serve()
	}
	c := &coordinator{Runner: r, broken: map[[2]int]bool{}}
	if err := c.callRoll(); err != nil {
		return err
	}
	r.mutex.Lock()
	err := r.survey.take(c.play)
	if err == nil {
		err = conclude(r.survey)
	}
	r.mutex.Unlock()
	var end *Failure
	if err != nil { // as it is whenever a pair is stuck
		end = &Failure{exit.Code(err), err.Error(), c.stuck}
	}
	return c.end(end)
}

// Abort is [bench.Bench.Abort] for the pair that is running.
func (r *Runner) Abort(limit time.Duration) {
	if b := r.bench.Load(); b != nil {
		b.Abort(limit)
	}
}

// Interrupted returns, on rank 0, the report of the rounds so far. Any goroutine may call it.
func (r *Runner) Interrupted() *findings.Report {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	report := r.survey.Report()
	report.Add(findings.Finding{Kind: findings.Incomplete, Message: "The job ended before all pairs were measured."})
	return report
}
