package cli

import (
	"github.com/spf13/cobra"

	"yali-bench/internal/gate"
	"yali-bench/internal/output"
	"yali-bench/internal/report"
)

func newReportCommand(a *app) *cobra.Command {
	out := outputFlags{format: "table", color: a.wantsColor()}
	cmd := &cobra.Command{
		Use:   "report FILE...",
		Short: "Merge result files and write them in any format; needs no GPU or MPI",
		Long: "Merge runs, such as one file for each size from a shell loop, and write them in any format. Each\n" +
			"argument is a file or a folder of files: our JSON or CSV, or the output of nccl-tests or osu_allreduce.",
		Example: "  yali-bench report sizes/*.json -J report.html\n  yali-bench report all_reduce_perf.log --format csv",
		Args:    atLeast(1, "a result file"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			runs, err := gate.Load(paths...)
			if err != nil {
				return err
			}
			sink, err := out.open(cmd.OutOrStdout(), paths, nil)
			if err != nil {
				return err
			}
			merged, err := report.Merge(runs)
			if err != nil {
				return err
			}
			a.warn(merged.Warnings)
			return sink.Finish(merged, nil)
		},
	}
	cmd.Flags().SortFlags = false
	out.register(cmd.Flags(), output.Formats())
	return cmd
}
