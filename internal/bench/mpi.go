package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"yali-bench/internal/cuda"
	"yali-bench/internal/units"
	"yali-bench/kernels"
)

// mpiBaseline is MPI_Allreduce.
type mpiBaseline struct {
	stateless
	b       *Bench
	staging uintptr // pinned memory, where MPI cannot take the GPU's pointers
}

// progressVariables turn on a progress thread in MPICH and its relatives.
var progressVariables = []string{"MPIR_CVAR_ASYNC_PROGRESS", "MPICH_ASYNC_PROGRESS", "I_MPI_ASYNC_PROGRESS"}

func newMPI(b *Bench) algorithm {
	if slices.ContainsFunc(progressVariables, func(name string) bool {
		return slices.Contains([]string{"1", "true", "yes", "on", "enable"}, strings.ToLower(os.Getenv(name)))
	}) {
		b.noteOneCore(MPI, "makes MPI's progress")
	}
	return &mpiBaseline{b: b}
}

func (m *mpiBaseline) supports(t kernels.Type, op kernels.Op) error {
	_, err := m.b.world.Reducer(t.String(), op.String(), 1)
	return err
}

func (m *mpiBaseline) connect(s poolShape) (err error) {
	if m.b.gpu != nil && !m.b.world.CUDAAware() {
		defer m.b.place.NearGPU()()
		if m.staging, err = cuda.AllocPinned(s.largest); err != nil {
			err = fmt.Errorf("pin %s of host memory: %w", units.Bytes(s.largest), err)
		}
	}
	return m.b.world.Agree("set up mpi", err)
}

func (m *mpiBaseline) methods(c Case) ([]method, error) {
	reduce, err := m.b.world.Reducer(c.Type.String(), c.Op.String(), c.count())
	if err != nil {
		return nil, err
	}
	way := method{call: reduce.Run, pool: m.b.pool, count: c.count(), kind: foreignReduction, waits: true}
	switch {
	case m.staging != 0:
		way.label, way.call = "staged", m.staged(reduce.Run, c.Bytes)
	case m.b.gpu != nil:
		way.label, way.call = "cuda-aware", m.afterStream(reduce.Run)
	default:
		way.repeat = reduce.Repeat
	}
	return []method{way}, nil
}

// afterStream orders reduce after the work that made its input, since MPI knows
// nothing of streams.
func (m *mpiBaseline) afterStream(reduce func(dst, src uintptr) error) func(dst, src uintptr) error {
	return func(dst, src uintptr) error {
		if err := m.b.comm.Wait(); err != nil {
			return err
		}
		return reduce(dst, src)
	}
}

func (m *mpiBaseline) staged(reduce func(dst, src uintptr) error, bytes int64) func(dst, src uintptr) error {
	stream, onHost := m.b.gpu.stream, m.afterStream(reduce)
	return func(dst, src uintptr) error {
		if err := stream.Copy(m.staging, src, bytes); err != nil {
			return err
		}
		if err := onHost(m.staging, m.staging); err != nil {
			return err
		}
		return stream.Copy(dst, m.staging, bytes)
	}
}

func (m *mpiBaseline) close() error {
	if m.staging == 0 {
		return nil
	}
	return cuda.FreePinned(m.staging)
}
