package transport

import (
	"errors"
	"fmt"
	"slices"

	"yali-bench/ipc"
)

// A Buffer is device memory that the peers have mapped.
type Buffer struct {
	comm   *Comm
	region *ipc.Region
	addr   uintptr
	bytes  int64
}

// Register allocates a zeroed buffer of the same size on every rank. It fails
// on every rank or on none.
func (c *Comm) Register(bytes int64) (*Buffer, error) {
	if err := c.Wait(); err != nil {
		return nil, err
	}
	region, err := ipc.Share(c.group, c.memory, bytes)
	if err := c.world.Agree("register a buffer", err); err != nil {
		return nil, err
	}
	b := &Buffer{c, region, region.Addr(c.group.Rank()), bytes}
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
