package transport

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"yali-bench/internal/engine/topology"
	"yali-bench/ranks"
)

var (
	errNoComm  = errors.New("the communicator did not come from Connect")
	errAborted = errors.New("the communicator was aborted")
	errClosed  = errors.New("the communicator is closed")
)

// A Comm is a set of connected ranks.
type Comm struct {
	site
	engine engine
	ledger ledger
	bridge *bridge // nil where all ranks are in one group

	notices      *notices // nil where all ranks share one log
	stopWatching func()
	preparing    signature // of the call that the engine was last asked for
	recording    *Graph    // nil outside a capture
	raced        map[raceKey]winners
	ramped       bool // a race has brought the device's clocks up

	failure error                  // why calls are refused
	aborted atomic.Bool            // set from any goroutine
	verdict atomic.Pointer[misuse] // the same, and before aborted
}

// Connect picks this rank's device, allocates the scratch and maps that of its
// peers. It fails on every rank or on none.
func Connect(world ranks.Comm, o Options) (*Comm, error) {
	if world == nil {
		return nil, errors.New("there are no ranks to connect")
	}
	c := &Comm{site: site{world: world}, raced: map[raceKey]winners{}, stopWatching: func() {}}
	if err := c.connect(o); err != nil {
		return nil, err
	}
	c.stopWatching = c.watch()
	return c, nil
}

func (c *Comm) connect(o Options) error {
	world := c.world
	if err := o.agree(world); err != nil {
		return err
	}
	place, err := topology.Place(world, topology.Request(o))
	if err != nil {
		return err
	}
	if err := place.NeedsMPI(world); err != nil {
		return err
	}
	c.site = site{world: world, place: place, timeout: cmp.Or(o.Timeout, defaultTimeout), firstBase: o.FirstBase, buffers: newRegistry(place.GPU != nil)}
	c.beforeLoad = func() error {
		s := c.preparing
		s.verb = loading
		return c.meet(s)
	}
	c.layout, err = topology.Request(o).Layout(place.Limits)
	if err := ranks.Agree(world, "lay out the scratch", err); err != nil {
		return err
	}
	if c.group, err = ranks.Split(world, place.Group); err != nil {
		return err
	}
	if c.rank = c.group.Rank(); c.layout.Pinned {
		if c.alone, err = ranks.Split(world, world.Rank()); err != nil {
			return err
		}
	}
	c.ledger = newLedger(c.layout, o.FirstBase)
	open := openHost
	if place.GPU != nil {
		open = openCUDA
	}
	c.engine, err = open(&c.site)
	if err := ranks.Agree(world, "connect", err); err != nil {
		return err
	}
	c.log, err = openLog(&c.site)
	if err := ranks.Agree(world, "connect", err); err != nil {
		return err
	}
	if err := c.openNotices(); err != nil {
		return err
	}
	if place.Groups > 1 {
		c.bridge, err = c.openBridge()
	}
	return err
}

// Stream returns the CUstream that calls are enqueued on, or 0 on the host and after Close.
func (c *Comm) Stream() uintptr {
	if !c.connected() || c.failure == errClosed {
		return 0
	}
	return c.engine.stream()
}

// ScratchBytes returns the memory that this rank holds for all algorithms.
func (c *Comm) ScratchBytes() int64 {
	if !c.connected() {
		return 0
	} else if c.bridge != nil {
		return c.engine.scratchBytes() + c.bridge.scratchBytes
	}
	return c.engine.scratchBytes()
}

// Wait returns when all work on the stream has finished, and every rank of the group
// is known to have made the same calls so far. On the host, a call has finished when it returns.
func (c *Comm) Wait() error {
	if err := c.outsideCapture(); err != nil {
		return err
	}
	if c.place.GPU != nil && c.log.agreed < c.log.count { // while the GPU is busy, this is free
		if _, err := c.compareLogs(); err != nil {
			return c.poison(err)
		}
	}
	if err := c.engine.wait(); err != nil {
		return c.poison(err)
	}
	return c.poison(c.awaitAgreement(c.log.count))
}

func (c *Comm) waitAndMeet(s signature) error {
	if err := c.Wait(); err != nil {
		return err
	}
	return c.meet(s)
}

// Abort makes waits for peers give up, and returns when this rank's device is
// idle or after limit. Any goroutine may call it. A process that is ending early
// calls it first, since killing an MPS client in mid-kernel can hang the others.
func (c *Comm) Abort(limit time.Duration) {
	if c.connected() {
		c.aborted.Store(true)
		c.engine.abort(limit)
	}
}

// Close frees the buffers that are still registered, and the scratch. It comes before
// the world's own Close. After a failure it only drains the device and returns that
// failure: peers may still be using this rank's memory, which goes when the process ends.
func (c *Comm) Close() error {
	if !c.connected() {
		return errNoComm
	} else if c.failure == errClosed {
		return nil
	}
	if err := c.waitAndMeet(signature{verb: closing}); err != nil {
		if c.failure != nil {
			c.Abort(time.Second)
		}
		return err
	}
	c.stopWatching()
	if err := c.release(); err != nil {
		c.failure = fmt.Errorf("close: %w", err)
		return c.failure
	}
	c.failure = errClosed
	return nil
}

func (c *Comm) release() error {
	var steps []func() error
	for _, b := range c.buffers.all {
		steps = append(steps, b.release)
	}
	if c.bridge != nil {
		steps = append(steps, c.bridge.close)
	}
	if c.notices != nil {
		steps = append(steps, c.notices.close)
	}
	if steps = append(steps, c.engine.close, c.log.close); c.alone != nil {
		steps = append(steps, c.alone.Close)
	}
	for _, step := range append(steps, c.group.Close) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Comm) connected() bool { return c != nil && c.engine != nil }

func (c *Comm) usable() error {
	if !c.connected() {
		return errNoComm
	} else if c.failure == nil && c.aborted.Load() {
		return c.fail(errAborted)
	}
	return c.failure
}
