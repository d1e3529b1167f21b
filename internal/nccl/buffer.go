package nccl

import "unsafe"

// A Buffer is device memory from NCCL's allocator, which NCCL's faster paths need.
type Buffer struct {
	Addr uintptr

	comm       *Comm
	bytes      int64
	handle     uintptr
	deregister function
}

// Alloc allocates a buffer. The library must have buffers.
func (c *Comm) Alloc(bytes int64) (*Buffer, error) {
	b := &Buffer{comm: c, bytes: bytes}
	if err := c.call(c.lib.memAlloc, uintptr(unsafe.Pointer(&b.Addr)), uintptr(bytes)); err != nil {
		return nil, err
	}
	return b, nil
}

// Register lets NCCL's usual kernels write straight into a peer's buffer. It
// reports false where NCCL declines.
func (b *Buffer) Register() (bool, error) {
	c := b.comm
	b.deregister = c.lib.deregister
	err := c.call(c.lib.register, c.handle, b.Addr, uintptr(b.bytes), uintptr(unsafe.Pointer(&b.handle)))
	return b.handle != 0, err
}

// RegisterWindow makes the buffer a window for NCCL's symmetric kernels, whose
// calls must use the same offsets on every rank. It is collective, and reports
// false where the GPUs cannot have symmetric memory.
func (b *Buffer) RegisterWindow() (bool, error) {
	const collectiveSymmetric = 1
	c := b.comm
	b.deregister = c.lib.deregisterWindow
	err := c.call(c.lib.registerWindow, c.handle, b.Addr, uintptr(b.bytes), uintptr(unsafe.Pointer(&b.handle)), collectiveSymmetric)
	return b.handle != 0, err
}

// Free releases the buffer. No rank may still be using it.
func (b *Buffer) Free() error {
	c := b.comm
	if b.handle != 0 {
		if err := c.call(b.deregister, c.handle, b.handle); err != nil {
			return err
		}
	}
	return c.call(c.lib.memFree, b.Addr)
}
