package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
	"yali-bench/internal/topology"
	"yali-bench/internal/units"
	"yali-bench/kernels"
)

// An algorithm is one of ours, a baseline or the limit. The harness knows them
// only through this interface.
type algorithm interface {
	// supports returns an errors.ErrUnsupported for what it cannot reduce.
	supports(t kernels.Type, op kernels.Op) error
	// need returns the device memory that connect takes, besides the common pool.
	need(s poolShape) int64
	// connect is collective and agreed.
	connect(s poolShape) error
	// methods is collective, and returns the ways to do c: the same on every rank.
	// The harness measures the fastest.
	methods(c Case) ([]method, error)
	// abort may be called from any goroutine at any time.
	abort()
	// close is collective.
	close() error
}

// A method is one way to do a case.
type method struct {
	label     string // the row's Chosen
	lanes     int
	delivery  string
	linkBytes *int64 // nil within one group, and where a library decides

	// call enqueues one call on the stream, or on the host does it.
	call func(dst, src uintptr) error
	// repeat, if not nil, is a faster way to make calls on buffers stride apart.
	repeat func(dst, src uintptr, calls int64, stride uintptr) error
	// group, if not nil, wraps the calls of one iteration.
	group func(enqueue func() error) error
	// around, if not nil, wraps each run of iterations.
	around func(enqueue func() error) error
	// guard, if not nil, wraps work in which a library may wait with no deadline.
	guard func(work func() error) error

	pool  *pool
	count int64 // the elements in each of a call's two buffers
	kind  kind
	graph bool // calls are captured, and the graph replayed
	waits bool // a call waits for the stream
}

// A kind says what a method's output must be.
type kind uint8

const (
	ourReduction     kind = iota // the bits of the contract in package kernels
	foreignReduction             // a reduction in any order
	plainCopy                    // the input
)

// stateless gives defaults to an algorithm that holds nothing of its own.
type stateless struct{}

func (stateless) supports(kernels.Type, kernels.Op) error { return nil }
func (stateless) need(poolShape) int64                    { return 0 }
func (stateless) connect(poolShape) error                 { return nil }
func (stateless) abort()                                  {}
func (stateless) close() error                            { return nil }

// An entrant is an algorithm under its name.
type entrant struct {
	name string
	algorithm
}

// enrol finds the algorithms that can run here. It allocates nothing.
func (b *Bench) enrol() error {
	names := b.cfg.Algos
	if b.optional() {
		names = slices.DeleteFunc(slices.Clone(Algos), b.lacks)
		if len(names) < len(Algos) {
			b.warnf("direct is skipped: it %v", plan.ErrNeedsPeerAccess)
		}
	}
	for i, name := range names {
		if name == Copy || slices.Contains(names[:i], name) {
			continue
		}
		a, err := b.newAlgorithm(name)
		if err = b.world.Agree("set up "+name, err); err == nil {
			b.entrants = append(b.entrants, entrant{name, a})
			err = b.world.Agree("set up "+name, b.vet(name, a))
		}
		if err := b.excuse(name, err); err != nil {
			return err
		}
	}
	switch {
	case b.cfg.NoLimit:
	case b.place.Groups > 1:
		b.warnf("there is no copy limit across hosts or groups: it depends on the network")
	case b.place.Via == topology.Pinned:
		b.entrants = append(b.entrants, entrant{Copy, &pinnedCopy{b: b}})
	case b.place.Sharing == topology.Distinct && b.world.Size() > 1:
		b.entrants = append(b.entrants, entrant{Copy, &linkCopy{b: b}})
	default:
		b.entrants = append(b.entrants, entrant{Copy, localCopy{b: b}})
	}
	return nil
}

// lacks reports whether name is one of our algorithms that cannot take the ranks' path.
func (b *Bench) lacks(name string) bool {
	return slices.Contains(plan.Algos, name) && !slices.Contains(b.layout.Algos(), name)
}

func (b *Bench) newAlgorithm(name string) (algorithm, error) {
	switch name {
	case NCCL:
		return newNCCL(b)
	case MPI:
		return newMPI(b), nil
	}
	// A setting that the plan refuses should end the run before it has begun.
	algo := name
	if name == Auto {
		algo = plan.Ring
	}
	if _, err := b.layout.Plan(b.request(algo, b.cases[0].Bytes)); err != nil {
		return nil, exit.Usagef("%w", err)
	}
	return ours{b: b, name: name}, nil
}

// optional reports whether a baseline that cannot run is skipped with a note.
func (b *Bench) optional() bool { return slices.Contains(b.cfg.Algos, All) }

// excuse turns an agreed failure of an optional baseline into a note, and takes
// that baseline out of the run. So it does for the limit beside baselines alone,
// which must run where IPC does not.
func (b *Bench) excuse(name string, err error) error {
	excused := b.optional() && (name == NCCL || name == MPI) || name == Copy && b.cfg.onlyBaselines()
	if err == nil || !excused || exit.Code(err) == exit.Timeout {
		return err
	}
	b.entrants = slices.DeleteFunc(b.entrants, func(e entrant) bool { return e.name == name })
	b.warnf("%s is skipped: %s", name, units.OneLine(err))
	return nil
}

// noteOneCore warns that a baseline's thread, which does work, has to share a core with a rank.
func (b *Bench) noteOneCore(algo, work string) {
	if rank := b.place.OnOneCore(); rank != "" {
		b.warnf("%s is bound to one core, which it shares with the thread that %s, so %s may read slower than it is: "+
			"give each rank two, with mpirun --map-by slot:PE=2 or srun --cpus-per-task=2", rank, work, algo)
	}
}

// vet refuses, or notes, the types and operators that a cannot reduce.
func (b *Bench) vet(name string, a algorithm) error {
	var lacks []string
	for _, t := range b.cfg.Types {
		var ops []string
		for _, op := range b.cfg.Ops {
			err := a.supports(t, op)
			if errors.Is(err, errors.ErrUnsupported) && b.optional() {
				ops = append(ops, op.String())
			} else if err != nil {
				return fmt.Errorf("%w\nLeave it out, or use --algo all, which skips what cannot run", err)
			}
		}
		if len(ops) > 0 {
			lacks = append(lacks, fmt.Sprintf("%v %s", t, strings.Join(ops, "/")))
		}
	}
	if len(lacks) > 0 {
		b.warnf("%s is skipped for what it cannot reduce: %s", name, strings.Join(lacks, ", "))
	}
	return nil
}
