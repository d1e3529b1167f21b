package transport

import "yali-bench/internal/plan"

// An outbox holds one rank's packet, which every peer reads.
//
// A lane alternates between two, and needs neither credit nor barrier: a peer's
// packet for one step says that it has finished reading ours of the step before.
type outbox struct {
	seq         *hostFlag
	short, long uintptr // where a payload goes, by its length
}

// A packetLane holds every rank's outbox for even steps, and for odd ones.
type packetLane [2][]outbox

// A short payload lies right behind the sequence word, so that it arrives with
// it. A long one starts on a cache line.
const (
	shortAt    = 8
	longAt     = 3 * lineGap
	shortBytes = longAt - shortAt
)

func outboxBytes(area plan.Area) int64 { return longAt + area.SlotBytes }

func (e *hostEngine) packetLanes(area plan.Area, offset int64) []packetLane {
	lanes := make([]packetLane, area.Lanes)
	for i := range lanes {
		for parity := range lanes[i] {
			for rank := range e.ranks {
				box := outbox{e.flag(rank, offset), e.at(rank, offset+shortAt), e.at(rank, offset+longAt)}
				if e.ranks == 2 && parity == 1 {
					// A pair takes turns in the same two places. Each then writes
					// the lines that it has just read, which are in its own cache.
					box.long = lanes[i][0][1-rank].long
				}
				lanes[i][parity] = append(lanes[i][parity], box)
			}
			offset += outboxBytes(area)
		}
	}
	return lanes
}

func (b *outbox) payload(bytes int64) uintptr {
	if bytes <= shortBytes {
		return b.short
	}
	return b.long
}

type packetCall struct{ hostCall }

func (c *packetCall) run(dst, src uintptr) error {
	return c.eachChunk(func(lane int, at uintptr, bytes int64) error { return c.step(lane, dst+at, src+at, bytes) })
}

func (c *packetCall) step(lane int, dst, src uintptr, bytes int64) error {
	c.base[lane]++
	seq := c.base[lane]
	boxes := c.packet[lane][seq&1]

	c.send(boxes[c.me].payload(bytes), src, bytes)
	boxes[c.me].seq.publish(seq)
	c.srcs[c.me] = src
	for _, peer := range c.peers {
		c.srcs[peer] = boxes[peer].payload(bytes)
		if err := c.await(boxes[peer].seq, seq, waitPacket, peer, lane); err != nil {
			return err
		}
	}
	if bytes <= shortBytes {
		// The peers are done with the other outbox. Take its lines back while reducing.
		claim(c.packet[lane][^seq&1][c.me].short-shortAt, shortAt+bytes)
	}
	c.write(c.reduce, dst, c.srcs, bytes, c.cold)
	return nil
}
