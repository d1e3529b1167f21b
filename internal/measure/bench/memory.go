package bench

import (
	"cmp"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/engine/race"
	"yali-bench/ranks"
)

const (
	// headroom is left free for graphs, kernels and the process itself.
	headroom = 32 << 20
	// minSpan is the least that a rotation shrinks to.
	minSpan = 1 << 20
	// maxBytes is beyond any memory, and far enough from overflow.
	maxBytes = 1 << 58
)

// fit sizes the arena before anything is allocated, and drops or refuses the cases
// that no arena can hold. Every rank comes to the same answer.
func (b *Bench) fit() (race.Arena, error) {
	free, err := b.whole.FreeBytes()
	if err := ranks.Agree(b.world, "find the free memory", cmp.Or(err, b.fitLatencies(b.leastLatencies()))); err != nil {
		return race.Arena{}, err
	}
	if b.place.GPU == nil {
		free -= b.leastLatencies() * latencyBytes
	}
	sizes := b.sizes()
	shape := race.Arena{Span: minSpan, GPU: b.place.GPU != nil}
	for _, o := range b.cfg.Offsets {
		shape.Unalign = max(shape.Unalign, int64(o.In), int64(o.Out))
	}
	if err := b.makeRoom(shape, free); err != nil {
		return race.Arena{}, err
	}
	fitting := b.fitting(shape, free)
	if fitting < len(sizes) && (fitting == 0 || !b.cfg.ShrinkToFit) {
		bytes := sizes[len(sizes)-1]
		if b.cfg.ShrinkToFit {
			bytes = sizes[0]
		}
		err = exit.WithFix(exit.Usagef("a size of %s needs %s of memory on each rank, but only %s is free for this one",
			units.Bytes(bytes), units.Bytes(b.need(holding(shape, bytes))), units.Bytes(free)), "Lower -e, or free some memory")
	}
	if err := ranks.Agree(b.world, "fit the buffers in memory", err); err != nil {
		return race.Arena{}, err
	}
	if shape.Largest, err = b.least(sizes[fitting-1]); err != nil {
		return race.Arena{}, err
	}
	if shape.Largest < sizes[len(sizes)-1] {
		b.cases = slices.DeleteFunc(b.cases, func(c Case) bool { return c.Bytes > shape.Largest })
		if b.cfg.Cases == nil { // else Unmeasured has them
			b.warnf("sizes above %s are left out: they do not fit in the free memory", units.Bytes(shape.Largest))
		}
	}
	return b.widen(shape, free)
}

// fitting returns how many of the sizes fit in so much memory.
func (b *Bench) fitting(shape race.Arena, free int64) int {
	count, _ := slices.BinarySearchFunc(b.sizes(), free+1, func(bytes, limit int64) int { return int(b.need(holding(shape, bytes)) - limit) })
	return count
}

// makeRoom leaves out an NCCL that the user did not name, if that lets more sizes fit. It is collective.
func (b *Bench) makeRoom(shape race.Arena, free int64) error {
	for _, name := range []string{NCCLBest, NCCL} {
		all, with := b.lineup, b.fitting(shape, free)
		b.lineup = slices.DeleteFunc(slices.Clone(all), func(e contender) bool { return e.name == name && b.optional(name) })
		crowded, err := anyOf(b.world, b.fitting(shape, free) > with)
		if err != nil {
			return err
		}
		if crowded {
			b.warnf("%s is skipped: the largest sizes leave no memory for it", name)
		} else {
			b.lineup = all
		}
	}
	return nil
}

// widen gives shape the longest rotation that fits, up to a full one.
func (b *Bench) widen(shape race.Arena, free int64) (_ race.Arena, err error) {
	full := cmp.Or(b.cfg.Span, race.Span(b.whole.CacheBytes()))
	for shape.Span = full; shape.Span > minSpan && b.need(shape) > free; {
		shape.Span = max(minSpan, shape.Span/2)
	}
	if shape.Span, err = b.least(shape.Span); err == nil && shape.Span < full {
		b.warnf("memory is short, so calls rotate through %s instead of %s and may hit the cache", units.Bytes(shape.Span), units.Bytes(full))
	}
	return shape, err
}

func holding(s race.Arena, bytes int64) race.Arena {
	s.Largest = min(bytes, maxBytes)
	return s
}

// need returns the device memory that this rank takes in all.
func (b *Bench) need(s race.Arena) int64 {
	bytes := headroom + s.Bytes()
	for _, area := range b.layout.Areas {
		bytes += area.Bytes(b.layout.Ranks)
	}
	if b.place.Groups > 1 && !b.onlyBaselines() {
		bytes += b.across().ScratchBytes()
	}
	if b.cfg.Beside {
		bytes += b.cfg.largestProduct(s).Bytes()
	}
	for _, e := range b.lineup {
		bytes += e.need(s)
	}
	return bytes
}

// sizes returns the sizes of the cases, ascending. Given cases may all be too large, so theirs start with one that is not.
func (b *Bench) sizes() []int64 {
	sizes := lists.Map(b.cases, func(c Case) int64 { return c.Bytes })
	if b.cfg.Cases != nil {
		sizes = append(sizes, 1)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

func (b *Bench) least(mine int64) (int64, error) {
	all, err := ranks.Gather(b.world, "agree on the buffers' size", mine)
	if err != nil {
		return 0, err
	}
	return slices.Min(all), nil
}
