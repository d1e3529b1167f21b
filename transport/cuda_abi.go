package transport

import "yali-bench/internal/engine/plan"

// These types mirror the structs in kernels/cuda/call.cuh, which documents them.

type cudaCounters struct {
	base        uint64
	_           [15]uint64
	ready, done [plan.MaxRanks]uint64
}

// cudaCommonBytes is the room for Common, whose first word is failed.
const cudaCommonBytes = 128

type cudaStatus struct {
	abort      uint32
	kind       uint32
	peer, lane uint32
	seq        uint64
	bytes      int64
}

type cudaRanks struct {
	mask, peers uint32
	order       uint64
	scale       uint32
}

// newCUDARanks lists a set as rank sees it.
func newCUDARanks(set plan.Ranks, rank int) cudaRanks {
	r := cudaRanks{mask: uint32(set)}
	for i := 1; i < plan.MaxRanks; i++ {
		if peer := (rank + i) % plan.MaxRanks; set.Has(peer) {
			r.order |= uint64(peer) << (4 * r.peers)
			r.peers++
		}
	}
	r.scale = 1<<31/max(r.peers, 1) + 1
	return r
}

type cudaRoute struct{ to, from cudaRanks }

type cudaLink struct{ in, out uintptr }

type cudaCall struct {
	src, dst              uintptr
	bytes                 int64
	own                   uintptr
	rank, ranks           uint32
	chunkBytes, slotBytes uint32
	common                uintptr
	overlap, stagger      uint32
	divisor, ins          uint32
	to, from              uint32
	link                  [plan.MaxRanks]cudaLink

	sendStride, receiveStride  int64
	route                      [2]cudaRoute
	slotsOffset, slots, pinned uint32

	tasks, outs, chunks, stages uint32
	first, align                uint32
	exitFence, prefetchBytes    uint32

	mine         uintptr
	area         [plan.MaxRanks]uintptr
	status       uintptr
	timeoutNS    uint64
	messageBytes int64

	taskBytes  [plan.MaxRanks]int64
	taskChunks [plan.MaxRanks]uint32
}

// firstSlot is slot in kernels/cuda/call.cuh, for the first lane and step 0.
func (c *cudaCall) firstSlot(receiver, sender int) uintptr {
	if sender > receiver {
		sender--
	}
	return c.area[receiver] + uintptr(c.slotsOffset+uint32(sender)*c.slots*c.slotBytes)
}
