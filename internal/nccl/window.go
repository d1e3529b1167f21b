package nccl

import "unsafe"

// A Window is device memory for NCCL's symmetric kernels. Calls must use the
// same offsets in it on every rank.
type Window struct {
	Addr uintptr

	comm   *Comm
	bytes  int64
	handle uintptr
}

// Alloc allocates a window's memory. The library must have windows.
func (c *Comm) Alloc(bytes int64) (*Window, error) {
	w := &Window{comm: c, bytes: bytes}
	if err := c.call(c.lib.memAlloc, uintptr(unsafe.Pointer(&w.Addr)), uintptr(bytes)); err != nil {
		return nil, err
	}
	return w, nil
}

// Register is collective. It reports false where NCCL declines, because the
// GPUs cannot have symmetric memory.
func (w *Window) Register() (bool, error) {
	const collectiveSymmetric = 1
	c := w.comm
	err := c.call(c.lib.register, c.handle, w.Addr, uintptr(w.bytes), uintptr(unsafe.Pointer(&w.handle)), collectiveSymmetric)
	return w.handle != 0, err
}

// Free releases the window. No rank may still be using it.
func (w *Window) Free() error {
	c := w.comm
	if w.handle != 0 {
		if err := c.call(c.lib.deregister, c.handle, w.handle); err != nil {
			return err
		}
	}
	return c.call(c.lib.memFree, w.Addr)
}
