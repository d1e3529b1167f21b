package bench

import (
	"slices"

	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
	"yali-bench/transport"
)

// ours is one of the transport's algorithms, or Auto.
type ours struct {
	stateless
	b    *Bench
	name string
}

// request returns the user's settings for one call of algo.
func (b *Bench) request(algo string, bytes int64) plan.Request {
	r := plan.Request{Algo: algo, Bytes: bytes, Lanes: b.cfg.Transport.Lanes, Delivery: b.cfg.Delivery}
	if area, ok := b.layout.Areas[algo]; ok {
		r.Lanes = min(r.Lanes, area.Lanes)
	}
	return r
}

func (o ours) requests(bytes int64) (all []plan.Request) {
	b := o.b
	switch wanted := b.request(o.name, bytes); {
	case o.name != Auto:
		return []plan.Request{wanted}
	case b.place.Groups == 1:
		return b.layout.Candidates(wanted)
	}
	// Groups may differ in size and so in their plans. They share only the algorithm.
	for _, algo := range b.across().Candidates(bytes) {
		if !b.lacks(algo) {
			all = append(all, b.request(algo, bytes))
		}
	}
	return all
}

// across is for a run with several groups.
func (b *Bench) across() plan.Across {
	return plan.NewAcross(b.place.GroupOf, b.world.Rank(), b.layout.Limits)
}

func (o ours) methods(c Case) ([]method, error) {
	var (
		methods []method
		plans   []plan.Plan
	)
	for _, r := range o.requests(c.Bytes) {
		p, err := o.b.layout.Plan(r)
		if err != nil {
			return nil, exit.Usagef("%w", err)
		}
		if slices.Contains(plans, p) {
			continue
		}
		m, err := o.method(c, r, p)
		if err != nil {
			return nil, err
		}
		methods, plans = append(methods, m), append(plans, p)
	}
	return methods, nil
}

func (o ours) method(c Case, r plan.Request, p plan.Plan) (method, error) {
	b := o.b
	call, err := b.comm.Prepare(transport.Spec{Algo: r.Algo, Type: c.Type, Op: c.Op, Count: c.count(), Lanes: r.Lanes, Delivery: r.Delivery})
	if err != nil {
		return method{}, err
	}
	m := method{
		call: b.faults.announcing(c, b.faults.skipping(call.AllReduce)), pool: b.pool, count: c.count(), kind: ourReduction,
		graph: b.cfg.Graph > 0, waits: b.place.Groups > 1,
	}
	if o.name == Auto {
		m.label = r.Algo
	}
	if b.place.Groups == 1 {
		m.lanes, m.delivery = p.Lanes, p.Delivery
	} else {
		m.linkBytes = new(call.LinkBytes())
	}
	return m, nil
}
