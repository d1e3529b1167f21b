package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/job/launch"
	"yali-bench/meet"
	"yali-bench/ranks"
)

const (
	// signalLimit is when an interrupted rank exits at the latest. Open MPI kills a
	// rank one second after SIGTERM, and the promise to users is half of that.
	signalLimit = 450 * time.Millisecond
	// stopLimit bounds the hooks of a rank that ends early.
	stopLimit = 350 * time.Millisecond
	// signalGrace is the least that an interrupted rank stays. Some launchers
	// kill every rank when the first exits, and the others are draining too.
	signalGrace = 100 * time.Millisecond
	// exitStagger spreads the exits of a failed job under Open MPI, whose mpirun
	// sleeps for a second twice after the first, unless another exit wakes it.
	exitStagger = 100 * time.Millisecond
)

// ending is the state of a job that other goroutines may touch.
type ending struct {
	// mu is taken, for good, by whichever of a signal, a stall and a failure
	// comes first. The others then block until the process ends.
	mu    sync.Mutex
	hooks []func(limit time.Duration) // guarded by mu
	cause error                       // the agreed failure that is ending the job; guarded by mu

	// early says why this rank ends early, to the hooks.
	early error

	joined chan struct{} // closed once the job has its world
}

// A sharedError is a failure that every rank has worked out alike, so it
// belongs to no one rank and needs no further agreement.
type sharedError struct{ error }

func (e sharedError) Unwrap() error { return e.error }

// agreed reports whether every rank has err, and so can still meet the others.
func agreed(err error) bool {
	return ranks.Agreed(err) || errors.As(err, new(sharedError))
}

// onAbort registers work to do if this rank ends early, such as draining its
// GPU. Hooks run side by side on other goroutines, and are left behind if they
// take longer than limit. If the rank is ending already, onAbort does not return,
// so that no work starts which nothing would drain.
func (e *ending) onAbort(hook func(limit time.Duration)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.hooks = append(e.hooks, hook)
}

// stop runs the hooks. Its caller must end the process.
func (e *ending) stop(why error) {
	e.mu.Lock()
	e.early = why
	var running sync.WaitGroup
	for _, hook := range e.hooks {
		running.Go(func() { hook(stopLimit) })
	}
	done := make(chan struct{})
	go func() {
		running.Wait()
		close(done)
	}()
	for waiting := true; waiting; {
		select {
		case <-done:
			return
		case <-time.After(stopLimit):
			waiting = fault.Held()
		}
	}
}

var interruptions = []os.Signal{syscall.SIGINT, syscall.SIGTERM}

func (j *job) watchSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, interruptions...)
	go func() { j.interrupt((<-signals).(syscall.Signal)) }()
}

// interrupt ends this rank because of a signal.
func (j *job) interrupt(sig syscall.Signal) {
	code, grace, limit := 128+int(sig), time.After(signalGrace), time.After(signalLimit)
	j.stop(fmt.Errorf("it was interrupted by %s%s", unix.SignalName(sig), lists.If(sig == syscall.SIGTERM, ", which a launcher also sends when a rank has died")))
	j.app.launcher.Meeting.Remove() // the parent may be gone
	if j.cause != nil {             // the launcher is only hurrying a job that has failed
		os.Exit(exit.Code(j.cause))
	}
	go func() {
		j.app.printError(fmt.Errorf("%s: interrupted by %s", j.app.rankName(), unix.SignalName(sig)))
		<-grace
		// MPICH's launcher reports success for ranks that merely exit on a signal that it passed on.
		if j.app.launcher.Family != launch.OpenMPI {
			<-j.joined
			j.world.Abort(code)
		}
		j.stagger()
		os.Exit(code)
	}()
	<-limit
	os.Exit(code)
}

func (j *job) stagger() {
	if l := j.app.launcher; l.Family == launch.OpenMPI && l.Rank != 0 {
		time.Sleep(exitStagger)
	}
}

// end ends the job with err, which may be nil. It returns only if every rank
// ends alike.
func (j *job) end(err error) error {
	if err != nil && !agreed(err) {
		j.abort(err)
	}
	j.mu.Lock() // err may be no more than the effect of a signal
	j.cause = err
	if err != nil && j.world.Rank() == 0 && !errors.As(err, new(reportedError)) {
		j.app.printError(err)
	}
	j.mu.Unlock()
	// Finalising waits for every rank, so none exits before rank 0 has printed.
	if failed := j.world.Close(); failed != nil {
		j.abort(failed)
	}
	j.mu.Lock()
	if err != nil {
		j.stagger()
		return reportedError{err}
	}
	return nil
}

// abort ends every rank because of an error that only this one knows of.
func (j *job) abort(err error) {
	j.stop(err)
	j.app.printError(fmt.Errorf("%s: %w", ranks.Name(j.world, j.world.Rank()), err))
	meet.Fail(j.world, err)
}

// aborted prepares this rank for the end that another has called for, which has said why in its own log.
func (j *job) aborted(cause *meet.AbortError) {
	j.stop(cause)
	if name := j.app.launcher.Name; name == launch.Variables || name == launch.Torchrun {
		j.app.printError(fmt.Errorf("%s: %w", j.app.rankName(), cause))
	}
}
