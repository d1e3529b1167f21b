// Package pairs measures pairs of GPUs and of hosts, and blames the GPU, the rail, the
// host or the link that explains the bad ones.
//
// Rank 0 plans the rounds and keeps the figures; the other ranks carry out its orders.
// Once the pairs have begun no step needs all ranks or any one link, so a dead link costs
// only its pair, and a rank counts as silent only if no other can reach it.
package pairs

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/bench"
	"yali-bench/ranks"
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

// TimedOut is the verdict of a pair that timed out, or would at the largest size.
const TimedOut findings.Kind = "timeout"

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
	// then meet again, so the one rank whose Run returns this has to abort the job.
	Stuck bool
}

func (f *Failure) Error() string { return f.Text }

// ExitCode makes a Failure keep its code.
func (f *Failure) ExitCode() int { return f.Code }

func (f *Failure) orNil() error {
	if f == nil {
		return nil
	}
	return f
}

// failureOf returns nil for nil.
func failureOf(err error) *Failure {
	if known, ok := errors.AsType[*Failure](err); ok || err == nil {
		return known
	}
	code := exit.Code(err)
	return &Failure{code, err.Error(), code == exit.Timeout || !ranks.Agreed(err)}
}

// A Runner is one rank's part in measuring the pairs.
type Runner struct {
	// Warn, if set, is told what this rank knows and cannot get into the report.
	Warn func(string)
	// OnRound, if set, is told on rank 0 as each round begins how many are known to follow it.
	OnRound func(left int)

	*exchange
	hosts   []string // by rank; empty where the ranks have not met
	measure func(peer int, via string) outcome
	bench   atomic.Pointer[bench.Bench] // of the pair that is running
	rails   []int                       // of its order

	mutex   sync.Mutex // guards the rest, and is free while this rank waits
	survey  *Survey
	playing [][2]int // the round that is running
}

// New returns a runner for the ranks of world, which cluster describes. On a rank whose
// set-up has timed out cluster is nil, and the run then only finds out who is silent.
func New(world ranks.Comm, cluster *Cluster, cfg Config) *Runner {
	hosts := lists.Map(lists.UpTo(world.Size()), func(rank int) string { return world.Member(rank).Host })
	r := newRunner(world, world.Rank(), hosts, cluster, cfg)
	r.measure = func(peer int, via string) outcome { return r.measureWith(world, peer, via) }
	return r
}

func newRunner(c ranks.Comm, rank int, hosts []string, cluster *Cluster, cfg Config) *Runner {
	r := &Runner{hosts: hosts, exchange: newExchange(c, rank, len(hosts), hosts[rank], cluster != nil, cfg.Transport.Timeout)}
	if !r.ready {
		cluster = clusterOfHosts(hosts)
	}
	r.survey = newSurvey(cluster, cfg)
	return r
}

// Run is collective. One rank hands what it has found to conclude: rank 0, or another if
// that goes silent. Its error then is every rank's, as a *Failure. Any other error is only this rank's.
func (r *Runner) Run(conclude func(*Survey) error) error {
	if r.rank == root {
		return r.lead(conclude)
	}
	return r.follow(conclude)
}

// Abort is [bench.Bench.Abort] for the pair that is running.
func (r *Runner) Abort(limit time.Duration) {
	if b := r.bench.Load(); b != nil {
		b.Abort(limit)
	}
}

// Interrupted returns, on rank 0, the report of the rounds so far, or nil if another rank
// may have concluded in its place. Any goroutine may call it.
func (r *Runner) Interrupted() *findings.Report {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.inbox.Lock()
	defer r.inbox.Unlock()
	if r.givenUp() {
		return nil
	}
	message := endedEarly
	open := slices.DeleteFunc(slices.Clone(r.playing), func(ranks [2]int) bool {
		return r.latest[result][ranks[0]].Round == r.round && r.latest[result][ranks[1]].Round == r.round
	})
	if len(open) > 0 {
		message += fmt.Sprintf(" Still being measured: %s.", findings.Few(lists.DistinctOf(open, r.survey.name)))
	}
	return r.survey.report(&findings.Finding{Kind: findings.Incomplete, Message: message})
}

const endedEarly = "The job ended before all pairs were measured, and who caused that cannot be told from here. If a rank died or stalled, standard error names it."

// Unfinished returns the report to leave in files until there is another, in case no rank lives to write one.
func Unfinished(tolerance float64) *findings.Report {
	r := &findings.Report{Command: "pairs", Noun: "pair", Scope: "an unfinished job", Tolerance: tolerance}
	r.Add(findings.Finding{Kind: findings.Incomplete, Message: endedEarly})
	return r
}
