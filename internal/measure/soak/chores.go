package soak

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// chores are the output and the reading of counters, which may block. They run in order on a thread
// of their own, whose CPU time is the most that they can take from calls on the same core.
type chores struct {
	queue   chan func()
	done    chan struct{}
	cpu     int32 // the thread's clock
	counted time.Duration
}

func startChores() *chores {
	const mostWaiting = 256
	c, started := &chores{queue: make(chan func(), mostWaiting), done: make(chan struct{})}, make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		const threadsRunTime = 6 // as pthread_getcpuclockid makes it
		c.cpu = ^int32(unix.Gettid())<<3 | threadsRunTime
		c.counted = cpuTime(c.cpu)
		close(started)
		for chore := <-c.queue; chore != nil; chore = <-c.queue {
			chore()
		}
		close(c.done)
	}()
	<-started
	return c
}

// add never waits. It drops the chore if the thread is far behind, as when nothing reads the output.
func (c *chores) add(chore func()) {
	select {
	case c.queue <- chore:
	default:
	}
}

// spent returns the thread's CPU time since the last call.
func (c *chores) spent() time.Duration {
	before := c.counted
	c.counted = cpuTime(c.cpu)
	return c.counted - before
}

// finish gives the last chores a moment.
func (c *chores) finish() {
	c.add(nil)
	select {
	case <-c.done:
	case <-time.After(time.Second):
	}
}
