package transport

import (
	"yali-bench/internal/fault"
	"yali-bench/internal/hostloop"
	"yali-bench/internal/plan"
)

// A directLane holds each rank's flags for the two handshakes. Entry says that a
// rank's input is ready and its output free; exit, that it has done its share.
type directLane struct{ entry, exit []*hostFlag }

const directLaneBytes = 2 * lineGap

func (e *hostEngine) directLanes(area plan.Area, offset int64) []directLane {
	lanes := make([]directLane, area.Lanes)
	for i := range lanes {
		for rank := range e.ranks {
			lanes[i].entry = append(lanes[i].entry, e.flag(rank, offset))
			lanes[i].exit = append(lanes[i].exit, e.flag(rank, offset+lineGap))
		}
		offset += directLaneBytes
	}
	return lanes
}

type directCall struct {
	hostCall
	loop   hostloop.Loop
	lo, hi int64 // this rank's share
}

func newDirectCall(call hostCall) *directCall {
	c := &directCall{hostCall: call, loop: call.reduce}
	c.lo, c.hi = plan.Share(c.plan.Bytes, c.me, c.ranks)
	switch c.plan.Part {
	case plan.Scatter:
		c.dsts, c.cold = c.dsts[:1], false // the next stage reads the share at once
	case plan.Gather:
		c.srcs, c.loop = c.srcs[:1], c.copy
	}
	return c
}

func (c *directCall) run(dst, src uintptr) error {
	for lane := range c.plan.Lanes {
		first := c.lo + int64(lane)*c.plan.ChunkBytes
		if err := c.aim(c.dsts, dst, c.plan.Bytes, first); err != nil {
			return err
		}
		if err := c.aim(c.srcs, src, c.plan.Bytes, first); err != nil {
			return err
		}
		c.base[lane]++
		if err := c.handshake(c.direct[lane].entry, waitEntry, lane); err != nil {
			return err
		}
		if err := c.doShare(c.hi - first); err != nil {
			return err
		}
		if err := c.handshake(c.direct[lane].exit, waitExit, lane); err != nil {
			return err
		}
	}
	return nil
}

func (c *directCall) handshake(flags []*hostFlag, kind waitKind, lane int) error {
	seq := c.base[lane]
	flags[c.me].publish(seq)
	for _, peer := range c.peers {
		if err := c.await(flags[peer], seq, kind, peer, lane); err != nil {
			return err
		}
	}
	return nil
}

// doShare does a lane's chunks of the rest of this rank's share, from where dsts
// and srcs point. One pass writes all the outputs.
func (c *directCall) doShare(rest int64) error {
	if fault.Enabled && c.faults.staleSlot {
		return nil
	}
	cold := 0
	if c.cold {
		cold = len(c.dsts)
	}
	for stride := int64(c.plan.Lanes) * c.plan.ChunkBytes; rest > 0; rest -= stride {
		if c.aborted.Load() {
			return errAborted
		}
		c.loop(c.dsts, c.srcs, min(c.plan.ChunkBytes, rest), cold)
		advance(c.dsts, stride)
		advance(c.srcs, stride)
	}
	return nil
}

func advance(addrs []uintptr, bytes int64) {
	for i := range addrs {
		addrs[i] += uintptr(bytes)
	}
}
