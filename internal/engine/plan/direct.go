package plan

import (
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/mem"
)

const (
	// directPairBytes is how much of a chunk each thread of direct_pair takes.
	directPairBytes = 4 * vectorBytes
	// directPairChunks is the most that a lane of it takes. They are fixed, so with more the
	// lanes drift apart, which costs DRAM more than drawing tickets does.
	directPairChunks = 16

	// A bulk block takes half a microsecond for a pass over a chunk, however short. Up to
	// fewBulkLanes that bounds a call, so chunks may be twice as long, in half the stages.
	bulkStages, fewBulkLanes = 6, 16
	// bulkPairBytes is how much of such a chunk of two inputs each thread takes.
	bulkPairBytes = 3 * vectorBytes
	// bulkOverhead is the static and reserved shared memory of a bulk block.
	bulkOverhead = 2 << 10
)

// load is the most that one rank does in a kernel of a Direct call.
type load struct {
	tasks, bytes int64 // of a task, on average
	ins          int
}

func (p Plan) load() (most load) {
	for rank := range p.Ranks {
		tasks, total := p.Work(rank), int64(0)
		for _, t := range tasks {
			total += t.Bytes
		}
		if n := int64(len(tasks)); total > most.total() {
			most = load{n, mem.CeilDiv(total, n), tasks[0].Sources.Len()}
		}
	}
	return most
}

func (w load) total() int64 { return w.tasks * w.bytes }

// threadBytes is how much of a task each thread takes at once.
func (w load) threadBytes() int64 {
	if w.ins == 1 {
		return 4 * vectorBytes
	}
	return 2 * vectorBytes
}

func (l Layout) shapeDirect(p *Plan, delivery string) {
	p.Fenced = l.PCIe || l.Pinned
	if delivery == Copy && p.Part == Whole && HasCopies(p.Collective) {
		l.shapeCopies(p)
		return
	}
	if delivery == Packets && l.shapeResultPackets(p) {
		return
	}
	// Ranks that share a GPU have no links to spare, and do best with equal shares.
	p.IdleRoot = p.Steps == 2 && p.Collective.OneResult && p.Collective.Rooted && l.RanksPerGPU == 1 && l.Ranks > 1
	if w := p.load(); delivery == Bulk || delivery != Vector && l.bulkPays(p.Lanes, w.total()) {
		l.shapeBulk(p, w)
	} else {
		l.shapeVector(p, w)
	}
}

// shapeResultPackets reports whether p can have Packets delivery, and if so shapes it. That
// takes an all-reduce with equal shares, of which each lane has one piece. It has no
// fences, so the links must be of those that keep order without.
func (l Layout) shapeResultPackets(p *Plan) bool {
	const piece = overlapThreads * halfBytes
	ranks, lanes := int64(l.Ranks), int64(min(p.Lanes, l.resident(overlapThreads)))
	suits := p.Collective == collective.AllReduce && p.Part == Whole && p.Steps == 2 && !p.Fenced && ranks > 2 && ranks <= shortRanks
	fits := p.Bytes <= lanes*piece*ranks && 2*piece <= l.Areas[Packet].SlotBytes
	if !suits || !fits || p.Bytes%(ranks*vectorBytes) != 0 {
		return false
	}
	l.cut(p, p.Bytes, piece*ranks, overlapThreads)
	p.Kernel, p.Delivery, p.StepsPerChunk = "direct_packets", Packets, 2
	return true
}

// cutTasks is cut for tasks that share the lanes.
func (l Layout) cutTasks(p *Plan, w load, chunk, threads int64) {
	l.cut(p, w.tasks*mem.RoundUp(w.bytes, chunk), chunk, threads)
}

// spreadTasks is spread for tasks that share the lanes.
func spreadTasks(w load, lanes int, least, most int64) int64 {
	return spread(w.bytes, max(lanes/int(w.tasks), 1), least, most)
}

func (l Layout) shapeVector(p *Plan, w load) {
	if l.Ranks == 2 && w.ins == 2 && p.Shape().Part()%vectorBytes == 0 && p.Lanes <= l.resident(overlapThreads) {
		const most = overlapThreads * directPairBytes
		if each := mem.CeilDiv(w.bytes, int64(p.Lanes)*most); each <= directPairChunks && p.Bytes <= oneStepBytes {
			chunk := spread(w.bytes, p.Lanes*int(each), minThreads*vectorBytes, most)
			p.Kernel = "direct_pair"
			l.cut(p, w.bytes, chunk, min(chunk/vectorBytes, overlapThreads))
			return
		}
	}
	l.shapeChunks(p, w)
}

// shapeChunks is for the general kernel.
func (l Layout) shapeChunks(p *Plan, w load) {
	// Small blocks can overlap with the next call. Large ones keep more bytes in
	// flight, for long calls and for few lanes.
	threads := int64(overlapThreads)
	if w.total() >= 32<<20 || 2*p.Lanes < l.resident(overlapThreads) && w.total() > int64(p.Lanes)*threads*w.threadBytes() {
		threads = maxThreads
	}
	most := threads * w.threadBytes()
	if w.total() <= 2*most*int64(p.Lanes) { // two passes are sooner done with no barrier between them
		most *= 2
	}
	chunk := spreadTasks(w, p.Lanes, minThreads*vectorBytes, most)
	l.cutTasks(p, w, chunk, min(chunk/vectorBytes, threads))
}

// trustsBulk reports whether bulk copies are used unasked. They are known to work on a GPU's
// own memory and over NVLink. One that faults ends its context, and under MPS those of
// all clients, so it cannot be tried and then given up.
func (l Limits) trustsBulk() bool { return l.Arch >= 90 && !l.PCIe }

// bulkPays reports whether the lanes are too few to fill the memory system
// through registers, and each has enough to do to fill a pipeline.
func (l Layout) bulkPays(lanes int, bytes int64) bool {
	return l.trustsBulk() && 2*lanes*max(l.RanksPerGPU, 1) <= l.SMs && bytes >= int64(lanes)*256<<10
}

// A chunk is at most one pass for a bulk block's warps, but for the one that fills.
func (l Layout) shapeBulk(p *Plan, w load) {
	p.Lanes = min(p.Lanes, max(l.resident(maxThreads), 1))
	perSM := mem.CeilDiv(p.Lanes*max(l.RanksPerGPU, 1), l.SMs)
	room := int64(l.SharedBytes/perSM - bulkOverhead)
	stages, pass := int64(bulkStages), (maxThreads-32)*w.threadBytes()
	if p.Lanes <= fewBulkLanes {
		if stages /= 2; w.ins == 2 {
			pass = (maxThreads - 32) * bulkPairBytes
		}
	}
	chunk := spreadTasks(w, p.Lanes, SlotAlign, min(room/stages/int64(w.ins)/shareAlign*shareAlign, pass))
	l.cutTasks(p, w, chunk, 0)
	p.Kernel, p.Delivery, p.Rendezvous, p.Threads = "direct_bulk", Bulk, "mbarrier", maxThreads
	p.Stages = int(min(bulkStages, room/chunk/int64(w.ins), mem.CeilDiv(p.Chunks, int64(p.Lanes))+1))
	p.SharedBytes = p.Stages * w.ins * int(chunk)
}

// InPlace returns the plan that a Direct call follows in place, on the same lanes. In
// one step, an all-reduce would overwrite an input that the peers still read.
func (p Plan) InPlace() Plan {
	if p.Collective.OneResult && !p.Collective.Rooted && p.Steps == 1 {
		p.Steps, p.ChunkBytes = 2, spread(ShareBytes(p.Bytes, p.Ranks), p.Lanes, SlotAlign, p.ChunkBytes)
	}
	return p
}
