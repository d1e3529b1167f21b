package soak

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fvbommel/sortorder"

	"yali-bench/internal/measure/health"
)

// totals are what the readings of the whole soak add up to.
type totals struct {
	counters  map[[3]string]hostChange // by host, device and counter
	celsius   map[int][2]int           // by rank: the first and the highest
	addresses map[string]string        // whose they are; nobody's if several hosts have one
}

func (t *totals) add(host string, rank int, r reading) {
	if t.counters == nil {
		*t = totals{map[[3]string]hostChange{}, map[int][2]int{}, map[string]string{}}
	}
	for _, c := range r.Changes {
		if key := [3]string{host, c.Device, c.Counter}; c.Unit == health.Errors || c.Unit == health.Milliseconds {
			c.From, c.To = 0, t.counters[key].To+c.To-c.From
			t.counters[key] = hostChange{host, c}
		}
	}
	if was := t.celsius[rank]; r.Celsius > 0 {
		t.celsius[rank] = [2]int{cmp.Or(was[0], r.Celsius), max(was[1], r.Celsius)}
	}
	for _, address := range r.Addresses {
		if owner, known := t.addresses[address]; !known {
			t.addresses[address] = host
		} else if owner != host {
			t.addresses[address] = ""
		}
	}
}

// moved returns the counters that have risen, in order.
func (t *totals) moved() []hostChange {
	return slices.SortedFunc(maps.Values(t.counters), func(a, b hostChange) int { return sortorder.NaturalCompare(a.String(), b.String()) })
}

// hottest returns the rank whose GPU got hottest, and its first and highest temperature, or zeros.
func (t *totals) hottest() (rank int, celsius [2]int) {
	for _, r := range slices.Sorted(maps.Keys(t.celsius)) {
		if t.celsius[r][1] > celsius[1] {
			rank, celsius = r, t.celsius[r]
		}
	}
	return rank, celsius
}
