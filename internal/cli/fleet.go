package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"yali-bench/internal/judge/fleet"
	"yali-bench/internal/judge/runs"
)

func newFleetCommand(a *app) *cobra.Command {
	var o fleet.Options
	var expected fleet.HostList
	var in readFlags
	var reference referenceFlag
	flags := a.newFindingsFlags()
	cmd := &cobra.Command{
		Use:   "fleet FILE...",
		Short: "Name the slow, wrong and missing nodes among runs of many; needs no GPU or MPI",
		Long: `Hold the newest runs of many nodes against each other. Exit with 5 if a node is slower than the best
credible level, is below what is normal for its hardware, has fewer GPUs or a worse path, is stale
or has no whole result; with 3 for wrong data. Runs on several hosts blame the host that they have
in common.` + inputsHelp,
		Example: "  yali-bench fleet runs/ --expect 'node[01-16]' -J fleet.html\n  yali-bench fleet logs/*.log --min-busbw 450 --format hosts",
		Args:    atLeast(1, "result files"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			sink, files, err := flags.load(a.stdout, &in, paths, reference.paths...)
			if err != nil {
				return err
			}
			if o.Reference, err = reference.load(); err != nil {
				return err
			}
			o.Expect = expected.Hosts()
			// A mistyped path is no finding, but an empty folder is if hosts are expected.
			if meant := slices.DeleteFunc(slices.Clone(files), func(f *runs.File) bool { return f.NoResult != "" }); len(absent(meant)) == len(meant) && (len(meant) > 0 || o.Expect == nil) {
				return runs.NothingRead(files, paths)
			}
			o.Tolerance = flags.tolerance
			return answer(sink, fleet.Judge(files, o))
		},
	}
	cmd.Flags().Var(&expected, "expect", "fail for each of these hosts that has no file, as in node[01-16],gpu7; repeatable")
	cmd.Flags().Var(numberValue(&o.MinBusBW, "GBS", 0, maxBandwidth), "min-busbw", "fail each node whose peak bus bandwidth is below this many GB/s")
	reference.register(cmd.Flags())
	in.register(cmd.Flags())
	flags.register(cmd.Flags())
	return cmd
}
