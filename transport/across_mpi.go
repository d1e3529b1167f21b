package transport

import (
	"fmt"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/setting"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/job/launch"
	"yali-bench/mpi"
	"yali-bench/ranks"
)

// MPI keeps the messages of a tag in order, which tells the chunks apart.
const (
	tagTrade = iota
	tagSpread
)

type transfer struct {
	*mpi.Request
	peer int
	verb string // what the peer has yet to do with it
}

// start sends from k's wire, and receives at offsets from into.
func (a *acrossCall) start(k *chunk, round plan.Round, tag int, into uintptr) error {
	for _, way := range [...]struct {
		begin     func(c *mpi.Comm, peer, tag int, addr uintptr, bytes int64) (*mpi.Request, error)
		transfers []plan.Transfer
		base      uintptr
		verb      string
	}{{(*mpi.Comm).Irecv, round.Receives, into, "send"}, {(*mpi.Comm).Isend, round.Sends, k.wire, "take"}} {
		for _, t := range way.transfers {
			request, err := way.begin(mpi.Of(a.link), t.Peer, a.comm.notices.tag(tag), way.base+uintptr(t.At), t.Bytes)
			if err != nil {
				return a.broken(t.Peer, err)
			}
			k.pending = append(k.pending, transfer{request, t.Peer, way.verb})
		}
	}
	return nil
}

func (a *acrossCall) finish(k *chunk) error {
	for _, t := range k.pending {
		if err := a.await(t); err != nil {
			return err
		}
	}
	k.pending = k.pending[:0]
	return nil
}

// await polls without rest while the link may be all that is slow, since MPI
// moves data only when it is called.
func (a *acrossCall) await(t transfer) error {
	const restAfter = 500 * time.Millisecond
	c := a.comm
	for start := time.Now(); ; {
		waited := time.Since(start) // first, so that a rank that stood still polls once more
		if waited > time.Millisecond {
			c.lookForNotices()
			_ = ranks.Attend(c.world, waited) // MPI's launcher sees to the dead
		}
		switch done, err := t.Done(); {
		case err != nil:
			return a.broken(t.peer, err)
		case done:
			return nil
		case c.aborted.Load():
			return errAborted
		case waited > c.timeout && !fault.Held():
			return exit.WithFix(c.timedOutOn(a.link.Member(t.peer), "%s to %s a message through MPI, in an all-reduce of %d bytes", ranks.Name(a.link, t.peer), t.verb, a.bytes),
				"The network is down, or a rank of that group has died, is frozen or made a different call. If it is only slow, raise %v.", setting.Timeout)
		case waited > restAfter:
			time.Sleep(nap)
		case c.place.Crowded || waited > launch.SpinTime: // MPI may have a thread on this core
			launch.Yield()
		}
	}
}

func (a *acrossCall) broken(peer int, err error) error {
	return fmt.Errorf("exchange data with %s: %w", ranks.Name(a.link, peer), err)
}
