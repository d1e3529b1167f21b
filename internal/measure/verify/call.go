package verify

import (
	"fmt"
	"slices"

	"yali-bench/internal/collective"
)

// A Call is one call of a collective on this rank's buffers, which have the extents of
// Shape.Buffers. Each has Guard bytes to itself on both sides. Buffers that overlap are
// in place, and count as one.
type Call struct {
	collective.Shape
	// Pattern's Ranks is taken from the shape. Where nothing is reduced, elements
	// have any bits, NaNs included.
	Pattern  Pattern
	Dst, Src uintptr

	Unguarded bool // the buffers have no room for guards
	SkipInput bool // the input is not audited, as where the call may overwrite it
	HasInput  bool // the input is not filled, since it is there from an earlier call
}

// A piece is one part of a call's buffers.
type piece struct {
	addr          uintptr
	bytes         int64
	before, after content
	place         place
	guards        guards
}

// A content is what a piece holds: a column of a table, at windows of its own.
type content struct {
	column int
	moved  bool // of the table of bits that are only moved
	source int  // the rank whose bits those are
	part   int  // which part of the inputs
}

// unwritten is the part that an output holds where the call must leave it alone. No input has it.
const unwritten = -1

// pieces cuts rank's buffers, which have those sizes, into parts.
func (c Call) pieces(rank int, inBytes, outBytes int64) []piece {
	if c.Uneven {
		return c.unevenPieces(rank, inBytes, outBytes)
	}
	bytes, moved := c.Part(), !c.Reduces
	held := func(column, source int, offset int64) content {
		if !moved {
			source = 0 // the ranks' inputs are columns of the same cases
		}
		return content{column, moved, source, int(offset / bytes)}
	}
	var inputs, outputs []piece
	for at := int64(0); at < inBytes; at += bytes {
		mine := held(inputColumn, rank, at)
		inputs = append(inputs, piece{addr: c.Src + uintptr(at), bytes: bytes, before: mine, after: mine, place: place{Input, partOf(at, bytes, inBytes)}})
	}
	ranges := c.Ranges(rank)
	for _, r := range ranges {
		outputs = append(outputs, piece{
			addr: c.Dst + uintptr(r.At), bytes: bytes, place: place{Output, partOf(r.At, bytes, outBytes)},
			before: held(poisonColumn, r.First, r.From), after: held(resultColumn, r.First, r.From),
		})
	}
	for at := int64(0); len(ranges) == 0 && at < outBytes; at += bytes {
		spare := content{inputColumn, true, rank, unwritten - int(at/bytes)}
		outputs = append(outputs, piece{addr: c.Dst + uintptr(at), bytes: bytes, before: spare, after: spare, place: place{UnusedOutput, partOf(at, bytes, outBytes)}})
	}
	if c.Src+uintptr(inBytes) <= c.Dst || c.Dst+uintptr(outBytes) <= c.Src {
		return slices.Concat(c.guard(outputs, 0), c.guard(inputs, ofInput))
	}
	return c.guard(overlay(inputs, outputs, bytes), 0)
}

// unevenPieces numbers each part by the peer that it is for, or from. What the parts leave
// of a buffer must stay as it is.
func (c Call) unevenPieces(rank int, inBytes, outBytes int64) []piece {
	cut := func(addr uintptr, bytes int64, parts []int64, rest Role, of func(peer int) piece) (pieces []piece) {
		for peer, length := range parts {
			if p := of(peer); length > 0 {
				p.addr, p.bytes = addr, length
				pieces, addr, bytes = append(pieces, p), addr+uintptr(length), bytes-length
			}
		}
		if spare := (content{inputColumn, true, rank, unwritten - int(rest)}); bytes > 0 {
			pieces = append(pieces, piece{addr: addr, bytes: bytes, before: spare, after: spare, place: place{rest, c.Ranks}})
		}
		return pieces
	}
	sent, received := c.Parts(rank)
	inputs := cut(c.Src, inBytes, sent, Input, func(to int) piece {
		mine := content{inputColumn, true, rank, to}
		return piece{before: mine, after: mine, place: place{Input, to}}
	})
	outputs := cut(c.Dst, outBytes, received, UnusedOutput, func(from int) piece {
		return piece{before: content{poisonColumn, true, from, rank}, after: content{resultColumn, true, from, rank}, place: place{Output, from}}
	})
	return slices.Concat(c.guard(outputs, 0), c.guard(inputs, ofInput))
}

// partOf returns the part at an offset of a buffer, or whole if that has only one.
func partOf(at, partBytes, bufferBytes int64) int {
	if partBytes == bufferBytes {
		return whole
	}
	return int(at / partBytes)
}

// overlay returns the one buffer of a call in place: the longer of the two, which holds the other.
func overlay(inputs, outputs []piece, bytes int64) []piece {
	merge := func(in, out piece) piece {
		if out.place.role != Output {
			return in
		}
		out.before = in.before
		return out
	}
	if len(inputs) >= len(outputs) {
		first := int64(outputs[0].addr-inputs[0].addr) / bytes
		for i, out := range outputs {
			inputs[first+int64(i)] = merge(inputs[first+int64(i)], out)
		}
		return inputs
	}
	at := int64(inputs[0].addr-outputs[0].addr) / bytes
	outputs[at] = merge(inputs[0], outputs[at])
	return outputs
}

func (c Call) guard(buffer []piece, kind guards) []piece {
	if !c.Unguarded {
		buffer[0].guards |= guardBefore | kind
		buffer[len(buffer)-1].guards |= guardAfter | kind
	}
	return buffer
}

// Arm comes before a call. It fills the input, poisons the output and guards both.
func (c *Checker) Arm(call Call) error {
	return c.visit(call, func(p piece) error {
		if call.HasInput && p.place.role == Input {
			return nil
		}
		return c.applyTo(device.write, call, p, p.before)
	})
}

// Audit comes after a call, and adds to the report. It compares the output, the
// guards and all that the call must leave alone, bit for bit.
func (c *Checker) Audit(call Call) error {
	return c.visit(call, func(p piece) error {
		if call.SkipInput && p.place.role == Input {
			return nil
		}
		return c.applyTo(device.compare, call, p, p.after)
	})
}

func (c *Checker) visit(call Call, do func(piece) error) error {
	if call.Ranks < 1 || call.Bytes < 1 || !call.Uneven && call.Part() < 1 {
		return fmt.Errorf("no %s of %d bytes on %d ranks", call.Title, call.Bytes, call.Ranks)
	}
	if c.shape != call.Shape {
		c.shape = call.Shape
		c.inBytes, c.outBytes = call.Buffers()
	}
	for _, p := range call.pieces(c.rank%call.Ranks, c.inBytes, c.outBytes) {
		if err := do(p); err != nil {
			return err
		}
	}
	return nil
}

func (c *Checker) applyTo(verb func(device, span) error, call Call, p piece, held content) error {
	pattern := call.Pattern
	r := recipe{typ: pattern.Type, op: pattern.Op, ranks: call.Ranks, orderFree: pattern.OrderFree}
	if held.moved {
		r = recipe{typ: pattern.Type, ranks: 1, moved: true}
	}
	s := pattern.span(p.addr, p.bytes/int64(pattern.Type.Size()))
	s.key = mix(mix(s.key+uint64(held.source)) + uint64(held.part))
	s.guards, s.place = p.guards, p.place
	return c.apply(verb, r, held.column, s)
}
