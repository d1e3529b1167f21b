package cli

import (
	"time"

	"github.com/spf13/cobra"
)

const sweepHelp = `Measure all-reduce or another collective between ranks over a range of sizes, check every result,
and print time and bandwidth beside NCCL's and the hardware's limit. Run it under mpirun, srun or
torchrun with a rank for each GPU, or alone, when it starts two ranks itself. Where there is no
NVIDIA GPU it measures the host's shared memory. Under the name of a program of nccl-tests, such as
all_gather_perf, it measures NCCL as that program does.

Size suffixes are powers of 1024. Results go to standard output, from rank 0; all else goes to
standard error.

Exit codes: 0 success, 1 failure to run, 2 bad usage or unreadable input, 3 wrong data, 4 time-out,
5 regression, 128+N interrupted by signal N.`

const sweepExamples = `  mpirun -np 2 yali-bench
  yali-bench -g 8 -b 1k -e 1G --algo auto,nccl -J run.json
  mpirun -np 16 yali-bench --collective all_gather,alltoall --split "MOD 8"
  mpirun -np 8 yali-bench --from traces/
  yali-bench --sizes 1k,16M --baseline baselines/ --tolerance 5%`

// newSweepCommand returns the root command. A sweep is parsed (sweep_flags.go),
// validated (sweep_config.go), measured (measure.go), judged (gate.go) and
// exported (export.go).
func newSweepCommand(a *app) *cobra.Command {
	f := newSweepFlags(a.name())
	cmd := &cobra.Command{
		Use:     programName,
		Short:   "Measure collectives between ranks, on GPUs or on the host",
		Long:    sweepHelp,
		Example: sweepExamples,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			started := time.Now()
			if err := f.validate(cmd.Flags()); err != nil {
				return err
			}
			f.job.algos = f.bench.Algos
			return a.job(cmd, &f.job, func(j *job) error { return runSweep(j, f, started) })
		},
	}
	f.register(cmd)
	return cmd
}
