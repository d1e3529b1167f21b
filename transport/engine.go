package transport

import (
	"fmt"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/setting"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/engine/topology"
	"yali-bench/ipc"
	"yali-bench/kernels"
	"yali-bench/ranks"
)

// A site is what an engine knows of its surroundings. Engines number ranks
// within the group.
type site struct {
	world     ranks.Comm
	place     *topology.Placement
	group     ranks.Comm // the ranks that map each other's memory
	rank      int        // in the group
	alone     ranks.Comm // this rank by itself; nil unless the group shares pinned memory
	layout    plan.Layout
	timeout   time.Duration
	firstBase uint64
	buffers   *registry
	log       *callLog
	// beforeLoad must come before the ranks load a kernel together.
	beforeLoad func() error
	idle       func() // if not nil, lasted calls it
}

// share allocates memory that the group's ranks map. It is collective over them.
func (s *site) share(bytes int64) (*ipc.Region, error) {
	defer s.place.NearGPU()()
	return ipc.Share(s.group, s.place.Memory(), bytes)
}

// An engine runs the algorithms on one kind of device.
type engine interface {
	// prepare is collective over the group.
	prepare(p plan.Plan, t kernels.Type, op kernels.Op) (runFunc, error)
	wait() error
	// capture records what enqueue puts on the stream.
	capture(enqueue func() error) (replayer, error)
	// bases returns each lane's sequence base. The engine must be idle.
	bases(algo string) ([]uint64, error)
	stream() uintptr
	scratchBytes() int64
	// abort may be called from any goroutine at any time, after close too.
	abort(limit time.Duration)
	close() error
}

// A runFunc enqueues one call, or on the host does it.
type runFunc func(dst, src uintptr) error

type replayer interface {
	replay() error
	free() error
}

// A waitKind is what a lane waits for. The values are those of Wait in
// kernels/cuda/wait.cuh.
type waitKind uint32

const (
	waitCredit waitKind = iota + 1
	waitSlot
	waitPacket
	waitEntry
	waitExit
	waitWrap
	waitStage
)

func (k waitKind) String() string {
	return [...]string{
		waitCredit: "credit",
		waitSlot:   "a slot",
		waitPacket: "a packet",
		waitEntry:  "the entry handshake",
		waitExit:   "the exit handshake",
		waitWrap:   "the handshake at flag wrap",
		waitStage:  "a bulk copy",
	}[k]
}

// lasted is for a wait to keep calling. Its error ends the wait.
func (s *site) lasted(waited time.Duration) error {
	if s.idle != nil {
		s.idle()
	}
	return ranks.Attend(s.world, waited)
}

// timedOut takes what was waited for.
func timedOut(limit time.Duration, format string, args ...any) error {
	return &ranks.TimeoutError{Limit: limit, Hint: fmt.Sprintf(format, args...)}
}

// timedOutOn is timedOut for a wait on one peer. That may itself be waiting, which Comm.fail finds out.
func (s *site) timedOutOn(peer ranks.Member, format string, args ...any) error {
	return &ranks.TimeoutError{Limit: s.timeout, Missing: []ranks.Member{peer}, Hint: fmt.Sprintf(format, args...)}
}

// expired describes a wait by this rank for peer, in a call of the given size.
func (s *site) expired(kind waitKind, peer, lane int, seq uint64, bytes int64) error {
	others := ""
	if s.place.Groups > 1 {
		others = ", or waits for another group"
	}
	return exit.WithFix(s.timedOutOn(s.group.Member(peer), "%s from %s, in a call of %d bytes (lane %d, sequence %d)", kind, ranks.Name(s.group, peer), bytes, lane, seq),
		"That rank has died, is frozen or made a different call%s. If it is only slow, raise %v.", others, setting.Timeout)
}
