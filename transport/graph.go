package transport

import "errors"

// A Graph is recorded work that can be replayed, with the same pointers.
type Graph struct {
	comm     *Comm
	replayer replayer
	calls    map[*Call]uint64
}

// Capture records what enqueue puts on the stream as a CUDA graph, without
// running it. enqueue must not prepare, register or wait. The host has no graphs,
// and neither have several groups.
func (c *Comm) Capture(enqueue func() error) (*Graph, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if c.bridge != nil {
		return nil, errors.New("a graph cannot hold calls across hosts or groups, which wait for MPI")
	}
	c.ledger.settle()
	r, err := c.engine.capture(enqueue)
	calls := c.ledger.withdraw()
	if err != nil {
		return nil, err
	}
	return &Graph{c, r, calls}, nil
}

// Launch enqueues one replay.
func (g *Graph) Launch() error {
	c := g.comm
	if err := c.usable(); err != nil {
		return err
	}
	if g.replayer == nil {
		return errors.New("the graph was freed")
	}
	for k, times := range g.calls {
		c.ledger.add(k, times)
	}
	return c.poison(g.replayer.replay())
}

// Free releases the graph. Replays that are enqueued still run.
func (g *Graph) Free() error {
	r := g.replayer
	if g.replayer = nil; r == nil {
		return nil
	}
	return r.free()
}
