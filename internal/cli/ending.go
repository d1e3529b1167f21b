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

	"yali-bench/internal/exit"
	"yali-bench/mpi"
)

const (
	// stopLimit bounds the work of a rank that ends early. Open MPI kills a rank
	// one second after SIGTERM, and the promise to users is half of that.
	stopLimit = 350 * time.Millisecond
	// signalGrace is the least that an interrupted rank stays. Some launchers
	// kill every rank when the first exits, and the others are draining too.
	signalGrace = 100 * time.Millisecond
)

// ending is the state of a job that other goroutines may touch.
type ending struct {
	// fate is taken, for good, by whichever of a signal, a stall and a failure
	// comes first. The others then block until the process ends.
	fate sync.Mutex

	mu    sync.Mutex
	hooks []func(limit time.Duration)
}

// A sharedError is a failure that every rank has worked out alike, so it
// belongs to no one rank and needs no further agreement.
type sharedError struct{ error }

func (e sharedError) Unwrap() error { return e.error }

// agreed reports whether every rank has err, and so can still meet the others.
func agreed(err error) bool {
	return errors.As(err, new(*mpi.AgreedError)) || errors.As(err, new(sharedError))
}

// onAbort registers work to do if this rank ends early, such as draining its
// GPU. Hooks run side by side on other goroutines, and are left behind if they
// take longer than limit.
func (e *ending) onAbort(hook func(limit time.Duration)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.hooks = append(e.hooks, hook)
}

// stop runs the hooks. Its caller must end the process.
func (e *ending) stop() {
	e.fate.Lock()
	var running sync.WaitGroup
	e.mu.Lock()
	for _, hook := range e.hooks {
		running.Go(func() { hook(stopLimit) })
	}
	e.mu.Unlock()
	done := make(chan struct{})
	go func() {
		running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(stopLimit):
	}
}

func (j *job) watchSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		sig := (<-signals).(syscall.Signal)
		grace := time.After(signalGrace)
		j.stop()
		j.app.printError(fmt.Errorf("%s: interrupted by %s", j.app.rankName(), unix.SignalName(sig)))
		<-grace
		os.Exit(128 + int(sig))
	}()
}

// end ends the job with err, which may be nil. It returns only if every rank
// ends alike.
func (j *job) end(err error) error {
	if err != nil && !agreed(err) {
		j.abort(err)
	}
	j.fate.Lock() // err may be no more than the effect of a signal
	if err != nil && j.world.Rank() == 0 && !errors.As(err, new(reportedError)) {
		j.app.printError(err)
	}
	j.fate.Unlock()
	// Finalising waits for every rank, so none exits before rank 0 has printed.
	if failed := j.world.Close(); failed != nil {
		j.abort(failed)
	}
	j.fate.Lock()
	if err != nil {
		return reportedError{err}
	}
	return nil
}

// abort ends every rank because of an error that only this one knows of.
func (j *job) abort(err error) {
	j.stop()
	j.app.printError(fmt.Errorf("%s: %w", j.world.Name(j.world.Rank()), err))
	j.world.Abort(exit.Code(err))
}
