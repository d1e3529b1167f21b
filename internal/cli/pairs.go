package cli

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/measure/pairs"
	"yali-bench/kernels"
	"yali-bench/ranks"
)

const pairsHelp = `Measure every pair of GPUs in a host, and every pair of hosts on each rail (the k-th rank with the
k-th), and name the GPU, the rail, the host or the link that explains the bad ones.

Disjoint pairs run at the same time, so n hosts take about n rounds. Each runs a checked all-reduce,
from 8 bytes up to the sizes asked for, and stops early on a link that is too slow for -T. A slow
pair is measured again. It exits 3 for wrong data, and 5 for any other finding.`

const pairsExamples = `  srun --mpi=pmix -N 16 --ntasks-per-node 8 --gpus-per-node 8 yali-bench pairs
  mpirun yali-bench pairs --quick --format hosts -J pairs.html`

const (
	defaultPairBytesGPU  = 64 << 20
	defaultPairBytesHost = 16 << 20
)

type pairsFlags struct {
	*findingsFlags
	job    jobFlags
	config pairs.Config // what a flag sets directly
}

func newPairsCommand(a *app) *cobra.Command {
	f := &pairsFlags{findingsFlags: a.newFindingsFlags()}
	cmd := &cobra.Command{
		Use:     "pairs",
		Short:   "Measure pairs of GPUs and of hosts, and name the bad GPU, host or link",
		Long:    pairsHelp,
		Example: pairsExamples,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.job.validate(cmd.Flags()); err != nil {
				return err
			}
			for _, bytes := range f.config.Sizes {
				if err := (sizeRange{sizes: []int64{bytes}}).holds(kernels.Float32); err != nil {
					return err
				}
			}
			a.rankForEachGPU(&f.job)
			f.job.algos = f.config.Algos
			return f.start(a, cmd)
		},
	}
	flags, c := cmd.Flags(), &f.config
	flags.SortFlags, f.tolerance = false, pairs.DefaultTolerance
	flags.BoolVar(&c.Quick, "quick", false, "give each host and GPU only two partners, and then each suspect a good one")
	flags.Var(listValue(&c.Sizes, parsePositiveSize, nil), "sizes", "the sizes to judge (default 64M on a GPU, 16M on the host)")
	flags.Var(listValue(&c.Algos, parseAlgo(bench.Algos), []string{bench.All}), "algo", "ring, packet, direct, auto, nccl, mpi; or all, which is whatever can run here (default nccl where it can run, or else ring)")
	f.findingsFlags.register(flags)
	f.job.register(cmd)
	flags.Lookup("ngpus").Usage = rankForEachGPUUsage
	flags.StringVar(&c.NCCLLibrary, "nccl-library", "", "load NCCL from this `FILE`")
	mayDiffer(flags, "nccl-library", "output_file", "color")
	return cmd
}

// start runs the job. If a dead link keeps the ranks from meeting, they go on to find it.
func (f *pairsFlags) start(a *app, cmd *cobra.Command) error {
	if a.launcher.Rank == 0 {
		f.save(pairs.Unfinished(f.tolerance))
	}
	err := a.job(cmd, &f.job, f.run)
	if unmet, ok := errors.AsType[*ranks.MeetError](err); ok {
		j := &job{app: a, world: unmet.World}
		return j.end(f.survey(j, nil, false))
	}
	return err
}

func (f *pairsFlags) run(j *job) (err error) {
	if j.world.Size() == 1 {
		return sharedError{errNoPair}
	} else if j.world.Rank() == 0 {
		_, err = f.open(j.stdout)
	}
	var (
		place   *topology.Placement
		cluster *pairs.Cluster
	)
	if err = ranks.Agree(j.world, "open the outputs", err); err == nil {
		place, err = topology.Place(j.world, topology.Request(f.job.transport))
	}
	if err == nil {
		cluster, err = pairs.Describe(j.world, place, place.GroupOf)
	}
	if err == nil && f.config.Algos == nil {
		var note string
		f.config.Algos, note, err = pairs.PreferNCCL(j.world, place, f.config.NCCLLibrary)
		cluster.Notes = lists.Distinct(append(cluster.Notes, note))
	}
	if err != nil {
		cluster = nil
	} else if f.config.Algos, err = pairs.Algos(j.world, place, f.config.Algos); err != nil {
		return sharedError{err}
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return f.survey(j, cluster, err == nil && place.GPU != nil)
}

// survey measures the pairs of cluster, which is nil if the set-up has timed out.
func (f *pairsFlags) survey(j *job, cluster *pairs.Cluster, gpu bool) error {
	write := f.writer(j.app)
	runner := pairs.New(j.world, cluster, f.resolve(gpu))
	runner.Warn = func(text string) { j.app.printError(errors.New(text)) }
	j.onAbort(runner.Abort)
	if j.world.Rank() == 0 {
		j.onAbort(func(time.Duration) {
			if r := runner.Interrupted(); r != nil {
				_ = write(r) // unless one has been written
			}
		})
	}
	return j.afterPairs(runner.Run(func(s *pairs.Survey) error { return write(s.Report()) }))
}

func (f *pairsFlags) resolve(gpu bool) pairs.Config {
	c := f.config
	c.Tolerance, c.Transport, c.Sizes = f.tolerance, f.job.transport, nil
	if c.Algos == nil { // the ranks lost touch before they could choose
		c.Algos = []string{plan.Ring}
	}
	for _, bytes := range f.config.Sizes {
		c.Sizes = append(c.Sizes, collective.AllReduce.Round(bytes, int64(kernels.Float32.Size()), 2))
	}
	switch c.Sizes = slices.Compact(slices.Sorted(slices.Values(c.Sizes))); {
	case c.Sizes != nil:
	case gpu:
		c.Sizes = []int64{defaultPairBytesGPU}
	default:
		c.Sizes = []int64{defaultPairBytesHost}
	}
	return c
}

var errNoPair = exit.WithFix(exit.Usagef("one rank makes no pair"),
	"Start two or more, with mpirun -np N or with -g N and no launcher.")

// afterPairs lets all ranks end together if they can still meet. Otherwise the rank that
// concluded aborts the job, with the code of its findings.
func (j *job) afterPairs(err error) error {
	if failure, ok := errors.AsType[*pairs.Failure](err); ok && !failure.Stuck {
		return sharedError{err}
	}
	return err
}
