// Package mpi is the part of MPI that a benchmark needs, loaded at run time so
// that one binary runs under Open MPI and under any MPI with MPICH's binary
// interface.
//
// No wait lasts longer than [Options.Timeout]. Most return an error that matches
// [os.ErrDeadlineExceeded] and names the missing ranks; the communicator then
// refuses further waits, and the caller ends the job with [Comm.Abort]. The few
// MPI calls that cannot be interrupted are watched instead: if one stalls, the
// process says so on standard error and ends the job with exit code 4.
//
// Unless a method says otherwise, only one goroutine at a time may use the package.
package mpi

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/job/signals"
	"yali-bench/ranks"
)

// Options configure [Init]. The zero value is ready to use.
type Options struct {
	// Library is the name or path of libmpi. The default is $YALI_MPI_LIBRARY,
	// or else the launcher's own library; under srun, that of the mpirun on PATH.
	Library string
	// Timeout is the longest wait for a peer. Zero means a minute, and a negative
	// value no limit. Starting MPI is always allowed five seconds.
	Timeout time.Duration
	// OnStall, if set, runs on another goroutine before a stalled MPI call ends
	// the job. It must not call MPI, and should return within half a second.
	OnStall func(error)
}

const (
	defaultTimeout = time.Minute
	leastStartTime = 5 * time.Second
	noLimit        = 100 * 365 * 24 * time.Hour
)

// A process is this process's use of MPI, which all its communicators share.
type process struct {
	*library
	timeout  time.Duration
	watchdog watchdog
	hydra    *hydra
	running  atomic.Bool // between MPI_Init and MPI_Finalize
}

var initialised atomic.Bool

// Init starts MPI and returns the world. A process may call it once. It locks the
// calling goroutine to its thread, and leaves Go's signal handlers in place.
func Init(o Options) (*Comm, error) {
	if initialised.Swap(true) {
		return nil, errors.New("start MPI: a process can do so only once")
	}
	launcher := launch.Detect()
	if err := needLauncher(launcher); err != nil {
		return nil, err
	}
	runtime.LockOSThread()
	spareThreads()
	handlers := signals.Save()
	defer handlers.Restore()
	lib, err := load(o.Library, launcher)
	if err != nil {
		return nil, err
	}
	handlers.Restore()
	if err := lib.checkLauncher(launcher); err != nil {
		return nil, err
	}

	timeout := cmp.Or(o.Timeout, defaultTimeout)
	if timeout < 0 {
		timeout = noLimit
	}
	p := &process{library: lib, hydra: findHydra(launcher), timeout: max(timeout, leastStartTime)}
	p.watchdog.stopped = make(chan struct{})
	go p.endOnStall(timeout, o.OnStall)
	world, err := p.start(launcher)
	if err != nil {
		return nil, err
	}
	p.timeout = timeout
	return world, nil
}

func (p *process) start(launcher launch.Launcher) (*Comm, error) {
	host, _ := os.Hostname()
	s := &site{rank: ranks.Member{Rank: launcher.Rank, Host: host}, what: "MPI_Init", limit: p.timeout}
	if launcher.Size == 2 {
		s.peer = []ranks.Member{{Rank: 1 - launcher.Rank}}
	}
	p.watchdog.enter(s)
	// One thread makes every call but MPI_Abort. At any higher level Open MPI takes
	// locks, which would slow the baseline.
	err := p.call("MPI_Init_thread", 0, 0, threadSingle, uintptr(unsafe.Pointer(new(int32))))
	p.watchdog.leave()
	if err != nil {
		return nil, err
	}
	p.running.Store(true)
	if launcher.Family == launch.Unknown && os.Getenv("PMIX_RANK") != "" {
		// Slurm would leave the other ranks to time out, and report that.
		signals.CallOnCrash(p.functions["MPI_Abort"], p.handles["MPI_COMM_WORLD"], exit.Failure)
	}

	world, err := p.openWorld(host)
	if err != nil {
		return nil, err
	}
	if launcher.Size != 0 && launcher.Size != world.Size() {
		return nil, errors.Join(p.wrongLauncher(launcher, world.Size()), world.Close())
	}
	if err := world.meet(); errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, &ranks.MeetError{Cause: err, World: world}
	} else if err != nil {
		return nil, err
	}
	return world, nil
}

func (p *process) openWorld(host string) (*Comm, error) {
	handle := p.handles["MPI_COMM_WORLD"]
	rank, size := new(int32), new(int32)
	err := errors.Join(
		// Errors that belong to no communicator go to the world before MPI 4, and to MPI_COMM_SELF since.
		p.call("MPI_Comm_set_errhandler", handle, p.handles["MPI_ERRORS_RETURN"]),
		p.call("MPI_Comm_set_errhandler", p.handles["MPI_COMM_SELF"], p.handles["MPI_ERRORS_RETURN"]),
		p.call("MPI_Comm_rank", handle, uintptr(unsafe.Pointer(rank))),
		p.call("MPI_Comm_size", handle, uintptr(unsafe.Pointer(size))))
	if err != nil {
		return nil, err
	}
	world := &Comm{p: p, handle: handle, rank: int(*rank), members: make([]ranks.Member, *size)}
	for i := range world.members {
		world.members[i].Rank = i
	}
	world.members[world.rank].Host = host
	world.roll = &ranks.RollCall{World: world, Stopped: launch.FrozenRanks}
	return world, nil
}

// meet tells every rank of the world where the others run.
func (c *Comm) meet() error {
	const what = "find the ranks that share a host"
	hosts, err := c.Allgather(what, []byte(c.members[c.rank].Host))
	if err != nil {
		return err
	}
	for rank, host := range hosts {
		c.members[rank].Host = string(host)
	}
	// A dead link may have held up only some. In a blocking call the rest would seem to be missing too.
	if err := c.Barrier(what); err != nil {
		return err
	}
	leader, err := c.nodeLeader(what)
	if err != nil {
		return err
	}
	leaders, err := ranks.Gather(c, what, leader)
	if err != nil {
		return err
	}
	ranks.NumberNodes(c.members, leaders)
	return nil
}

// nodeLeader returns the lowest rank of the world that can share memory with this one.
func (c *Comm) nodeLeader(what string) (int, error) {
	p := c.p
	node, leader := new(uintptr), new(int32(c.rank))
	err := c.block(what, func() error {
		err := p.call("MPI_Comm_split_type", c.handle, p.typeShared, 0, p.handles["MPI_INFO_NULL"], uintptr(unsafe.Pointer(node)))
		if err != nil {
			return err
		}
		return errors.Join(
			p.call("MPI_Allreduce", p.inPlace, uintptr(unsafe.Pointer(leader)), 1,
				p.handles["MPI_INT32_T"], p.handles["MPI_MIN"], *node),
			p.call("MPI_Comm_free", uintptr(unsafe.Pointer(node))))
	})
	return int(*leader), err
}
