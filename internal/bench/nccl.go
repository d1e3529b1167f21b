package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"yali-bench/internal/exit"
	"yali-bench/internal/nccl"
	"yali-bench/internal/signals"
	"yali-bench/internal/topology"
	"yali-bench/internal/units"
	"yali-bench/kernels"
	"yali-bench/mpi"
)

const (
	// ncclOverhead is room for NCCL's own buffers and kernels.
	ncclOverhead = 768 << 20
	// ncclRanksPerGPU is the most that NCCL runs on one GPU without hanging.
	ncclRanksPerGPU = 2
)

// ncclBaseline is what nccl-tests calls, on plain buffers and on each set-up that the
// library has.
type ncclBaseline struct {
	b       *Bench
	lib     *nccl.Library
	comm    atomic.Pointer[nccl.Comm]
	buffers []*nccl.Buffer
	setups  []ncclSetup // those that opened
}

// An ncclSetup is a way to hand NCCL memory from its own allocator.
type ncclSetup struct {
	label    string
	register func(*nccl.Buffer) (bool, error)
	arena    *arena
}

// offered returns the set-ups that the library has and the user allows.
func (n *ncclBaseline) offered() (all []ncclSetup) {
	if n.lib.HasBuffers() && n.b.cfg.NCCLSetup == Plain {
		// As under nccl-tests' -R 0, the memory is NCCL's, which it registers by itself in a graph.
		all = append(all, ncclSetup{label: Plain, register: func(*nccl.Buffer) (bool, error) { return true, nil }})
	}
	if n.lib.HasBuffers() {
		all = append(all, ncclSetup{label: Registered, register: (*nccl.Buffer).Register})
	}
	if n.lib.HasWindows() {
		all = append(all, ncclSetup{label: Symmetric, register: (*nccl.Buffer).RegisterWindow})
	}
	return slices.DeleteFunc(all, func(s ncclSetup) bool { return !n.allows(s.label) })
}

func (n *ncclBaseline) allows(setup string) bool { return cmp.Or(n.b.cfg.NCCLSetup, setup) == setup }

func newNCCL(b *Bench) (algorithm, error) {
	if b.place.GPU == nil {
		return nil, exit.Usagef("NCCL needs a GPU, and this run is on the host")
	}
	if ranks := b.place.Limits.RanksPerGPU; ranks > ncclRanksPerGPU {
		return nil, exit.Usagef("NCCL hangs with more than %d ranks on one GPU, and here %d share one\nStart fewer ranks, or leave nccl out", ncclRanksPerGPU, ranks)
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

func (n *ncclBaseline) need(s arenaShape) int64 {
	return ncclOverhead + int64(len(n.offered()))*s.bytes()
}

func (n *ncclBaseline) connect(s arenaShape) error {
	err := n.join()
	for _, setup := range n.offered() {
		if err == nil {
			err = n.open(setup, s)
		}
	}
	if err == nil && !n.allows(Plain) && len(n.setups) == 0 { // on every rank, which have one version
		err = n.b.part.Agree("set up nccl", fmt.Errorf("NCCL %v has no %s buffers here\nDrop -R, or pass -R 0", n.lib.Version, n.b.cfg.NCCLSetup))
	}
	if err != nil {
		n.abort()
		return err
	}
	n.b.noteOneCore(NCCL, "moves NCCL's data over a network")
	n.b.env.NCCL = n.lib.Version.String()
	return nil
}

// join makes the communicator.
func (n *ncclBaseline) join() error {
	defer signals.Save().Restore() // NCCL loads its network plugins here
	type offer struct {
		ID      *nccl.ID
		Version nccl.Version
	}
	part, mine := n.b.part, offer{Version: n.lib.Version}
	var err error
	if part.Rank() == 0 {
		mine.ID = new(nccl.ID)
		*mine.ID, err = n.lib.NewID()
	}
	if err := part.Agree("start NCCL", err); err != nil {
		return err
	}
	offers, err := mpi.Gather(part, "exchange NCCL's ID", mine)
	if err != nil {
		return err
	}
	if first := offers[0].Version; first != mine.Version {
		err = fmt.Errorf("this rank has NCCL %v, but %s has %v", mine.Version, part.Name(0), first)
	}
	if err := part.Agree("start NCCL", err); err != nil {
		return err
	}
	return n.together("connect NCCL", func() error {
		comm, err := n.lib.Connect(*offers[0].ID, part.Rank(), part.Size())
		n.comm.Store(comm)
		return err
	})
}

// open adds a set-up, or a note where NCCL cannot make it.
func (n *ncclBaseline) open(setup ncclSetup, s arenaShape) error {
	var (
		buffer     *nccl.Buffer
		registered bool
	)
	err := n.together("allocate NCCL's buffer", func() (err error) {
		buffer, err = n.comm.Load().Alloc(s.bytes())
		return err
	})
	if exit.Code(err) != exit.Timeout && buffer != nil {
		n.buffers = append(n.buffers, buffer)
	}
	if err == nil {
		err = n.together("register NCCL's buffer", func() (err error) {
			registered, err = setup.register(buffer)
			return err
		})
	}
	if exit.Code(err) == exit.Timeout {
		return err
	}
	declined, lost := anyOf(n.b.part, !registered)
	switch {
	case lost != nil:
		return lost
	case err != nil:
		n.b.warnf("nccl runs without %s buffers: %s", setup.label, units.OneLine(err))
	case declined:
		n.b.warnf("nccl runs without %s buffers: it has none on these GPUs", setup.label)
	default:
		setup.arena = newArena(buffer.Addr, s)
		n.setups = append(n.setups, setup)
	}
	return nil
}

func (n *ncclBaseline) methods(c Case) ([]method, error) {
	b, comm := n.b, n.comm.Load()
	plain := method{
		label: Plain, call: comm.Prepare(c.Shape, c.Type, c.Op, b.gpu.stream), guard: n.bounded,
		arena: b.arena, shape: c.Shape, kind: foreignCall, sameBuffer: true, graph: b.cfg.Graph > 0,
	}
	if b.cfg.AggIters > 1 {
		plain.group = comm.Group
	}
	var methods []method
	if n.allows(Plain) && !slices.ContainsFunc(n.setups, func(s ncclSetup) bool { return s.label == Plain }) {
		methods = append(methods, plain)
	}
	for _, setup := range n.setups {
		m := plain
		m.label, m.arena = setup.label, setup.arena
		methods = append(methods, m)
	}
	return methods, nil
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
	return agree(n.b.part, what, n.bounded(work))
}

func (n *ncclBaseline) abort() {
	if comm := n.comm.Load(); comm != nil {
		comm.Abort()
	}
}

func (n *ncclBaseline) close() error {
	return n.together("close NCCL", func() (err error) {
		for _, buffer := range n.buffers {
			err = errors.Join(err, buffer.Free())
		}
		return errors.Join(err, n.comm.Load().Close())
	})
}
