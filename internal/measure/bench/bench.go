// Package bench measures collectives: our algorithms, the baselines and the copy
// limit, through one rotation of buffers, one timer and one set of checks.
//
// A case goes one way, and no step reaches back into the one before. Prepare gives each method
// of each algorithm its buffers and makes calls of them, as a candidate. Race leaves each
// algorithm its fastest. Sample times those in turn, each as a series. Check looks at their
// outputs, and row makes the figures.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/cublas"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/engine/race"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/environment"
	"yali-bench/internal/measure/product"
	"yali-bench/internal/measure/verify"
	"yali-bench/ranks"
	"yali-bench/results"
	"yali-bench/transport"
)

// A Bench is a set of ranks that is ready to measure. All its methods but Abort
// are for the goroutine that opened it.
type Bench struct {
	job
	cfg      Config
	layout   plan.Layout
	cases    []Case
	lineup   []contender
	standsIn bool // a baseline measures collectives that ours lack, and so must run
	faults   faults

	comm      *transport.Comm // of the part
	alone     ranks.Comm      // this rank by itself, which comm is on if only baselines run
	gpu       *gpu            // nil on the host
	cublas    *cublas.Library // nil, as is product, unless Beside
	product   *product.Product
	products  map[Case]product.Shape // those that variants have run beside
	arena     *arena
	checker   *checker
	stopwatch stopwatch
	latencies []byte // the mapping behind the candidates' latencies

	ramped bool // the clocks have been brought up
	ended  bool // closed, or failed in a way that rules out collective calls

	env      results.Environment
	warnings []string
	failures []results.Failure
	refused  map[string]bool // the candidates that a warning names
	phases   map[string]float64
}

// Open checks cfg against the ranks' devices and memory, and only then connects
// and allocates. It is collective, and fails on every rank or on none.
func Open(world ranks.Comm, cfg Config) (*Bench, error) {
	b := &Bench{job: job{world: world}, refused: map[string]bool{}, cfg: cfg.withDefaults(), phases: map[string]float64{}}
	shape, err := b.survey()
	if err != nil {
		return nil, err
	}
	if err := b.connect(shape); err != nil {
		b.Abort(time.Second)
		return nil, err
	}
	return b, nil
}

// survey decides what will run, and in how much memory.
func (b *Bench) survey() (_ race.Arena, err error) {
	defer b.phase("survey")()
	if err := ranks.Agree(b.world, "check the settings", b.readConfig()); err != nil {
		return race.Arena{}, err
	}
	if err := b.settle(); err != nil {
		return race.Arena{}, err
	}
	b.warnings = slices.Concat(b.whole.Warnings, b.warnings)
	limits := b.place.Limits
	if o := &b.cfg.Transport; b.cfg.Beside { // a call follows the product before it, so grids never overlap
		o.MaxBlocks = limits.BlocksBeside(o.MaxBlocks, 1)
	}
	if b.onlyBaselines() {
		limits.Ranks, limits.Pinned = 1, false
	}
	if b.layout, err = topology.Request(b.cfg.Transport).Layout(limits); err == nil {
		err = b.suits()
	}
	if err := ranks.Agree(b.world, "check the settings", err); err != nil {
		return race.Arena{}, err
	}
	for _, step := range []func() error{b.describe, b.enrol, b.loadCuBLAS} {
		if err := step(); err != nil {
			return race.Arena{}, err
		}
	}
	return b.fit()
}

// place takes peer access for what cannot do without, even where pinned memory is faster.
func (c *Config) place(world ranks.Comm) (*topology.Placement, error) {
	p, err := topology.Place(world, topology.Request(c.Transport))
	direct := slices.Contains(c.Algos, plan.Direct) || slices.Contains(c.Collectives, collective.AllToAllV) && slices.ContainsFunc(c.Algos, isOurs)
	if err == nil && p.PeerIsSlower && (direct || cmp.Or(c.Delivery, plan.Vector) != plan.Vector) {
		c.Transport.Via = topology.Peer
		return c.place(world)
	}
	return p, err
}

func (b *Bench) readConfig() (err error) {
	if err := b.cfg.Validate(); err != nil {
		return err
	}
	b.parts = b.cfg.Split.Parts(b.world.Size())
	sizes := lists.Map(b.parts, func(ranks []int) int { return len(ranks) }) // the first is the largest
	if b.cases, b.warnings, err = b.cfg.listCases(slices.Min(sizes), sizes[0]); err != nil {
		return err
	}
	if err := b.checkHypercube(); err != nil {
		return err
	}
	if names := b.cfg.withoutDelivery(); len(names) > 0 {
		b.warnf("--delivery %s has no effect on %s, which lack it", b.cfg.Delivery, strings.Join(names, " and "))
	}
	b.faults, err = readFaults(b.world.Rank())
	return err
}

func (b *Bench) connect(shape race.Arena) (err error) {
	defer b.phase("connect")()
	among := b.part
	if b.onlyBaselines() { // they want only a stream and buffers, so nothing is shared
		if b.alone, err = ranks.Split(b.world, b.world.Rank()); err != nil {
			return err
		}
		among, b.env.Exchange = b.alone, ""
	}
	var buffer *transport.Buffer
	if b.comm, err = transport.Connect(among, b.cfg.Transport); err == nil {
		b.env.ScratchBytes = b.comm.ScratchBytes()
		buffer, err = b.comm.Register(shape.Bytes())
	}
	if err := ranks.Agree(b.world, "connect", err); err != nil {
		return err
	}
	b.arena = newArena(buffer.Addr(), shape)
	if b.place.GPU != nil {
		b.gpu, err = openGPU(b)
	}
	if err == nil {
		b.checker = &checker{b: b}
		b.checker.Checker, err = verify.New(b.place.GPU, b.comm.Stream(), b.part.Rank())
	}
	if err == nil && b.cfg.Beside {
		b.product, err = product.Open(b.cublas, b.cfg.largestProduct(shape))
	}
	if err := ranks.Agree(b.world, "load the harness", err); err != nil {
		return err
	}
	for _, e := range slices.Clone(b.lineup) {
		failure := b.join("set up "+e.name, e.connect(shape))
		if err := b.skipIfOptional(e.name, failure); err != nil {
			return err
		}
		if failure != nil && e.name == NCCL { // it is there and broken, which no gate may pass
			b.failures = append(b.failures, results.Failure{Kind: results.FailedRun, Message: "NCCL does not start: " + exit.OneLine(failure)})
		}
	}
	return nil
}

// Environment says what the ranks run on. Measure may add to it, and to Warnings.
func (b *Bench) Environment() results.Environment {
	env := b.env
	env.Ranks = slices.Clone(env.Ranks)
	return env
}

// Failures returns what went wrong that no row shows.
func (b *Bench) Failures() []results.Failure {
	return slices.Concat(environment.Failures(b.whole), b.failures)
}

// Warnings returns what the user should know about the run.
func (b *Bench) Warnings() []string { return slices.Clone(b.warnings) }

// Phases returns the seconds that this rank has spent in each phase so far.
func (b *Bench) Phases() map[string]float64 { return maps.Clone(b.phases) }

// Cases returns the sweep: by collective, type, operator, root and size.
func (b *Bench) Cases() []Case { return slices.Clone(b.cases) }

// Abort makes waits for peers give up, and returns when this rank's device is
// idle or after about limit. Any goroutine may call it.
func (b *Bench) Abort(limit time.Duration) {
	deadline := time.Now().Add(limit)
	for _, e := range b.lineup {
		e.abort() // first, since NCCL's kernels are on the stream that is to drain
	}
	if b.comm != nil {
		b.comm.Abort(time.Until(deadline))
	}
}

// Close is collective. After Measure has failed, other than by wrong elements,
// it does nothing: peers may still be using this rank's memory.
func (b *Bench) Close() error {
	if b.ended {
		return nil
	}
	b.ended = true
	defer b.phase("close")()
	for _, e := range b.lineup {
		if err := b.join("close "+e.name, e.close()); err != nil {
			return fmt.Errorf("close %s: %w", e.name, err)
		}
	}
	err := errors.Join(b.checker.Close(), b.stopwatch.close())
	if b.product != nil {
		err = errors.Join(err, b.product.Close())
	}
	if b.gpu != nil {
		err = errors.Join(err, b.gpu.close())
	}
	if err = errors.Join(err, b.comm.Close()); err == nil && b.alone != nil {
		err = b.alone.Close()
	}
	if err == nil && b.isSplit() {
		err = b.part.Close()
	}
	return err
}

// agree is ranks.Agree, but also says what a time-out happened in.
func agree(comm ranks.Comm, what string, err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = exit.During(what, err)
	}
	return ranks.Agree(comm, what, err)
}

func (b *Bench) warnf(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}

// phase returns a function that adds the time until it is called to a phase.
func (b *Bench) phase(name string) (stop func()) {
	start := time.Now()
	return func() { b.phases[name] += time.Since(start).Seconds() }
}
