package transport

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"yali-bench/internal/base/fault"
	"yali-bench/internal/job/launch"
)

// A hostFlag is a sequence number in shared memory. It has one writer.
// A rank that sees a value also sees all that the writer did before it
// published that value, and none of the writer's earlier loads is still to come.
type hostFlag uint64

const flagBytes = 8

// reached compares by signed difference, so a counter may wrap.
func reached(value, seq uint64) bool { return int64(value-seq) >= 0 }

func (f *hostFlag) load() uint64 { return atomic.LoadUint64((*uint64)(f)) }

// A wait spins, then yields the CPU, then sleeps.
const (
	spins    = 1 << 11 // tens of microseconds
	yieldFor = 20 * time.Millisecond
	nap      = 200 * time.Microsecond
)

// stamp returns what announces step seq, to the peers that have made the same calls.
func (c *hostCall) stamp(seq uint64) uint64 {
	if fault.Enabled && c.faults.loose {
		return seq
	}
	return seq + c.log.hash
}

// await returns when the flag, which peer writes, has reached seq if it is a credit,
// and otherwise when it has the stamp of seq.
func (c *hostCall) await(f *hostFlag, seq uint64, kind waitKind, peer, lane int) error {
	if fault.Enabled && c.faults.dropWait {
		return nil
	}
	least, spread := c.stamp(seq), uint64(0)
	if kind == waitCredit || fault.Enabled && c.faults.loose {
		least, spread = seq, math.MaxInt64
	}
	if !c.place.Crowded {
		for range spins {
			if f.load()-least <= spread {
				return nil
			}
			pause()
		}
	}
	err := yieldUntil(&c.aborted, c.timeout, c.lasted, func() bool { return f.load()-least <= spread })
	if err == errExpired {
		return c.expired(kind, peer, lane, seq, c.plan.Bytes)
	}
	return err
}

var errExpired = errors.New("the wait expired")

// yieldUntil yields, and later sleeps, until done. It keeps calling lasted, and gives up at an error of that.
func yieldUntil(aborted *atomic.Bool, limit time.Duration, lasted func(time.Duration) error, done func() bool) error {
	var start time.Time
	for !done() {
		if start.IsZero() {
			start = time.Now()
		}
		waited := time.Since(start)
		switch err := lasted(waited); {
		case aborted.Load():
			return errAborted
		case err != nil:
			return err
		case waited < min(yieldFor, limit):
			launch.Yield()
		case waited < limit || fault.Held():
			time.Sleep(nap) // also hands a lone P to other goroutines
		case !done(): // this rank may be the one that stood still
			return errExpired
		}
	}
	return nil
}
