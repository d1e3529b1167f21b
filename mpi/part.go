package mpi

import (
	"errors"
	"unsafe"

	"yali-bench/internal/base/lists"
	"yali-bench/ranks"
)

// tagPart lies past the users' tags: Open MPI sends with it on the parent communicator.
const tagPart = tagUser + 32001

// Part returns a communicator of members, as [ranks.Comm] says. If that stalls, it ends the job.
func (c *Comm) Part(members []int) (ranks.Comm, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	rank, selected, err := ranks.Select(c, members)
	if err != nil {
		return nil, err
	}
	p, part := c.p, &Comm{p: c.p, rank: rank, members: selected, roll: c.roll}
	included := lists.Map(members, func(rank int) int32 { return int32(rank) })
	all, some := new(uintptr), new(uintptr)
	err = part.block("split the ranks into groups", func() error {
		if err := p.call("MPI_Comm_group", c.handle, uintptr(unsafe.Pointer(all))); err != nil {
			return err
		}
		if err := p.call("MPI_Group_incl", *all, uintptr(len(included)), uintptr(unsafe.Pointer(&included[0])), uintptr(unsafe.Pointer(some))); err != nil {
			return err
		}
		if err := p.call("MPI_Comm_create_group", c.handle, *some, uintptr(tagPart), uintptr(unsafe.Pointer(&part.handle))); err != nil {
			return err
		}
		// Before MPI 4 the handler need not be inherited.
		return errors.Join(p.call("MPI_Comm_set_errhandler", part.handle, p.handles["MPI_ERRORS_RETURN"]),
			p.call("MPI_Group_free", uintptr(unsafe.Pointer(all))), p.call("MPI_Group_free", uintptr(unsafe.Pointer(some))))
	})
	if err != nil {
		return nil, err
	}
	return part, nil
}
