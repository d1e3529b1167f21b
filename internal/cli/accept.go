package cli

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/fleet"
	"yali-bench/internal/measure/accept"
	"yali-bench/internal/measure/soak"
	"yali-bench/internal/output"
	"yali-bench/ranks"
)

const acceptHelp = `Test a cluster in one launch, with a rank for each GPU, and write one report for its vendor.

The steps are doctor's checks on each host, each host's main collectives against normal and against
its peers, pairs, the whole job, its rails, and a soak. On GPUs they measure NCCL. A host that fails
one step is named and left out of the later ones. Without -J or --format, the page is written to
accept-DATE-TIME.html. It exits 3 for wrong data, and 5 for any other finding, such as a step that
could not run.`

const acceptExamples = `  srun --mpi=pmix -N 16 --ntasks-per-node 8 --gpus-per-node 8 yali-bench accept
  mpirun yali-bench accept --expect 'node[01-16]' --expect-gpus 8 --duration 1h -J vendor.html`

// timeoutPerRank lengthens the default of -T, since NCCL takes long to connect thousands.
const timeoutPerRank = 10 * time.Millisecond

type acceptFlags struct {
	*findingsFlags
	job       jobFlags
	options   accept.Options // what a flag sets directly
	expected  fleet.HostList
	reference referenceFlag
}

func newAcceptCommand(a *app) *cobra.Command {
	f := &acceptFlags{findingsFlags: a.newFindingsFlags(), options: accept.Options{Duration: soak.Duration, MaxStall: soak.MaxStall}}
	cmd := &cobra.Command{
		Use:     "accept",
		Short:   "Run the whole acceptance test of a cluster, and write one report",
		Long:    acceptHelp,
		Example: acceptExamples,
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.start(a, cmd) },
	}
	flags, o := cmd.Flags(), &f.options
	flags.Var(&f.expected, "expect", "fail for each of these hosts that has no rank, as in node[01-16],gpu7; repeatable")
	flags.Var(intValue(&o.ExpectGPUs, 1, maxRanks), "expect-gpus", "fail each host that has fewer GPUs (default: one for each rank, and a rank for each)")
	flags.Var(secondsValue(&o.Duration, time.Millisecond, maxStressDuration), "duration", "of the soak, such as 90 or 2h")
	flags.Var(secondsValue(&o.MaxStall, time.Millisecond, maxTimeout), "max-stall", "the longest delay in the soak that passes, such as 0.5 or 20ms")
	f.reference.register(flags)
	f.findingsFlags.register(flags)
	f.job.register(cmd)
	flags.Lookup("ngpus").Usage = rankForEachGPUUsage
	flags.Lookup("tolerance").Usage += " (default: that of each step's own command, or 50% within a host that has no GPU)"
	flags.Lookup("tolerance").DefValue = ""
	flags.Lookup("timeout").Usage += "; if not given, it grows by 1 s for each 100 ranks"
	flags.StringVar(&o.NCCLLibrary, "nccl-library", "", "load NCCL from this `FILE`")
	mayDiffer(flags, "nccl-library", "output_file", "color", "reference")
	return cmd
}

// start runs the job. If a dead link keeps the ranks from meeting, they go on to find it.
func (f *acceptFlags) start(a *app, cmd *cobra.Command) error {
	flags, o := cmd.Flags(), &f.options
	if err := f.job.validate(flags); err != nil {
		return err
	}
	if a.rankForEachGPU(&f.job); !flags.Changed("timeout") {
		f.job.transport.Timeout += (time.Duration(a.launcher.Size) * timeoutPerRank).Truncate(time.Second)
	}
	if err := checkMaxStall(o.MaxStall, f.job.transport.Timeout); err != nil {
		return err
	}
	if flags.Changed("tolerance") {
		o.Tolerance = &f.tolerance
	}
	o.Expect, o.Transport, o.Launcher, o.MPILibrary = f.expected.Hosts(), f.job.transport, a.launcher, f.job.mpiLibrary
	o.Command = func(on []accept.Host, args ...string) string { return a.commandOn(on, args, flags) }
	o.Say = func(line string) { fmt.Fprintf(a.stderr, "%s: %s\n", programName, printable.Line(line)) }
	if a.launcher.Rank == 0 {
		f.save(accept.Unfinished(), f.reference.paths...)
	}
	err := a.job(cmd, &f.job, func(j *job) error { return f.run(j, !flags.Changed("output_file") && !flags.Changed("format")) })
	if unmet, ok := errors.AsType[*ranks.MeetError](err); ok {
		j := &job{app: a, world: unmet.World}
		return j.end(accept.Unmet(j.world, *o, f.writer(a))) // any rank aborts, with the code of the findings
	}
	return err
}

func (f *acceptFlags) run(j *job, wantsPage bool) (err error) {
	var (
		sink   *output.Sink
		soFar  atomic.Pointer[findings.Report]
		warned sync.Once
		o      = f.options
	)
	if j.world.Rank() == 0 {
		if o.Reference, err = f.reference.load(); err == nil && wantsPage {
			f.addPage(j.app)
		}
		if err == nil {
			sink, err = f.open(j.stdout, f.reference.paths...)
		}
	}
	if err := ranks.Agree(j.world, "check the files", err); err != nil {
		return err
	}
	o.OnAbort = j.onAbort
	o.Save = func(r *findings.Report) {
		soFar.Store(r)
		if err := sink.Draft(r); err != nil {
			warned.Do(func() { j.app.warn([]string{exit.OneLine(err)}) })
		}
	}
	j.onAbort(func(time.Duration) {
		if r := soFar.Load(); r != nil {
			_ = sink.Write(r) // unless one has been written
		}
	})
	return j.afterPairs(accept.Run(j.world, o, func(r *findings.Report) error { return answer(sink, r) }))
}

// addPage keeps the page of a long test from being lost for want of a flag.
func (f *acceptFlags) addPage(a *app) {
	page := time.Now().UTC().Format("accept-20060102-150405.html")
	if _, err := output.NewSink(output.Options{Findings: true, Stdout: io.Discard, Files: []string{page}}); err != nil {
		a.warn([]string{fmt.Sprintf("no page is written without -J: %v", err)})
		return
	}
	f.output.files = []string{page}
	f.options.Say("the page is " + page)
}
