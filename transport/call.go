package transport

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"yali-bench/internal/collective"
	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
	"yali-bench/kernels"
)

// A Spec describes a call of a collective.
type Spec struct {
	// Collective is "all_reduce", the default, or "all_gather", "reduce_scatter",
	// "broadcast", "reduce", "alltoall", "sendrecv", "gather" or "scatter".
	Collective string
	Root       int // ignored where there is none

	// Algo is "ring", "packet" or "direct". The first two take any memory of the
	// device. Direct takes registered buffers, at the same offsets on every rank.
	Algo  string
	Type  kernels.Type
	Op    kernels.Op // ignored where nothing is reduced
	Count int64      // the elements of one rank's part, where a buffer has one for each

	Lanes    int    // zero lets the plan choose
	Delivery string // "vector" or "bulk"; empty lets the plan choose
	// Steps is 1 if each rank gathers what its output is made of, and 2 if each makes a
	// share of the outputs and hands it on, which not all calls can. Zero lets the plan choose.
	Steps int
}

// A Call is a planned collective, ready to run any number of times.
type Call struct {
	comm    *Comm
	plan    plan.Plan
	extents *extents
	element uintptr // its size
	run     runFunc
	issued  uint64 // runs that the ledger has not taken yet
}

// Prepare plans a call, and on a GPU loads its kernel if that is new.
func (c *Comm) Prepare(s Spec) (*Call, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	of, err := collective.Parse(cmp.Or(s.Collective, collective.AllReduce.Name))
	if err != nil {
		return nil, err
	}
	if of != collective.AllReduce && c.bridge != nil {
		return nil, exit.Usagef("%s runs only within a group, and these ranks form %d: %w", of.Title, c.place.Groups, errors.ErrUnsupported)
	}
	if !of.Reduces {
		s.Op = kernels.Sum
	}
	if int(s.Type) >= len(kernels.Types()) || int(s.Op) >= len(kernels.Ops()) {
		return nil, fmt.Errorf("no %s of %v with %v", of.Title, s.Type, s.Op)
	}
	size := int64(s.Type.Size())
	if of.Parted {
		size *= int64(c.world.Size())
	}
	if s.Count < 1 || s.Count > math.MaxInt64/2/size {
		return nil, fmt.Errorf("%d elements is out of range", s.Count)
	}
	r := plan.Request{Algo: s.Algo, Collective: of, Root: s.Root, Bytes: s.Count * size, Steps: s.Steps, Lanes: s.Lanes, Delivery: s.Delivery}
	if c.bridge != nil {
		return c.prepareAcross(r, s.Type, s.Op)
	}
	return c.prepare(r, s.Type, s.Op)
}

// prepare plans a call within the group.
func (c *Comm) prepare(r plan.Request, t kernels.Type, op kernels.Op) (*Call, error) {
	p, err := c.layout.Plan(r)
	if errors.Is(err, plan.ErrNeedsPeerAccess) && c.place.Fallback != nil {
		return nil, exit.Usagef("%w\nThe cause: %v", err, c.place.Fallback)
	} else if err != nil {
		return nil, exit.Usagef("%w", err)
	}
	run, err := c.engine.prepare(p, t, op)
	if err != nil {
		return nil, c.poison(err)
	}
	return &Call{comm: c, plan: p, extents: newExtents(p), element: uintptr(t.Size()), run: run}, nil
}

// LinkBytes returns the data that all ranks together send to other groups in one
// run of k, without the headers of MPI and the network.
func (k *Call) LinkBytes() int64 {
	if k.comm.bridge == nil {
		return 0
	}
	return k.comm.bridge.LinkBytes(k.plan.Algo, k.plan.Bytes)
}

// AllReduce is Run.
func (k *Call) AllReduce(dst, src uintptr) error { return k.Run(dst, src) }

// Run enqueues the call, from every rank's src into every rank's dst.
// The two are equal or disjoint, and aligned to an element. Within one group
// it allocates nothing, and blocks only while the stream's queue is full.
func (k *Call) Run(dst, src uintptr) error {
	c := k.comm
	if err := c.usable(); err != nil {
		return err
	}
	if rank := c.group.Rank(); !k.extents.valid(dst, src, k.element, rank) {
		return c.poison(k.extents.refusal(dst, src, k.element, rank))
	}
	c.ledger.add(k, 1)
	return c.poison(k.run(dst, src))
}
