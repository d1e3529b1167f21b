package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"yali-bench/internal/exit"
	"yali-bench/internal/gate"
	"yali-bench/internal/output"
	"yali-bench/internal/runs"
)

// failedItsGate starts the warning that a reader makes of a stored failure.
const failedItsGate = "the run failed its gate: "

func parseKey(key string) (string, error) {
	if key == "" { // as from a shell variable that is not set
		return "", errors.New("the key is empty")
	}
	return key, nil
}

func newReportCommand(a *app) *cobra.Command {
	out := outputFlags{format: "table", color: a.wantsColor()}
	var by string
	var in readFlags
	cmd := &cobra.Command{
		Use:   "report FILE...",
		Short: "Merge result files and write them in any format; needs no GPU or MPI",
		Long: "Merge runs, such as one file for each size from a shell loop, and write them in any format. Each\n" +
			"argument is a file or a folder of files: our JSON or CSV, or the output of another benchmark, such as nccl-tests.",
		Example: "  yali-bench report sizes/*.json -J report.html\n  yali-bench report all_reduce_perf.log --format csv\n  yali-bench report tuning/ --by NCCL_ALGO",
		Args:    atLeast(1, "a result file"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return a.report(paths, by, &in, &out)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().Var(value[string]{&by, "KEY", parseKey, plain[string]}, "by", "set side by side the values of a label, a recorded variable, a trait such as lanes, host or file")
	in.register(cmd.Flags())
	out.register(cmd.Flags(), output.Formats())
	return cmd
}

func (a *app) report(paths []string, by string, in *readFlags, out *outputFlags) error {
	all, err := in.load(paths...)
	if err != nil {
		return a.reportVerdict(paths, out, err)
	}
	sink, err := out.open(output.Options{Stdout: a.stdout, Inputs: paths})
	if err != nil {
		return err
	}
	set, err := runs.MergeBy(all, by)
	if err != nil {
		return err
	}
	verdict, err := gate.Stored(set)
	if err != nil {
		return err
	}
	a.warn(slices.Concat(set.Header.Warnings, set.Advice()))
	// Every format that shows warnings shows the verdict itself.
	set.Header.Warnings = slices.DeleteFunc(set.Header.Warnings, func(w string) bool { return verdict != nil && strings.HasPrefix(w, failedItsGate) })
	return sink.Report(set, verdict)
}

// reportVerdict converts a verdict that compare saved, which is not a run. For
// anything else it returns notARun.
func (a *app) reportVerdict(paths []string, out *outputFlags, notARun error) error {
	verdict := gate.Saved(paths[0])
	if verdict == nil {
		return notARun
	} else if len(paths) > 1 {
		return exit.Usagef("%s holds a verdict and no run, so it cannot be merged: report it alone", paths[0])
	}
	sink, err := out.open(output.Options{Stdout: a.stdout, Inputs: paths, Comparing: true})
	if err != nil {
		return err
	}
	return sink.Compare(nil, verdict)
}
