package mpi

import (
	"bytes"
	"unsafe"

	"yali-bench/internal/base/exit"
	"yali-bench/ranks"
)

// await waits for a step of a collective call. After a time-out c refuses further
// ones, since MPI still owns the unfinished operation.
func (c *Comm) await(what string, done func() (bool, error)) (err error) {
	c.refusal = ranks.Await(c, what, func() (ok bool) {
		ok, err = done()
		return ok || err != nil
	}, nil)
	if err != nil {
		return exit.During(what, err)
	}
	return c.refusal
}

// Barrier returns once all ranks have called it. what goes into the error.
func (c *Comm) Barrier(what string) error {
	if err := c.Err(); err != nil {
		return err
	}
	r := &Request{p: c.p, pending: make([]uintptr, 1)}
	if err := c.p.call("MPI_Ibarrier", c.handle, uintptr(unsafe.Pointer(&r.pending[0]))); err != nil {
		return exit.During(what, err)
	}
	return c.await(what, r.Done)
}

// Allgather returns what each rank gave, by rank. The lengths may differ, and may
// add up to 1 GiB. It is collective; what goes into the error.
//
// MPI's own non-blocking version needs the lengths first, and in Open MPI sends a
// message between every two ranks.
func (c *Comm) Allgather(what string, mine []byte) ([][]byte, error) {
	return ranks.AllgatherBy(c, what, mine, func(to, from int, data [][]byte) ([]byte, error) {
		c.Send(to, tagGather, bytes.Join(data, nil))
		var m *ranks.Message
		q := c.queue(tagGather)
		err := c.await(what, func() (bool, error) {
			if m == nil {
				m = c.Receive(from, tagGather)
			}
			return m != nil && c.finishSends(q) == nil, q.failure
		})
		if err != nil {
			return nil, err
		}
		return m.Data, nil
	})
}
