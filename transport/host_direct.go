package transport

import (
	"slices"

	"yali-bench/internal/base/fault"
	"yali-bench/internal/collective"
	"yali-bench/internal/engine/hostloop"
	"yali-bench/internal/engine/plan"
)

// A directLane holds each rank's flags for the two handshakes. Entry says that a
// rank's input is ready and its output free; exit, that it has done its tasks.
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
	extents *extents
	loop    hostloop.Loop
	// The tasks out of place, and in place.
	apart, inPlace []hostTask
	outs, ins      []uintptr // by rank
}

func newDirectCall(call hostCall) *directCall {
	p := call.plan
	c := &directCall{hostCall: call, extents: newExtents(p), loop: call.copy}
	c.apart = c.tasks(p)
	c.outs, c.ins = make([]uintptr, c.ranks), make([]uintptr, c.ranks)
	if p.Collective == collective.AllReduce { // no rank may write what another has yet to read
		p.Steps = 2
	}
	c.inPlace = c.tasks(p)
	if p.Collective.Reduces && p.Part != plan.Gather {
		c.loop = c.reduce
	}
	c.cold = c.cold && p.Part != plan.Scatter // the next stage reads the share at once
	return c
}

type hostTask struct {
	plan.Task
	sources, destinations []int
}

func (c *directCall) tasks(p plan.Plan) (tasks []hostTask) {
	for _, t := range p.Work(c.me) {
		tasks = append(tasks, hostTask{t, slices.Collect(t.Sources.All()), slices.Collect(t.Destinations.All())})
	}
	return tasks
}

func (c *directCall) run(dst, src uintptr) error {
	if err := c.peerBuffers(c.extents, dst, src, c.outs, c.ins); err != nil {
		return err
	}
	tasks := c.apart
	if c.extents.inPlace(dst, src) {
		tasks = c.inPlace
	}
	for lane := range c.plan.Lanes {
		c.base[lane]++
		if err := c.handshake(c.direct[lane].entry, waitEntry, lane); err != nil {
			return err
		}
		for i := range tasks {
			if err := c.do(&tasks[i], lane); err != nil {
				return err
			}
		}
		if err := c.handshake(c.direct[lane].exit, waitExit, lane); err != nil {
			return err
		}
	}
	return nil
}

func (c *directCall) handshake(flags []*hostFlag, kind waitKind, lane int) error {
	seq := c.base[lane]
	flags[c.me].publish(c.stamp(seq))
	for _, peer := range c.peers {
		if err := c.await(flags[peer], seq, kind, peer, lane); err != nil {
			return err
		}
	}
	return nil
}

// do does a lane's chunks of a task. One pass writes all its destinations.
func (c *directCall) do(t *hostTask, lane int) error {
	first := int64(lane) * c.plan.ChunkBytes
	srcs, dsts := c.srcs[:0], c.dsts[:0]
	for _, rank := range t.sources {
		srcs = append(srcs, c.ins[rank]+uintptr(t.From+first))
	}
	for _, rank := range t.destinations {
		if dst := c.outs[rank] + uintptr(t.At+first); len(srcs) > 1 || dst != srcs[0] {
			dsts = append(dsts, dst)
		}
	}
	if len(dsts) == 0 || fault.Enabled && c.faults.staleSlot {
		return nil
	}
	cold := 0
	if c.cold {
		cold = len(dsts)
	}
	stride := int64(c.plan.Lanes) * c.plan.ChunkBytes
	for rest := t.Bytes - first; rest > 0; rest -= stride {
		if c.aborted.Load() {
			return errAborted
		}
		c.loop(dsts, srcs, min(c.plan.ChunkBytes, rest), cold)
		advance(dsts, stride)
		advance(srcs, stride)
	}
	return nil
}

func advance(addrs []uintptr, bytes int64) {
	for i := range addrs {
		addrs[i] += uintptr(bytes)
	}
}
