package mpi

import (
	"errors"
	"fmt"
)

type kind int

const (
	signed kind = iota
	unsigned
	floating
)

type datatype struct {
	handle string
	size   int64
	kind   kind
}

var datatypes = map[string]datatype{
	"int8":    {"MPI_INT8_T", 1, signed},
	"int32":   {"MPI_INT32_T", 4, signed},
	"int64":   {"MPI_INT64_T", 8, signed},
	"uint8":   {"MPI_UINT8_T", 1, unsigned},
	"uint32":  {"MPI_UINT32_T", 4, unsigned},
	"uint64":  {"MPI_UINT64_T", 8, unsigned},
	"float32": {"MPI_FLOAT", 4, floating},
	"float64": {"MPI_DOUBLE", 8, floating},
}

var operators = map[string]string{"sum": "MPI_SUM", "prod": "MPI_PROD", "min": "MPI_MIN", "max": "MPI_MAX"}

// A Reducer is a blocking MPI_Allreduce of one datatype, operator and count.
type Reducer struct {
	comm        *Comm
	count, size int64
	site        *site
	call        cCall
}

// Reducer prepares an MPI_Allreduce of count elements.
//
// The datatypes are int8, int32, int64, their unsigned forms, float32 and float64;
// the operators are sum, prod, min and max. For others, and for those that the
// library turns out to compute wrongly, the error matches [errors.ErrUnsupported].
func (c *Comm) Reducer(datatype, op string, count int64) (*Reducer, error) {
	t, ok := datatypes[datatype]
	if !ok || operators[op] == "" {
		return nil, fmt.Errorf("MPI has no %s of %s: %w", op, datatype, errors.ErrUnsupported)
	}
	if count < 0 {
		return nil, fmt.Errorf("MPI_Allreduce: invalid count %d", count)
	}
	p := c.p
	if err := p.vet(t, op); err != nil {
		return nil, err
	}
	return &Reducer{
		comm: c, count: count, size: t.size,
		site: c.siteOf(fmt.Sprintf("MPI_Allreduce of %d bytes", count*t.size)),
		call: cCall{fn: p.allreduce.addr, args: [6]uintptr{3: p.handles[t.handle], p.handles[operators[op]], c.handle}},
	}, nil
}

// Run makes one call, in place if dst is src. The memory must not be Go's. It is
// collective and does not allocate; more than 1 GiB takes several MPI calls.
func (r *Reducer) Run(dst, src uintptr) error {
	piece := maxPiece / r.size
	for left := r.count; left > 0; left -= piece {
		if err := r.enter(dst, src, min(left, piece), 1, 0); err != nil {
			return err
		}
		dst, src = dst+maxPiece, src+maxPiece
	}
	return nil
}

// Repeat is Run on calls pairs of buffers that lie stride bytes apart. Small
// calls then cost what they do from C.
func (r *Reducer) Repeat(dst, src uintptr, calls int64, stride uintptr) (err error) {
	const mostCalls, mostBytes = 64, 256 << 10 // under one deadline
	each := max(1, min(mostCalls, mostBytes/max(1, r.count*r.size)))
	for ; calls > 0 && err == nil; calls -= each {
		if each == 1 {
			err = r.Run(dst, src)
		} else {
			err = r.enter(dst, src, r.count, min(each, calls), stride)
		}
		dst, src = dst+uintptr(each)*stride, src+uintptr(each)*stride
	}
	return err
}

// enter makes calls in one visit to C, under the watchdog.
func (r *Reducer) enter(dst, src uintptr, count, calls int64, stride uintptr) error {
	if r.comm.refusal != nil {
		return r.comm.refusal
	}
	p, call := r.comm.p, &r.call
	call.args[0], call.args[1], call.args[2] = src, dst, uintptr(count)
	call.times, call.steps = calls, [2]uintptr{stride, stride}
	if dst == src {
		call.args[0], call.steps[0] = p.inPlace, 0
	}
	p.watchdog.enter(r.site)
	result := call.run()
	p.watchdog.leave()
	return p.check(p.allreduce, result)
}
