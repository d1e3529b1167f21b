package bench

import (
	"slices"

	"yali-bench/internal/plan"
	"yali-bench/mpi"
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

func (o ours) requests(bytes int64) ([]plan.Request, error) {
	b := o.b
	wanted := b.request(o.name, bytes)
	if o.name != Auto {
		return []plan.Request{wanted}, nil
	}
	candidates := b.layout.Candidates(wanted)
	if b.place.Groups == 1 {
		return candidates, nil
	}
	// Groups may differ in size and so in their plans. They share only the algorithm.
	byRank, err := mpi.Gather(b.world, "agree on auto's candidates", candidates)
	if err != nil {
		return nil, err
	}
	var common []plan.Request
	for _, algo := range plan.Algos {
		if slices.ContainsFunc(slices.Concat(byRank...), func(r plan.Request) bool { return r.Algo == algo }) {
			common = append(common, b.request(algo, bytes))
		}
	}
	return common, nil
}

func (o ours) methods(c Case) ([]method, error) {
	requests, err := o.requests(c.Bytes)
	if err != nil {
		return nil, err
	}
	var (
		methods []method
		plans   []plan.Plan
	)
	for _, r := range requests {
		p, err := o.b.layout.Plan(r)
		if err != nil {
			return nil, usagef("%w", err)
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
		call: b.faults.skipping(call.AllReduce), pool: b.pool, count: c.count(), kind: ourReduction,
		graph: b.cfg.Graph > 0, waits: b.place.Groups > 1,
	}
	if o.name == Auto {
		m.label = r.Algo
	}
	if b.place.Groups == 1 {
		m.lanes, m.delivery = p.Lanes, p.Delivery
	}
	return m, nil
}
