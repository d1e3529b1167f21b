package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"yali-bench/internal/cuda"
	"yali-bench/internal/mem"
	"yali-bench/internal/units"
)

// These keep the limit's pinned memory to 36 MiB.
const (
	maxPinnedPiece = 16 << 20
	pinnedSpan     = 8 << 20
)

// From longPinnedBytes on, launches no longer show, and kernels' reads fall well
// behind those of the copy engine, which are longer.
const longPinnedBytes = 4 << 20

// pinnedCopy is the limit through pinned memory: each rank copies what it must send
// up to the host, and at the same time as much down. It needs no IPC.
type pinnedCopy struct {
	stateless
	b      *Bench
	pool   *pool   // on the GPU
	host   uintptr // the pool's mirror
	up     cuda.Stream
	joined cuda.Event
}

func (l *pinnedCopy) shape(s poolShape) poolShape {
	s.span, s.unalign = min(s.span, pinnedSpan), 0
	return s.holding(l.b.largestPiece(s.largest, maxPinnedPiece))
}

func (l *pinnedCopy) need(s poolShape) int64 { return l.shape(s).bytes() }

func (l *pinnedCopy) connect(s poolShape) error {
	buffer, err := l.b.comm.Register(l.need(s))
	if err == nil {
		l.pool = newPool(buffer.Addr(), l.shape(s))
		err = l.open(l.need(s))
	}
	return l.b.world.Agree("set up the limit", err)
}

func (l *pinnedCopy) open(bytes int64) (err error) {
	defer l.b.place.NearGPU()()
	if l.host, err = cuda.AllocPinned(bytes); err != nil {
		return fmt.Errorf("pin %s of host memory: %w", units.Bytes(bytes), err)
	}
	l.pool.mirror = l.host - l.pool.base
	if l.up, err = cuda.NewStream(); err != nil {
		return err
	}
	l.joined, err = cuda.NewEvent(false)
	return err
}

func (l *pinnedCopy) methods(c Case) ([]method, error) {
	b, toHost := l.b, l.pool.mirror
	pieces, count := inPieces(c, maxPinnedPiece)
	bytes := count * int64(c.Type.Size())
	if _, err := b.gpu.copyKernel(); err != nil {
		return nil, err
	}
	base := method{pool: l.pool, count: count, kind: plainCopy, around: l.onBothStreams}
	var methods []method
	for _, grids := range duplexGrids(bytes, b.gpu.overlap) {
		up, down := b.gpu.copier(l.up, bytes, grids[0]), b.gpu.copier(b.gpu.stream, bytes, grids[1])
		both := func(dst, src uintptr) error { return cmp.Or(up(dst+toHost, src), down(dst, src+toHost)) }
		methods = append(methods, base.with("up "+copyLabel(grids[0])+" down "+copyLabel(grids[1]), repeated(pieces, both)))
	}
	if bytes >= longPinnedBytes {
		return methods, nil
	}
	return b.alsoInGraphs(methods, bytes), nil
}

// duplexGrids returns the pairs of ways worth trying up and down. Reads cannot pass
// the writes that are queued on a link, so a narrow kernel going up may do best.
func duplexGrids(bytes int64, overlap bool) [][2]cuda.Grid {
	kernel := func(blocks int64) cuda.Grid {
		return cuda.Grid{Blocks: int(min(blocks, mem.CeilDiv(bytes, copyBlockBytes))), Threads: copyThreads, Overlap: overlap}
	}
	var engine cuda.Grid
	pairs := [][2]cuda.Grid{{engine, engine}, {kernel(2), engine}}
	if bytes < longPinnedBytes {
		pairs = append(pairs, [][2]cuda.Grid{{kernel(1), kernel(8)}, {kernel(2), kernel(16)}, {kernel(8), kernel(16)}}...)
	}
	return slices.Compact(pairs)
}

// onBothStreams joins the two directions only at the ends of a run of calls.
func (l *pinnedCopy) onBothStreams(enqueue func() error) error {
	down := l.b.gpu.stream
	if err := l.up.Follow(down, l.joined); err != nil {
		return err
	}
	return cmp.Or(enqueue(), down.Follow(l.up, l.joined))
}

func (l *pinnedCopy) close() error {
	return errors.Join(l.joined.Destroy(), l.up.Destroy(), cuda.FreePinned(l.host))
}
