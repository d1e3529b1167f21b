package transport

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"yali-bench/internal/fault"
	"yali-bench/internal/hostloop"
	"yali-bench/internal/mem"
	"yali-bench/internal/plan"
	"yali-bench/ipc"
	"yali-bench/kernels"
)

// A hostEngine runs the algorithms on the calling thread, over shared memory.
type hostEngine struct {
	*site
	me, ranks int
	peers     []int // the other ranks, from the next one round

	scratch *ipc.Region
	bytes   int64               // of scratch
	base    map[string][]uint64 // by algorithm, then lane: the last step taken
	ring    []ringLane
	packet  []packetLane
	direct  []directLane

	aborted atomic.Bool
	faults  hostFaults
}

// lineGap keeps what one rank writes off the pair of cache lines that a CPU
// fetches for another.
const lineGap = 128

func openHost(s *site) (engine, error) {
	e := &hostEngine{site: s, me: s.group.Rank(), ranks: s.group.Size(), base: map[string][]uint64{}}
	for i := 1; i < e.ranks; i++ {
		e.peers = append(e.peers, (e.me+i)%e.ranks)
	}
	for algo, area := range s.layout.Areas {
		e.base[algo] = slices.Repeat([]uint64{s.firstBase}, area.Lanes)
	}
	ring, packet, direct := s.layout.Areas[plan.Ring], s.layout.Areas[plan.Packet], s.layout.Areas[plan.Direct]
	packetAt := int64(ring.Lanes*len(e.peers)) * linkBytes(ring)
	directAt := packetAt + int64(packet.Lanes*packet.Slots)*outboxBytes(packet)
	e.bytes = directAt + int64(direct.Lanes)*directLaneBytes
	var err error
	if e.scratch, err = ipc.Share(s.group, ipc.Host, e.bytes); err != nil {
		return nil, err
	}
	// Connect ends with all ranks meeting, so no peer sees a flag before it is set.
	e.ring, e.packet, e.direct = e.ringLanes(ring), e.packetLanes(packet, packetAt), e.directLanes(direct, directAt)
	if fault.Enabled {
		e.faults = lookUpHostFaults(e.me, e.ranks)
	}
	return e, nil
}

// at returns an address in rank's scratch.
func (e *hostEngine) at(rank int, offset int64) uintptr {
	return e.scratch.Addr(rank) + uintptr(offset)
}

// flag returns a flag in rank's scratch. Its owner sets it to the first base.
func (e *hostEngine) flag(rank int, offset int64) *hostFlag {
	f := mem.At[hostFlag](e.at(rank, offset))
	if rank == e.me {
		f.publish(e.firstBase)
	}
	return f
}

// A hostCall is what every algorithm keeps for one prepared call. Its slices are
// there so that a run allocates nothing.
type hostCall struct {
	*hostEngine
	plan         plan.Plan
	base         []uint64 // by lane
	reduce, copy hostloop.Loop
	cold         bool // whether stores to the output bypass the cache
	dsts, srcs   []uintptr
}

// coldBytes is the least output that is written past the cache.
const coldBytes = 4 << 10

func (e *hostEngine) prepare(p plan.Plan, t kernels.Type, op kernels.Op) (runFunc, error) {
	c := hostCall{
		hostEngine: e, plan: p, base: e.base[p.Algo], cold: p.Bytes >= coldBytes,
		reduce: hostloop.New(t, op, e.ranks), copy: hostloop.New(kernels.Uint8, kernels.Sum, 1),
		dsts: make([]uintptr, e.ranks), srcs: make([]uintptr, e.ranks),
	}
	var run runFunc
	switch p.Algo {
	case plan.Ring:
		run = newRingCall(c).run
	case plan.Packet:
		run = (&packetCall{c}).run
	default:
		run = newDirectCall(c).run
	}
	if fault.Enabled {
		run = e.faults.inject(run, p)
	}
	return run, nil
}

// eachChunk is the loop of the ring and of packets: it calls do for the chunks in
// order, each on its lane.
func (c *hostCall) eachChunk(do func(lane int, at uintptr, bytes int64) error) error {
	lane := 0
	for at := int64(0); at < c.plan.Bytes; at += c.plan.ChunkBytes {
		if c.aborted.Load() {
			return errAborted
		}
		if err := do(lane, uintptr(at), min(c.plan.ChunkBytes, c.plan.Bytes-at)); err != nil {
			return err
		}
		if lane++; lane == c.plan.Lanes {
			lane = 0
		}
	}
	return nil
}

// send copies into scratch that a peer will read.
func (c *hostCall) send(dst, src uintptr, bytes int64) {
	if fault.Enabled && c.faults.staleSlot {
		return
	}
	mem.Copy(dst, src, bytes)
}

// write runs loop from srcs into one destination.
func (c *hostCall) write(loop hostloop.Loop, dst uintptr, srcs []uintptr, bytes int64, cold bool) {
	c.dsts[0] = dst
	if cold {
		loop(c.dsts[:1], srcs, bytes, 1)
	} else {
		loop(c.dsts[:1], srcs, bytes, 0)
	}
}

func (e *hostEngine) capture(func() error) (replayer, error) {
	return nil, errors.New("graphs need a GPU, and this communicator is on the host")
}

func (e *hostEngine) wait() error                         { return nil }
func (e *hostEngine) bases(algo string) ([]uint64, error) { return e.base[algo], nil }
func (e *hostEngine) stream() uintptr                     { return 0 }
func (e *hostEngine) scratchBytes() int64                 { return e.bytes }
func (e *hostEngine) abort(time.Duration)                 { e.aborted.Store(true) }
func (e *hostEngine) close() error                        { return e.scratch.Close() }
