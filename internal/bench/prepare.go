package bench

import (
	"cmp"
	"fmt"

	"yali-bench/internal/race"
)

// limitGraphIters is the length of the limit's graphs where -G gives none.
const limitGraphIters = 100

// prepare returns each algorithm's trials, with inputs in their buffers. It
// loads all our kernels while none is running.
func (b *Bench) prepare(c Case, placement string) (fields [][]*trial, _ error) {
	defer b.phase("prepare")()
	stocked := map[*pool]bool{}
	for _, e := range b.entrants {
		unsupported, err := b.any(e.supports(c.Type, c.Op) != nil)
		if err != nil {
			return nil, err
		} else if unsupported {
			continue
		}
		methods, err := e.methods(c)
		trials := make([]*trial, len(methods))
		for i, m := range methods {
			trials[i] = b.newTrial(e.name, m, c, placement)
			if !stocked[m.pool] {
				stocked[m.pool], err = true, cmp.Or(err, b.checker.stock(trials[i]))
			}
		}
		if err := b.world.Agree(fmt.Sprintf("prepare %s for %v", e.name, c), cmp.Or(err, b.comm.Wait())); err != nil {
			return nil, err
		}
		fields = append(fields, trials)
	}
	return fields, nil
}

func (b *Bench) newTrial(algo string, m method, c Case, placement string) *trial {
	t := &trial{method: m, b: b, algo: algo, c: c, what: fmt.Sprintf("%s on %v", algo, c), cursor: &m.pool.cursor, iters: 1}
	t.rotation = m.pool.rotation(m.count, int64(c.Type.Size()))
	if placement == InPlace && m.kind != plainCopy {
		t.rotation.src = t.rotation.dst
	}
	// A graph freezes its pointers. Under -G, what cannot be captured keeps to the
	// same ones, so that all algorithms meet the same cache.
	if m.graph || b.cfg.Graph > 0 {
		iters := b.graphIters(c.Bytes)
		t.rotation.slots, t.cursor = min(t.rotation.slots, iters*int64(b.cfg.AggIters)), new(int64)
		if m.graph {
			t.iters = iters
		}
	}
	return t
}

// graphIters returns the iterations in a graph.
func (b *Bench) graphIters(bytes int64) int64 {
	switch cfg := b.cfg; {
	case cfg.Timing == Latency:
		return 1
	case cfg.Graph == 0:
		return int64(max(1, limitGraphIters/cfg.AggIters))
	case cfg.Iters > 0:
		return int64(cfg.Iters)
	default:
		return race.GraphCalls(bytes, int64(cfg.Graph))
	}
}
