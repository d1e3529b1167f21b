package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/measure/soak"
	"yali-bench/internal/output"
	"yali-bench/kernels"
	"yali-bench/ranks"
)

const soakHelp = `Repeat one collective for minutes or days, check every call, and date every stall: a delay of over
--max-stall, as from a link that drops out for a moment or a host that freezes.

Each stall goes to standard error when it happens, with who held the others up where that can be
told, and the error counters that moved. The report adds the median, the tail and the time of a call
over time. A lasting slowdown of over --tolerance is a finding too. Output files are kept up to
date. It exits 3 for wrong data, and 5 for any other finding.`

const soakExamples = `  srun -N 16 --ntasks-per-node 8 --gpus-per-node 8 yali-bench soak --duration 12h -J soak.html
  mpirun -np 8 yali-bench soak --duration 60 --max-stall 20ms --algo auto`

type soakFlags struct {
	*findingsFlags
	job    jobFlags
	config soak.Config // what a flag sets directly
}

func newSoakCommand(a *app) *cobra.Command {
	f := &soakFlags{findingsFlags: a.newFindingsFlags(), config: soak.Config{Duration: soak.Duration, MaxStall: soak.MaxStall, Collective: collective.AllReduce}}
	c := &f.config
	cmd := &cobra.Command{
		Use:     "soak",
		Short:   "Time and check calls for minutes or days, and date every stall",
		Long:    soakHelp,
		Example: soakExamples,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.validate(cmd); err != nil {
				return err
			}
			a.rankForEachGPU(&f.job)
			return a.job(cmd, &f.job, f.run)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags, f.tolerance = false, 0
	flags.Var(secondsValue(&c.Duration, time.Millisecond, maxStressDuration), "duration", "how long to run, such as 90 or 12h")
	flags.Var(secondsValue(&c.MaxStall, time.Millisecond, maxTimeout), "max-stall", "the longest delay that passes, such as 0.5 or 20ms")
	flags.VarP(value[int64]{&c.Bytes, "SIZE", parsePositiveSize, plain[int64]}, "sizes", "e", "the size of a call (default 128M on a GPU, 1M on the host)")
	flags.Var(value[*collective.Collective]{&c.Collective, "COLLECTIVE", parseSoaked, plain[*collective.Collective]}, "collective", strings.Join(names(soak.Collectives), ", "))
	flags.Var(value[string]{&c.Algo, "ALGO", parseAlgo(bench.Algos), plain[string]}, "algo", "one of "+strings.Join(bench.Algos, ", ")+" (default nccl where it can run, else auto)")
	f.findingsFlags.register(flags)
	drift := flags.Lookup("tolerance")
	drift.Usage, drift.DefValue = "the drift that passes (default 10% on a GPU, 25% on the host)", ""
	f.job.register(cmd)
	flags.Lookup("ngpus").Usage = rankForEachGPUUsage
	flags.StringVar(&c.NCCLLibrary, "nccl-library", "", "load NCCL from this `FILE`")
	mayDiffer(flags, "nccl-library", "output_file", "color")
	return cmd
}

func parseSoaked(text string) (*collective.Collective, error) {
	if of, err := collective.Parse(text); err == nil && slices.Contains(soak.Collectives, of) {
		return of, nil
	}
	return nil, errors.New("use one in which every rank waits for all others: " + strings.Join(names(soak.Collectives), ", "))
}

func (f *soakFlags) validate(cmd *cobra.Command) error {
	c := &f.config
	if err := f.job.validate(cmd.Flags()); err != nil {
		return err
	}
	if c.Transport, f.job.algos = f.job.transport, []string{c.Algo}; cmd.Flags().Changed("tolerance") {
		c.Tolerance = &f.tolerance
	}
	if err := checkMaxStall(c.MaxStall, c.Transport.Timeout); err != nil || c.Bytes == 0 {
		return err
	}
	return sizeRange{sizes: []int64{c.Bytes}}.holds(kernels.Float32)
}

func checkMaxStall(most, timeout time.Duration) error {
	if most >= timeout {
		return exit.WithFix(exit.Usagef("--max-stall is %v, but the job ends after a wait of %v", most, timeout),
			"A plain number is seconds: write 100ms for milliseconds, or raise -T.")
	}
	return nil
}

func (f *soakFlags) run(j *job) (err error) {
	var sink *output.Sink
	if j.world.Rank() == 0 {
		sink, err = f.open(j.stdout)
	}
	if err := ranks.Agree(j.world, "open the outputs", err); err != nil {
		return err
	}
	runner := soak.New(j.world, f.config)
	runner.Say = func(line string) { fmt.Fprintln(j.app.stderr, printable.Line(line)) }
	var warned sync.Once
	runner.Save = func(r *findings.Report) {
		if err := sink.Draft(r); err != nil {
			warned.Do(func() { j.app.warn([]string{exit.OneLine(err)}) })
		}
	}
	j.onAbort(runner.Abort)
	if sink != nil {
		j.onAbort(func(time.Duration) { _ = sink.Write(runner.Report(j.early)) }) // unless one has been written
	}
	report, err := runner.Run()
	if err != nil { // unless it is agreed, a hook writes the report, with the first cause
		if sink != nil && ranks.Agreed(err) && exit.Code(err) != exit.Usage {
			_ = sink.Write(report) // the failure matters more
		}
		return err
	}
	if sink != nil {
		err = answer(sink, report)
	}
	return shareFailure(j.world, err)
}
