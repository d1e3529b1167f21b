package bench

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"yali-bench/internal/exit"
	"yali-bench/internal/nccl"
	"yali-bench/internal/topology"
	"yali-bench/kernels"
	"yali-bench/mpi"
)

// ncclOverhead is room for NCCL's own buffers and kernels.
const ncclOverhead = 768 << 20

// ncclBaseline is ncclAllReduce, on plain buffers and on symmetric windows.
type ncclBaseline struct {
	b      *Bench
	lib    *nccl.Library
	comm   atomic.Pointer[nccl.Comm]
	window *nccl.Window
	pool   *pool // in window; nil if there are no symmetric windows
}

func newNCCL(b *Bench) (algorithm, error) {
	if b.place.GPU == nil {
		return nil, usagef("NCCL needs a GPU, and this run is on the host")
	}
	lib, err := nccl.Load(b.cfg.NCCLLibrary)
	if err == nil && b.place.Sharing != topology.Distinct {
		err = lib.AllowSharedGPU()
	}
	return &ncclBaseline{b: b, lib: lib}, err
}

func (n *ncclBaseline) supports(t kernels.Type, _ kernels.Op) error {
	return n.lib.Supports(t, n.b.place.GPU.Arch)
}

func (n *ncclBaseline) need(s poolShape) int64 {
	if n.lib.HasWindows() {
		return ncclOverhead + s.bytes()
	}
	return ncclOverhead
}

func (n *ncclBaseline) connect(s poolShape) error {
	err := n.join()
	if err == nil && n.lib.HasWindows() {
		err = n.openWindow(s)
	}
	if err != nil {
		n.abort()
		return err
	}
	n.b.env.NCCL = n.lib.Version.String()
	return nil
}

// join makes the communicator.
func (n *ncclBaseline) join() error {
	type offer struct {
		ID      *nccl.ID
		Version nccl.Version
	}
	world, mine := n.b.world, offer{Version: n.lib.Version}
	var err error
	if world.Rank() == 0 {
		mine.ID = new(nccl.ID)
		*mine.ID, err = n.lib.NewID()
	}
	if err := world.Agree("start NCCL", err); err != nil {
		return err
	}
	offers, err := mpi.Gather(world, "exchange NCCL's ID", mine)
	if err != nil {
		return err
	}
	if first := offers[0].Version; first != mine.Version {
		err = fmt.Errorf("this rank has NCCL %v, but %s has %v", mine.Version, world.Name(0), first)
	}
	if err := world.Agree("start NCCL", err); err != nil {
		return err
	}
	return n.together("connect NCCL", func() error {
		comm, err := n.lib.Connect(*offers[0].ID, world.Rank(), world.Size())
		n.comm.Store(comm)
		return err
	})
}

// openWindow leaves n.pool nil, with a note, where NCCL cannot make the window.
func (n *ncclBaseline) openWindow(s poolShape) error {
	var registered bool
	err := n.together("allocate NCCL's window", func() (err error) {
		n.window, err = n.comm.Load().Alloc(s.bytes())
		return err
	})
	if err == nil {
		err = n.together("register NCCL's window", func() (err error) {
			registered, err = n.window.Register()
			return err
		})
	}
	if exit.Code(err) == exit.Timeout {
		return err
	}
	declined, lost := n.b.any(!registered)
	switch {
	case lost != nil:
		return lost
	case err != nil:
		n.b.warnf("nccl runs on plain buffers only: %s", oneLine(err))
	case declined:
		n.b.warnf("nccl runs on plain buffers only: it has no symmetric windows on these GPUs")
	default:
		n.pool = newPool(n.window.Addr, s)
	}
	return nil
}

func (n *ncclBaseline) methods(c Case) ([]method, error) {
	b, comm := n.b, n.comm.Load()
	plain := method{
		label: "plain", call: comm.Reducer(c.Type, c.Op, c.count(), b.gpu.stream), guard: n.bounded,
		pool: b.pool, count: c.count(), kind: foreignReduction, graph: b.cfg.Graph > 0,
	}
	if b.cfg.AggIters > 1 {
		plain.group = comm.Group
	}
	if n.pool == nil {
		return []method{plain}, nil
	}
	symmetric := plain
	symmetric.label, symmetric.pool = "symmetric", n.pool
	return []method{plain, symmetric}, nil
}

// bounded does work on a thread of its own, and abandons it at the time-out.
func (n *ncclBaseline) bounded(work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer runtime.UnlockOSThread()
		err := n.b.place.Context.Bind()
		if err == nil {
			err = work()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(n.b.cfg.Transport.Timeout):
		n.abort()
		return fmt.Errorf("timed out after %v inside NCCL: %w\nA peer has died or is frozen. NCCL_DEBUG=INFO shows more; if it is only slow, raise -T",
			n.b.cfg.Transport.Timeout, os.ErrDeadlineExceeded)
	}
}

// together is bounded, and agreed.
func (n *ncclBaseline) together(what string, work func() error) error {
	return n.b.agree(what, n.bounded(work))
}

func (n *ncclBaseline) abort() {
	if comm := n.comm.Load(); comm != nil {
		comm.Abort()
	}
}

func (n *ncclBaseline) close() error {
	return n.together("close NCCL", func() (err error) {
		if n.window != nil {
			err = n.window.Free()
		}
		return errors.Join(err, n.comm.Load().Close())
	})
}
