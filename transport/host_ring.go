package transport

import "yali-bench/internal/plan"

// A link carries one lane's data from a sender to a receiver, in whose scratch it
// lies.
type link struct {
	ready  *hostFlag  // the last step that the sender has filled
	credit *hostFlag  // the last step that the receiver has finished reading
	slots  [2]uintptr // on even laps, and on odd ones
}

// A ringLane holds, by peer, the links to it and from it.
type ringLane []struct{ out, in link }

func linkBytes(area plan.Area) int64 { return 2*lineGap + int64(area.Slots)*area.SlotBytes }

func (e *hostEngine) ringLanes(area plan.Area) []ringLane {
	lanes := make([]ringLane, area.Lanes)
	for i := range lanes {
		between := func(sender, receiver int) link {
			nth := (sender - receiver - 1 + e.ranks) % e.ranks
			offset := int64(i*len(e.peers)+nth) * linkBytes(area)
			slots := e.at(receiver, offset+2*lineGap)
			return link{e.flag(receiver, offset), e.flag(receiver, offset+lineGap), [2]uintptr{slots, slots}}
		}
		lanes[i] = make(ringLane, e.ranks)
		for _, peer := range e.peers {
			out, in := between(e.me, peer), between(peer, e.me)
			if area.Slots > 1 {
				// On odd laps a pair trades slots. A sender then fills a slot that it
				// read itself a lap ago, whose lines are in its own cache. Between
				// cores that share no cache, that halves the traffic.
				out.slots[1], in.slots[1] = in.slots[0], out.slots[0]
			}
			lanes[i][peer].out, lanes[i][peer].in = out, in
		}
	}
	return lanes
}

// A span is part of a chunk.
type span struct {
	at    uintptr
	bytes int64
}

// A ringStep says what one step moves, by rank. With reduce set, the peers' slots
// and this rank's input make the span that it receives from itself. Otherwise
// the step gathers: it sends from the output, and copies the slots into that.
type ringStep struct {
	send, receive []span
	reduce        bool
	cold          bool
}

type ringCall struct {
	hostCall
	slots      uint64
	slotBytes  uintptr
	full, last []ringStep // for a chunk of ChunkBytes, and for a shorter one
}

func newRingCall(call hostCall) *ringCall {
	area := call.layout.Areas[plan.Ring]
	c := &ringCall{hostCall: call, slots: uint64(area.Slots), slotBytes: uintptr(area.SlotBytes)}
	c.full, c.last = c.stepsFor(c.plan.ChunkBytes), c.stepsFor(c.plan.Bytes%c.plan.ChunkBytes)
	return c
}

// stepsFor returns the steps of a chunk. Two ranks swap all of it and both reduce;
// more do a reduce-scatter and then an all-gather.
func (c *ringCall) stepsFor(bytes int64) []ringStep {
	whole, shares, mine := make([]span, c.ranks), make([]span, c.ranks), make([]span, c.ranks)
	for rank := range c.ranks {
		lo, hi := plan.Share(bytes, rank, c.ranks)
		whole[rank], shares[rank] = span{0, bytes}, span{uintptr(lo), hi - lo}
	}
	if c.plan.StepsPerChunk == 1 {
		return []ringStep{{send: whole, receive: whole, reduce: true, cold: c.cold}}
	}
	for rank := range mine {
		mine[rank] = shares[c.me]
	}
	return []ringStep{{send: shares, receive: mine, reduce: true}, {send: mine, receive: shares, cold: c.cold}}
}

func (c *ringCall) run(dst, src uintptr) error {
	return c.eachChunk(func(lane int, at uintptr, bytes int64) error {
		steps, from := c.full, src+at
		if bytes < c.plan.ChunkBytes {
			steps = c.last
		}
		for i := range steps {
			if err := c.step(lane, &steps[i], dst+at, from); err != nil {
				return err
			}
			from = dst + at
		}
		return nil
	})
}

// step is the protocol.
func (c *ringCall) step(lane int, s *ringStep, dst, src uintptr) error {
	c.base[lane]++
	seq, links := c.base[lane], c.ring[lane]
	slot, lap := uintptr(seq&(c.slots-1))*c.slotBytes, min(seq&c.slots, 1)

	for _, peer := range c.peers {
		out, part := &links[peer].out, s.send[peer]
		// Wait for credit, send, publish.
		if err := c.await(out.credit, seq-c.slots, waitCredit, peer, lane); err != nil {
			return err
		}
		c.send(out.slots[lap]+slot, src+part.at, part.bytes)
		out.ready.publish(seq)
	}
	for _, peer := range c.peers {
		// Wait.
		if err := c.await(links[peer].in.ready, seq, waitSlot, peer, lane); err != nil {
			return err
		}
		c.srcs[peer] = links[peer].in.slots[lap] + slot
	}
	// Reduce, return credit.
	c.consume(s, dst, src)
	for _, peer := range c.peers {
		links[peer].in.credit.publish(seq)
	}
	return nil
}

// consume reduces or gathers the slots in srcs.
func (c *ringCall) consume(s *ringStep, dst, src uintptr) {
	if s.reduce {
		part := s.receive[c.me]
		c.srcs[c.me] = src + part.at
		c.write(c.reduce, dst+part.at, c.srcs, part.bytes, s.cold)
		return
	}
	for _, peer := range c.peers {
		part := s.receive[peer]
		c.write(c.copy, dst+part.at, c.srcs[peer:peer+1], part.bytes, s.cold)
	}
}
