// Package transport runs all-reduce between MPI ranks, over CUDA IPC or over
// the host's shared memory.
//
// The order of life is Connect, Register, Prepare, AllReduce and Wait, Close.
// Every rank makes the same calls in the same order, from the goroutine that
// connected; only Abort may be called from another. Every wait is bounded, and
// an expired one is an os.ErrDeadlineExceeded. After a call or a wait fails, the
// communicator refuses all further work, and the outputs of the calls that were
// in flight are undefined on every rank.
//
// A process keeps the GPU that it gets first, on every communicator. Parts of the
// world that connect by themselves get different GPUs, but nearness to their CPUs
// counts only if all the ranks of their host have connected together before.
//
// # Without peer access
//
// Where GPUs cannot map each other's memory, or Options.Via says so, the slots and
// flags are in pinned host memory. Ring and packet then work as ever, with the same
// bits. Preparing a direct call is an error.
//
// # Across hosts
//
// The ranks of a host, or at most Options.GroupSize of them, are a group:
// consecutive ones, unless others have better links between their GPUs. With
// several groups, a call's algorithm reduces inside each, and the groups' results
// are exchanged through MPI. AllReduce then waits for that exchange, and cannot
// be captured in a graph.
//
// The bits are those of two reductions as package kernels defines them: of each
// group's ranks in rank order, and then of the groups' results, in the order of
// their lowest ranks. Avg sums in the first and divides once, by the number of
// all ranks, in the second. Every rank, algorithm and device gives those bits,
// NaN payloads aside. For integers, Min and Max they are the same as on one host.
// A floating Sum, Prod or Avg depends on the grouping, and a group's result is
// rounded to the element type, in which it may overflow.
package transport

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
	"yali-bench/internal/topology"
	"yali-bench/mpi"
)

// Options configure Connect. They must be the same on every rank; zero values
// are defaults.
type Options struct {
	Device       string        // "cuda" or "host"; by default a GPU if there is one
	DistinctGPUs bool          // fail where ranks would share a GPU
	Via          string        // "peer" or "pinned"; by default peer where the GPUs have that access
	Timeout      time.Duration // the longest wait for a peer
	GroupSize    int           // split each host into groups that talk through MPI

	Lanes     int // the most lanes that a call uses
	Slots     int // ring slots for each lane and peer; a power of two
	SlotBytes int64

	// FirstBase is where every lane's sequence base starts. It is for testing
	// counters that wrap.
	FirstBase uint64
}

const defaultTimeout = 30 * time.Second

var (
	errAborted = errors.New("the communicator was aborted")
	errClosed  = errors.New("the communicator is closed")
)

// A Comm is a set of connected ranks.
type Comm struct {
	world *mpi.Comm
	site
	engine engine
	ledger ledger
	bridge *bridge // nil where all ranks are in one group

	failure error       // why calls are refused
	aborted atomic.Bool // set from any goroutine
}

// Connect picks this rank's device, allocates the scratch and maps that of its
// peers. It fails on every rank or on none.
func Connect(world *mpi.Comm, o Options) (*Comm, error) {
	place, err := topology.Place(world, topology.Request{Device: o.Device, Distinct: o.DistinctGPUs, Via: o.Via, GroupSize: o.GroupSize})
	if err != nil {
		return nil, err
	}
	c := &Comm{world: world}
	c.site = site{place: place, timeout: cmp.Or(o.Timeout, defaultTimeout), firstBase: o.FirstBase, buffers: new(registry)}
	c.layout, err = plan.NewLayout(place.Limits, plan.Area{Lanes: o.Lanes, Slots: o.Slots, SlotBytes: o.SlotBytes})
	if err != nil {
		err = exit.Usagef("%w", err)
	}
	if err := world.Agree("lay out the scratch", err); err != nil {
		return nil, err
	}
	if c.group, err = world.Split(place.Group); err != nil {
		return nil, err
	}
	if c.layout.Pinned {
		if c.alone, err = world.Split(world.Rank()); err != nil {
			return nil, err
		}
	}
	c.ledger = newLedger(c.layout, o.FirstBase)
	open := openHost
	if place.GPU != nil {
		open = openCUDA
	}
	c.engine, err = open(&c.site)
	if err := world.Agree("connect", err); err != nil {
		return nil, err
	}
	if place.Groups > 1 {
		if c.bridge, err = c.openBridge(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Stream returns the CUstream that calls are enqueued on, or 0 on the host.
func (c *Comm) Stream() uintptr { return c.engine.stream() }

// ScratchBytes returns the memory that this rank holds for all algorithms.
func (c *Comm) ScratchBytes() int64 {
	if c.bridge != nil {
		return c.engine.scratchBytes() + c.bridge.scratchBytes
	}
	return c.engine.scratchBytes()
}

// Wait returns when all work on the stream has finished. On the host, a call has
// finished when it returns.
func (c *Comm) Wait() error {
	if err := c.usable(); err != nil {
		return err
	}
	return c.poison(c.engine.wait())
}

// Abort makes waits for peers give up, and returns when this rank's device is
// idle or after limit. Any goroutine may call it. A process that is ending early
// calls it first, since killing an MPS client in mid-kernel can hang the others.
func (c *Comm) Abort(limit time.Duration) {
	c.aborted.Store(true)
	c.engine.abort(limit)
}

// Close frees the buffers that are still registered, and the scratch. After a
// failure it only drains the device and returns that failure: peers may still
// be using this rank's memory, which goes when the process ends.
func (c *Comm) Close() error {
	if c.failure == errClosed {
		return nil
	}
	if err := c.Wait(); err != nil {
		c.Abort(time.Second)
		return err
	}
	for len(c.buffers.all) > 0 {
		if err := c.buffers.all[0].Free(); err != nil {
			return err
		}
	}
	c.failure = errClosed
	if c.bridge != nil {
		if err := c.bridge.close(); err != nil {
			return fmt.Errorf("close: %w", err)
		}
	}
	if err := c.engine.close(); err != nil {
		return fmt.Errorf("close: %w", err)
	}
	if c.alone != nil {
		return errors.Join(c.alone.Close(), c.group.Close())
	}
	return c.group.Close()
}

func (c *Comm) usable() error {
	if c.failure == nil && c.aborted.Load() {
		c.failure = errAborted
	}
	return c.failure
}

func (c *Comm) poison(err error) error {
	if c.failure == nil {
		c.failure = err
	}
	return err
}
