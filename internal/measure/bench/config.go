package bench

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/engine/race"
	"yali-bench/internal/job/split"
	"yali-bench/internal/measure/product"
	"yali-bench/kernels"
	"yali-bench/transport"
)

// The algorithms, besides those of package plan.
const (
	Auto     = "auto"
	NCCL     = "nccl"      // as a job has it: plain buffers, and its default settings
	NCCLBest = "nccl-best" // with its best buffers and its best number of blocks
	MPI      = "mpi"
	Copy     = "copy" // the limit
	All      = "all"  // whatever can run here
)

// Algos lists the algorithms that All stands for.
var Algos = append(slices.Clone(plan.Algos), Auto, NCCL, NCCLBest, MPI)

// The set-ups of NCCL's buffers.
const (
	Plain      = "plain"
	Registered = "registered"
	Symmetric  = "symmetric"
)

const (
	OutOfPlace = "out"
	InPlace    = "in"
)

const (
	Throughput = "throughput" // calls back to back, by the host's clock
	Latency    = "latency"    // each call awaited
	Events     = "events"     // calls back to back, by the GPU's clock
)

// AllRoots, as a root, has each rank take its turn.
const AllRoots = -1

const maxGraphCalls = 100_000

// A Config must be the same on every rank. Unless noted, zero is the default.
type Config struct {
	// Cases are what to measure, each with the ranks of a part, as a Stage has them. An algorithm
	// skips those that it cannot reduce. Where there are none, the next lines make a case of
	// each combination.
	Cases       []Case
	Collectives []*collective.Collective
	Root        int                // of the collectives that have one, within a part; or AllRoots
	Pattern     collective.Pattern // of the uneven collective
	Sizes       []int64            // bytes, ascending
	Types       []kernels.Type
	Ops         []kernels.Op

	Split       split.Rule
	ShrinkToFit bool     // drop the sizes that do not fit in memory, instead of refusing
	Algos       []string // from Algos, or just All
	// DefaultAlgos says that the user did not name ours among Algos. A baseline then
	// takes their place where they cannot run: across groups, in all but all-reduce.
	DefaultAlgos bool
	// AlsoNCCL adds NCCL to Algos wherever it can run.
	AlsoNCCL   bool
	NoLimit    bool // leave out Copy
	Placements []string
	// UncheckedInPlace times in place, as nccl-tests does, the collectives that have no such call.
	UncheckedInPlace bool
	Unalign          int       // elements by which every buffer is moved
	Offsets          []Offsets // several to measure, in place of Unalign
	Span             int64     // how much a rotation covers; by default, enough to overflow the caches

	Iters    int // iterations in a sample; by default, as many as a time budget allows
	AggIters int // calls in an iteration
	Warmup   int // iterations before the samples; -1 is the default
	Samples  int
	Check    bool
	Blocking bool   // wait, and meet at a barrier, after each iteration
	Average  string // over ranks: max, mean, min or rank0
	Seed     uint64
	Timing   string
	// Graph is the iterations in a CUDA graph. Where Iters is given, a graph holds
	// that many, and Graph is the replays in a sample.
	Graph int
	// PerIteration also times each iteration of a sample, but for the first SkippedIterations.
	PerIteration      bool
	SkippedIterations int

	// Beside also times each call beside a matrix product, and races by that time. By
	// default the Product lasts about as long as the call.
	Beside  bool
	Product product.Shape

	Delivery    string
	NCCLLibrary string
	NCCLSetup   string // the buffers of NCCL, which are Plain by default; not those of NCCLBest
	CTAPolicy   int    // likewise its policy for blocks: 1 for as few as are efficient, 2 for none
	Variants    int    // of NCCL that may be open at once, for which memory is kept
	Transport   transport.Options
}

func (c Config) withDefaults() Config {
	if c.Cases != nil {
		c.Collectives = lists.Unique(lists.Map(c.Cases, func(c Case) *collective.Collective { return c.Collective }))
	}
	c.Collectives = lists.Or(c.Collectives, collective.AllReduce)
	c.DefaultAlgos = c.DefaultAlgos || len(c.Algos) == 0
	c.Types = lists.Or(c.Types, kernels.Float32)
	c.Ops = lists.Or(c.Ops, kernels.Sum)
	c.Algos = lists.Or(c.Algos, plan.Ring, Auto)
	c.Placements = lists.Or(c.Placements, OutOfPlace)
	c.Offsets = lists.Or(c.Offsets, Offsets{c.Unalign, c.Unalign})
	c.AggIters = cmp.Or(c.AggIters, 1)
	c.Average = cmp.Or(c.Average, "max")
	c.Timing = cmp.Or(c.Timing, Throughput)
	c.Transport.Timeout = cmp.Or(c.Transport.Timeout, 30*time.Second)
	return c
}

// Validate finds the mistakes that show without knowing the device.
func (c Config) Validate() error {
	c = c.withDefaults()
	switch {
	case min(c.Unalign, c.Iters, c.AggIters, c.Warmup+1, c.Samples, c.Graph) < 0:
		return exit.Usagef("a count of iterations, samples or elements is negative")
	case c.Root < AllRoots:
		return exit.Usagef("there is no root %d: use a rank, or all", c.Root)
	case averages[c.Average] == nil:
		return exit.Usagef("unknown average %q: use max, mean, min or rank0", c.Average)
	case c.Blocking && c.Graph > 0:
		return exit.Usagef("-z waits after each call, which a graph (-G) cannot do: drop one of them")
	case c.Blocking && c.Timing != Throughput:
		return exit.Usagef("-z does not go with --timing %s: drop one of them", c.Timing)
	case c.PerIteration && (c.Timing != Throughput || c.Graph > 0 || c.Beside):
		return exit.Usagef("-I times calls that follow one another on a stream, and does not go with --timing, -G or --beside: drop one of them")
	case c.PerIteration && c.Iters > mostMarks:
		return exit.Usagef("-I times at most %d iterations in a sample: lower -n", mostMarks)
	case c.Beside && c.AggIters > 1:
		return exit.Usagef("--beside puts a product beside each call, and -m makes one of several: drop one of them")
	case c.Graph > 0 && cmp.Or(c.Iters, c.Graph) > maxGraphCalls/c.AggIters:
		return exit.Usagef("a graph holds at most %d calls: lower -n, -m or -G", maxGraphCalls)
	}
	return cmp.Or(
		known("algorithm", c.Algos, append([]string{All, Copy}, Algos...)),
		known("placement", c.Placements, []string{OutOfPlace, InPlace}),
		known("timing", []string{c.Timing}, []string{Throughput, Latency, Events}))
}

func known(kind string, given, choices []string) error {
	for _, name := range given {
		if !slices.Contains(choices, name) {
			return exit.Usagef("unknown %s %q: use one of %s", kind, name, strings.Join(choices, ", "))
		}
	}
	return nil
}

// withoutDelivery returns the algorithms and collectives that lack the delivery that is asked for.
func (c Config) withoutDelivery() (names []string) {
	for _, algo := range []string{plan.Ring, plan.Packet} {
		if c.Delivery != "" && c.Delivery != plan.Vector && (slices.Contains(c.Algos, algo) || slices.Contains(c.Algos, All)) {
			names = append(names, algo)
		}
	}
	for _, of := range c.Collectives {
		if c.Delivery == plan.Copy && !plan.HasCopies(of) {
			names = append(names, of.Name)
		}
	}
	return names
}

// limitGraphIters is the length of the limit's graphs where -G gives none.
const limitGraphIters = 100

func (cfg Config) graphIters(bytes int64) int64 {
	switch {
	case cfg.Timing == Latency:
		return 1
	case cfg.Graph == 0:
		return int64(max(1, limitGraphIters/cfg.AggIters))
	case cfg.Iters > 0:
		return int64(cfg.Iters)
	default:
		return race.GraphCalls(bytes, int64(cfg.Graph))
	}
}
