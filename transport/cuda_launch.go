package transport

import (
	"fmt"
	"unsafe"

	"yali-bench/internal/cuda"
	"yali-bench/internal/mem"
	"yali-bench/internal/plan"
	"yali-bench/kernels"
)

type cudaLaunch = cuda.Launch[cudaCall]

func (e *cudaEngine) prepare(p plan.Plan, t kernels.Type, op kernels.Op) (runFunc, error) {
	if p.Part == plan.Gather { // the sum of one input keeps every bit
		t, op = kernels.Uint32, kernels.Sum
	}
	launch, err := e.bind(p, t, op)
	if err != nil {
		return nil, err
	}
	if p.Algo != plan.Direct {
		return func(dst, src uintptr) error { return e.launch(launch, dst, src) }, nil
	}
	// Bulk copies need aligned addresses. The vector kernel takes the rest, on
	// the same lanes.
	unaligned := launch
	if p.Delivery == plan.Bulk {
		p.Kernel, p.SharedBytes = plan.Direct, 0
		if unaligned, err = e.bind(p, t, op); err != nil {
			return nil, err
		}
	}
	lo, _ := plan.Share(p.Bytes, e.group.Rank(), e.layout.Ranks)
	return func(dst, src uintptr) error {
		l := launch
		if (dst|src)%16 != 0 {
			l = unaligned
		}
		if err := e.aim(l.Args.in[:l.Args.ins], src, p.Bytes, lo); err != nil {
			return err
		}
		if err := e.aim(l.Args.out[:l.Args.outs], dst, p.Bytes, lo); err != nil {
			return err
		}
		return e.launch(l, dst, src)
	}, nil
}

func (e *cudaEngine) launch(l *cudaLaunch, dst, src uintptr) error {
	if err := e.failure(); err != nil {
		return err
	}
	l.Args.dst, l.Args.src = dst, src
	e.pacer.launches++
	e.oursLast = true
	return l.Run()
}

func (e *cudaEngine) bind(p plan.Plan, t kernels.Type, op kernels.Op) (*cudaLaunch, error) {
	kernel, err := e.load(kernelKey{p.Kernel, t, op})
	if err != nil {
		return nil, err
	}
	grid := cuda.Grid{Blocks: p.Lanes, Threads: p.Threads, SharedBytes: p.SharedBytes, Overlap: p.Overlap && e.place.GPU.CanOverlap()}
	if err := e.checkResident(kernel, grid); err != nil {
		return nil, fmt.Errorf("kernel %s: %w", p.Kernel, err)
	}
	l := cuda.Bind[cudaCall](kernel, grid, e.calls)
	l.Args = e.arguments(p)
	if grid.Overlap {
		l.Args.overlap = 1
	}
	return l, nil
}

// checkResident holds the plan's estimate against the driver's occupancy: a
// block that is not resident would leave its peers spinning.
func (e *cudaEngine) checkResident(kernel cuda.Kernel, g cuda.Grid) error {
	perSM, err := kernel.BlocksPerSM(g)
	if err != nil {
		return err
	}
	need := g.Blocks * e.layout.RanksPerGPU
	if g.Overlap {
		need *= 2
	}
	if room := perSM * e.place.GPU.SMs; need > room {
		return fmt.Errorf("%d blocks of %d threads must be resident, but the GPU holds %d: lower --lanes", need, g.Threads, room)
	}
	return nil
}

// arguments fills in all that stays the same from one run of p to the next.
func (e *cudaEngine) arguments(p plan.Plan) cudaCall {
	rank, ranks, area := e.group.Rank(), e.layout.Ranks, e.layout.Areas[p.Algo]
	c := cudaCall{
		bytes: p.Bytes, messageBytes: p.Bytes, chunkBytes: uint32(p.ChunkBytes), chunks: uint32(p.Chunks), stages: uint32(p.Stages),
		rank: uint32(rank), ranks: uint32(ranks), divisor: uint32(ranks), ins: uint32(ranks), outs: uint32(ranks),
		mine: e.scratch.area(p.Algo, rank), own: e.scratch.ownArea(p.Algo), stagger: uint32(p.StaggerCycles),
		slotsOffset: uint32(slotsOffset(area)), slots: uint32(area.Slots), slotBytes: uint32(area.SlotBytes),
		common: e.scratch.common(), status: uintptr(unsafe.Pointer(&e.pinned.status)), timeoutNS: uint64(e.timeout),
	}
	if e.layout.Pinned {
		c.pinned = 1
	}
	for r := range ranks {
		c.area[r] = e.scratch.area(p.Algo, r)
	}
	if p.Algo == plan.Direct {
		lo, hi := plan.Share(p.Bytes, rank, ranks)
		c.bytes, c.chunks = hi-lo, uint32(mem.CeilDiv(hi-lo, p.ChunkBytes))
	}
	switch p.Part {
	case plan.Scatter:
		c.outs = 1
	case plan.Gather:
		c.ins = 1
	}
	return c
}
