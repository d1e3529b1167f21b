package transport

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"yali-bench/internal/cuda"
	"yali-bench/internal/mem"
	"yali-bench/internal/plan"
	"yali-bench/ipc"
)

const countersBytes = int64(unsafe.Sizeof(cudaCounters{}))

// A cudaEngine runs each call as one kernel launch.
type cudaEngine struct {
	*site
	calls   cuda.Stream
	side    cuda.Stream // for copies that must pass kernels that spin
	scratch *ipc.Region // Common, then each algorithm's area
	offsets map[string]uintptr
	bytes   int64
	pinned  *cudaPinned
	loaded  map[kernelKey]cuda.Kernel
	pacer   pacer

	aborted atomic.Bool
	closing sync.RWMutex // abort holds it for reading while it uses the driver
	closed  bool
}

// cudaPinned is the host memory that the GPU writes.
type cudaPinned struct {
	status   cudaStatus
	progress progress
}

func openCUDA(s *site) (engine, error) {
	e := &cudaEngine{site: s, offsets: map[string]uintptr{}, loaded: map[kernelKey]cuda.Kernel{}, bytes: cudaCommonBytes}
	for _, algo := range plan.Algos {
		area := s.layout.Areas[algo]
		e.offsets[algo] = uintptr(mem.RoundUp(e.bytes, plan.SlotAlign))
		e.bytes = int64(e.offsets[algo]) + slotsOffset(area) + area.Bytes(s.layout.Ranks)
	}
	var err error
	if e.scratch, err = ipc.Share(s.group, ipc.CUDA, e.bytes); err != nil {
		return nil, err
	}
	// No peer writes here before Connect has agreed that all ranks got this far.
	return e, errors.Join(e.setCounters(), e.createHandles())
}

func slotsOffset(a plan.Area) int64 {
	return mem.RoundUp(int64(a.Lanes)*countersBytes, plan.SlotAlign)
}

func (e *cudaEngine) common() uintptr { return e.scratch.Addr(e.group.Rank()) }

func (e *cudaEngine) area(algo string, rank int) uintptr {
	return e.scratch.Addr(rank) + e.offsets[algo]
}

func (e *cudaEngine) setCounters() error {
	first := cudaCounters{base: e.firstBase}
	for peer := range plan.MaxRanks {
		first.ready[peer], first.done[peer] = e.firstBase, e.firstBase
	}
	for algo, area := range e.layout.Areas {
		lanes := slices.Repeat([]cudaCounters{first}, area.Lanes)
		if err := cuda.Upload(e.area(algo, e.group.Rank()), countersAsBytes(lanes)); err != nil {
			return err
		}
	}
	return nil
}

func countersAsBytes(lanes []cudaCounters) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&lanes[0])), int64(len(lanes))*countersBytes)
}

func (e *cudaEngine) createHandles() error {
	addr, err := cuda.AllocPinned(int64(unsafe.Sizeof(cudaPinned{})))
	if err != nil {
		return err
	}
	e.pinned = mem.At[cudaPinned](addr)
	*e.pinned = cudaPinned{}
	if e.calls, err = cuda.NewStream(); err != nil {
		return err
	}
	if e.side, err = cuda.NewStream(); err != nil {
		return err
	}
	e.pacer.marks, err = cuda.NewMarks()
	return err
}

func (e *cudaEngine) bases(algo string) ([]uint64, error) {
	lanes := make([]cudaCounters, e.layout.Areas[algo].Lanes)
	if err := cuda.Download(countersAsBytes(lanes), e.area(algo, e.group.Rank())); err != nil {
		return nil, err
	}
	bases := make([]uint64, len(lanes))
	for i := range lanes {
		bases[i] = lanes[i].base
	}
	return bases, nil
}

func (e *cudaEngine) stream() uintptr     { return uintptr(e.calls) }
func (e *cudaEngine) scratchBytes() int64 { return e.bytes }

func (e *cudaEngine) close() error {
	e.closing.Lock()
	e.closed = true
	e.closing.Unlock()
	if err := e.scratch.Close(); err != nil {
		return err
	}
	return errors.Join(e.pacer.marks.Destroy(), e.calls.Destroy(), e.side.Destroy(), cuda.FreePinned(uintptr(unsafe.Pointer(e.pinned))))
}
