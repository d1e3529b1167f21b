package transport

import "yali-bench/internal/plan"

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

type cudaCall struct {
	src, dst            uintptr
	bytes               int64
	mine, own           uintptr
	rank, ranks         uint32
	chunkBytes, overlap uint32
	stagger, pinned     uint32

	slotsOffset       uint32
	slots, slotBytes  uint32
	stages            uint32
	chunks, ins, outs uint32
	divisor           uint32
	common, status    uintptr
	timeoutNS         uint64
	messageBytes      int64

	area, in, out [plan.MaxRanks]uintptr
}
