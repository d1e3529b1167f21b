package mpi

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"yali-bench/internal/base/exit"
	"yali-bench/ranks"
)

// A Comm is a [ranks.Comm], which also has MPI's own collectives and transfers.
type Comm struct {
	p       *process
	handle  uintptr
	rank    int
	members []ranks.Member       // by rank
	queues  [tagGather + 1]queue // by tag
	roll    *ranks.RollCall
	refusal error // why the communicator cannot be used: a time-out or errClosed
}

var (
	errNoComm    = unsupported("this needs MPI, and the ranks did not meet through it: start the job with mpirun, or with srun --mpi")
	errClosed    = errors.New("the MPI communicator is closed")
	errFinalized = errors.New("MPI has been shut down: close the world last")
)

// Of returns the MPI communicator behind c, for what only MPI can do. Where the ranks
// met in another way that is nil, whose errors say so and match [errors.ErrUnsupported].
func Of(c ranks.Comm) *Comm {
	comm, _ := c.(*Comm)
	return comm
}

// Needed returns nil if the ranks of c met through MPI, and otherwise an error that says that what needs it.
func Needed(c ranks.Comm, what string) error {
	if Of(c) != nil {
		return nil
	}
	return exit.WithFix(exit.Usagef("%s needs MPI, and the ranks met without it", what),
		"Start a task for each rank with mpirun, or with srun --mpi=pmix")
}

// Err returns why c refuses work, if it does.
func (c *Comm) Err() error {
	if c.Size() == 0 {
		return errNoComm
	} else if c.refusal == nil && c.p.finalized {
		return errFinalized
	}
	return c.refusal
}

// Rank returns this process's rank in c.
func (c *Comm) Rank() int {
	if c == nil {
		return 0
	}
	return c.rank
}

// Size returns the number of ranks in c. A nil or zero Comm has none, and refuses all work.
func (c *Comm) Size() int {
	if c == nil {
		return 0
	}
	return len(c.members)
}

func (c *Comm) has(rank int) bool { return 0 <= rank && rank < c.Size() }

// Member says who a rank of c is. It is zero if there is no such rank.
func (c *Comm) Member(rank int) ranks.Member {
	if !c.has(rank) {
		return ranks.Member{}
	}
	return c.members[rank]
}

// Timeout returns the longest wait for a peer.
func (c *Comm) Timeout() time.Duration {
	if c.Size() == 0 {
		return 0
	}
	return c.p.timeout
}

// Roll returns the roll call that all communicators share.
func (c *Comm) Roll() *ranks.RollCall {
	if c.Size() == 0 {
		return nil
	}
	return c.roll
}

// Library returns the MPI library's name and version, on one line.
func (c *Comm) Library() string {
	if c.Size() == 0 {
		return ""
	}
	return c.p.version
}

// Close frees a communicator that Part made. On the world it waits for all ranks
// and shuts MPI down, after which its parts give only errors. After a time-out it returns
// that error and waits for nobody. Closing twice does nothing.
func (c *Comm) Close() error {
	if c.Size() == 0 {
		return errNoComm
	} else if c.refusal == errClosed {
		return nil
	}
	var err error
	if p := c.p; c.handle == p.handles["MPI_COMM_WORLD"] {
		err = c.finalize()
	} else {
		err = c.block("MPI_Comm_free", func() error { return p.call("MPI_Comm_free", uintptr(unsafe.Pointer(&c.handle))) })
	}
	if err != nil {
		return err
	}
	c.refusal = errClosed
	return nil
}

func (c *Comm) finalize() error {
	// The barrier can name a missing rank, which MPI_Finalize cannot.
	if err := c.Barrier("shut MPI down"); err != nil {
		return err
	}
	defer close(c.p.watchdog.stopped)
	return c.block("MPI_Finalize", func() error {
		c.p.running.Store(false)
		err := c.p.call("MPI_Finalize")
		if err == nil {
			c.p.runExitHandlers()
			c.p.finalized = true
		}
		return err
	})
}

// Abort ends every rank of the job, and the launcher reports code. Any goroutine
// may call it, at any time. It does not return.
func (c *Comm) Abort(code int) {
	if c.Size() == 0 {
		os.Exit(code)
	}
	c.p.abortJob(code)
}

const (
	// flushTime lets the launcher pass on last messages, which it may drop once it hears of the abort.
	flushTime = 50 * time.Millisecond
	// abortTime bounds MPI_Abort, which may wait for the launcher or for a lock that a stalled call holds.
	abortTime = 250 * time.Millisecond
)

func (p *process) abortJob(code int) {
	p.hydra.flush()
	if p.running.Swap(false) {
		time.Sleep(flushTime)
		go p.call("MPI_Abort", p.handles["MPI_COMM_WORLD"], uintptr(code))
	}
	time.Sleep(abortTime)
	p.hydra.abort(code) // MPI_Abort is stuck, or could not be called because MPI has not started
	os.Exit(code)
}
