package plan

import (
	"cmp"

	"yali-bench/internal/mem"
)

// On the host one thread runs all of a rank's lanes, so one lane is the default.
const (
	hostSlots     = 4
	hostSlotBytes = 64 << 10
	// A pair has room in its caches for longer steps, which matter most where its
	// cores share no cache.
	hostPairSlots     = 2
	hostPairSlotBytes = 256 << 10

	hostPacketBytes = 32 << 10
	// hostPacketScratch bounds the packet buffers of all lanes.
	hostPacketScratch = 8 << 20
	// hostDirectBytes is the work between two looks at the abort flag.
	hostDirectBytes = 256 << 10
	// hostPacketReach is the most that auto lets one rank read as packets.
	hostPacketReach = 1 << 20
)

func hostAreas(l Limits, want Area) (map[string]Area, error) {
	lanes := cmp.Or(want.Lanes, 1)
	ring := Area{lanes, cmp.Or(want.Slots, hostSlots), hostSlotBytes}
	if l.Ranks == 2 {
		ring = Area{lanes, cmp.Or(want.Slots, hostPairSlots), hostPairSlotBytes}
	}
	for ring.SlotBytes > SlotAlign && ring.Bytes(l.Ranks) > MaxRingBytes {
		ring.SlotBytes /= 2
	}
	ring.SlotBytes = cmp.Or(want.SlotBytes, ring.SlotBytes)
	packetBytes := min(hostPacketBytes, hostPacketScratch/2/int64(lanes)) &^ (SlotAlign - 1)
	return map[string]Area{Ring: ring, Packet: {lanes, 2, packetBytes}, Direct: {Lanes: lanes}}, nil
}

func (l Layout) planHost(r Request, area Area) Plan {
	p := r.plan(l.Ranks, l.usualSteps(r))
	p.ChunkBytes, p.StepsPerChunk = area.SlotBytes, 1
	cut := r.Bytes
	switch {
	case r.Algo == Direct:
		cut, p.ChunkBytes, p.StepsPerChunk = ShareBytes(r.Bytes, l.Ranks), hostDirectBytes, 0
	case r.Algo == Ring && l.Ranks > 2:
		// Each rank's share of a chunk fills a slot: in to be reduced, then out.
		p.ChunkBytes, p.StepsPerChunk = area.SlotBytes*int64(l.Ranks), 2
	}
	p.Chunks = mem.CeilDiv(cut, p.ChunkBytes)
	p.Lanes = int(min(p.Chunks, int64(cmp.Or(r.Lanes, area.Lanes))))
	return p
}

func (l Layout) candidatesHost(r Request) []Request {
	var all []Request
	for _, r.Algo = range Algos {
		if r.Algo != Packet || r.Bytes <= hostPacketReach/int64(l.Ranks) {
			all = append(all, r)
		}
	}
	return all
}
