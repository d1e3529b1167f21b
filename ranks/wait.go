package ranks

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/job/launch"
)

// A TimeoutError says who did not turn up. It matches [os.ErrDeadlineExceeded].
type TimeoutError struct {
	Limit   time.Duration
	Missing []Member
	Hint    string // what was waited for, where there is more to say than Missing
	Died    bool   // the wait ended before any limit, since Missing can no longer come
}

func (e *TimeoutError) Error() string {
	const mostNamed = 8
	names := lists.Map(e.Missing[:min(len(e.Missing), mostNamed)], Member.String)
	who := strings.Join(names, ", ")
	if more := len(e.Missing) - mostNamed; more > 0 {
		who += fmt.Sprintf(" and %d more", more)
	}
	if e.Died {
		return fmt.Sprintf("gave up waiting for %s, which has died or lost its connection", who)
	}
	return fmt.Sprintf("timed out after %v waiting for %s", e.Limit, cmp.Or(e.Hint, who, "ranks that are all alive, but late or in different calls"))
}

func (e *TimeoutError) Unwrap() error { return os.ErrDeadlineExceeded }

// Poll reports whether done came to hold within limit. It spins, then yields, and
// at last sleeps between polls: the peer is busy with something long.
func Poll(limit time.Duration, done func() bool) bool {
	const sleepAfter, nap = 500 * time.Millisecond, 50 * time.Microsecond
	for start := time.Now(); ; {
		// Read the clock first, so that a process that was suspended polls once more.
		switch waited := time.Since(start); {
		case done():
			return true
		case waited > limit:
			return false
		case waited > sleepAfter:
			unix.Nanosleep(new(unix.NsecToTimespec(int64(nap))), nil)
		case waited > launch.SpinTime:
			launch.Yield()
		}
	}
}

// Await polls done until c's time-out, and then returns a [*TimeoutError] that starts with what. It names the ranks
// that a [RollCall] finds missing, or else the suspects, which may be nil. If c refuses work, it returns why.
func Await(c Comm, what string, done func() bool, suspects func() []int) error {
	if err := c.Err(); err != nil {
		return err
	}
	var died error
	start := time.Now()
	for !Poll(c.Timeout(), func() bool {
		if done() {
			return true
		}
		died = Attend(c, time.Since(start))
		return died != nil
	}) {
		if fault.Held() {
			continue
		}
		var blamed []int
		if suspects != nil {
			blamed = suspects()
		} else if c.Size() == 2 {
			blamed = []int{1 - c.Rank()}
		}
		return exit.During(what, &TimeoutError{Limit: c.Timeout(), Missing: c.Roll().call(c, lists.Map(blamed, c.Member))})
	}
	if died != nil {
		return exit.During(what, died)
	}
	return nil
}

// A MeetError says that the job has started, but that some ranks did not hear from the others.
// World may not know the other hosts, and is good only for small messages and for Abort.
type MeetError struct {
	Cause error
	World Comm
}

func (e *MeetError) Error() string { return e.Cause.Error() }
func (e *MeetError) Unwrap() error { return e.Cause }
