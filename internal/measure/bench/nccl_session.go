package bench

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/setting"
	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/job/signals"
	"yali-bench/ranks"
)

// An ncclSession holds a part's NCCL communicators and buffers, and puts a deadline on
// every call that may wait for a peer.
type ncclSession struct {
	b       *Bench
	lib     *nccl.Library
	buffers []*nccl.Buffer

	mu       sync.Mutex // since any goroutine may abort
	comms    []*nccl.Comm
	variants []*Variant // which an abort ends too
}

// join makes a communicator. It is collective and agreed.
func (n *ncclSession) join(settings nccl.Settings) (*nccl.Comm, error) {
	defer signals.Save().Restore() // NCCL loads its network plugins here
	type offer struct {
		ID      *nccl.ID
		Version nccl.Version
	}
	part, mine := n.b.part, offer{Version: n.lib.Version}
	var err error
	if part.Rank() == 0 {
		mine.ID = new(nccl.ID)
		*mine.ID, err = n.lib.NewID()
	}
	if err := ranks.Agree(part, "start NCCL", err); err != nil {
		return nil, err
	}
	offers, err := ranks.Gather(part, "exchange NCCL's ID", mine)
	if err != nil {
		return nil, err
	}
	if first := offers[0].Version; first != mine.Version {
		err = fmt.Errorf("this rank has NCCL %v, but %s has %v", mine.Version, ranks.Name(part, 0), first)
	}
	if err := ranks.Agree(part, "start NCCL", err); err != nil {
		return nil, err
	}
	if err := n.together("connect NCCL", func() error {
		comm, err := n.lib.Connect(*offers[0].ID, part.Rank(), part.Size(), settings)
		if err == nil {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.comms = append(n.comms, comm)
		}
		return err
	}); err != nil {
		return nil, err
	}
	comms := n.joined()
	return comms[len(comms)-1], nil
}

func (n *ncclSession) joined() []*nccl.Comm {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.comms)
}

// allocate returns a buffer that every communicator has taken as being of a kind. It is
// collective and agreed.
func (n *ncclSession) allocate(kind string, bytes int64) (*nccl.Buffer, error) {
	declined := fmt.Errorf("NCCL %v has no %s buffers on these GPUs", n.lib.Version, kind)
	var buffer *nccl.Buffer
	err := n.together("allocate NCCL's buffer", func() (err error) {
		if !n.has(kind) {
			return declined
		}
		if buffer, err = n.lib.Alloc(bytes); err == nil {
			n.buffers = append(n.buffers, buffer)
		}
		return err
	})
	register := map[string]func(*nccl.Comm, *nccl.Buffer) (bool, error){Registered: (*nccl.Comm).Register, Symmetric: (*nccl.Comm).RegisterWindow}[kind]
	for _, comm := range n.joined() {
		if err != nil || register == nil {
			break
		}
		err = n.together("register NCCL's buffer", func() error {
			taken, err := register(comm, buffer)
			if err == nil && !taken {
				return declined
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return buffer, nil
}

// has reports whether the library knows buffers of a kind.
func (n *ncclSession) has(kind string) bool {
	return kind == Plain || n.lib.HasBuffers() && (kind == Registered || n.lib.HasWindows())
}

// bounded does work on a thread of its own, and abandons it at the time-out.
func (n *ncclSession) bounded(work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer runtime.UnlockOSThread()
		err := n.b.place.Context.Bind()
		if err == nil {
			err = work()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(n.b.cfg.Transport.Timeout):
		n.abort()
		return exit.WithFix(fmt.Errorf("timed out after %v inside NCCL: %w", n.b.cfg.Transport.Timeout, os.ErrDeadlineExceeded),
			"A peer has died or is frozen. NCCL_DEBUG=INFO shows more; if it is only slow, raise %v", setting.Timeout)
	}
}

// together is bounded, and agreed.
func (n *ncclSession) together(what string, work func() error) error {
	return agree(n.b.part, what, n.bounded(work))
}

func (n *ncclSession) abort() {
	for _, comm := range n.joined() {
		comm.Abort()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, v := range n.variants {
		v.nccl.abort()
	}
}

func (n *ncclSession) close() error {
	return n.together("close NCCL", func() (err error) {
		for _, comm := range n.joined() {
			err = errors.Join(err, comm.Close())
		}
		for _, buffer := range n.buffers {
			err = errors.Join(err, buffer.Free())
		}
		return err
	})
}
