package transport

import (
	"cmp"
	"sync/atomic"
	"time"
	"unsafe"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/job/launch"
)

// hostGrace lets a kernel's own time-out, which names the peer, come first.
const hostGrace = time.Second

// progress is a copy of the first lane's counters, for each algorithm: those with
// its flags, and those with its base. That lane is active in every call.
type progress [2][3]cudaCounters

func (e *cudaEngine) wait() error {
	err := e.await(e.calls.Done)
	e.oursLast = false
	return err
}

// await polls done. Our kernels time out by themselves; the deadline here is for
// other work on the stream, and starts again whenever a lane has moved.
//
// It yields between polls, since other work, such as NCCL's, may need a thread that
// shares this core. Our kernels need none, so the first polls for them only spin.
func (e *cudaEngine) await(done func() (bool, error)) error {
	start := time.Now()
	var moved, looked time.Duration
	var seen progress
	for {
		finished, err := done()
		if err := cmp.Or(e.failure(), err); err != nil || finished {
			return err
		}
		now := time.Since(start)
		if now-looked > hostGrace/4 {
			if looked = now; e.progressed(&seen) {
				moved = now
			}
		}
		if now-moved > e.timeout+hostGrace {
			return exit.WithFix(timedOut(e.timeout, "the GPU's stream, which makes no progress"),
				"A peer has died or made a different call, or the link between the GPUs is broken. Run `yali-bench doctor`.")
		}
		if err := e.lasted(now); err != nil {
			return err
		}
		if e.place.Crowded || !e.oursLast || now > launch.SpinTime {
			launch.Yield()
		}
	}
}

// progressed compares the last snapshot with seen, and asks for the next one.
func (e *cudaEngine) progressed(seen *progress) bool {
	if arrived, _ := e.side.Done(); !arrived {
		return false
	}
	changed := *seen != e.pinned.progress
	*seen = e.pinned.progress
	// The areas go first: from pinned memory, a copy blocks until those before it are done.
	for j, from := range []func(algo string) uintptr{func(algo string) uintptr { return e.scratch.area(algo, e.group.Rank()) }, e.scratch.ownArea} {
		for i, algo := range plan.Algos {
			// A copy that fails shows as no progress, and then as a time-out.
			_ = e.side.Copy(uintptr(unsafe.Pointer(&e.pinned.progress[j][i])), from(algo), countersBytes)
		}
	}
	return changed
}

// failure returns why the kernels have given up, if they have.
func (e *cudaEngine) failure() error {
	s := &e.pinned.status
	if kind := atomic.LoadUint32(&s.kind); kind != 0 {
		return e.expired(waitKind(kind), int(s.peer), int(s.lane), s.seq, s.bytes)
	}
	if e.aborted.Load() {
		return errAborted
	}
	return nil
}

// abort uses the driver from a goroutine of its own, which may be left behind
// if the driver blocks.
func (e *cudaEngine) abort(limit time.Duration) {
	e.aborted.Store(true)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		e.drain(time.Now().Add(limit))
	}()
	select {
	case <-drained:
	case <-time.After(limit):
	}
}

// drain ends the spins through the abort word, and makes the calls that are
// still queued return at once by copying that word to Common.failed.
func (e *cudaEngine) drain(deadline time.Time) {
	e.closing.RLock()
	defer e.closing.RUnlock()
	if e.closed {
		return
	}
	word := &e.pinned.status.abort
	atomic.StoreUint32(word, 1)
	if e.place.Context.Bind() != nil || e.side.Copy(e.scratch.common(), uintptr(unsafe.Pointer(word)), 4) != nil {
		return
	}
	for time.Now().Before(deadline) {
		if idle, err := e.calls.Done(); idle || err != nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
