package mpi_test

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/mpi"
)

// Open MPI takes SIGSEGV if it can, and UCX takes SIGSEGV and SIGHUP as it loads.
func TestGoKeepsItsSignals(t *testing.T) {
	underEach(t, 1, func(t *testing.T, _ *mpi.Comm) {
		received := make(chan os.Signal, 1)
		for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
			signal.Notify(received, sig)
			expect.NoError(t, syscall.Kill(os.Getpid(), sig))
			select {
			case <-received:
			case <-time.After(mpitest.HangTime):
				t.Errorf("%v did not reach Go", sig)
			}
		}
		defer func() {
			if recover() == nil {
				t.Error("reading through a nil pointer did not panic")
			}
		}()
		t.Log(*nowhere)
	})
}

var nowhere *int
