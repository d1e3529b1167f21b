package cli

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/measure/bench"
	"yali-bench/join"
	"yali-bench/mpi"
	"yali-bench/ranks"
	"yali-bench/transport"
)

const (
	defaultRanks   = 2
	maxRanks       = 1 << 10 // that the program starts by itself
	defaultTimeout = 30 * time.Second
	maxTimeout     = 24 * time.Hour

	leastArrival = 5 * time.Second // that the ranks get to start, whatever -T says
)

// jobFlags are the flags of every command that runs as a job.
type jobFlags struct {
	transport   transport.Options // the device, the groups and the time-out
	ranks       int               // zero if not given
	allowSingle bool
	mpiLibrary  string
	algos       []string // that the command will measure, if the user can choose them
}

// register adds the flags to cmd, and marks it as a command that runs a job.
func (f *jobFlags) register(cmd *cobra.Command) {
	f.transport.Device, f.transport.Via, f.transport.Timeout = "auto", "auto", defaultTimeout
	cmd.Annotations = map[string]string{jobAnnotation: "true"}
	flags := cmd.Flags()
	flags.VarP(intValue(&f.ranks, 1, maxRanks), "ngpus", "g", "ranks to start when there is no launcher (default 2), or in each task of a launcher")
	flags.BoolVar(&f.allowSingle, "allow-single-rank", f.allowSingle, "run even with one rank, which exchanges nothing")
	flags.Var(choiceValue(&f.transport.Device, "auto", "cuda", "host"), "device", "auto takes the host only where there is no NVIDIA GPU")
	flags.Var(choiceValue(&f.transport.Via, "auto", "peer", "pinned"), "via", "how GPUs reach each other: their mapped memory, or pinned host memory; auto takes peer where it works")
	flags.BoolVar(&f.transport.DistinctGPUs, "distinct-gpus", false, "fail unless each rank has a GPU of its own")
	flags.Var(intValue(&f.transport.GroupSize, 1, maxRanks), "group-size", "split each host into groups of N ranks that talk through MPI")
	flags.VarP(timeoutValue{secondsValue(&f.transport.Timeout, 10*time.Millisecond, maxTimeout)}, "timeout", "T", "longest wait for a peer; 0 is the default")
	flags.StringVar(&f.mpiLibrary, "mpi-library", "", "load MPI from this `FILE` (default: the library that matches the launcher)")
	mayDiffer(flags, "mpi-library")
}

// A timeoutValue takes 0, which turns nccl-tests' time-out off, for the default.
type timeoutValue struct{ pflag.Value }

func (v timeoutValue) Set(text string) error {
	if text == "0" {
		text = defaultTimeout.String()
	}
	return v.Value.Set(text)
}

// validate has --distinct-gpus and --via ask for GPUs, so that a node with none fails.
func (f *jobFlags) validate(flags *pflag.FlagSet) error {
	switch t := &f.transport; {
	case t.DistinctGPUs && t.Device == "host":
		return exit.Usagef("--distinct-gpus cannot be combined with --device host")
	case t.Via != "auto" && t.Device == "host":
		return exit.Usagef("--via %s is a path between GPUs, and cannot be combined with --device host", t.Via)
	case (t.DistinctGPUs || t.Via != "auto") && !flags.Changed("device"):
		t.Device = "cuda"
	}
	return nil
}

// mpiFlag returns a flag that was given and that needs MPI, or "".
func (f *jobFlags) mpiFlag() string {
	switch {
	case slices.Contains(f.algos, bench.MPI):
		return "--algo mpi"
	case f.transport.GroupSize > 0:
		return "--group-size"
	case f.mpiLibrary != "":
		return "--mpi-library"
	}
	return ""
}

func (f *jobFlags) allAlgos() bool { return slices.Contains(f.algos, bench.All) }

// joining returns how a rank with these flags joins its job. Tasks that others start
// may come minutes apart, so the default of -T does not apply to them.
func (f *jobFlags) joining(cmd *cobra.Command) join.Options {
	o := join.Options{MPI: f.mpiFlag() != "", Library: f.mpiLibrary, Timeout: f.transport.Timeout}
	if cmd.Flags().Changed("timeout") || launch.Detect().Name == launch.Itself {
		o.Arrival = max(o.Timeout, leastArrival)
	}
	return o
}

const jobAnnotation = "job"

// A job is this rank's part in a run.
type job struct {
	app    *app
	world  ranks.Comm
	stdout io.Writer // discards on every rank but 0
	ending
}

// A startError is a failure to launch the ranks, or to join them.
type startError struct{ error }

func (e startError) Unwrap() error { return e.error }

// job runs body on every rank of a job, starting the ranks if no launcher
// did, or if -g asks each of a launcher's tasks for several. Before body, the ranks
// check that they are the same version and that cmd's flags, as they stand now,
// have the same values.
//
// Body returns nil on every rank, or a ranks.AgreedError or a sharedError on every
// rank, which rank 0 prints. Any other error is printed by the rank that has
// it and aborts the job. If body did not run because the ranks did not meet, the
// error is a startError and has not been printed.
func (a *app) job(cmd *cobra.Command, f *jobFlags, body func(*job) error) error {
	if a.launcher.Err != nil {
		return a.launcher.Err
	}
	if !a.launcher.Present || f.ranks > 1 && !launch.BySelf() {
		return a.startRanks(cmd, f)
	}
	j, err := a.join(f.joining(cmd))
	if err != nil {
		return err
	}
	err = j.greet(newGreeting(cmd, nil))
	if err == nil && j.world.Size() == 1 && !f.allowSingle {
		err = sharedError{errSingleRank}
	}
	if flag := f.mpiFlag(); err == nil && flag != "" {
		if missing := mpi.Needed(j.world, flag); missing != nil {
			err = sharedError{missing}
		}
	}
	if err == nil {
		j.pause("setup")
		if fault.Enabled {
			j.crash()
		}
		err = body(j)
	}
	return j.end(err)
}

var errSingleRank = exit.WithFix(exit.Usagef("one rank has no peer, so its figures say nothing about a collective"),
	"Start two or more, with mpirun -np N or with -g N and no launcher, or pass --allow-single-rank.")

// join meets the other ranks. From here on, signals end the job in order.
func (a *app) join(o join.Options) (*job, error) {
	j := &job{app: a, stdout: io.Discard, ending: ending{joined: make(chan struct{})}}
	j.watchSignals()
	o.OnStall, o.OnAbort = j.stop, j.aborted
	if meeting := a.launcher.Meeting; o.Arrival == 0 && meeting.Address != "" && !o.MPI {
		defer time.AfterFunc(defaultTimeout, func() {
			a.warn([]string{fmt.Sprintf("%s is still waiting for the other ranks, at %s; -T limits that", a.rankName(), meeting.Address)})
		}).Stop()
	}
	world, err := join.World(o)
	if err != nil {
		signal.Reset(interruptions...)
		if l := a.launcher; l.Name == launch.Srun && l.OffersMPI() && !o.MPI && exit.Code(err) == exit.Failure {
			err = exit.WithFix(err, "With srun --mpi=none the ranks meet without MPI.")
		}
		return nil, startError{err}
	}
	j.world = world
	close(j.joined)
	if world.Rank() == 0 {
		j.stdout = a.stdout
	}
	return j, nil
}

// rankName names this rank before it has met the others.
func (a *app) rankName() string {
	host, _ := os.Hostname()
	return ranks.Member{Rank: a.launcher.Rank, Host: host}.String()
}

// pause holds this rank at a named point of a test build, until a test or the
// launcher ends it.
func (j *job) pause(point string) {
	if at, _ := fault.Lookup("pause", j.world.Rank()); at == point {
		fmt.Fprintf(j.app.stderr, "paused %d\n", os.Getpid())
		time.Sleep(maxTimeout)
	}
}
