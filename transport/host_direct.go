package transport

import (
	"yali-bench/internal/fault"
	"yali-bench/internal/plan"
	"yali-bench/kernels"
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
	loop   kernels.Loop
	lo, hi int64 // this rank's share
}

func newDirectCall(call hostCall) *directCall {
	c := &directCall{hostCall: call, loop: call.reduce}
	c.lo, c.hi = plan.Share(c.plan.Bytes, c.me, c.ranks)
	switch c.plan.Part {
	case plan.Scatter:
		c.dsts = c.dsts[:1]
	case plan.Gather:
		c.srcs, c.loop = c.srcs[:1], c.copy
	}
	return c
}

func (c *directCall) run(dst, src uintptr) error {
	for lane := range c.plan.Lanes {
		if err := c.aim(c.dsts, dst); err != nil {
			return err
		}
		if err := c.aim(c.srcs, src); err != nil {
			return err
		}
		c.base[lane]++
		if err := c.handshake(c.direct[lane].entry, waitEntry, lane); err != nil {
			return err
		}
		if err := c.doShare(lane); err != nil {
			return err
		}
		if err := c.handshake(c.direct[lane].exit, waitExit, lane); err != nil {
			return err
		}
	}
	return nil
}

// aim points addrs at the start of every rank's copy of a buffer, or if there is
// room for one, at this rank's.
func (c *directCall) aim(addrs []uintptr, mine uintptr) error {
	region, offset, err := c.buffers.locate(mine, c.plan.Bytes)
	if err != nil {
		return err
	}
	if addrs[0] = mine; len(addrs) == c.ranks {
		for rank := range addrs {
			addrs[rank] = region.Addr(rank) + offset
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

// doShare does a lane's chunks of this rank's share, in one pass for all outputs.
func (c *directCall) doShare(lane int) error {
	if fault.Enabled && c.faults.staleSlot {
		return nil
	}
	cold := 0
	if c.cold {
		cold = len(c.dsts)
	}
	chunk, aimed := c.plan.ChunkBytes, int64(0)
	for at := c.lo + int64(lane)*chunk; at < c.hi; at += int64(c.plan.Lanes) * chunk {
		if c.aborted.Load() {
			return errAborted
		}
		advance(c.dsts, at-aimed)
		advance(c.srcs, at-aimed)
		aimed = at
		c.loop(c.dsts, c.srcs, min(chunk, c.hi-at), cold)
	}
	return nil
}

func advance(addrs []uintptr, bytes int64) {
	for i := range addrs {
		addrs[i] += uintptr(bytes)
	}
}
