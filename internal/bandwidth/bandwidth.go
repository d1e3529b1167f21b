// Package bandwidth defines all-reduce's two bandwidths, for those who measure and
// those who read. Both are in 10⁹ bytes a second.
package bandwidth

// Alg returns the algorithm bandwidth of a call that takes us microseconds.
func Alg(bytes int64, us float64) float64 { return float64(bytes) / us / 1e3 }

// Bus returns the bus bandwidth, or nil if ranks is 0, for unknown.
func Bus(alg float64, ranks int) *float64 {
	if ranks < 1 {
		return nil
	}
	return new(alg * BusFactor(ranks))
}

// BusFactor is the share of a message that each of n ranks must send, 2(n−1)/n.
// It is 0 for no ranks.
func BusFactor(ranks int) float64 { return 2 * float64(max(ranks-1, 0)) / float64(max(ranks, 1)) }
