package bench

import (
	"yali-bench/internal/stats"
	"yali-bench/results"
)

// Row returns the row of an algorithm at this case, with no figures.
func (c Case) Row(algo, placement string) results.Row {
	return results.Row{
		Collective: c.Name, Algo: algo, Datatype: c.Type.String(), Op: c.Op.String(), Placement: placement, Bytes: c.Bytes, Count: c.count(),
	}
}

// row is collective, and returns the figures of a series that has been checked.
func (s *series) row(placement string) (results.Row, error) {
	row := s.c.Row(s.algo, placement)
	row.Chosen, row.Lanes, row.Delivery, row.LinkBytes = s.label, s.lanes, s.delivery, s.linkBytes
	row.SamplesUS, row.Iters, row.Wrong = s.samplesUS, int(s.calls(s.steps)), s.wrongElements
	stats.Summarize(&row, s.c.Ranks)
	cold, err := s.b.any(!s.cacheWarm())
	if row.CacheWarm = !cold; err == nil && s.b.cfg.Timing == Latency {
		err = s.addPercentiles(&row)
	}
	return row, err
}

// cacheWarm reports whether a buffer is still in the cache when its turn comes again.
func (t *trial) cacheWarm() bool {
	touched := t.rotation.extent() * int64(max(1, t.b.place.Limits.RanksPerGPU))
	if !t.inPlace() {
		touched *= 2
	}
	return touched <= t.b.place.CacheBytes()
}

// Planned returns the rows that measuring every case gives, with no figures.
func (b *Bench) Planned() (rows []results.Row) {
	for _, c := range b.cases {
		for _, placement := range b.cfg.Placements {
			for _, e := range b.entrants {
				rows = append(rows, c.Row(e.name, placement))
			}
		}
	}
	return rows
}
