package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/output"
	"yali-bench/results"
)

func newReportCommand(a *app) *cobra.Command {
	out := outputFlags{format: "table", color: a.wantsColor()}
	var by string
	var in readFlags
	var reference referenceFlag
	cmd := &cobra.Command{
		Use:     "report FILE...",
		Short:   "Merge result files and write them in any format; needs no GPU or MPI",
		Long:    `Merge runs, such as one file for each size from a shell loop, and write them in any format.` + inputsHelp,
		Example: "  yali-bench report sizes/*.json -J report.html\n  yali-bench report all_reduce_perf.log --format csv\n  yali-bench report tuning/ --by NCCL_ALGO",
		Args:    atLeast(1, "a result file"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return a.report(paths, by, &in, &reference, &out)
		},
	}
	cmd.Flags().Var(value[string]{&by, "KEY", parseText, plain[string]}, "by", "set side by side the values of a label, a recorded variable, a trait such as lanes, host or file")
	reference.register(cmd.Flags())
	in.register(cmd.Flags())
	out.register(cmd.Flags(), output.Formats())
	return cmd
}

func (a *app) report(paths []string, by string, in *readFlags, ref *referenceFlag, out *outputFlags) error {
	reference, err := ref.load()
	if err != nil {
		return err
	}
	files, err := runs.Load(names(in.collectives), paths...)
	if err != nil {
		return err
	}
	all := runs.RunsOf(files)
	if all == nil {
		return a.reportVerdict(paths, out, runs.NothingRead(files, paths))
	}
	warnings, failures, err := withoutRuns(out.except(files))
	if err != nil {
		return err
	}
	sink, err := out.open(output.Options{Stdout: a.stdout, Inputs: slices.Concat(paths, ref.paths)})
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
	for _, f := range failures {
		set.Header.Warnings = append(set.Header.Warnings, f.Message)
	}
	set.Header.Failures = slices.Concat(set.Header.Failures, failures)
	if verdict != nil { // for the formats that have no place for it
		for _, p := range verdict.Problems {
			warnings = append(warnings, "the run failed its gate: "+p.Message)
		}
	}
	a.warn(slices.Concat(set.Header.Warnings, warnings, set.Advice()))
	a.sayNormal(set, reference, sink)
	return sink.Report(set, verdict)
}

// withoutRuns returns a warning for each file that is no result, and the failures of the
// others with no runs, which a merged file must keep. A damaged result is an error.
func withoutRuns(files []*runs.File) (warnings []string, failures []results.Failure, err error) {
	for _, f := range files {
		switch {
		case f.NoResult != "":
			warnings = append(warnings, f.Fault())
		case f.Died():
			failures = append(failures, results.Failure{Kind: results.FailedRun, Message: f.Fault(), Hosts: f.Hosts})
		case f.Err != nil && (!f.Other || f.Undecided()):
			return nil, nil, f.Err
		}
		for _, failure := range f.Failures {
			failure.Message = f.Path + " records a failure: " + failure.Message
			failures = append(failures, failure)
		}
	}
	return warnings, failures, nil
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
