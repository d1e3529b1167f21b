package soak

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/health"
)

const (
	// mostStalls are kept as findings: the longest.
	mostStalls = 1000
	// answerTime is how long a stall waits for the ranks' counters.
	answerTime = 2 * time.Second
	// longestChain ends a stall of delays that keep coming, so that it is told and its evidence dropped.
	longestChain = 10 * time.Second
)

// A stall is delays that follow each other closely, with the evidence so far.
type stall struct {
	span                  // that holds them
	delay   time.Duration // of rank 0's legs, in all
	longest span          // for which a process stood still
	unended bool

	asked      int          // the reading that follows it, or 0
	answered   map[int]bool // by rank
	changes    []hostChange
	unanswered [][2]string // a host, and an address that did not answer it
}

type hostChange struct {
	host string
	health.Change
}

func (c hostChange) String() string { return c.host + " " + c.Change.String() }

func (s *stall) lasted() time.Duration { return max(s.delay, s.longest.length()) }

// began takes the moment from a process that stood still for most of it, since a leg may be long.
func (s *stall) began() time.Duration {
	if s.longest.length() > s.delay*3/4 {
		return s.longest.From
	}
	return s.From
}

// stalls are those that still gather evidence, and those that are findings.
type stalls struct {
	open  []*stall       // the oldest first
	still map[int][]span // by rank, as far back as a stall may need

	count   int
	total   time.Duration
	found   []findings.Finding // the longest first
	dropped map[string]bool    // the hosts that only stalls beyond mostStalls blame
}

// around returns the stall that a span is part of.
func (all *stalls) around(at span) *stall {
	i := slices.IndexFunc(all.open, func(s *stall) bool {
		return s.overlap(at) > 0 || s.asked == 0 && s.overlap(at) > -roundTime && s.length() < longestChain
	})
	if i < 0 {
		i, all.open = len(all.open), append(all.open, &stall{span: at, answered: map[int]bool{}})
	}
	s := all.open[i]
	s.From, s.To = min(s.From, at.From), max(s.To, at.To)
	slices.SortFunc(all.open, func(a, b *stall) int { return cmp.Compare(a.From, b.From) })
	return s
}

func (all *stalls) delayed(at span, by time.Duration) { all.around(at).delay += by }

// stoodStill takes in evidence, which is also a stall if it is long enough: even our own pauses cannot hide that.
func (all *stalls) stoodStill(rank int, at span, maxStall time.Duration) {
	if all.still == nil {
		all.still = map[int][]span{}
	}
	if all.still[rank] = append(all.still[rank], at); at.length() > maxStall {
		if s := all.around(at); at.length() > s.longest.length() {
			s.longest = at
		}
	}
}

// forget drops the evidence that is too old for the open stalls, and for any after a moment.
func (all *stalls) forget(before time.Duration) {
	if len(all.open) > 0 {
		before = min(before, all.open[0].From)
	}
	for rank, spans := range all.still {
		all.still[rank] = slices.DeleteFunc(spans, func(s span) bool { return s.To < before })
	}
	maps.DeleteFunc(all.still, func(_ int, spans []span) bool { return len(spans) == 0 })
}

// ask has the stalls that were over before a round began wait for a reading, and reports whether there are any.
func (all *stalls) ask(number int, round time.Duration) (wanted bool) {
	for _, s := range all.open {
		if s.asked == 0 && s.To <= round {
			s.asked, wanted = number, true
		}
	}
	return wanted
}

// answer gives a reading's changes to the oldest stall that still waits for that rank.
func (all *stalls) answer(host string, rank int, r reading) {
	for _, s := range all.open {
		if s.answered[rank] {
			continue
		}
		for _, c := range r.Changes {
			s.changes = append(s.changes, hostChange{host, c})
		}
		for _, address := range r.Unanswered {
			s.unanswered = append(s.unanswered, [2]string{host, address})
		}
		if r.Changes, r.Unanswered = nil, nil; r.Number >= cmp.Or(s.asked, lastReading) {
			s.answered[rank] = true
		}
	}
}

// ripe takes out the stalls that have their evidence, or have waited long enough.
func (all *stalls) ripe(ranks int, now time.Duration) (ripe []*stall) {
	all.open = slices.DeleteFunc(all.open, func(s *stall) bool {
		if len(s.answered) < ranks && (s.asked == 0 || now < s.To+answerTime+4*s.length()) {
			return false
		}
		ripe = append(ripe, s)
		return true
	})
	return ripe
}

// close makes a finding of a stall.
func (j *journal) close(s *stall) findings.Finding {
	all, f := &j.stalls, j.explain(s)
	all.count, all.total = all.count+1, all.total+s.lasted()
	at, _ := slices.BinarySearchFunc(all.found, f, func(a, b findings.Finding) int { return cmp.Compare(b.Seconds, a.Seconds) })
	if all.found = slices.Insert(all.found, at, f); len(all.found) > mostStalls {
		if all.dropped == nil {
			all.dropped = map[string]bool{}
		}
		for _, host := range all.found[mostStalls].Hosts {
			all.dropped[host] = true
		}
		all.found = all.found[:mostStalls]
	}
	return f
}
