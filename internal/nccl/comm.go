package nccl

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
)

var errEnded = errors.New("the NCCL communicator was closed or aborted")

// An ID is an ncclUniqueId: one rank makes it, and all pass it to Connect.
type ID struct{ Bytes [128]byte }

// NewID starts the rendezvous for one communicator.
func (l *Library) NewID() (ID, error) {
	var id ID
	err := l.call(l.getUniqueID, uintptr(unsafe.Pointer(&id)))
	return id, err
}

// A Comm is an NCCL communicator. Its methods need the GPU's context, and may
// wait for peers without a deadline; Abort is the exception to both.
type Comm struct {
	lib    *Library
	handle uintptr
	rank   int
	ended  atomic.Bool
	inUse  sync.Mutex // held during a call, since ending frees what handle points to
}

// Connect is collective.
func (l *Library) Connect(id ID, rank, ranks int) (*Comm, error) {
	// The ID goes by value, which SyscallN cannot do.
	var initRank func(comm *uintptr, ranks int32, id ID, rank int32) int32
	purego.RegisterFunc(&initRank, l.commInitRank.addr)
	c := &Comm{lib: l, rank: rank}
	if err := l.check(l.commInitRank, initRank(&c.handle, int32(ranks), id, int32(rank))); err != nil {
		return nil, err
	}
	return c, nil
}

//go:uintptrescapes
func (c *Comm) call(f function, args ...uintptr) error {
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if c.ended.Load() {
		return errEnded
	}
	return c.lib.call(f, args...)
}

// Group launches the calls that enqueue makes as one operation. The goroutine
// must be locked to its thread.
func (c *Comm) Group(enqueue func() error) error {
	if err := c.call(c.lib.groupStart); err != nil {
		return err
	}
	return errors.Join(enqueue(), c.call(c.lib.groupEnd))
}

// Close is collective. The graphs that hold calls must have been destroyed.
func (c *Comm) Close() error {
	if c.ended.Swap(true) {
		return nil
	}
	return c.lib.call(c.lib.commDestroy, c.handle)
}

// Abort makes NCCL's kernels and waits give up. Any goroutine may call it. It
// does not wait for NCCL's clean-up, which lasts as long as any graph does.
func (c *Comm) Abort() {
	if c.ended.Swap(true) {
		return
	}
	// A call that outlasts this grace is waiting for a peer, and only the abort ends it.
	const grace = 50 * time.Millisecond
	for start := time.Now(); time.Since(start) < grace; time.Sleep(grace / 100) {
		if c.inUse.TryLock() {
			defer c.inUse.Unlock()
			break
		}
	}
	go c.lib.call(c.lib.commAbort, c.handle)
}
