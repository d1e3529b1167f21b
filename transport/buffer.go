package transport

import (
	"errors"
	"fmt"
	"slices"

	"yali-bench/ipc"
)

// A Buffer is device memory that the peers have mapped, if they have peer access.
type Buffer struct {
	comm   *Comm
	region *ipc.Region
	addr   uintptr
	bytes  int64
}

// Register allocates a zeroed buffer of the same size on every rank. It fails
// on every rank or on none.
func (c *Comm) Register(bytes int64) (*Buffer, error) { return c.register(bytes, !c.layout.Pinned) }

// register allocates a buffer in the memory that the group shares, or on this rank's GPU alone.
func (c *Comm) register(bytes int64, shared bool) (_ *Buffer, err error) {
	if err := c.Wait(); err != nil {
		return nil, err
	}
	var region *ipc.Region
	rank := 0
	if shared {
		region, err = c.share(bytes)
		rank = c.group.Rank()
	} else {
		region, err = ipc.Share(c.alone, ipc.CUDA, bytes)
	}
	if err := c.world.Agree("register a buffer", err); err != nil {
		return nil, err
	}
	b := &Buffer{c, region, region.Addr(rank), bytes}
	c.buffers.all = append(c.buffers.all, b)
	return b, nil
}

// Addr returns the buffer's address on the communicator's device.
func (b *Buffer) Addr() uintptr { return b.addr }

// Free waits for the stream and releases the buffer on every rank.
func (b *Buffer) Free() error {
	c := b.comm
	i := slices.Index(c.buffers.all, b)
	if i < 0 {
		return errors.New("the buffer is already free")
	}
	if err := c.Wait(); err != nil {
		return err
	}
	c.buffers.all = slices.Delete(c.buffers.all, i, i+1)
	return c.poison(b.region.Close())
}

// A registry holds the buffers that direct calls may use.
type registry struct{ all []*Buffer }

// locate returns the region that holds the range at addr, and its offset there.
func (r *registry) locate(addr uintptr, bytes int64) (*ipc.Region, uintptr, error) {
	for _, b := range r.all {
		if offset := addr - b.addr; bytes <= b.bytes && offset <= uintptr(b.bytes-bytes) {
			return b.region, offset, nil
		}
	}
	return nil, 0, fmt.Errorf("direct needs registered buffers, and the %d bytes at %#x are not inside one", bytes, addr)
}
