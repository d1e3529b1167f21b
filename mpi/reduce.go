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

// Reducer returns a function that makes a blocking MPI_Allreduce of count elements,
// in place if dst is src. The memory must not be Go's. The function is collective
// and does not allocate; more than 1 GiB takes several MPI calls.
//
// The datatypes are int8, int32, int64, their unsigned forms, float32 and float64;
// the operators are sum, prod, min and max. For others, and for those that the
// library turns out to compute wrongly, the error matches [errors.ErrUnsupported].
func (c *Comm) Reducer(datatype, op string, count int64) (func(dst, src uintptr) error, error) {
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
	s := c.siteOf(fmt.Sprintf("MPI_Allreduce of %d bytes", count*t.size))
	call := &cCall{fn: p.allreduce.addr, args: [6]uintptr{3: p.handles[t.handle], p.handles[operators[op]], c.handle}}
	piece := maxPiece / t.size
	return func(dst, src uintptr) error {
		if c.refusal != nil {
			return c.refusal
		}
		for left := count; left > 0; left -= piece {
			call.args[0], call.args[1], call.args[2] = src, dst, uintptr(min(left, piece))
			if dst == src {
				call.args[0] = p.inPlace
			}
			p.watchdog.enter(s)
			result := call.run()
			p.watchdog.leave()
			if result != 0 {
				return p.check(p.allreduce, result)
			}
			dst, src = dst+maxPiece, src+maxPiece
		}
		return nil
	}, nil
}
