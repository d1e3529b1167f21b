package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/judge/trace"
	"yali-bench/internal/measure/bench"
	"yali-bench/ranks"
	"yali-bench/results"
)

// fromFlags name the trace that has the calls to measure.
type fromFlags struct{ paths []string }

// toldByTrace are the flags that choose calls, as a trace does.
var toldByTrace = []string{"collective", "datatype", "op", "root", "sizes", "minbytes", "maxbytes", "stepbytes", "stepfactor", "split"}

func (f *fromFlags) register(flags *pflag.FlagSet) {
	flags.Var(pathsValue(&f.paths), "from", "measure the calls of a job: its profiler trace or NCCL log, a folder of them, or the JSON of trace; repeatable")
}

func (f *fromFlags) given() bool { return f.paths != nil }

// validate refuses those of the command's flags that contradict the trace.
func (f *fromFlags) validate(flags *pflag.FlagSet) error {
	if given := lists.Where(toldByTrace, flags.Changed); f.given() && given != nil {
		return exit.Usagef("--from takes the calls, their sizes and their groups from the trace, and cannot be combined with --%s", strings.Join(given, " or --"))
	}
	return nil
}

// workload returns the trace's calls as the cases of this launch, of which there is at least one. It is
// collective, and fails on every rank or on none.
func (f *fromFlags) workload(world ranks.Comm) (bench.Workload, error) {
	const what = "read the trace"
	var w bench.Workload
	read := make(chan error, 1)
	go func() {
		var err error
		if world.Rank() == 0 {
			w, err = f.read(world.Size())
		}
		read <- err
	}()
	// Reading may take longer than a rank waits for another, so they keep in touch.
	for done := false; !done; {
		time.Sleep(5 * time.Millisecond)
		var err error
		if done, err = fromRoot(world, what, len(read) > 0); err != nil {
			return bench.Workload{}, err
		}
	}
	if err := ranks.Agree(world, what, <-read); err != nil {
		return bench.Workload{}, err
	}
	return fromRoot(world, what, w)
}

func (f *fromFlags) read(launch int) (bench.Workload, error) {
	calls, notes, err := trace.Calls(f.paths...)
	if err != nil {
		return bench.Workload{}, err
	}
	w := bench.NewWorkload(calls, launch)
	w.Trace, w.Notes = strings.Join(variables.Args(f.paths), ", "), slices.Concat(notes, w.Notes)
	if w.Stages == nil {
		return w, nothingToMeasure(w.Job, notes...)
	}
	return w, nil
}

// nothingToMeasure is the error for a job of which no call can run here.
func nothingToMeasure(job results.Job, notes ...string) error {
	heaviest := lists.Firsts(job.Unmeasured, func(u results.Unmeasured) string { return u.Why })
	reasons := lists.Map(heaviest, func(u results.Unmeasured) string { return u.What + ": " + u.Why })
	return exit.Usagef("no call of %s can be measured here%s", job.Trace, lists.Prefixed(": ", strings.Join(slices.Concat(reasons, notes), "; ")))
}
