package cli

import (
	"github.com/spf13/cobra"

	"yali-bench/internal/judge/trace"
)

func newTraceCommand(a *app) *cobra.Command {
	flags := a.newFindingsFlags()
	flags.tolerance = trace.DefaultTolerance
	cmd := &cobra.Command{
		Use:   "trace FILE...",
		Short: "Say what a job's communication costs, from its traces; needs no GPU or MPI",
		Long: `Read a job's PyTorch profiler traces, one for each rank, or NCCL's log of calls. Say how much of the
time is communication that nothing hides, which calls take it, and which rank the others keep
waiting for. Exit with 5 if there is such a rank, or if one of the traces cannot be read.

Each argument is a file, plain or gzipped, or a folder of them.`,
		Example: "  yali-bench trace traces/ -J job.html -J job.json\n  mpirun -np 8 yali-bench --from job.json",
		Args:    atLeast(1, "traces or logs"),
		RunE: func(_ *cobra.Command, paths []string) error {
			sink, err := flags.open(a.stdout, paths...)
			if err != nil {
				return err
			}
			report, err := trace.Judge(paths, flags.tolerance)
			if err != nil {
				return err
			}
			return answer(sink, report)
		},
	}
	flags.register(cmd.Flags())
	cmd.Flags().Lookup("tolerance").Usage = "the lateness that passes, as a share of a step"
	return cmd
}
