package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/job/launch"
	"yali-bench/ranks"
)

// A site describes a blocking MPI call, for the message if it stalls.
type site struct {
	rank  ranks.Member
	what  string
	peer  []ranks.Member // the only other rank in the call, or nil
	limit time.Duration
}

// stalled names the ranks that hold the call up. MPI cannot be asked while the
// call lasts, but the system can, about the ranks on this host.
func (s *site) stalled() error {
	err := &ranks.TimeoutError{Limit: s.limit, Missing: s.peer}
	if s.peer == nil {
		for _, rank := range launch.FrozenRanks() {
			err.Missing = append(err.Missing, ranks.Member{Rank: rank, Host: s.rank.Host})
		}
	}
	if err.Missing == nil {
		err.Hint = "a rank that does not report this too"
	}
	return exit.During(s.what, err)
}

// A watchdog ends the job when a blocking call lasts too long. Callers only count
// their entries and exits; a goroutine looks at the count now and then. It gets to
// run even with GOMAXPROCS=1, since a call into C gives up its processor.
type watchdog struct {
	steps   atomic.Uint64 // odd during a call
	site    atomic.Pointer[site]
	stopped chan struct{} // closed by MPI_Finalize
}

// endOnStall is that goroutine.
func (p *process) endOnStall(timeout time.Duration, onStall func(error)) {
	if s := p.watchdog.watch(min(max(timeout/10, 10*time.Millisecond), 250*time.Millisecond)); s != nil {
		err := s.stalled()
		if onStall != nil {
			onStall(err)
		}
		fmt.Fprintf(os.Stderr, "%s: %s: %v\n", filepath.Base(os.Args[0]), s.rank, err)
		p.abortJob(exit.Timeout)
	}
}

func (w *watchdog) enter(s *site) {
	if w.site.Load() != s {
		w.site.Store(s)
	}
	w.steps.Add(1)
}

func (w *watchdog) leave() { w.steps.Add(1) }

// watch returns the site of a stalled call, or nil once stopped. It counts ticks
// and not the clock, so that a job that is suspended as a whole can be resumed.
func (w *watchdog) watch(period time.Duration) *site {
	var last uint64
	var waited time.Duration
	for ticks := time.Tick(period); ; {
		select {
		case <-w.stopped:
			return nil
		case <-ticks:
		}
		if steps := w.steps.Load(); steps != last || steps%2 == 0 {
			last, waited = steps, 0
			continue
		}
		waited += period
		if s := w.site.Load(); waited >= s.limit && !fault.Held() {
			return s
		}
	}
}

func (c *Comm) siteOf(what string) *site {
	s := &site{rank: c.Member(c.rank), what: what, limit: c.p.timeout}
	if c.Size() == 2 {
		s.peer = []ranks.Member{c.Member(1 - c.rank)}
	}
	return s
}

// block runs calls, which make blocking MPI calls on c, under the watchdog.
func (c *Comm) block(what string, calls func() error) error {
	if err := c.Err(); err != nil {
		return err
	}
	c.p.watchdog.enter(c.siteOf(what))
	defer c.p.watchdog.leave()
	return calls()
}
