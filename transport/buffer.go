package transport

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"yali-bench/internal/mem"
	"yali-bench/internal/option"
	"yali-bench/ipc"
)

// A Buffer is device memory that the peers have mapped, if they have peer access.
type Buffer struct {
	comm   *Comm
	region *ipc.Region
	addr   uintptr // zero once it is free
	bytes  int64
	number uint16 // the same on every rank
}

// Register allocates a zeroed buffer of the same size on every rank. It fails
// on every rank or on none.
func (c *Comm) Register(bytes int64) (*Buffer, error) {
	if err := c.waitAndMeet(signature{verb: registering}); err != nil {
		return nil, err
	}
	b, err := c.register(bytes, !c.layout.Pinned)
	return b, option.Reword(err)
}

// register allocates a buffer in the memory that the group shares, or on this rank's GPU alone.
func (c *Comm) register(bytes int64, shared bool) (_ *Buffer, err error) {
	var region *ipc.Region
	rank := 0
	if shared {
		region, err = c.share(bytes)
		rank = c.rank
	} else {
		region, err = ipc.Share(c.alone, ipc.CUDA, bytes)
	}
	if err := c.world.Agree("register a buffer", err); err != nil {
		return nil, err
	}
	c.buffers.last = max(c.buffers.last+1, 1)
	b := &Buffer{c, region, region.Addr(rank), bytes, c.buffers.last}
	c.buffers.all = append(c.buffers.all, b)
	return b, nil
}

// Addr returns the buffer's address on the communicator's device, or 0 once it is free.
func (b *Buffer) Addr() uintptr { return b.addr }

func (b *Buffer) location(addr uintptr) location {
	return location(b.number)<<offsetBits | location(addr-b.addr)
}

// Free waits for the stream and releases the buffer on every rank.
func (b *Buffer) Free() error {
	c, was := b.comm, *b
	if b.addr == 0 {
		return errors.New("the buffer is already free")
	}
	if err := c.waitAndMeet(signature{verb: freeing, dst: b.location(b.addr)}); err != nil {
		return err
	}
	if freed := c.buffers.freed; c.place.GPU == nil {
		c.buffers.freed = append(freed[max(len(freed)-mostFreed+1, 0):], was)
	}
	return b.release()
}

// release is collective over the group, whose streams must be idle.
func (b *Buffer) release() error {
	c := b.comm
	b.addr, c.buffers.all = 0, slices.DeleteFunc(c.buffers.all, func(other *Buffer) bool { return other == b })
	return c.poison(b.region.Close())
}

// A registry holds the buffers that direct calls may use.
type registry struct {
	all  []*Buffer
	last uint16 // the latest number
	// freed holds the host's latest buffers as they were, since a call on one would crash.
	freed []Buffer
}

const mostFreed = 4

var errFreed = errors.New("a buffer of this call has been freed")

// holding returns the buffer that holds the range at addr, or nil.
func (r *registry) holding(addr uintptr, bytes int64) *Buffer {
	for _, b := range r.all {
		if bytes <= b.bytes && addr-b.addr <= uintptr(b.bytes-bytes) {
			return b
		}
	}
	return nil
}

// locate returns the region that holds the range at addr, and its offset there.
func (r *registry) locate(addr uintptr, bytes int64) (*ipc.Region, uintptr, error) {
	if b := r.holding(addr, bytes); b != nil {
		return b.region, addr - b.addr, nil
	}
	return nil, 0, fmt.Errorf("direct needs registered buffers, and the %d bytes at %#x are not inside one", bytes, addr)
}

// unregistered says which buffer of a direct call is not registered.
func (r *registry) unregistered(x *extents, dst, src uintptr) error {
	_, _, err := r.locate(dst, x.output)
	if err == nil {
		_, _, err = r.locate(src, x.input)
	}
	return err
}

// gone reports whether addr was in a buffer that has been freed, and nothing has taken its place.
func (r *registry) gone(addr uintptr) bool {
	for i := range r.freed {
		if b := &r.freed[i]; addr-b.addr < uintptr(b.bytes) {
			if unix.Msync(mem.Bytes(addr&^uintptr(os.Getpagesize()-1), 1), unix.MS_ASYNC) == unix.ENOMEM {
				return true
			}
			r.freed = slices.Delete(r.freed, i, i+1)
			break
		}
	}
	return false
}
