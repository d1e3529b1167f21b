package plan

import (
	"cmp"
	"fmt"
	"math/bits"

	"yali-bench/internal/mem"
)

// Blocks that wait for each other must all be resident. Every kernel fits in 64
// registers a thread, so a multiprocessor holds threadsPerSM of them.
const (
	threadsPerSM = 1024
	minThreads   = 128
	maxThreads   = 512
	// overlapThreads is the largest block of a grid that overlaps with the next.
	// Grids of different shapes are then resident together, and counting each
	// block as this size means that fragmentation cannot keep one out.
	overlapThreads = 256

	vectorBytes = 16
	// heldBytes is how much of a chunk each thread of ring_pair keeps in registers.
	heldBytes = 6 * vectorBytes
	// batchBytes is how much of its peer's chunk it reads at once.
	batchBytes = 3 * vectorBytes
	// directBytes is how much of each input a thread of direct has in flight.
	directBytes = 2 * vectorBytes

	bulkStages = 6
	// bulkChunk is one pass for a bulk block's warps, but for the one that fills.
	bulkChunk = (maxThreads - 32) * directBytes
	// bulkOverhead is the static and reserved shared memory of a bulk block.
	bulkOverhead = 2 << 10
)

// resident returns how many blocks of that size each rank can count on.
func (l Limits) resident(threads int) int {
	return l.SMs * (threadsPerSM / threads) / max(l.RanksPerGPU, 1)
}

// widest returns the largest block, up to threads, that lanes of them can have.
func (l Limits) widest(lanes, threads int) int {
	for threads > minThreads && lanes > l.resident(threads) {
		threads /= 2
	}
	return threads
}

// lanes returns the lanes that are wanted, or by default up to most.
func (l Limits) lanes(wanted, most int) (int, error) {
	lanes := cmp.Or(wanted, min(most, l.SMs, l.resident(maxThreads)))
	if lanes < 1 || lanes > l.resident(minThreads) {
		return 0, fmt.Errorf("%d lanes cannot all be resident: %d multiprocessors shared by %d ranks hold %d for each",
			max(lanes, 1), l.SMs, l.RanksPerGPU, l.resident(minThreads))
	}
	return lanes, nil
}

func gpuAreas(l Limits, want Area) (map[string]Area, error) {
	lanes, err := l.lanes(want.Lanes, l.SMs)
	if err != nil {
		return nil, err
	}
	// Slots shrink until those of all the ranks on a GPU stay in its L2.
	slotBytes := func(slots int, most int64) int64 {
		fit := 32 << 20 / int64(max(l.RanksPerGPU, 1)*lanes*max(l.Ranks-1, 1)*slots)
		if fit >= most {
			return most
		}
		return floorPow2(max(fit, SlotAlign))
	}
	slots := cmp.Or(want.Slots, 2)
	return map[string]Area{
		Ring:   {lanes, slots, cmp.Or(want.SlotBytes, slotBytes(slots, int64(l.widest(lanes, maxThreads))*heldBytes))},
		Packet: {lanes, 2, slotBytes(2, 16<<10)},
		Direct: {Lanes: lanes},
	}, nil
}

func (l Layout) planGPU(r Request, area Area) (Plan, error) {
	if r.Delivery == Bulk && l.Arch < 90 {
		return Plan{}, fmt.Errorf("bulk delivery needs a GPU of sm_90 or later, not sm_%d", l.Arch)
	}
	p := r.plan(l.Ranks, l.usualSteps(r))
	p.Kernel, p.Lanes, p.Delivery, p.Stages, p.Rendezvous = r.Algo, cmp.Or(r.Lanes, area.Lanes), Vector, 1, "block barrier"
	switch r.Algo {
	case Ring:
		l.shapeRing(&p, area)
	case Packet:
		l.shapePacket(&p, area)
	case Direct:
		share := min(r.Bytes, ShareBytes(r.Bytes, l.Ranks))
		if r.Delivery == Bulk || r.Delivery == "" && l.bulkPays(p.Lanes, share) {
			l.shapeBulk(&p, share)
		} else {
			l.shapeDirect(&p, share)
		}
	}
	p.Overlap = l.Arch >= 90 && p.Delivery == Vector && p.Threads <= overlapThreads && 2*p.Lanes <= l.resident(overlapThreads)
	return p, nil
}

// spread returns the piece size, between least and most, that spreads bytes
// over the lanes. It is a multiple of least unless it is most.
func spread(bytes int64, lanes int, least, most int64) int64 {
	return min(mem.RoundUp(mem.CeilDiv(bytes, int64(lanes)), least), most)
}

// cut divides bytes into chunks, and gives each lane a block of about threads.
func (l Layout) cut(p *Plan, bytes, chunk, threads int64) {
	p.ChunkBytes, p.Chunks = chunk, mem.CeilDiv(bytes, chunk)
	p.Lanes = int(min(int64(p.Lanes), p.Chunks))
	p.Threads = l.widest(p.Lanes, int(min(ceilPow2(max(threads, minThreads)), maxThreads)))
}

func (l Layout) shapeRing(p *Plan, area Area) {
	if l.Ranks == 2 {
		chunk := spread(p.Bytes, p.Lanes, minThreads*vectorBytes, area.SlotBytes)
		p.Kernel, p.StepsPerChunk = "ring_pair", 1
		each := int64(heldBytes)
		if l.Pinned { // a second batch of reads would cost a second round trip
			each = batchBytes
		}
		l.cut(p, p.Bytes, chunk, mem.CeilDiv(chunk, each))
		return
	}
	piece := spread(ShareBytes(p.Bytes, l.Ranks), p.Lanes, shareAlign*4, area.SlotBytes)
	p.StepsPerChunk = 2
	l.cut(p, p.Bytes, piece*int64(l.Ranks), max(piece/vectorBytes, min(32*int64(l.Ranks-1), overlapThreads)))
}

// Flags take half of a packet slot.
func (l Layout) shapePacket(p *Plan, area Area) {
	chunk := spread(p.Bytes, p.Lanes, SlotAlign, area.SlotBytes/2)
	p.StepsPerChunk = 1
	l.cut(p, p.Bytes, chunk, min(chunk/vectorBytes, overlapThreads))
}

func (l Layout) shapeDirect(p *Plan, share int64) {
	// Small blocks can overlap with the next call. Large ones keep more bytes in
	// flight, for long calls and for few lanes.
	threads := int64(overlapThreads)
	if share >= 32<<20 || 2*p.Lanes < l.resident(overlapThreads) && share > int64(p.Lanes)*threads*directBytes {
		threads = maxThreads
	}
	chunk := spread(share, p.Lanes, minThreads*vectorBytes, threads*directBytes)
	l.cut(p, share, chunk, min(chunk/vectorBytes, threads))
}

// bulkPays reports whether the lanes are too few to fill the memory system
// through registers, and each has enough to do to fill a pipeline.
func (l Layout) bulkPays(lanes int, share int64) bool {
	return l.Arch >= 90 && 2*lanes*max(l.RanksPerGPU, 1) <= l.SMs && share >= int64(lanes)*256<<10
}

func (l Layout) shapeBulk(p *Plan, share int64) {
	p.Lanes = min(p.Lanes, max(l.resident(maxThreads), 1))
	perSM := mem.CeilDiv(p.Lanes*max(l.RanksPerGPU, 1), l.SMs)
	room := int64(l.SharedBytes/perSM - bulkOverhead)
	chunk := spread(share, p.Lanes, SlotAlign, min(room/bulkStages/int64(l.Ranks)/shareAlign*shareAlign, bulkChunk))
	l.cut(p, share, chunk, 0)
	p.Kernel, p.Delivery, p.Rendezvous, p.Threads = "direct_bulk", Bulk, "mbarrier", maxThreads
	p.Stages = int(min(bulkStages, mem.CeilDiv(p.Chunks, int64(p.Lanes))+1))
	p.SharedBytes = p.Stages * l.Ranks * int(chunk)
}

func (l Layout) candidatesGPU(r Request) []Request {
	lanes := cmp.Or(r.Lanes, l.Areas[Direct].Lanes)
	large := r.Bytes >= 1<<20
	var all []Request
	add := func(wanted bool, algo, delivery string, lanes int) {
		if wanted && (r.Delivery == "" || r.Delivery == delivery) {
			all = append(all, Request{Algo: algo, Bytes: r.Bytes, Lanes: lanes, Delivery: delivery})
		}
	}
	// Packets double the traffic and send the whole message to every peer.
	add(r.Bytes*int64(l.Ranks-1) <= 8<<20, Packet, Vector, r.Lanes)
	add(true, Ring, Vector, r.Lanes)
	add(true, Direct, Vector, r.Lanes)
	add(large && lanes > 1, Direct, Vector, lanes/2)
	add(large && l.Arch >= 90 || r.Delivery == Bulk, Direct, Bulk, min(lanes, max(l.resident(threadsPerSM), 1)))
	return all
}

func floorPow2(n int64) int64 { return 1 << (bits.Len64(uint64(n)) - 1) }
func ceilPow2(n int64) int64  { return 1 << bits.Len64(uint64(n-1)) }
