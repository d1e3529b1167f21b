package stress

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"time"

	"yali-bench/internal/mem"
	"yali-bench/internal/plan"
	"yali-bench/internal/verify"
	"yali-bench/transport"
)

const (
	roundCalls  = 512
	roundBursts = 16
	burstCalls  = 8  // at most
	maxMargin   = 64 // steps from the first base to its boundary
	maxDelayUS  = 255

	// A message starts less than skewBytes after a multiple of it.
	skewBytes = 128
	// idleBytes at the start of the buffer belong to no call.
	idleBytes = 2 * verify.Guard
)

// A script draws one epoch: its connection, and then round after round.
type script struct {
	*author
	random   *rand.Rand
	number   int
	rounds   int
	boundary int   // an index of boundaries
	margin   int64 // that many steps reach the boundary
	options  transport.Options
	layouts  layouts
}

// A step is one call and its place in the buffer.
type step struct {
	transport.Spec
	dst, src int64 // offsets; equal in place
	// stagger moves the buffers by that many elements for each rank, so that
	// ranks differ in alignment.
	stagger int64
}

// A burst is calls that follow each other with nothing in between: their inputs
// are written before the first, and their outputs checked after the last. Every
// burst uses the buffer from its start, and so overwrites the one before.
type burst struct {
	steps []step
	graph bool // whether the calls are captured once and replayed
}

// A turn is one playing of a burst, with new inputs.
type turn struct {
	burst int
	delay delay
}

// A delay holds one rank back before a stage of a burst: stage 0 writes the
// inputs, then each call or the graph is a stage, and the last one checks.
type delay struct {
	rank, stage int
	length      time.Duration // zero for none
}

// A round is a few bursts, played many times in random order.
type round struct {
	bursts []burst
	turns  []turn
	calls  int64
}

func (a *author) script(number int) *script {
	s := &script{author: a, number: number, random: rand.New(rand.NewPCG(a.Seed, uint64(number)+1)), options: a.Transport}
	// The first epochs are short, so that a short run crosses every boundary.
	s.boundary, s.rounds = number%len(boundaries), 1<<min(number/len(boundaries), 6)
	s.margin = s.logUniform(maxMargin)
	s.options.FirstBase = uint64(1)<<boundaries[s.boundary] - uint64(s.margin)
	area := s.area()
	s.options.Lanes, s.options.Slots, s.options.SlotBytes = area.Lanes, area.Slots, area.SlotBytes
	return s
}

// area draws the scratch and sets s.layouts. Few and small slots make the ring
// wrap and wait for credit, even in small calls.
func (s *script) area() plan.Area {
	given := s.givenArea()
	s.layouts, _ = s.layOut(given) // validate has tried it
	drawn := plan.Area{
		Lanes:     cmp.Or(given.Lanes, int(s.logUniform(int64(max(s.layouts.lanes(plan.Ring), 8))))),
		Slots:     cmp.Or(given.Slots, 1<<s.random.IntN(4)),
		SlotBytes: cmp.Or(given.SlotBytes, plan.SlotAlign*s.logUniform(64)),
	}
	if all, err := s.layOut(drawn); err == nil && !s.oneIn(4) {
		s.layouts = all
		return drawn
	}
	return given
}

func (s *script) round() round {
	var r round
	for range roundBursts {
		r.bursts = append(r.bursts, s.burst())
	}
	for r.calls < roundCalls {
		t := turn{burst: s.random.IntN(roundBursts)}
		b := r.bursts[t.burst]
		if s.oneIn(16) {
			t.delay = delay{s.random.IntN(s.ranks), s.random.IntN(b.stages()), time.Duration(s.logUniform(maxDelayUS)) * time.Microsecond}
		}
		r.turns, r.calls = append(r.turns, t), r.calls+int64(len(b.steps))
	}
	return r
}

func (b burst) stages() int {
	if b.graph {
		return 3
	}
	return len(b.steps) + 2
}

func (s *script) burst() burst {
	b := burst{graph: s.graphs && s.oneIn(4)}
	used := int64(idleBytes)
	for range s.logUniform(burstCalls) {
		next := s.step(&used)
		if used > s.bufferBytes() {
			break // never at the first step
		}
		b.steps = append(b.steps, next)
	}
	return b
}

// step draws a call, with buffers that start at *used.
func (s *script) step(used *int64) step {
	spec := s.spec()
	size, aligned := int64(spec.Type.Size()), s.oneIn(2)
	take := func() int64 {
		offset := *used + verify.Guard
		// There is room for a skew, and for a stagger.
		*used = mem.RoundUp(offset+2*skewBytes+spec.Count*size+verify.Guard, skewBytes)
		if aligned {
			return offset
		}
		return offset + size*s.random.Int64N(skewBytes/size)
	}
	next := step{Spec: spec, src: take()}
	if next.dst = next.src; !s.oneIn(3) {
		next.dst = take()
	}
	if spec.Algo != plan.Direct && s.oneIn(4) {
		next.stagger = s.logUniform(15)
	}
	return next
}

// offsets returns where rank has the call's buffers.
func (s step) offsets(rank int) (dst, src int64) {
	shift := s.stagger * int64(rank) * int64(s.Type.Size()) % skewBytes
	return s.dst + shift, s.src + shift
}

func (s step) bytes() int64 { return s.Count * int64(s.Type.Size()) }

func (s *script) spec() transport.Spec {
	k := s.kinds[(s.number*kindsPerEpoch+s.random.IntN(kindsPerEpoch))%len(s.kinds)]
	size := int64(k.typ.Size())
	spec := transport.Spec{Algo: s.Algos[s.random.IntN(len(s.Algos))], Type: k.typ, Op: k.op, Count: s.count(size), Delivery: s.Delivery}
	r := plan.Request{Algo: spec.Algo, Bytes: spec.Count * size}
	r.Delivery = cmp.Or(s.Delivery, []string{"", plan.Vector, plan.Bulk}[s.random.IntN(3)])
	if s.layouts.accept(r) == nil {
		spec.Delivery = r.Delivery
	}
	r.Delivery, r.Lanes = spec.Delivery, int(s.logUniform(int64(s.layouts.lanes(spec.Algo))))
	if s.oneIn(2) && s.layouts.accept(r) == nil {
		spec.Lanes = r.Lanes
	}
	return spec
}

// count draws the length of a message. Above the knee, each doubling is a little
// more than half as likely, so large calls happen but do not take all the time.
// Some lengths are at or next to a power of two, where chunks and slots end.
func (s *script) count(size int64) int64 {
	bytes := s.logUniform(min(s.knee, s.MaxBytes))
	if s.MaxBytes > s.knee && s.oneIn(8) {
		for bytes = s.knee; 2*bytes < s.MaxBytes && s.random.Float64() < 0.55; {
			bytes *= 2
		}
		bytes += s.random.Int64N(bytes)
	}
	count := bytes / size
	if s.oneIn(4) {
		count = 1<<bits.Len64(uint64(count)) + s.random.Int64N(3) - 1
	}
	return max(1, min(count, s.MaxBytes/size))
}

func (s *script) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// logUniform returns a number from 1 to most, each bit length about equally often.
func (s *script) logUniform(most int64) int64 {
	least := int64(1) << s.random.IntN(bits.Len64(uint64(most)))
	return least + s.random.Int64N(min(least, most-least+1))
}
