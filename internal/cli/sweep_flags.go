package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"yali-bench/internal/collective"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/output"
	"yali-bench/kernels"
)

// Limits on the sweep's flags, which docs/usage.md states.
const (
	maxSamples = 10_000
	maxIters   = 100_000_000
	maxGraph   = 100_000
	maxUnalign = 1 << 20
	maxCases   = 100_000 // in all cycles
)

const bothPlacements = "both"

// sweepFlags are the sweep's command line.
type sweepFlags struct {
	job       jobFlags
	sizes     sizeFlags
	from      fromFlags
	split     splitFlags
	tuning    tuningFlags
	output    outputFlags
	gate      gateFlags
	labels    labelFlags
	reference referenceFlag

	bench     bench.Config // what a flag sets directly
	placement string
	cycles    int // zero is as many as maxCases allows
	baselines []string
	selects   bool // the collectives are the user's choice, and so are read from the baselines
	progress  bool

	ncclTests ncclTestsFlags
	dropIn    bool
	program   string   // the name of the program that it stands in for
	onlyNCCL  bool     // on a GPU, NCCL takes the place of the default algorithm
	warnings  []string // about the command line
}

// newSweepFlags returns the defaults of the program with the given name.
func newSweepFlags(name string) *sweepFlags {
	f := &sweepFlags{
		output: outputFlags{format: "table"},
		bench: bench.Config{
			Collectives: []*collective.Collective{collective.AllReduce},
			Types:       []kernels.Type{kernels.Float32}, Ops: []kernels.Op{kernels.Sum}, Algos: []string{plan.Ring, bench.Auto},
			AggIters: 1, Warmup: -1, Check: true, Average: "max", Seed: 1, Timing: bench.Throughput,
		},
		placement: bench.OutOfPlace,
		cycles:    1,
	}
	f.standIn(name)
	return f
}

func (f *sweepFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.sizes.register(flags)
	f.from.register(flags)
	f.registerCalls(flags)
	f.registerTiming(flags)
	f.tuning.register(flags)
	f.job.register(cmd)
	f.split.register(flags)
	flags.StringVar(&f.bench.NCCLLibrary, "nccl-library", "", "load NCCL from this `FILE`")
	f.output.register(flags, output.Formats())
	f.labels.register(flags)
	flags.BoolVar(&f.progress, "progress", false, "show a progress bar on standard error")
	flags.Var(pathsValue(&f.baselines), "baseline", "fail if slower than this result file or folder of them; repeatable")
	f.gate.register(flags)
	f.reference.register(flags)
	f.registerCompatibility(flags)
	mayDiffer(flags, "nccl-library", "output_file", "color", "progress", "label")
}

// registerCalls adds the flags that say what to measure.
func (f *sweepFlags) registerCalls(flags *pflag.FlagSet) {
	c := &f.bench
	flags.Var(listValue(&c.Collectives, collective.ParseNamed, collective.All), "collective", collectiveHelp+" and hypercube")
	flags.VarP(value[int]{&c.Root, "RANK", parseRoot, formatRoot}, "root", "r", "the root of the collectives that have one; all or -1 measures each")
	flags.VarP(listValue(&c.Types, kernels.ParseType, kernels.Types()), "datatype", "d", strings.Join(names(kernels.Types()), ", ")+"; or all")
	flags.VarP(listValue(&c.Ops, kernels.ParseOp, kernels.Ops()), "op", "o", strings.Join(names(kernels.Ops()), ", ")+"; or all")
	flags.Var(listValue(&c.Algos, parseAlgo(bench.Algos), []string{bench.All}), "algo", strings.Join(bench.Algos, ", ")+"; or all that can run; if not given, also nccl where it can")
	flags.Var(choiceValue(&f.placement, bench.OutOfPlace, bench.InPlace, bothPlacements), "placement", "out of place, in place, or both")
	flags.VarP(intValue(&c.Unalign, 0, maxUnalign), "unalign", "u", "start the buffers N elements off alignment")
	flags.VarP(value[bool]{&c.Check, "0|1", parseCheck, plain[bool]}, "check", "c", "check the results")
	flags.Var(value[uint64]{&c.Seed, "N", parseSeed, plain[uint64]}, "seed", "seed of the inputs")
}

// registerTiming adds the flags that say how to measure.
func (f *sweepFlags) registerTiming(flags *pflag.FlagSet) {
	c := &f.bench
	flags.VarP(intValue(&c.Iters, 1, maxIters), "iters", "n", "iterations in a sample; if not given, a time budget chooses")
	flags.VarP(intValue(&c.AggIters, 1, maxIters), "agg_iters", "m", "calls in an iteration")
	flags.VarP(intValue(&c.Warmup, 0, maxIters), "warmup_iters", "w", "untimed iterations at each size")
	flags.Var(intValue(&c.Samples, 1, maxSamples), "samples", "timed batches at each size; the figure is their median")
	flags.VarP(intValue(&f.cycles, 0, maxCases), "run_cycles", "N", "run the sweep N times; 0 is until interrupted")
	flags.VarP(value[string]{&c.Average, "max|mean|min|rank0", parseAverage, plain[string]}, "average", "a", "time over ranks; also 0 (rank0), 1 (mean), 2 (min), 3 (max)")
	flags.Var(choiceValue(&c.Timing, bench.Throughput, bench.Latency, bench.Events), "timing", "back to back by the host's clock, each call awaited, or by device events")
	registerBeside(flags, &c.Beside, &c.Product, "also time each call beside a bfloat16 matrix product, which by default lasts as long")
	flags.VarP(intValue(&c.Graph, 0, maxGraph), "cudagraph", "G", "replay a CUDA graph of N calls; with -n, replay a graph of -n calls N times")
	flags.VarP(value[bool]{&c.Blocking, "0|1", parseBlocking, plain[bool]}, "blocking", "z", "wait and meet at a barrier after each iteration")
}

func parseRoot(text string) (int, error) {
	if strings.EqualFold(text, bench.All) {
		return bench.AllRoots, nil
	}
	root, err := strconv.Atoi(text)
	if err != nil || root < bench.AllRoots {
		return 0, errors.New("use a rank, or all or -1 for each")
	}
	return root, nil
}

func formatRoot(root int) string {
	if root == bench.AllRoots {
		return bench.All
	}
	return strconv.Itoa(root)
}

func parseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return 0, errors.New("use a whole number from 0 to 2^64-1")
	}
	return seed, nil
}
