package soak

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

var processStart = time.Now()

// clock is this process's, and is never set.
func clock() time.Duration { return time.Since(processStart) }

// cpuTime reads a clock that counts the running of a process or a thread.
func cpuTime(id int32) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(id, &t) // it cannot fail while the thread lives
	return time.Duration(t.Nano())
}

// A span is a stretch of some clock.
type span struct{ From, To time.Duration }

func (s span) length() time.Duration { return s.To - s.From }

// overlap is negative for spans that lie apart.
func (s span) overlap(other span) time.Duration { return min(s.To, other.To) - max(s.From, other.From) }

// A watch notes when its process stands still, because it is stopped, frozen or kept from the CPU:
// a tick is then late. One that is late while the process works is not, since that is our own doing.
type watch struct {
	period, least time.Duration
	stopped       chan struct{}

	mu       sync.Mutex
	last     time.Duration // the last tick
	lastWork time.Duration // the CPU time then
	still    []span
}

// startWatch calls also after every tick, on a goroutine of its own.
func startWatch(maxStall time.Duration, also func()) *watch {
	w := &watch{
		period: min(maxStall/10, 10*time.Millisecond), least: maxStall / 2, stopped: make(chan struct{}),
		last: clock(), lastWork: cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID),
	}
	go func() {
		for ticks := time.Tick(w.period); ; {
			select {
			case <-w.stopped:
				return
			case <-ticks:
				w.tick()
				also()
			}
		}
	}()
	return w
}

func (w *watch) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, work := clock(), cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)
	if late := (span{w.last + w.period, now}); late.length() > w.least && work-w.lastWork < late.length()/2 {
		w.still = append(w.still, late)
	}
	w.last, w.lastWork = now, work
}

// take returns the spans since the last take, also one that has only just ended.
func (w *watch) take() (still []span) {
	w.tick()
	w.mu.Lock()
	defer w.mu.Unlock()
	still, w.still = w.still, nil
	return still
}

func (w *watch) stop() { close(w.stopped) }
