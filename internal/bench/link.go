package bench

import (
	"yali-bench/internal/mem"
	"yali-bench/internal/topology"
	"yali-bench/ipc"
)

// maxLinkPiece bounds the memory of linkCopy, which repeats a copy of at most
// this many bytes to make up a larger one.
const maxLinkPiece = 256 << 20

// linkCopy is the limit between distinct GPUs: all ranks at once send to the next
// rank what an all-reduce must send, so each link is busy in both directions.
type linkCopy struct {
	stateless
	b      *Bench
	region *ipc.Region
	pool   *pool
}

func (b *Bench) crossesLink() bool { return b.place.Sharing == topology.Distinct && b.world.Size() > 1 }

// shape returns that of the pool, given that of the common one.
func (l *linkCopy) shape(s poolShape) poolShape {
	const elementBytes = 8 // the most by which a piece is rounded up
	s.largest = min(sentBytes(s.largest, l.b.world.Size())+elementBytes, maxLinkPiece)
	return s
}

func (l *linkCopy) need(s poolShape) int64 { return l.shape(s).bytes() }

func (l *linkCopy) connect(s poolShape) (err error) {
	if l.region, err = ipc.Share(l.b.world, ipc.CUDA, l.need(s)); err == nil {
		l.pool = newPool(l.region.Addr(l.b.world.Rank()), l.shape(s))
	}
	return err
}

func (l *linkCopy) methods(c Case) ([]method, error) {
	rank, ranks := l.b.world.Rank(), l.b.world.Size()
	sent, element := sentBytes(c.Bytes, ranks), int64(c.Type.Size())
	pieces := mem.CeilDiv(sent, maxLinkPiece)
	count := mem.CeilDiv(sent, pieces*element)
	ways, err := l.b.gpuCopies(method{pool: l.pool, count: count, kind: plainCopy}, count*element)
	toPeer := l.region.Addr((rank+1)%ranks) - l.region.Addr(rank)
	across := func(way method, direction string, dstShift, srcShift uintptr) method {
		return way.with(direction+" "+way.label, func(dst, src uintptr) error {
			for range pieces {
				if err := way.call(dst+dstShift, src+srcShift); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var methods []method
	for _, way := range ways {
		methods = append(methods, across(way, "push", toPeer, 0), across(way, "pull", 0, toPeer))
	}
	return methods, err
}

func (l *linkCopy) close() error { return l.region.Close() }
