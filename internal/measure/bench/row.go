package bench

import (
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/stats"
	"yali-bench/ranks"
	"yali-bench/results"
)

// Row returns the row of an algorithm at this case, with no figures.
func (c Case) Row(algo, placement string) results.Row {
	row := results.Row{Collective: c.Name, Algo: algo, Datatype: c.Type.String(), Op: "none", Placement: placement, Bytes: c.Size(), Count: c.count()}
	if c.Reduces {
		row.Op = c.Op.String()
	}
	if c.Rooted {
		row.Root = new(c.Root)
	}
	if c.Weight.Calls > 0 {
		row.Job = &c.Weight
	}
	return row
}

// Planned returns the rows that measuring every case gives, with no figures.
func (b *Bench) Planned() (rows []results.Row) {
	for _, c := range b.cases {
		for _, placement := range b.cfg.placementsOf(c.Collective) {
			for _, e := range b.lineup {
				if e.takes(c) {
					rows = append(rows, c.Row(e.name, placement))
				}
			}
		}
	}
	return rows
}

// row is collective, and returns the figures of a series of c that has been checked.
// What parts may do differently is told of the first.
func (s *series) row(c Case) (results.Row, error) {
	type way struct {
		Label, Delivery string
		Lanes, Iters    int
		LinkBytes       *int64
		Cold            bool
	}
	byRank, err := ranks.Gather(s.b.world, s.what, way{s.label, s.delivery, s.lanes, int(s.count(s.steps)), s.linkBytes, !s.cacheWarm()})
	if err != nil {
		return results.Row{}, err
	}
	row, first := c.Row(s.algo, s.c.placement), byRank[0]
	row.Chosen, row.Lanes, row.Delivery, row.LinkBytes, row.Iters = first.Label, first.Lanes, first.Delivery, first.LinkBytes, first.Iters
	row.CacheWarm = !slices.ContainsFunc(byRank, func(w way) bool { return w.Cold })
	row.SamplesUS, row.Wrong = s.each(s.average()), s.wrongElements
	stats.Summarize(&row, c.Ranks)
	s.addOwnTimes(&row)
	if s.b.cfg.Timing == Latency {
		err = s.addPercentiles(&row)
	} else if s.b.cfg.PerIteration {
		addIterations(&row, s.iterationsUS)
	}
	return row, err
}

// average returns how the ranks' times combine. In the limit of a rooted collective
// some ranks have nothing to do, which says nothing of how fast the call could be.
func (t *candidate) average() func(byRank []float64) float64 {
	if t.kind == plainCopy && t.c.Rooted {
		return averages["max"]
	}
	return averages[t.b.cfg.Average]
}

func (s *series) each(figure func(byRank []float64) float64) []float64 {
	return lists.Map(s.samplesUS, figure)
}

// addOwnTimes sets each rank's median, and each part's.
func (s *series) addOwnTimes(row *results.Row) {
	for rank := range s.b.world.Size() {
		row.RanksUS = append(row.RanksUS, stats.Middle(s.each(func(byRank []float64) float64 { return byRank[rank] })))
	}
	if slices.Contains(row.RanksUS, 0) {
		row.RanksUS = nil
	}
	for index := 0; s.b.isSplit() && index < len(s.b.parts); index++ {
		row.PartsUS = append(row.PartsUS, stats.Middle(s.each(func(byRank []float64) float64 { return s.average()(lists.Pick(byRank, s.b.parts[index])) })))
	}
}

// cacheWarm reports whether a buffer is still in the cache when its turn comes again.
func (t *candidate) cacheWarm() bool {
	buffers := 1.0
	if !t.inPlace {
		in, out := t.shape.Buffers()
		buffers = float64(in+out) / float64(t.shape.Bytes)
	}
	return buffers*float64(t.rotation.Extent()*int64(max(1, t.b.place.Limits.RanksPerGPU))) <= float64(t.b.whole.CacheBytes())
}
