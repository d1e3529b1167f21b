package transport

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"yali-bench/internal/testkit/expect"
)

// twoLogs returns the logs of two ranks that have guarded the same calls, until the log wrapped.
func twoLogs() (logs [2]*callLog) {
	const entries = 16
	pages := make([]logPage, len(logs))
	for rank := range logs {
		pages[rank] = logPage{new(logHeader), make([]uint64, entries), make([]change, entries)}
		logs[rank] = &callLog{pages: pages, mine: pages[rank], peers: []int{1 - rank}, period: entries / logPeriods, mask: entries - 1}
	}
	for range entries + 3 {
		for _, l := range logs {
			l.add(&signature{}, 1)
			l.guard()
		}
	}
	return logs
}

// stops is guardPeers, without the wording of a difference.
func (l *callLog) stops() bool {
	return !l.guard() && l.differ(l.peers[0], min(l.count, l.pages[l.peers[0]].count.load()))
}

// Each rank makes three calls, of which rank 1 changes one. This tries every choice of the
// calls that are guarded, in every order of the ranks.
func TestOfTwoRanksThatDifferOneStopsAtItsNextGuard(t *testing.T) {
	const calls = 3
	for differing := range calls + 1 {
		for guards := range 1 << (2 * calls) {
			for order := range 1 << (2 * calls) {
				var made, passed [2]int
				logs, stopped := twoLogs(), false
				for turn := 0; turn < 2*calls && !stopped; turn++ {
					rank := order >> turn & 1
					if made[rank] == calls {
						continue
					}
					call, digest := made[rank], uint64(1)
					if made[rank]++; call == differing {
						digest += uint64(rank)
					}
					logs[rank].add(&signature{}, digest)
					if guards>>(rank*calls+call)&1 == 0 {
						continue
					}
					if stopped = logs[rank].stops(); !stopped {
						passed[rank] = made[rank]
					}
				}
				if min(passed[0], passed[1]) > differing || stopped && min(made[0], made[1]) <= differing {
					t.Fatalf("call %d differs, guards %b, order %b: made %v, passed %v", differing, guards, order, made, passed)
				}
			}
		}
	}
}

// Without the fence, each rank's entry could still be in its store buffer when the other looks.
func TestOfTwoRanksThatDifferAtOnceOneStops(t *testing.T) {
	rounds := make([]struct {
		logs    [2]*callLog
		arrived atomic.Int32
		stopped [2]bool
	}, 2000)
	for i := range rounds {
		rounds[i].logs = twoLogs()
	}
	var ranks sync.WaitGroup
	for rank := range 2 {
		ranks.Go(func() {
			for i := range rounds {
				round := &rounds[i]
				round.arrived.Add(1)
				for spin := 0; round.arrived.Load() < 2; spin++ {
					if spin > spins {
						runtime.Gosched()
					}
				}
				round.logs[rank].add(&signature{}, uint64(2+rank))
				round.stopped[rank] = round.logs[rank].stops()
			}
		})
	}
	ranks.Wait()
	for i := range rounds {
		if rounds[i].stopped == [2]bool{} {
			t.Fatalf("both ranks passed in round %d", i)
		}
	}
}

func TestGuardedCallsInARowNeedNoComparisonUntilAPeerGivesUp(t *testing.T) {
	logs := twoLogs()
	for _, rank := range []int{0, 0, 1, 1, 1, 0} {
		logs[rank].add(&signature{}, 1)
		expect.Equal(t, true, logs[rank].guard())
	}
	logs[1].post("a buffer is null")
	logs[0].add(&signature{}, 1)
	expect.Equal(t, false, logs[0].guard())
}
