package transport

import (
	"cmp"

	"yali-bench/internal/driver/cuda"
	"yali-bench/internal/engine/plan"
)

// A puller is the stream on which the copy engines pull from the peers. It waits only for
// this rank's kernels, which have deadlines, and writes only this rank's output. So
// no order in which a graph runs the two streams can hang. A failure skips no pull.
type puller struct {
	stream cuda.Stream
	event  cuda.Event
}

// pulledBytesPerLaunch weighs a pull for the pacer. An abort cannot skip one, as it does kernels.
const pulledBytesPerLaunch = 64 << 10

// A cudaStage is a plan.Stage with its kernel.
type cudaStage struct {
	*cudaDirect
	pulls []plan.Task
}

// prepareCopies returns a direct call with copy delivery, given each rank's buffers.
func (e *cudaEngine) prepareCopies(p plan.Plan, bind func(plan.Plan) (*cudaLaunch, error)) (run func(outs, ins []uintptr) error, err error) {
	if e.puller.stream == 0 {
		if e.puller.event, err = cuda.NewEvent(false); err == nil {
			e.puller.stream, err = cuda.NewStream()
		}
	}
	working, notWorking := e.newDirect(p, nil, bind)
	handshake, noHandshake := e.newDirect(p.Handshake(), nil, bind)
	if err = cmp.Or(err, notWorking, noHandshake); err != nil {
		return nil, err
	}
	handshake.inputBytes = 0 // so that it fetches nothing ahead
	var stages []cudaStage
	for _, s := range p.Schedule(e.rank) {
		stage := cudaStage{handshake, s.Pulls}
		if !s.Handshake {
			stage.cudaDirect = new(*working)
			stage.tasks = s.Own
		}
		stages = append(stages, stage)
	}
	return func(outs, ins []uintptr) error { return e.runStages(stages, outs, ins) }, nil
}

func (e *cudaEngine) runStages(stages []cudaStage, outs, ins []uintptr) error {
	before, forked, sources := e.pacer.launches, false, ins
	if stages[0].plan.Collective.Reduces {
		sources = outs
	}
	join := func() error {
		if !forked {
			return nil
		}
		return e.calls.Follow(e.puller.stream, e.puller.event)
	}
	for i, s := range stages {
		if i == len(stages)-1 {
			if err := join(); err != nil {
				return err
			}
		}
		if err := s.run(outs, ins); err != nil {
			return cmp.Or(err, join()) // so that an abort waits for the pulls too
		}
		if len(s.pulls) == 0 {
			continue
		}
		if err := e.puller.stream.Follow(e.calls, e.puller.event); err != nil {
			return err
		}
		forked = true
		for _, t := range s.pulls {
			e.pacer.launches += int(t.Bytes / pulledBytesPerLaunch)
			if err := e.puller.stream.Copy(outs[e.rank]+uintptr(t.At), sources[t.Sources.First()]+uintptr(t.From), t.Bytes); err != nil {
				return err
			}
		}
	}
	if e.capturing {
		return nil
	}
	return e.pace(e.pacer.launches - before)
}

func (p puller) close() error {
	if p.stream == 0 {
		return nil
	}
	return cmp.Or(p.stream.Destroy(), p.event.Destroy())
}
