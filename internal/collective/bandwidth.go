package collective

// Both bandwidths are in 10⁹ bytes a second.

// AlgBW returns the algorithm bandwidth of a call that takes us microseconds.
func AlgBW(bytes int64, us float64) float64 { return float64(bytes) / us / 1e3 }

// BusBW returns the bus bandwidth. It is nil if ranks is 0, for unknown, and for a
// nil collective, as Find gives for a name from a later release.
func (c *Collective) BusBW(algBW float64, ranks int) *float64 {
	if c == nil || ranks < 1 {
		return nil
	}
	return new(algBW * c.BusFactor(ranks))
}

// BusFactor is the share of a size that the busiest link must carry. It is 0 for no ranks.
func (c *Collective) BusFactor(ranks int) float64 {
	if ranks < 1 {
		return 0
	}
	return c.busFactor(float64(ranks))
}
