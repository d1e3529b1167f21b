package transport

import (
	"time"

	"yali-bench/internal/fault"
	"yali-bench/internal/mem"
	"yali-bench/internal/plan"
)

// hostFaults break the protocol in a test build, so that calls give wrong data.
type hostFaults struct {
	dropWait  bool // every wait returns at once
	late      bool // calls start late, so that a dropped wait loses its race
	staleSlot bool // slots are published unfilled; direct leaves its share unwritten
	flipBit   bool // one bit of the output is inverted
}

func lookUpHostFaults(me, ranks int) hostFaults {
	f := hostFaults{dropWait: fault.Is("drop-wait", me), staleSlot: fault.Is("stale-slot", me), flipBit: fault.Is("flip-bit", me)}
	for rank := range ranks {
		if fault.Is("drop-wait", rank) {
			f.late = me == (rank+1)%ranks
			break
		}
	}
	return f
}

// inject adds the faults that lie outside the algorithms.
func (f hostFaults) inject(run runFunc, p plan.Plan) runFunc {
	if !f.late && !f.flipBit {
		return run
	}
	return func(dst, src uintptr) error {
		if f.late {
			time.Sleep(time.Millisecond)
		}
		err := run(dst, src)
		if f.flipBit && p.Part != plan.Scatter { // the Gather that follows would flip it back
			*mem.At[byte](dst) ^= 1
		}
		return err
	}
}
