package tune

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/measure/bench"
	"yali-bench/kernels"
	"yali-bench/ranks"
)

// A tuner is one run of the search and the final.
type tuner struct {
	Config
	machine machine
	calls   []call

	mostBlocks int
	// closeLinks says that all ranks are joined by NVLink or share a GPU, where LL128 is safe.
	closeLinks bool
	given      map[string]string // those of NCCL's variables that the user has set

	// probes are the calls, and then a ladder of sizes for each collective and stage.
	probes    []call
	estimates []float64 // the defaults', for each probe
	choices   []way     // likewise, where they are known
	tried     []*Tried  // the defaults first
	leftOut   []LeftOut
	spent     float64 // of the budget, at the last step
}

// Tried is a setting in the search.
type Tried struct {
	bench.Setting
	Timings []*Timing `json:"timings"` // for each call; nil where it was left out
}

func (e *Tried) way() way { return way{e.Algo, e.Proto} }

// LeftOut is a setting that could not be had, for some of the calls or for all.
type LeftOut struct {
	bench.Setting
	Why string `json:"why"`
}

func (t *tuner) leaveOut(s bench.Setting, why string) {
	if !slices.Contains(t.leftOut, LeftOut{s, why}) {
		t.leftOut = append(t.leftOut, LeftOut{s, why})
	}
}

// The ladder's sizes for each rank, which double.
const lowestRung, highestRung = 256, 1 << 30

// blockCounts are those that the search may try.
var blockCounts = []int{1, 2, 4, 8, 12, 16, 24, 32, 40, 48, 56, 64}

// reach is how far behind a setting may be at a call, for its neighbours to be tried.
const reach = 1.15

// search tries every way with NCCL's own number of blocks, and then the other numbers, best first.
func (t *tuner) search() error {
	t.probes = slices.Clone(t.calls)
	for _, c := range lists.Firsts(t.calls, func(c call) int { return c.stage }) {
		c.Type, c.Op, c.Root = kernels.Float32, kernels.Sum, 0
		for _, c.Collective = range tunable {
			for part := int64(lowestRung); part <= highestRung; part *= 2 {
				c.Bytes = part * int64(c.Ranks)
				t.probes = append(t.probes, c)
			}
		}
	}
	t.choices = make([]way, len(t.probes))
	for _, w := range t.ways() {
		if err := t.try(bench.Setting{Algo: w.algo, Proto: w.proto}); err != nil {
			return err
		}
	}
	for next, found := t.next(); found && !t.outOfTime(); next, found = t.next() {
		if err := t.try(next); err != nil {
			return err
		}
	}
	return nil
}

// ways returns NCCL's own choice, each algorithm with each protocol, and the two rivals in an
// all-reduce with NCCL's choice of protocol.
func (t *tuner) ways() []way {
	ways := []way{{}}
	for _, a := range algorithms {
		if !a.needsHosts || slices.ContainsFunc(t.calls, func(c call) bool { return c.hosts > 1 }) {
			ways = append(ways, lists.Map(a.protos, func(proto string) way { return way{a.name, proto} })...)
		}
	}
	if slices.ContainsFunc(t.calls, way{algo: tree}.has) {
		ways = append(ways, way{algo: ring}, way{algo: tree})
	}
	return ways
}

func (t *tuner) outOfTime() bool { return t.spent > searchShare }

// step reports progress, and reads the clock.
func (t *tuner) step(what string) error {
	elapsed, err := t.machine.elapsed()
	t.Progress(elapsed, what)
	t.spent = elapsed.Seconds() / t.Budget.Seconds()
	return err
}

// open returns nil for a setting that NCCL refuses, other than the defaults.
func (t *tuner) open(s bench.Setting) (variant, error) {
	v, err := t.machine.open(s)
	if err != nil && s != (bench.Setting{}) && ranks.Agreed(err) && exit.Code(err) != exit.Timeout {
		t.leaveOut(s, "NCCL refuses it: "+exit.OneLine(err))
		return nil, nil
	}
	return v, err
}

// try times a setting at each call that it suits. Even when time is up, a way is asked where
// NCCL would choose it, since the table must know that.
func (t *tuner) try(s bench.Setting) error {
	e, first := &Tried{s, make([]*Timing, len(t.calls))}, t.tried == nil
	t.tried = append(t.tried, e)
	if t.outOfTime() && s.Proto == "" {
		return nil
	}
	if err := t.step("trying " + s.String()); err != nil {
		return err
	}
	v, err := t.open(s)
	if v == nil {
		return err
	}
	suited, err := t.suited(e, v)
	if err != nil {
		return err
	}
	if t.outOfTime() && !first {
		suited = nil
	}
	for _, i := range suited {
		samples, err := t.machine.compare(t.calls[i], []variant{v}, searchSamples)
		if err != nil {
			return err
		}
		e.Timings[i] = newTiming(s, samples[0])
	}
	if err := t.inspect(v, e.Timings); err != nil {
		return err
	}
	own := t.find(bench.Setting{Algo: s.Algo, Proto: s.Proto})
	for _, i := range suited {
		e.Timings[i].widened = e.Timings[i].Blocks > own.Timings[i].Blocks
		if most := cmp.Or(s.Blocks, t.MaxBlocks); most > 0 && e.Timings[i].Blocks > most && slices.Contains(tunable, t.calls[i].Collective) {
			t.leaveOut(s, "NCCL ignores the limit, and launches more than "+units.Count(most, "block"))
			if !first {
				e.Timings[i] = nil
			}
		}
	}
	return v.close()
}

// inspect fills in the blocks of a variant's timings, after which it is not timed again.
func (t *tuner) inspect(v variant, timings []*Timing) (err error) {
	for i := 0; i < len(timings) && err == nil; i++ {
		if timings[i] != nil {
			timings[i].Blocks, err = v.launches(t.calls[i])
		}
	}
	return err
}

// suited returns the calls that a setting is to be timed at. Of a way with NCCL's own blocks, it
// notes where NCCL would choose it: there its estimate is that of the defaults.
func (t *tuner) suited(e *Tried, v variant) ([]int, error) {
	w := e.way()
	if e.Blocks > 0 {
		own := t.find(bench.Setting{Algo: e.Algo, Proto: e.Proto})
		return lists.Where(lists.UpTo(len(t.calls)), func(i int) bool { return own.Timings[i] != nil }), nil
	}
	asked := lists.Where(lists.UpTo(len(t.probes)), func(i int) bool { return w.has(t.probes[i]) && slices.Contains(tunable, t.probes[i].Collective) })
	estimates, err := v.estimates(lists.Pick(t.probes, asked))
	if err != nil {
		return nil, err
	}
	if w == (way{}) {
		t.estimates = make([]float64, len(t.probes))
		for k, i := range asked {
			t.estimates[i] = estimates[k]
		}
		return lists.UpTo(len(t.calls)), nil
	}
	if w.proto == "" && slices.Equal(estimates, lists.Pick(t.estimates, asked)) {
		return nil, nil // NCCL chooses that algorithm anyway
	}
	chosenIn := map[int]bool{} // by stage
	for k, i := range asked {
		if w.proto != "" && estimates[k] > 0 && estimates[k] == t.estimates[i] {
			t.choices[i], chosenIn[t.probes[i].stage] = cmp.Or(t.choices[i], w), true
		}
	}
	var suited []int
	for k, i := range asked {
		switch {
		case i >= len(t.calls):
		case estimates[k] == bench.Refused:
			t.leaveOut(e.Setting, fmt.Sprintf("NCCL refuses it for %s here", t.calls[i].Name))
		case w.proto == ll128 && !t.closeLinks && !chosenIn[t.calls[i].stage]:
			t.leaveOut(e.Setting, "NCCL never chooses it on these links, where it may corrupt data")
		default:
			suited = append(suited, i)
		}
	}
	return suited, nil
}

func (t *tuner) find(s bench.Setting) *Tried {
	if i := slices.IndexFunc(t.tried, func(e *Tried) bool { return e.Setting == s }); i >= 0 {
		return t.tried[i]
	}
	return nil
}

// next returns the untried neighbour of a setting that is within reach of its rivals at some call,
// and first where that call takes most of the job's time.
func (t *tuner) next() (next bench.Setting, found bool) {
	most, field := 0.0, lists.Where(t.tried, t.mayServe)
	for i, c := range t.calls {
		timed := lists.Where(field, func(e *Tried) bool { return e.Timings[i] != nil })
		for _, e := range timed {
			own := e.Timings[i]
			for _, blocks := range t.neighbours(e, own.Blocks) {
				s := bench.Setting{Algo: e.Algo, Proto: e.Proto, Blocks: blocks}
				if t.find(s) != nil || blocks == widest(t.find(bench.Setting{Algo: e.Algo, Proto: e.Proto}).Timings) {
					continue
				}
				// Those that have already gone the neighbour's way are no rivals, since e may gain as much by
				// it. Nor does a named protocol rival NCCL's choice, since the variables may have no use for it.
				leadUS := own.TimeUS
				for _, other := range timed {
					if (other.Timings[i].Blocks-own.Blocks)*(blocks-own.Blocks) <= 0 && (e.Proto != "" || other.Proto == "") {
						leadUS = min(leadUS, other.Timings[i].TimeUS)
					}
				}
				if worth := c.count() * t.tried[0].Timings[i].TimeUS * (reach - own.TimeUS/leadUS); worth > most {
					next, found, most = s, true, worth
				}
			}
		}
	}
	return next, found
}

// mayServe reports whether a setting's neighbours can be of use. One that leaves the protocol to NCCL
// can only become the variables, so it must be within reach of its like over all its calls together.
func (t *tuner) mayServe(e *Tried) bool {
	calls := lists.Where(lists.UpTo(len(t.calls)), func(i int) bool { return e.Timings[i] != nil })
	return e.Proto != "" || t.cost(calls, e) <= reach*t.least(calls, lists.Where(t.tried, func(other *Tried) bool { return other.Proto == "" }))
}

// neighbours returns the next number of blocks below those launched, and the next above if
// it was the setting, and not the call's size, that kept them so few.
func (t *tuner) neighbours(e *Tried, launched int) (near []int) {
	counts := lists.Where(blockCounts, func(n int) bool { return n < t.mostBlocks })
	counts = append(counts, min(t.mostBlocks, slices.Max(blockCounts)))
	if below, _ := slices.BinarySearch(counts, launched); below > 0 {
		near = append(near, counts[below-1])
	}
	limit := cmp.Or(e.Blocks, widest(e.Timings))
	if above, _ := slices.BinarySearch(counts, limit+1); above < len(counts) && 4*launched > 3*limit {
		near = append(near, counts[above])
	}
	return near
}

func widest(timings []*Timing) (blocks int) {
	for _, timing := range timings {
		if timing != nil {
			blocks = max(blocks, timing.Blocks)
		}
	}
	return blocks
}
