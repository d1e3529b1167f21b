package transport

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/setting"
	"yali-bench/internal/collective"
	"yali-bench/ranks"
)

// Ranks that make different calls get an error, and neither wrong data nor a time-out.
// Each logs what it does, and these things compare the logs:
//
//   - On the host, flags carry the log's hash, so a rank takes no data from one that differs.
//   - On a GPU, a direct call is held against the peers' logs before it is enqueued.
//   - Wait returns only when every peer has logged the same.
//   - A goroutine looks now and then, and aborts the waits that a difference has left hanging.
//
// Ranks that share no log send each other notices: see notices.go.

// A misuse is a verdict that all ranks learn, in the form that passes between them: the
// problem, and after fixMark what to do about it.
type misuse string

const fixMark = "\x1f"

func (m misuse) Error() string { return strings.Replace(string(m), fixMark, "\n", 1) }

// Fix is what exit.Explain looks for.
func (m misuse) Fix() string {
	_, fix, _ := strings.Cut(string(m), fixMark)
	return fix
}

// record logs a run, which all ranks of the world make.
func (c *Comm) record(s *signature, digest uint64) error {
	if c.notices != nil {
		c.notices.add(s, digest)
	}
	if c.log.add(s, digest) {
		return c.awaitAgreement(c.log.count - c.log.period)
	}
	return nil
}

// compareLogs does not wait for ranks that lag, and returns the one that lags most.
func (c *Comm) compareLogs() (last int, _ error) {
	last, alike, verdict := c.log.compare()
	if verdict != "" {
		return last, verdict
	}
	c.log.agreed = max(c.log.agreed, alike)
	return last, nil
}

// guardPeers comes before a GPU is given a direct call. Of two ranks that differ, at least
// one sees it here and enqueues nothing, so the entry handshake lets no rank through.
func (c *Comm) guardPeers() error {
	if c.log.guard() {
		return nil
	}
	_, err := c.compareLogs()
	return err
}

// pollLogs waits until all peers have the first n entries alike, or for limit.
func (c *Comm) pollLogs(n uint64, limit time.Duration, lasted func(time.Duration) error) (last int, _ error) {
	var differs error
	done := func() bool {
		last, differs = c.compareLogs()
		return differs != nil || c.log.agreed >= n
	}
	for spin := 0; spin < spins/8 && !c.place.Crowded && !done(); spin++ {
		pause()
	}
	err := yieldUntil(&c.aborted, limit, lasted, done)
	if differs != nil {
		return last, differs
	}
	return last, err
}

func (c *Comm) awaitAgreement(n uint64) error {
	if c.log.agreed >= n {
		return nil
	}
	last, err := c.pollLogs(n, c.timeout, c.lasted)
	if err != errExpired {
		return err
	}
	missing := c.log.mine.signature(c.log.pages[last].count.load() + 1)
	return exit.WithFix(c.timedOutOn(c.group.Member(last), "%s to join a call (%s of %d %v)", ranks.Name(c.group, last), collective.Known[missing.collective].Title, missing.count, missing.typ),
		"That rank has died, is frozen or skipped a call. If it is only slow, raise %v.", setting.Timeout)
}

// meet comes before a step that blocks in MPI, where a rank could not learn that a peer
// does something else.
func (c *Comm) meet(s signature) error {
	digest := s.digest()
	err := c.meetGroup(&s, digest)
	if err == nil && c.notices != nil && s.verb != loading { // groups may need different kernels
		if err = c.notices.meet(&s, digest); err == nil {
			err = c.meetGroup(&s, digest) // the others wait for the delegate's word
		}
	}
	return c.poison(err)
}

// meetGroup leaves a peer that is very late to MPI's time-out.
func (c *Comm) meetGroup(s *signature, digest uint64) error {
	c.log.add(s, digest)
	if _, err := c.pollLogs(c.log.count, c.timeout/4, func(waited time.Duration) error {
		c.world.Unsent(ranks.NoticeTag)
		return ranks.Attend(c.world, waited)
	}); err != errExpired {
		return err
	}
	return nil
}

// watchPeriod is how long a difference may leave a rank waiting.
const watchPeriod = 50 * time.Millisecond

// watch starts the goroutine that compares the logs, and returns what ends it. The
// rank itself may be stuck where it cannot look, as in a launch on a full stream.
func (c *Comm) watch() (stop func()) {
	if len(c.log.peers) == 0 {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(watchPeriod); ; {
			select {
			case <-stopping:
				return
			case <-ticks:
			}
			if _, _, verdict := c.log.compare(); verdict != "" {
				c.halt(verdict)
				return
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
}

// halt ends this rank's waits with a verdict. Any goroutine may call it.
func (c *Comm) halt(verdict misuse) {
	c.verdict.CompareAndSwap(nil, &verdict)
	c.Abort(time.Second)
}

// lookForNotices is for a wait that lasts.
func (c *Comm) lookForNotices() {
	if verdict := c.notices.look(); verdict != "" {
		c.halt(verdict)
	}
}

// refuse fails the communicator for a misuse that the peers cannot see.
func (c *Comm) refuse(err error) error {
	c.failure = err
	c.spread(misuse(fmt.Sprintf("%s: %v", ranks.Name(c.world, c.world.Rank()), err)))
	return err
}

// spread tells the other ranks, which may be waiting for this one.
func (c *Comm) spread(verdict misuse) {
	c.stopWatching()
	c.log.post(verdict)
	if c.notices != nil {
		c.notices.post(verdict)
	}
}

// poison makes the communicator refuse all work, if err is not nil. Where the ranks differ,
// that is the cause, and takes the place of err.
func (c *Comm) poison(err error) error {
	if err == nil {
		return nil
	}
	return c.fail(err)
}

func (c *Comm) fail(err error) error {
	if c.failure != nil {
		return err
	}
	verdict, found := errors.AsType[misuse](err)
	if halted := c.verdict.Load(); !found && halted != nil {
		verdict = *halted
	} else if !found {
		_, _, verdict = c.log.compare()
	}
	if c.failure = err; verdict != "" {
		c.failure = verdict
		c.spread(verdict)
		c.Abort(time.Second)
	} else if !errors.Is(c.world.Err(), os.ErrDeadlineExceeded) { // its own time-outs have had their roll call
		c.failure = ranks.Blame(c.world, err)
	}
	c.stopWatching()
	return c.failure
}
