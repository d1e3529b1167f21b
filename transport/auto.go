package transport

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"yali-bench/internal/mem"
	"yali-bench/internal/plan"
	"yali-bench/internal/race"
	"yali-bench/kernels"
	"yali-bench/mpi"
)

const autoAlgo = "auto"

const (
	// racedBytes is the longest call that is raced. Longer ones have the same winners.
	racedBytes = 256 << 20
	// racedGraph is the calls in a graph, where there are graphs.
	racedGraph = 100
	raceWhat   = "race the candidates of auto"
)

// winners are the fastest candidates for registered buffers, and for any. They may be the
// same, and the second has no Algo if only direct could run.
type winners struct{ registered, anywhere plan.Request }

// A raceKey names the calls that share a race: any root, and sizes within a quarter of an octave.
type raceKey struct {
	plan.Request
	t  kernels.Type
	op kernels.Op
}

func newRaceKey(r plan.Request, t kernels.Type, op kernels.Op) raceKey {
	bytes := min(r.Bytes, racedBytes)
	shift := max(bits.Len64(uint64(bytes))-3, 0)
	r.Root, r.Bytes = 0, bytes>>shift<<shift
	return raceKey{r, t, op}
}

// prepareAuto is collective over the world where it has to race.
func (c *Comm) prepareAuto(r plan.Request, t kernels.Type, op kernels.Op) (*Call, error) {
	candidates, err := c.candidates(r)
	if err != nil {
		return nil, err
	}
	key, signed := newRaceKey(r, t, op), sign(r, c.world.Size(), t, op)
	best, known := c.raced[key]
	if len(candidates) == 1 && c.bridge == nil {
		best = winners{candidates[0], candidates[0]}
	} else if !known {
		if best, err = c.race(r, signed, t, op); err != nil {
			return nil, err
		}
		c.raced[key] = best
	}
	var calls []*Call
	for _, winner := range slices.Compact([]plan.Request{best.registered, best.anywhere}) {
		if winner.Root, winner.Bytes = r.Root, r.Bytes; winner.Algo != "" {
			k, err := c.prepareNamed(winner, t, op)
			if err != nil {
				return nil, err
			}
			calls = append(calls, k)
		}
	}
	k := calls[len(calls)-1]
	k.sign(signed)
	k.onRegistered = calls[0]
	return k, nil
}

// candidates returns the different ways to make a call of r, or why there is none.
func (c *Comm) candidates(r plan.Request) (all []plan.Request, _ error) {
	// A bad setting suits no algorithm. The plan's candidates might pass over it.
	var refusal error
	if !slices.ContainsFunc(c.layout.Algos(), func(algo string) bool {
		r.Algo = algo
		_, refusal = c.planFor(r)
		return refusal == nil
	}) {
		return nil, refusal
	}
	if c.bridge != nil { // groups may differ in their plans, and share only the algorithm
		for _, r.Algo = range c.bridge.Candidates(r.Bytes) {
			if slices.Contains(c.layout.Algos(), r.Algo) {
				all = append(all, r)
			}
		}
		return all, nil
	}
	var plans []plan.Plan
	for _, candidate := range c.layout.Candidates(r) {
		candidate.Steps = cmp.Or(r.Steps, candidate.Steps)
		if p, err := c.layout.Plan(candidate); err == nil && !slices.Contains(plans, p) {
			all, plans = append(all, candidate), append(plans, p)
		}
	}
	if len(all) == 0 {
		return []plan.Request{r}, nil
	}
	return all, nil
}

// race times r's candidates as the benchmark does: out of place, on buffers that rotate past
// the cache, and in graphs on a GPU. It returns the same on every rank.
func (c *Comm) race(r plan.Request, signed signature, t kernels.Type, op kernels.Op) (best winners, err error) {
	if err := c.outsideCapture(); err != nil {
		return best, err
	}
	signed.verb = racing
	if err := c.meet(signed); err != nil {
		return best, err
	}
	trials, err := c.openTrials(&r, t)
	if err != nil {
		return best, err
	}
	best, err = trials.race(r, t, op)
	if c.failure != nil || err != nil && !agreed(err) {
		return best, c.poison(err)
	}
	return best, cmp.Or(err, trials.close())
}

// trials run the candidates of one race, on temporary memory: inputs, then outputs.
type trials struct {
	*Comm
	buffer       *Buffer
	half, stride uintptr
	next         uintptr // the offset of the next call
	graphCalls   int64   // zero where there are no graphs
	graphs       []*Graph
}

// openTrials shortens r to what can be raced in a modest share of the free memory.
func (c *Comm) openTrials(r *plan.Request, t kernels.Type) (*trials, error) {
	free, err := c.place.FreeBytes()
	if err := c.world.Agree(raceWhat, err); err != nil {
		return nil, err
	}
	frees, err := mpi.Gather(c.world, raceWhat, free)
	if err != nil {
		return nil, err
	}
	room := max(slices.Min(frees)/4, 1<<20)
	if most := min(racedBytes, room); r.Bytes > most {
		r.Bytes = r.Collective.Round(most, int64(t.Size()), c.world.Size())
	}
	k, line := &trials{Comm: c}, int64(64)
	if c.place.GPU != nil {
		line = 256
	}
	stride := mem.RoundUp(r.Bytes, line)
	slots := max(min(race.Span(c.place.CacheBytes()), room)/stride, 1)
	if c.place.GPU != nil && c.bridge == nil {
		k.graphCalls = race.GraphCalls(r.Bytes, racedGraph)
		slots = min(slots, k.graphCalls)
	}
	const pageBytes = 4 << 10
	k.stride, k.half = uintptr(stride), uintptr(mem.RoundUp(slots*stride, pageBytes))
	k.buffer, err = c.Register(2 * int64(k.half))
	return k, err
}

func (k *trials) close() (err error) {
	for _, graph := range k.graphs {
		err = cmp.Or(err, graph.Free())
	}
	return cmp.Or(k.buffer.release(), err)
}

func (k *trials) race(r plan.Request, t kernels.Type, op kernels.Op) (best winners, _ error) {
	candidates, refusal := k.candidates(r)
	var (
		entered []plan.Request
		runners []race.Runner
	)
	for _, candidate := range candidates {
		runner, err := k.enter(candidate, t, op)
		if agreed(err) && k.failure == nil { // the hardware refuses this one
			refusal = cmp.Or(refusal, err)
			continue
		}
		if err == nil {
			err = runner.Calibrate()
		}
		if err == nil && !k.ramped {
			k.ramped, err = true, runner.Ramp(k.place.GPU != nil)
		}
		if err != nil {
			return best, err
		}
		entered, runners = append(entered, candidate), append(runners, runner)
	}
	if len(entered) == 0 {
		return best, refusal
	}
	first, err := race.Fastest(runners)
	if best = (winners{entered[first], entered[first]}); err != nil || best.anywhere.Algo != plan.Direct {
		return best, err
	}
	for i := len(entered) - 1; i >= 0; i-- {
		if entered[i].Algo == plan.Direct {
			entered, runners = slices.Delete(entered, i, i+1), slices.Delete(runners, i, i+1)
		}
	}
	if best.anywhere = (plan.Request{}); len(entered) > 0 {
		first, err = race.Fastest(runners)
		best.anywhere = entered[first]
	}
	return best, err
}

// enter prepares a candidate. It fails on every rank or on none.
func (k *trials) enter(r plan.Request, t kernels.Type, op kernels.Op) (race.Runner, error) {
	call, err := k.prepareNamed(r, t, op)
	if err := k.agree(err); err != nil {
		return race.Runner{}, err
	}
	runner, enqueue := race.Runner{Calls: 1, Pace: new(race.Pace)}, func(steps int64) error { return k.rotate(call, steps) }
	if k.graphCalls > 0 {
		k.next = 0
		graph, err := k.Capture(func() error { return k.rotate(call, k.graphCalls) })
		if err == nil {
			k.graphs = append(k.graphs, graph)
		}
		if err := k.agree(err); err != nil {
			return race.Runner{}, err
		}
		runner.Calls, enqueue = k.graphCalls, func(steps int64) (err error) {
			for ; steps > 0 && err == nil; steps-- {
				err = graph.Launch()
			}
			return err
		}
	}
	runner.Run = func(steps int64) (float64, error) {
		stepUS, err := k.time(enqueue, steps)
		runner.Pace.Observe(stepUS)
		return stepUS / float64(runner.Calls), err
	}
	return runner, nil
}

func (k *trials) agree(err error) error {
	if k.failure != nil {
		return k.failure
	}
	return k.world.Agree(raceWhat, err)
}

// rotate makes calls on one pair of buffers after another.
func (k *trials) rotate(call *Call, calls int64) error {
	for range calls {
		src := k.buffer.addr + k.next
		if err := call.Run(src+k.half, src); err != nil {
			return err
		}
		if k.next += k.stride; k.next+k.stride > k.half {
			k.next = 0
		}
	}
	return nil
}

// time returns the slowest rank's µs for a step. A few steps go first, off the clock, so
// that a batch starts from the caches that its own candidate leaves.
func (k *trials) time(enqueue func(steps int64) error, steps int64) (float64, error) {
	if err := cmp.Or(enqueue(steps/4), k.Wait()); err != nil {
		return 0, err
	}
	if err := k.world.Barrier(raceWhat); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := cmp.Or(enqueue(steps), k.Wait()); err != nil {
		return 0, err
	}
	byRank, err := mpi.Gather(k.world, raceWhat, time.Since(start))
	if err != nil {
		return 0, err
	}
	return float64(slices.Max(byRank)) / float64(time.Microsecond) / float64(steps), nil
}
