package transport

import (
	"yali-bench/internal/driver/mem"
	"yali-bench/internal/engine/plan"
)

// A cudaDirect is a direct call on a GPU, in one placement.
type cudaDirect struct {
	*cudaEngine
	plan       plan.Plan
	tasks      []plan.Task
	launches   cudaLaunches
	inputBytes int64 // that the call reads of this rank's input
	partBits   uintptr
}

// From longTaskBytes on, chunks start on a cache line of the output. Shorter tasks have only
// their vectors aligned, so that no lane has a second chunk just for that.
const longTaskBytes = 4 << 20

// prefetchBytes is about what DRAM can bring in for a rank during a handshake.
const prefetchBytes = 1 << 20

func (e *cudaEngine) prepareDirect(p plan.Plan, bind func(plan.Plan) (*cudaLaunch, error)) (runFunc, error) {
	run, runInPlace, err := e.directRuns(p, bind)
	x, outs, ins := newExtents(p), make([]uintptr, p.Ranks), make([]uintptr, p.Ranks)
	return func(dst, src uintptr) error {
		registered := src
		if p.Part == plan.Gather { // its one input is this rank's, and may be any memory
			registered = dst
		}
		if err := e.peerBuffers(x, dst, registered, outs, ins); err != nil {
			return err
		}
		ins[e.group.Rank()] = src
		if x.inPlace(dst, src) {
			return runInPlace(outs, ins)
		}
		return run(outs, ins)
	}, err
}

// pullingRun returns a direct call with packets delivery. All ranks pass the same offsets, so
// they come to the same kernel.
func (e *cudaEngine) pullingRun(launches cudaLaunches, x *extents) runFunc {
	outs, ins := make([]uintptr, e.layout.Ranks), make([]uintptr, e.layout.Ranks)
	return func(dst, src uintptr) error {
		if err := e.peerBuffers(x, dst, src, outs, ins); err != nil {
			return err
		}
		l := launches.at(dst | src)
		for rank, in := range ins {
			l.Args.link[plan.MaxRanks/2+rank].in = in
		}
		return e.launch(l, dst, src)
	}
}

// directRuns returns what makes a call out of place and in place, given each rank's buffers.
func (e *cudaEngine) directRuns(p plan.Plan, bind func(plan.Plan) (*cudaLaunch, error)) (run, inPlace func(outs, ins []uintptr) error, err error) {
	if p.Delivery == plan.Copy {
		run, err = e.prepareCopies(p, bind)
		return run, run, err
	}
	apart, err := e.newDirect(p, p.Work(e.rank), bind)
	overlapping := apart
	if q := p.InPlace(); err == nil && q != p {
		overlapping, err = e.newDirect(q, q.Work(e.rank), bind)
	}
	return apart.run, overlapping.run, err
}

func (e *cudaEngine) newDirect(p plan.Plan, tasks []plan.Task, bind func(plan.Plan) (*cudaLaunch, error)) (d *cudaDirect, err error) {
	d = &cudaDirect{cudaEngine: e, plan: p, tasks: tasks, partBits: uintptr(p.Shape().PartBits())}
	inputs, _ := p.Shape().Extents()
	d.inputBytes = inputs[e.group.Rank()]
	d.launches, err = bindForAnyAddress(p, bind)
	return d, err
}

// run takes the start of each rank's output and input.
func (d *cudaDirect) run(outs, ins []uintptr) error {
	// All ranks must come to the same kernel: on a shared GPU, blocks that wait could keep
	// out those that need a multiprocessor's shared memory.
	bits := outs[d.group.Rank()] | ins[d.group.Rank()] | d.partBits
	l := d.launches.at(bits)
	a := &l.Args
	a.tasks, a.chunks, a.outs, a.bytes, a.exitFence = 0, 0, 1, 0, 0
	if d.plan.Fenced || d.plan.Delivery == plan.Copy && d.plan.Reduces() { // peers then pull this rank's output
		a.exitFence = 1
	}
	a.align, a.first = 15, uint32(d.group.Rank()+1)%a.ins
	for _, t := range d.tasks {
		d.addTask(a, t, outs, ins)
	}
	if a.bytes >= longTaskBytes && bits%16 != 0 {
		a.align = 127
	}
	skew := int64(0)
	for _, link := range a.link[:a.tasks] {
		skew = max(skew, int64(link.out)&int64(a.align))
	}
	for i, bytes := range a.taskBytes[:a.tasks] {
		a.taskChunks[i] = uint32(mem.CeilDiv(bytes+skew, d.plan.ChunkBytes))
		a.chunks += a.taskChunks[i]
	}
	ahead, bytes := d.ahead(a, ins[d.group.Rank()])
	a.prefetchBytes = uint32(bytes)
	return d.launch(l, 0, ahead)
}

// addTask leaves out a copy that is already in place.
func (d *cudaDirect) addTask(a *cudaCall, t plan.Task, outs, ins []uintptr) {
	me, ranks, links, written := d.group.Rank(), d.plan.Ranks, a.link[a.tasks:], uint32(0)
	for i := range t.Sources.Len() {
		links[i].in = ins[t.Sources.First()+i] + uintptr(t.From)
	}
	for i := range ranks {
		rank := (me + 1 + i) % ranks
		addr := outs[rank] + uintptr(t.At)
		if !t.Destinations.Has(rank) || !d.plan.Collective.Reduces && addr == links[0].in {
			continue
		}
		if links[written].out, written = addr, written+1; rank != me {
			a.exitFence = 1
		}
	}
	if written > 0 && t.Bytes > 0 {
		a.taskBytes[a.tasks] = t.Bytes
		a.tasks, a.outs, a.bytes = a.tasks+1, written, max(a.bytes, t.Bytes)
	}
}

// ahead returns what to bring into L2 during the entry handshake: all of a short input,
// for the peers too, or else the start of what this rank reads of its own.
func (d *cudaDirect) ahead(a *cudaCall, input uintptr) (addr uintptr, bytes int64) {
	if d.inputBytes <= prefetchBytes {
		return input, d.inputBytes
	}
	if a.tasks == 1 && d.tasks[0].Sources.Has(d.group.Rank()) && len(d.tasks) == 1 {
		return input + uintptr(d.tasks[0].From), min(a.bytes, prefetchBytes)
	}
	return input, 0
}
