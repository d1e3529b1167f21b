// Package verify makes the inputs of an all-reduce and checks its outputs, on
// the host or on a GPU. It shares no arithmetic with package kernels.
//
// For each type, operator and rank count there is a table of cases: one input
// for every rank, and the result that Reference gives. A message is cut into
// short runs, and each run is a window of the table at a place hashed from the
// seed, the call and the run's index. So filling is copying and checking is
// comparing, and both devices take their expected bits from one reference.
package verify

import (
	"fmt"

	"yali-bench/internal/cuda"
	"yali-bench/kernels"
)

// Guard is the number of bytes that are watched on each side of an output. A
// guard byte depends only on its address and rank, so guards may overlap.
const Guard = 128

// A Pattern names the inputs of one all-reduce, and so its result.
type Pattern struct {
	Type       kernels.Type
	Op         kernels.Op
	Seed, Call uint64

	// Ranks is how many ranks take part; a checker acts as its own rank modulo
	// Ranks. With one, the result is the input, which suits checking a copy.
	Ranks int

	// OrderFree makes the result independent of the order of the ranks and of
	// intermediate rounding, as baselines and reductions across hosts need.
	// Without it, inputs are chosen to expose both.
	OrderFree bool
}

// A Checker fills and checks count elements at addr, which is aligned to an
// element. On a GPU, all but Collect and Close only enqueue on the stream, and
// can be captured in a graph. On the host they act at once.
type Checker interface {
	// Fill writes this rank's input.
	Fill(addr uintptr, count int64, p Pattern) error
	// Poison writes the guards, and elements that differ from the result in
	// every bit.
	Poison(addr uintptr, count int64, p Pattern) error
	// Fence writes only the guards, for a call in place.
	Fence(addr uintptr, count int64, p Pattern) error
	// Check compares elements and guards bit for bit, and adds to the report.
	Check(addr uintptr, count int64, p Pattern) error
	// Collect returns the report and starts a new one. The stream must be drained.
	Collect() (Report, error)
	// Close frees the checker. The stream must be drained.
	Close() error
}

// New returns a checker for gpu, whose context must be current, or for the host
// if gpu is nil. It loads its kernels at once.
func New(gpu *cuda.Device, stream uintptr, rank int) (Checker, error) {
	c := &checker{rank: rank, tables: map[recipe]*table{}, device: openHost(guardSalt(rank))}
	if gpu != nil {
		var err error
		if c.device, err = openGPU(gpu, cuda.Stream(stream), guardSalt(rank)); err != nil {
			return nil, fmt.Errorf("set up checking: %w", err)
		}
	}
	return c, nil
}

// A device writes and compares spans.
type device interface {
	// keep returns a column's copy in memory that the device can read.
	keep(column []byte) ([]byte, error)
	write(span) error
	compare(span) error
	collect() (tally, error)
	close() error
}

type checker struct {
	device device
	rank   int
	tables map[recipe]*table
}

func (c *checker) Fill(addr uintptr, count int64, p Pattern) error {
	return c.apply(device.write, inputColumn, addr, count, p)
}

func (c *checker) Poison(addr uintptr, count int64, p Pattern) error {
	return c.apply(device.write, poisonColumn, addr, count, p)
}

func (c *checker) Fence(addr uintptr, count int64, p Pattern) error {
	return c.apply(device.write, noColumn, addr, count, p)
}

func (c *checker) Check(addr uintptr, count int64, p Pattern) error {
	return c.apply(device.compare, resultColumn, addr, count, p)
}

func (c *checker) Collect() (Report, error) {
	t, err := c.device.collect()
	return t.report(), err
}

func (c *checker) Close() error { return c.device.close() }

// apply runs verb on a message and one column of p's table. All but inputs have guards.
func (c *checker) apply(verb func(device, span) error, column int, addr uintptr, count int64, p Pattern) error {
	t, err := c.table(recipe{p.Type, p.Op, p.Ranks, p.OrderFree})
	if err != nil {
		return err
	}
	if count < 0 || addr <= Guard || addr%uintptr(p.Type.Size()) != 0 {
		return fmt.Errorf("%d %v elements at %#x: the count is negative, or the address is null or not aligned", count, p.Type, addr)
	}
	return verb(c.device, span{
		addr: addr, count: count, typ: p.Type, column: t[column], guarded: column != inputColumn,
		call: p.Call, key: mix(mix(p.Seed) + p.Call),
	})
}

func (c *checker) table(r recipe) (*table, error) {
	if t := c.tables[r]; t != nil {
		return t, nil
	}
	if int(r.typ) >= len(kernels.Types()) || int(r.op) >= len(kernels.Ops()) || r.ranks < 1 {
		return nil, fmt.Errorf("no pattern for %v with %v on %d ranks", r.typ, r.op, r.ranks)
	}
	t := newTable(r, c.rank%r.ranks)
	for column := range noColumn {
		var err error
		if t[column], err = c.device.keep(t[column]); err != nil {
			return nil, fmt.Errorf("store a pattern: %w", err)
		}
	}
	c.tables[r] = t
	return t, nil
}
