package pairs

import (
	"math"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/stats"
)

// twofold is slow however far the pairs are spread. Under [findings.BandwidthBytes], nothing less is.
const twofold = 1.0

// crowdedLuck is the factor by which luck moves a time where ranks share CPUs: a pair may win or
// lose the CPUs, or a card that two rails share.
const crowdedLuck = 3

func (f *Failure) verdict() findings.Kind {
	switch {
	case f == nil:
		return findings.OK
	case f.Code == exit.WrongData:
		return findings.Wrong
	case f.Code == exit.Timeout:
		return TimedOut
	}
	return findings.Failed
}

func (p *Pair) bad() bool { return p.Verdict != findings.OK && p.Verdict != findings.Unjudged }

// reached returns the largest size that has a figure, or zero.
func (p *Pair) reached() int64 {
	if len(p.Figures) == 0 {
		return 0
	}
	return p.Figures[len(p.Figures)-1].Bytes
}

// At returns the slowest figure of a size, which is zero if there is none.
func (p *Pair) At(bytes int64) (slowest Figure) {
	for _, f := range p.Figures {
		if f.Bytes == bytes && f.TimeUS > slowest.TimeUS {
			slowest = f
		}
	}
	return slowest
}

// Last returns the slowest figure of the largest size that was reached.
func (p *Pair) Last() Figure { return p.At(p.reached()) }

// scaled predicts the time of a larger call. Latency makes that too long, never too short.
func (f Figure) scaled(bytes int64) time.Duration {
	return time.Duration(min(f.TimeUS*float64(time.Microsecond)*float64(bytes)/float64(f.Bytes), 1<<62))
}

// least predicts how long a larger call takes at least. Neither latency nor a disturbed
// sample grows with the size, so it takes the fastest sample, less that of the smallest call.
func (p *Pair) least(bytes int64) time.Duration {
	f := p.Last()
	f.TimeUS = f.FastestUS - p.At(LatencyBytes).FastestUS
	return f.scaled(bytes)
}

type normKey struct {
	class
	algo  string
	bytes int64
}

// A norm is the usual time of a class. A pair alone has none to be held against.
type norm struct {
	findings.Norm
	fastest findings.Norm // of each pair's fastest sample
	pairs   int
}

func (p *Pair) keyOf(f Figure) normKey { return normKey{p.class, f.Algo, f.Bytes} }

func (s *Survey) findNorms() {
	byKey := map[normKey][]*Pair{}
	for _, p := range s.Pairs {
		for _, f := range p.usual {
			byKey[p.keyOf(f)] = append(byKey[p.keyOf(f)], p)
		}
	}
	s.norms = map[normKey]*norm{}
	for key := range byKey {
		var ranks [][]int
		var times, fastest, strays []float64
		for other, pairs := range byKey {
			if other.name != key.name || other.algo != key.algo || other.bytes != key.bytes || other.rails < key.rails {
				continue
			}
			for _, p := range pairs {
				f := p.usual[slices.IndexFunc(p.usual, func(f Figure) bool { return p.keyOf(f) == other })]
				ranks, strays = append(ranks, p.Ranks[:]), append(strays, f.TimeUS/f.FastestUS)
				times, fastest = append(times, f.TimeUS), append(fastest, f.FastestUS)
			}
		}
		level := func(times []float64) findings.Norm {
			if usual := findings.NormOfTrials(ranks, times, s.Tolerance); s.crowded && usual.Median <= slices.Min(times)*crowdedLuck {
				return usual
			}
			byDesign := key.rails == 0 || key.bytes < findings.BandwidthBytes // some pairs are faster in a host, and in latency
			best, _ := findings.JointLevel(ranks, times, math.Log(stats.LowerMedian(strays)), s.Tolerance, byDesign)
			return best
		}
		s.norms[key] = &norm{level(times), level(fastest), len(times)}
	}
}

// compare returns how much longer than like pairs a figure of p took, or nil if there
// are none, and whether that is slow.
func (s *Survey) compare(p *Pair, f Figure) (change *float64, slow bool) {
	n := s.norms[p.keyOf(f)]
	if n == nil || n.pairs < 2 {
		return nil, false
	}
	beyond := func(n findings.Norm, time float64) bool {
		return n.Change(time) > max(s.Tolerance, twofold) || f.Bytes >= findings.BandwidthBytes && n.Slow(time, s.Tolerance)
	}
	change, slow = new(n.Change(f.TimeUS)), beyond(n.Norm, f.TimeUS)
	// Where ranks share CPUs, most samples may have waited for one. Beyond luck one
	// lucky sample proves nothing between hosts: a rail may have had a slow card to itself.
	if s.crowded && (1+*change <= crowdedLuck || f.Bytes < findings.BandwidthBytes || !s.Across(p.Ranks)) {
		slow = slow && beyond(n.fastest, f.FastestUS)
	}
	return change, slow
}

// doubtful reports whether p passed only because of noise. It then clears neither end.
func (s *Survey) doubtful(p *Pair) bool {
	return !p.bad() && p.Change != nil && *p.Change > s.Tolerance && p.worst.Bytes >= findings.BandwidthBytes
}

// judged reports whether a figure counts: one that was asked for, or the last of a pair that ended early.
func (s *Survey) judged(p *Pair, f Figure) bool {
	return slices.Contains(s.Sizes, f.Bytes) || f.Bytes == p.reached()
}

func (s *Survey) largest() int64 { return s.Sizes[len(s.Sizes)-1] }

func (s *Survey) judge() {
	s.findNorms()
	for _, p := range s.Pairs {
		p.Verdict, p.Change, p.worst = findings.Unjudged, nil, p.Last()
		for _, f := range p.Figures {
			if !s.judged(p, f) || p.Failure != nil {
				continue
			}
			change, slow := s.compare(p, f)
			wasSlow := p.Verdict == findings.Slow
			if change == nil || wasSlow && !slow || slow == wasSlow && p.Change != nil && *change < *p.Change {
				continue
			}
			if p.Verdict, p.Change, p.worst = findings.OK, change, f; slow {
				p.Verdict = findings.Slow
			}
		}
		if s.Latency && !s.crowded {
			_, p.Late = s.compare(p, p.At(LatencyBytes))
		}
		if p.Failure != nil {
			p.Verdict = p.Failure.verdict()
		} else if p.reached() < s.largest() && p.least(s.largest()) > s.Transport.Timeout {
			p.Verdict = TimedOut
		}
	}
}
