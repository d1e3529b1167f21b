package soak

import (
	"fmt"
	"sync"
	"time"

	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/bench"
	"yali-bench/results"
)

const (
	roundTime = 50 * time.Millisecond
	// The first rounds only show how long each leg takes.
	warmRounds = 3
	// Counters are read, and the report is saved, after a second and then ever less often, down to this.
	readEvery     = 10 * time.Second
	progressEvery = time.Minute
	// overdueAfter is when a stall is told that has not ended.
	overdueAfter = time.Second
)

// An activity is what the ranks do in a leg.
type activity int

const (
	calling activity = iota
	checking
	trading
	activities
)

// A leg is a stretch of rank 0's time.
type leg struct {
	span
	activity
}

// A setup is what the calls are.
type setup struct {
	bench.Case
	algo, chosen string
	gpu          bool
	lapCalls     int
	tolerance    float64
	notes        []string
	failures     []results.Failure
}

// A journal is all that rank 0 knows, in constant memory. Any goroutine may call its methods
// that lock it. Those that every rank calls do nothing on the nil journal of the others.
type journal struct {
	duration, maxStall time.Duration
	hosts              []string // by rank
	ranks              []int    // in the world

	mu sync.Mutex
	setup
	rounds   int
	start    time.Duration // when the warm rounds were over, or 0
	last     time.Duration // when the last leg ended
	legs     []leg         // of this round
	judged   time.Duration // when they began
	usual    [activities][]time.Duration
	lastOwn  time.Duration // in the round before
	stopped  bool          // no more calls are due
	toldLate time.Duration // the start of the last leg that was told as overdue
	slept    time.Duration // the longest that this process stood still in a round that it broke off
	unsaved  bool
	slowest  int // the rank whose calls took longest in the last round

	nextRead, nextProgress time.Duration // since the start
	ordered                int           // readings so far

	calls   int64
	inCalls time.Duration
	times   histogram
	line    *line
	drift   *drift
	wrong   map[int]string // by rank
	stalls  stalls
	totals  totals
}

func (j *journal) describe(s setup) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.setup, j.last, j.wrong = s, clock(), map[int]string{}
	j.line, j.drift = newLine(j.duration), newDrift(j.duration, s.tolerance)
	j.nextRead, j.nextProgress = time.Second, progressEvery
}

// mark ends a leg.
func (j *journal) mark(ended activity) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	now := clock()
	j.legs, j.last = append(j.legs, leg{span: span{j.last, now}, activity: ended}), now
}

// stop ends the time that is watched.
func (j *journal) stop() {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stopped = true; j.elapsed() > j.drift.from+j.drift.width/2 {
		j.drift.close()
	}
}

// leave takes in when this process stood still since its last note.
func (j *journal) leave(still []span) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, at := range still {
		j.slept = max(j.slept, at.length())
	}
}

// orders returns what is to follow the round that has just ended.
func (j *journal) orders() orders {
	j.mu.Lock()
	defer j.mu.Unlock()
	o := orders{Now: clock(), Batches: 1, Keeper: j.slowest}
	elapsed := j.last - j.start
	switch {
	case j.start == 0:
		return o
	case elapsed >= j.duration || len(j.wrong) > 0:
		o.Batches = 0
		return o
	}
	o.Batches = max(1, int(roundTime/(median(j.usual[calling])+median(j.usual[checking]))))
	if due := elapsed >= j.nextRead; j.stalls.ask(j.ordered+1, j.judged) || due {
		j.ordered++
		o.Read, j.unsaved = j.ordered, j.unsaved || due
		j.nextRead = elapsed + min(elapsed, readEvery)
	}
	return o
}

// hear judges a round by the notes of all ranks. It returns the news, and whether the report is to be saved.
func (j *journal) hear(notes []note) (lines []string, save bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var (
		own       time.Duration
		laps      [][]float64
		disturbed bool
	)
	for rank, n := range notes {
		if laps = append(laps, n.Laps...); n.Calling > notes[j.slowest].Calling {
			j.slowest = rank
		}
		if own, disturbed = max(own, n.Own+n.Chores), disturbed || n.Chores > 0; n.Wrong != "" && j.wrong[rank] == "" {
			j.wrong[rank], j.unsaved = n.Wrong, true
		}
		for _, still := range n.Still {
			if j.start > 0 && still.To > j.start && (!j.stopped || still.From < j.last) {
				j.stalls.stoodStill(rank, still, j.maxStall)
			}
		}
	}
	j.stalls.forget(j.judged)
	j.judge(laps, max(own, j.lastOwn), disturbed)
	j.lastOwn = own
	for rank, n := range notes {
		for _, r := range n.Readings {
			j.totals.add(j.hosts[rank], rank, r)
			j.stalls.answer(j.hosts[rank], rank, r)
		}
	}
	for _, s := range j.stalls.ripe(len(notes), j.last) {
		lines, j.unsaved = append(lines, string(findings.Stall)+": "+j.close(s).Message), true
	}
	switch j.rounds++; {
	case j.rounds == warmRounds:
		j.start, j.unsaved = j.last, true
		lines = append(lines, fmt.Sprintf("soak: %s on %s, from %s for %v", j.name(), j.where(), timeOfDay(j.start).Format(time.DateTime+" MST"), j.duration))
	case j.start > 0 && j.last-j.start >= j.nextProgress:
		lines = append(lines, fmt.Sprintf("%v: %s checked, %s; %s", j.nextProgress, units.Count(j.calls, "call"), j.tail(), units.Count(j.stalls.count, "stall")))
		j.nextProgress = (j.last - j.start).Truncate(progressEvery) + progressEvery
	}
	return lines, j.unsaved
}

// judge takes in the legs so far, and the laps of those with calls. Our own work may have lengthened
// any leg by own. If chores have disturbed the calls, the figures leave out those that this could explain.
func (j *journal) judge(laps [][]float64, own time.Duration, disturbed bool) {
	var usual [activities]time.Duration
	for a := range activities {
		usual[a] = median(j.usual[a])
	}
	for _, l := range j.legs {
		const remembered = 63
		recent := &j.usual[l.activity]
		if *recent = append((*recent)[max(0, len(*recent)+1-remembered):], l.length()); j.start == 0 {
			continue
		}
		delay, allowed := l.length()-usual[l.activity], own+j.maxStall
		if l.activity != calling { // our own pauses may take twice their usual time
			allowed += usual[l.activity]
		}
		if delay > allowed {
			j.stalls.delayed(l.span, delay)
		}
		if l.activity != calling || len(laps) == 0 {
			continue
		}
		batch := laps[0]
		laps = laps[1:]
		j.calls, j.inCalls = j.calls+int64(len(batch)*j.lapCalls), j.inCalls+l.length()
		if !disturbed || delay > own || j.times.count == 0 {
			for _, us := range batch {
				j.times.add(us)
			}
			j.line.add(l.From-j.start, batch)
			j.drift.add(l.From-j.start, batch)
		}
	}
	j.legs, j.judged = j.legs[:0], j.last
}

// waiting returns by how much the leg in progress is overdue already, if that makes it a stall.
func (j *journal) waiting() (_ span, delay time.Duration) {
	open := span{j.last, clock()}
	if j.start == 0 || j.stopped || open.length() <= j.maxStall {
		return open, 0
	}
	usual := max(median(j.usual[calling]), 2*median(j.usual[checking]), 2*median(j.usual[trading]))
	if delay = open.length() - usual; delay <= j.maxStall+j.lastOwn {
		return open, 0
	}
	return open, delay
}

// overdue returns a line, once, about a stall that goes on.
func (j *journal) overdue() string {
	if j == nil {
		return ""
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, delay := j.waiting(); delay < overdueAfter || j.toldLate == j.last {
		return ""
	}
	j.toldLate, j.unsaved = j.last, true
	return "waiting: no call has ended since " + timeOfDay(j.last).Format(dated)
}

// timeOfDay dates a reading of the clock by the system's, as that is set now.
func timeOfDay(at time.Duration) time.Time {
	now := time.Now()
	return now.Round(0).Add(at - now.Sub(processStart)).Round(time.Millisecond)
}

const dated = time.DateTime + ".000 MST"
