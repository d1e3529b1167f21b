package bench

import (
	"yali-bench/internal/mem"
	"yali-bench/ipc"
)

// maxLinkPiece bounds the memory of linkCopy, which repeats a copy of at most
// this many bytes to make up a larger one.
const maxLinkPiece = 256 << 20

// linkCopy is the limit between distinct GPUs: all ranks at once send to their
// neighbour what an all-reduce must send, so each link is busy in both directions.
type linkCopy struct {
	stateless
	b      *Bench
	region *ipc.Region
	pool   *pool
	next   int // the neighbour
}

// shape returns that of the pool, given that of the common one.
func (l *linkCopy) shape(s poolShape) poolShape {
	return s.holding(l.b.largestPiece(s.largest, maxLinkPiece))
}

// inPieces cuts what a rank must send in c into equal pieces of count elements, of at most most bytes.
func inPieces(c Case, most int64) (pieces, count int64) {
	sent := c.LinkBytes()
	pieces = mem.CeilDiv(sent, most)
	return pieces, mem.CeilDiv(sent, pieces*int64(c.Type.Size()))
}

// largestPiece bounds the pieces of messages of up to bytes.
func (b *Bench) largestPiece(bytes, most int64) int64 {
	largest := b.cases[0].Shape
	largest.Bytes = bytes
	const elementBytes = 8 // the most by which a piece is rounded up
	return min(largest.LinkBytes()+elementBytes, most)
}

func repeated(times int64, call func(dst, src uintptr) error) func(dst, src uintptr) error {
	return func(dst, src uintptr) error {
		for range times {
			if err := call(dst, src); err != nil {
				return err
			}
		}
		return nil
	}
}

func (l *linkCopy) need(s poolShape) int64 { return l.shape(s).bytes() }

func (l *linkCopy) connect(s poolShape) (err error) {
	if l.region, err = ipc.Share(l.b.world, ipc.CUDA, l.need(s)); err == nil {
		l.pool, l.next = newPool(l.region.Addr(l.b.world.Rank()), l.shape(s)), l.b.place.Next()
	}
	return err
}

func (l *linkCopy) methods(c Case) ([]method, error) {
	pieces, count := inPieces(c, maxLinkPiece)
	ways, err := l.b.gpuCopies(method{pool: l.pool, count: count, kind: plainCopy}, count*int64(c.Type.Size()))
	toPeer := l.region.Addr(l.next) - l.region.Addr(l.b.world.Rank())
	across := func(way method, direction string, dstShift, srcShift uintptr) method {
		return way.with(direction+" "+way.label, repeated(pieces, func(dst, src uintptr) error { return way.call(dst+dstShift, src+srcShift) }))
	}
	var methods []method
	for _, way := range ways {
		methods = append(methods, across(way, "push", toPeer, 0), across(way, "pull", 0, toPeer))
	}
	return methods, err
}

func (l *linkCopy) close() error { return l.region.Close() }
