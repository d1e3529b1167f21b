package transport

import "yali-bench/internal/plan"

// An outbox is a sequence word and the payload behind it. Its owner writes it,
// and every peer reads it.
//
// A lane alternates between two, and needs neither credit nor barrier: a peer's
// packet for one step says that it has finished reading ours of the step before.
type outbox struct {
	seq  *hostFlag
	addr uintptr // of the sequence word
}

// A packetLane holds every rank's outbox for even steps, and for odd ones.
type packetLane [2][]outbox

// A payload that fits shares the sequence word's cache line, and arrives with it.
const (
	inlineAt    = 8
	inlineBytes = 64 - inlineAt
)

func outboxBytes(area plan.Area) int64 { return lineGap + area.SlotBytes }

func (e *hostEngine) packetLanes(area plan.Area, offset int64) []packetLane {
	lanes := make([]packetLane, area.Lanes)
	for i := range lanes {
		for parity := range lanes[i] {
			for rank := range e.ranks {
				lanes[i][parity] = append(lanes[i][parity], outbox{e.flag(rank, offset), e.at(rank, offset)})
			}
			offset += outboxBytes(area)
		}
	}
	return lanes
}

type packetCall struct{ hostCall }

func (c *packetCall) run(dst, src uintptr) error {
	return c.eachChunk(func(lane int, at uintptr, bytes int64) error { return c.step(lane, dst+at, src+at, bytes) })
}

func (c *packetCall) step(lane int, dst, src uintptr, bytes int64) error {
	c.base[lane]++
	seq := c.base[lane]
	boxes := c.packet[lane][seq&1]
	payload := uintptr(lineGap)
	if bytes <= inlineBytes {
		payload = inlineAt
	}

	c.send(boxes[c.me].addr+payload, src, bytes)
	boxes[c.me].seq.publish(seq)
	for _, peer := range c.peers {
		if err := c.await(boxes[peer].seq, seq, waitPacket, peer, lane); err != nil {
			return err
		}
		c.srcs[peer] = boxes[peer].addr + payload
	}
	c.srcs[c.me] = src
	c.write(c.reduce, dst, c.srcs, bytes, c.cold)
	return nil
}
