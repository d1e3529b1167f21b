package transport

import (
	"yali-bench/internal/mem"
	"yali-bench/internal/plan"
)

// outboxes hold one rank's packets on a lane, where its receivers read them. Step seq
// uses the header seq % Slots, which is a flag with room for a short payload right
// behind it, so that both arrive together.
type outboxes struct {
	headers uintptr
	long    uintptr // a place for a long payload to go with each header
	// Where every rank hears every other, none gets ahead, and long payloads alternate
	// between two places, which stay in the cache.
	alternate [2]uintptr
}

// A packetLane holds each rank's outboxes.
type packetLane []outboxes

const (
	headerBytes = 3 * lineGap
	shortBytes  = headerBytes - flagBytes
)

func outboxBytes(area plan.Area) int64 {
	return int64(area.Slots)*(headerBytes+area.SlotBytes) + 2*area.SlotBytes
}

func (e *hostEngine) packetLanes(area plan.Area, offset int64) []packetLane {
	lanes, slots := make([]packetLane, area.Lanes), int64(area.Slots)
	for i := range lanes {
		long := offset + slots*headerBytes
		even := long + slots*area.SlotBytes
		for rank := range e.ranks {
			for slot := range slots {
				e.flag(rank, offset+slot*headerBytes)
			}
			odd := e.at(rank, even+area.SlotBytes)
			if e.ranks == 2 {
				// A pair takes turns in the same two places. Each then writes the
				// lines that it has just read, which are in its own cache.
				odd = e.at(1-rank, even)
			}
			lanes[i] = append(lanes[i], outboxes{e.at(rank, offset), e.at(rank, long), [2]uintptr{e.at(rank, even), odd}})
		}
		offset += outboxBytes(area)
	}
	return lanes
}

type packetCall struct {
	stepCall
	slots     uint64
	slotBytes uintptr
}

func newPacketCall(call hostCall) *packetCall {
	area := call.layout.Areas[plan.Packet]
	c := &packetCall{newStepCall(call, call.packetCredits), uint64(area.Slots), uintptr(area.SlotBytes)}
	c.step = c.packetStep
	return c
}

// payloadBytes returns the length of a packet: one piece for all, or one for each peer.
func (c *packetCall) payloadBytes(s *hostStep) int64 {
	if s.alike {
		return s.room
	}
	return s.room * int64(len(c.peers))
}

func (c *packetCall) header(b *outboxes, seq uint64) uintptr {
	return b.headers + uintptr(seq&(c.slots-1))*headerBytes
}

// payload returns where a packet's payload is, and how many steps ago that place can
// have been used last.
func (c *packetCall) payload(b *outboxes, s *hostStep, seq uint64, bytes int64) (addr uintptr, period uint64) {
	switch {
	case bytes <= shortBytes:
		return c.header(b, seq) + flagBytes, c.slots
	case s.everyone:
		return b.alternate[seq&1], 2
	}
	return b.long + uintptr(seq&(c.slots-1))*c.slotBytes, c.slots
}

// packetStep is the protocol.
func (c *packetCall) packetStep(lane int, s *hostStep, dst, src uintptr) error {
	c.base[lane]++
	seq, boxes, bytes := c.base[lane], c.packet[lane], c.payloadBytes(s)

	if len(s.sends) > 0 {
		// Wait for credit, from all who may have read the place. Send, publish.
		payload, period := c.payload(&boxes[c.me], s, seq, bytes)
		for _, peer := range c.peers {
			if err := c.awaitCredit(lane, peer, seq-period); err != nil {
				return err
			}
		}
		if s.alike {
			c.send(payload, src+s.sends[0].at, s.sends[0].bytes)
		} else {
			for _, p := range s.sends {
				c.send(payload+uintptr(int64(c.nth(p.peer, c.me))*s.room), src+p.at, p.bytes)
			}
		}
		mem.At[hostFlag](c.header(&boxes[c.me], seq)).publish(c.stamp(seq))
	}
	c.keep(s, dst, src)
	for i := range s.receives {
		// Wait.
		p := &s.receives[i]
		if err := c.awaitData(mem.At[hostFlag](c.header(&boxes[p.peer], seq)), seq, waitPacket, p.peer, lane); err != nil {
			return err
		}
		payload, _ := c.payload(&boxes[p.peer], s, seq, bytes)
		if !s.alike {
			payload += uintptr(int64(c.nth(c.me, p.peer)) * s.room)
		}
		c.take(s, p, dst, payload)
	}
	if s.everyone && bytes <= shortBytes {
		// The peers are done with the next header. Take its lines back while reducing.
		claim(c.header(&boxes[c.me], seq+1), flagBytes+bytes)
	}
	// Reduce, return credit.
	c.combine(s, dst, src)
	c.returnCredit(lane, seq)
	return nil
}
