package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/job/split"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/measure/tune"
	"yali-bench/internal/output"
	"yali-bench/kernels"
	"yali-bench/ranks"
	"yali-bench/results"
)

const tuneHelp = `Find the algorithm, protocol and number of blocks with which NCCL is fastest here, for some sizes or
for the calls in a job's trace. Start it as the job is started, with the job's NCCL, 2.24 or later.

Every setting's results are checked, and wrong data exits with code 3. A winner must beat the
defaults again, on a new communicator and by more than the noise. -J FILE.env writes the best single
set of variables for a shell, and -J FILE.conf a table by size for NCCL's example tuner plugin.`

const tuneExamples = `  mpirun -np 8 yali-bench tune --from traces/ -J nccl.env -J nccl.conf
  mpirun -np 8 yali-bench tune --collective all_gather -b 1M -e 256M --max-blocks 16 --beside gemm`

const (
	defaultTuneDuration = 90 * time.Second
	// The sizes where no flag gives any.
	defaultTuneMinBytes, defaultTuneMaxBytes = 16 << 10, 64 << 20
)

type tuneFlags struct {
	job    jobFlags
	sizes  sizeFlags
	output outputFlags
	bench  bench.Config // what a flag sets directly
	budget time.Duration
	from   fromFlags
}

func newTuneCommand(a *app) *cobra.Command {
	f := &tuneFlags{output: outputFlags{format: "table", color: a.wantsColor()}, budget: defaultTuneDuration, bench: bench.Config{
		Collectives: []*collective.Collective{collective.AllReduce}, Types: []kernels.Type{kernels.Float32}, Ops: []kernels.Op{kernels.Sum},
		Algos: []string{bench.NCCL}, NoLimit: true, Timing: bench.Events, Warmup: -1, Check: true, Seed: 1, Variants: tune.Variants,
	}}
	cmd := &cobra.Command{
		Use:     "tune",
		Short:   "Find NCCL's best settings for some sizes or for a traced job",
		Long:    tuneHelp,
		Example: tuneExamples,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.validate(cmd.Flags()); err != nil {
				return err
			}
			return a.job(cmd, &f.job, f.run)
		},
	}
	f.register(cmd)
	return cmd
}

func (f *tuneFlags) register(cmd *cobra.Command) {
	flags, c := cmd.Flags(), &f.bench
	f.from.register(flags)
	f.sizes.register(flags)
	flags.Lookup("minbytes").Usage, flags.Lookup("maxbytes").Usage = "smallest size, such as 8, 4k or 1.5M (default 16k)", "largest size (default 64M)"
	flags.Var(secondsValue(&f.budget, time.Millisecond, maxTimeout), "duration", "take about this long at most: the search ends after two thirds, and the winners are then confirmed")
	flags.Var(listValue(&c.Collectives, collective.Parse, collective.All), "collective", collectiveHelp)
	flags.VarP(listValue(&c.Types, kernels.ParseType, kernels.Types()), "datatype", "d", strings.Join(names(kernels.Types()), ", "))
	flags.VarP(listValue(&c.Ops, kernels.ParseOp, kernels.Ops()), "op", "o", strings.Join(names(kernels.Ops()), ", "))
	flags.Var(choiceValue(&c.Timing, bench.Events, bench.Throughput), "timing", "the GPU's time, as in a job that enqueues ahead; or the host's, with its time to launch")
	flags.VarP(intValue(&c.Graph, 0, maxGraph), "cudagraph", "G", "replay a CUDA graph of N calls, for a job that uses graphs")
	flags.Var(intValue(&f.job.transport.MaxBlocks, 1, 1<<20), "max-blocks", "let NCCL use no more than N blocks on a rank, also by default")
	registerBeside(flags, &c.Beside, &c.Product, "choose by the time of each call together with a bfloat16 matrix product")
	flags.Var(value[split.Rule]{&c.Split, "SPEC", split.Parse, split.Rule.String}, "split", `tune parts of the job that run at the same time, such as "MOD 8"`)
	f.output.register(flags, output.AdviceFormats())
	f.job.register(cmd)
	flags.StringVar(&c.NCCLLibrary, "nccl-library", "", "load NCCL from this `FILE`")
	mayDiffer(flags, "nccl-library", "output_file", "color", "from")
}

func (f *tuneFlags) validate(flags *pflag.FlagSet) error {
	if f.job.transport.Device == "host" {
		return exit.Usagef("tune measures NCCL, which needs GPUs: drop --device host")
	}
	if s := &f.sizes; s.list == nil {
		if s.max == unset {
			s.max = max(defaultTuneMaxBytes, s.min)
		}
		if s.min == unset {
			s.min = min(defaultTuneMinBytes, s.max)
		}
	}
	r, err := f.sizes.resolve(true)
	if err != nil {
		return err
	}
	f.job.transport.Device, f.bench.Sizes = "cuda", r.sizes
	if err := cmp.Or(f.from.validate(flags), f.job.validate(flags)); err != nil {
		return err
	}
	f.bench.Transport = f.job.transport
	return f.bench.Validate()
}

// plan returns the configuration of each stage, and the traced job if there is one.
func (f *tuneFlags) plan(j *job) ([]bench.Config, *bench.Workload, error) {
	if len(f.bench.Split.Parts(j.world.Size())[0]) == 1 {
		return nil, nil, sharedError{exit.Usagef("a rank with no peer has nothing to tune")}
	}
	if !f.from.given() {
		return []bench.Config{f.bench}, nil, nil
	}
	work, err := f.from.workload(j.world)
	return lists.Map(work.Stages, func(s bench.Stage) bench.Config { return s.In(f.bench) }), &work, err
}

func (f *tuneFlags) run(j *job) (err error) {
	started, root := time.Now(), j.world.Rank() == 0
	var sink *output.Sink
	if root {
		sink, err = f.output.open(output.Options{Advice: true, Stdout: j.stdout, Inputs: f.from.paths})
	}
	if err := ranks.Agree(j.world, "check the files", err); err != nil {
		return err
	}
	configs, work, err := f.plan(j)
	if err != nil {
		return err
	}
	recorded, warnings, err := new(labelFlags).recordVariables(j.world)
	if err != nil {
		return err
	}
	var stages []*bench.Bench
	for _, config := range configs {
		b, err := bench.Open(j.world, config)
		if err != nil {
			return err
		}
		j.onAbort(b.Abort)
		stages, warnings = append(stages, b), append(warnings, b.Warnings()...)
	}
	r, err := tune.Run(j.world, stages, started, tune.Config{Budget: f.budget, MaxBlocks: f.job.transport.MaxBlocks, Progress: func(elapsed time.Duration, step string) {
		if root {
			fmt.Fprintf(j.app.stderr, "%3.0f of %.0f s: %s\n", elapsed.Seconds(), f.budget.Seconds(), step)
		}
	}})
	if err != nil {
		return err
	}
	if work != nil {
		r.From, warnings = &work.Job, slices.Concat(warnings, work.Notes, work.Doubts)
		r.From.Unmeasured = slices.Concat(work.Unmeasured, lists.FlatMap(stages, func(b *bench.Bench) []results.Unmeasured { return b.Unmeasured() }))
	}
	r.Beside, r.Timing, r.Graph = spellBeside(f.bench.Beside, f.bench.Product), f.bench.Timing, f.bench.Graph
	r.Environment.Variables, r.Warnings = recorded, append([]string{}, lists.Distinct(append(warnings, r.Warnings...))...)
	if root {
		j.app.warn(r.Warnings)
		err = sink.Advise(r.Advice())
	}
	if err := ranks.Agree(j.world, "write the settings", err); err != nil {
		return err
	}
	for _, b := range stages {
		if err := b.Close(); err != nil {
			return err
		}
	}
	return nil
}
