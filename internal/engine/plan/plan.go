// Package plan decides, as a pure function of size, ranks and device limits,
// how a call is split over lanes. Every rank computes the same plan.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/collective"
	"yali-bench/internal/driver/mem"
)

// The algorithms.
const (
	Ring   = "ring"
	Packet = "packet"
	Direct = "direct"
)

// Algos lists the algorithms.
var Algos = []string{Ring, Packet, Direct}

// Has reports whether an algorithm has a collective. The steps of Ring and Packet need equal parts.
func Has(algo string, of *collective.Collective) bool {
	return !of.Uneven || algo != Ring && algo != Packet
}

// The ways in which a GPU moves data.
const (
	Vector = "vector" // 16-byte loads and stores, through registers
	Bulk   = "bulk"   // bulk asynchronous copies, through shared memory
	Copy   = "copy"   // the copy engines pull from the peers
	// Packets hands on an all-reduce's results as packets, for 3 to 8 ranks at middle sizes.
	Packets = "packets"
)

// Deliveries lists them. Only Direct has any but Vector.
var Deliveries = []string{Vector, Bulk, Copy, Packets}

// A Part is the piece of an all-reduce that a Direct call does.
type Part uint8

// Each rank owns one Share of the message.
const (
	Whole   Part = iota // reduce my share of every input into every output
	Scatter             // reduce my share of every input into my own output
	Gather              // copy my share of my own input into every output
)

// A Request describes one call. Zero Steps, Lanes and Delivery let the plan choose.
type Request struct {
	Algo       string
	Collective *collective.Collective // nil is all-reduce
	Root       int
	Bytes      int64 // of all parts
	Pattern    collective.Pattern
	Steps      int
	Lanes      int
	Delivery   string
	Part       Part
}

func (r Request) withDefaults() Request {
	if r.Collective = cmp.Or(r.Collective, collective.AllReduce); !r.Collective.Rooted {
		r.Root = 0
	}
	if r.Part != Whole {
		r.Steps = 2
	}
	return r
}

// plan returns a plan with what r says, in that many steps unless r has its own.
func (r Request) plan(ranks, steps int) Plan {
	return Plan{Algo: r.Algo, Collective: r.Collective, Root: r.Root, Ranks: ranks, Bytes: r.Bytes, Pattern: r.Pattern, Steps: cmp.Or(r.Steps, steps), Part: r.Part}
}

// A Plan is how one call runs. The message, or each part, is cut into Chunks of ChunkBytes,
// the last perhaps shorter, and lane i takes chunks i, i+Lanes, and so on. Direct
// cuts each rank's share in that way, but on a GPU a lane mostly takes whichever is next.
type Plan struct {
	Algo       string                 `json:"algo"`
	Collective *collective.Collective `json:"collective"`
	Root       int                    `json:"root,omitempty"`
	Ranks      int                    `json:"-"`
	Bytes      int64                  `json:"bytes"`
	Pattern    collective.Pattern     `json:"-"`
	// Steps is 1 if each rank gets what its output is made of. It is 2 if each makes a
	// share of the one result, and hands that to the ranks that have an output. Direct has
	// a second step for all that only move: a rank then writes its input to its peers.
	Steps int `json:"steps"`
	// IdleRoot is whether, in two steps of Direct, the root has no share. Its link then
	// carries the message only once.
	IdleRoot   bool  `json:"idle_root,omitempty"`
	Lanes      int   `json:"lanes"`
	Chunks     int64 `json:"chunks"`
	ChunkBytes int64 `json:"chunk_bytes"`
	// StepsPerChunk is how far each chunk moves its lane's sequence number.
	// It is zero for Direct, where a call is one step on each lane.
	StepsPerChunk int  `json:"steps_per_chunk"`
	Part          Part `json:"-"`
	// Slices is how many kernels do the work, one after another, with Copy delivery.
	Slices int `json:"slices,omitempty"`

	// The rest is for a GPU, where a lane is one block.
	Kernel      string `json:"kernel,omitempty"`
	Form        Form   `json:"-"`
	Threads     int    `json:"threads,omitempty"`
	Delivery    string `json:"delivery,omitempty"`
	Stages      int    `json:"stages,omitempty"`
	Rendezvous  string `json:"rendezvous,omitempty"` // how the warps of a block meet
	SharedBytes int    `json:"shared_bytes,omitempty"`
	Overlap     bool   `json:"overlap,omitempty"` // may start before the previous call ends
	// Fenced is whether both handshakes of Direct always have a fence. Only one GPU's
	// memory and NVLink are trusted to keep order without.
	Fenced bool `json:"fenced,omitempty"`
	// StaggerCycles is how long after the lane before it each lane starts.
	StaggerCycles int `json:"stagger_cycles,omitempty"`
}

// Shape returns the call that p plans.
func (p Plan) Shape() collective.Shape {
	return collective.Shape{Collective: p.Collective, Bytes: p.Bytes, Ranks: p.Ranks, Root: p.Root, Pattern: p.Pattern}
}

// Reduces reports whether an element is made of the inputs of all ranks, and not moved.
func (p Plan) Reduces() bool { return p.Collective.Reduces && p.Part != Gather }

// Area returns the algorithm whose scratch and sequence bases p uses.
func (p Plan) Area() string {
	if p.Delivery == Packets {
		return Packet
	}
	return p.Algo
}

// LaneSteps returns how far one call moves an active lane's sequence base.
func (p Plan) LaneSteps(lane int) uint64 {
	switch {
	case p.Delivery == Copy && lane == 0:
		return uint64(p.Slices + p.handshakes())
	case p.Area() == Direct:
		return uint64(max(p.Slices, 1))
	}
	return uint64(mem.CeilDiv(p.Chunks-int64(lane), int64(p.Lanes))) * uint64(p.StepsPerChunk)
}

// Plan returns the plan for one call.
func (l Layout) Plan(r Request) (Plan, error) {
	area, ok := l.Areas[r.Algo]
	r = r.withDefaults()
	switch {
	case !ok:
		return Plan{}, fmt.Errorf("unknown algorithm %q", r.Algo)
	case r.Bytes < 1:
		return Plan{}, fmt.Errorf("a message of %d bytes is empty", r.Bytes)
	case r.Root < 0 || r.Root >= l.Ranks:
		return Plan{}, fmt.Errorf("the root is %d, but the ranks are 0 to %d", r.Root, l.Ranks-1)
	case r.Collective.Uneven && l.Pinned:
		return Plan{}, fmt.Errorf("%v by our algorithms %w", r.Collective, ErrNeedsPeerAccess)
	case !Has(r.Algo, r.Collective):
		return Plan{}, fmt.Errorf("%s has no %v: use direct or auto", r.Algo, r.Collective)
	case r.Collective.Parted && !r.Collective.Uneven && r.Bytes%int64(l.Ranks) != 0:
		return Plan{}, fmt.Errorf("%d bytes are not %d equal parts", r.Bytes, l.Ranks)
	case r.Steps < 0 || r.Steps > 2 || r.Steps == 2 && !r.Collective.OneResult && (r.Algo != Direct || r.Collective.Reduces):
		return Plan{}, fmt.Errorf("%s by %s has no form in %d steps", r.Collective.Title, r.Algo, r.Steps)
	case r.Lanes < 0 || r.Lanes > area.Lanes:
		return Plan{}, fmt.Errorf("%d lanes asked for, but %s has %d here", r.Lanes, r.Algo, area.Lanes)
	case r.Delivery != "" && !slices.Contains(Deliveries, r.Delivery):
		return Plan{}, fmt.Errorf("unknown delivery %q: use vector, bulk, copy or packets", r.Delivery)
	case l.Pinned:
		return l.planPinned(r, area)
	case l.GPU():
		return l.planGPU(r, area)
	case r.Delivery == Bulk:
		return Plan{}, fmt.Errorf("bulk delivery needs a GPU of sm_90 or later")
	case r.Delivery == Copy || r.Delivery == Packets:
		return Plan{}, fmt.Errorf("%s delivery needs a GPU", r.Delivery)
	}
	return l.planHost(r, area), nil
}

// usualSteps takes two where one would have a rank send or read a long result several times.
func (l Layout) usualSteps(r Request) int {
	if r.Collective.OneResult && (r.Algo == Direct || r.Algo == Ring && l.Ranks > 2) {
		return 2
	}
	return 1
}

// Candidates returns the requests that auto times for r, whose Algo is ignored.
// They keep r's Delivery, and use no more than r's Lanes.
func (l Layout) Candidates(r Request) []Request {
	candidates := l.candidatesHost
	if r = r.withDefaults(); l.Pinned {
		candidates = l.candidatesPinned
	} else if l.GPU() {
		candidates = l.candidatesGPU
	}
	return slices.DeleteFunc(candidates(r), func(c Request) bool { return !Has(c.Algo, c.Collective) })
}

// shareAlign keeps ranks off each other's cache lines and vectors.
const shareAlign = 128

// ShareBytes returns the length of every share but the last ones.
func ShareBytes(bytes int64, ranks int) int64 {
	return mem.RoundUp(mem.CeilDiv(bytes, int64(ranks)), shareAlign)
}

// Share returns the byte range of a message that rank reduces. It may be empty.
func Share(bytes int64, rank, ranks int) (lo, hi int64) {
	each := ShareBytes(bytes, ranks)
	return min(bytes, each*int64(rank)), min(bytes, each*int64(rank+1))
}
