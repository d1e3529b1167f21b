package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/cuda"
	"yali-bench/internal/driver/mem"
	"yali-bench/internal/engine/race"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/measure/health"
	"yali-bench/ranks"
)

// A collective makes all ranks equally late. To find the one that is slow, each copies
// within its own memory, which waits for nobody.

const (
	// A rank is slow at this many times the time of its like. Cores differ more than GPUs:
	// some share their units with another thread, and some are far from their memory.
	slowGPU, slowCPU = 1.25, 2.0
	// leastLagUS keeps the cost of a launch and a wait from deciding.
	leastLagUS = 50
	// A rank takes the best of copyTries, and one that looks slow gets copyRounds of those.
	copyTries, copyRounds = 12, 4
	// leastCopySpan is the shortest rotation whose copies tell of the memory.
	leastCopySpan = 16 << 20
)

// A copyTime is one rank's best.
type copyTime struct {
	Kind string // of its device; empty where it shares that, and so cannot be compared
	US   float64
}

// compareRanks names the ranks whose local copy is much slower than the others'. It is collective.
func (b *Bench) compareRanks() error {
	if b.world.Size() < 2 || b.arena.Span < leastCopySpan {
		return nil
	}
	defer b.phase("check")()
	const what = "compare the ranks' local copies"
	var (
		mine   = copyTime{Kind: b.ownDevice(), US: math.MaxFloat64}
		times  []copyTime
		ratios []float64
		probe  copyProbe
		err    error
	)
	if mine.Kind != "" {
		probe, err = b.newCopyProbe()
	}
	// Only suspects go on after the first round, so that no neighbour is in their way.
	for round := 0; round == 0 || round < copyRounds && slices.Max(ratios) > 0; round++ {
		if err == nil && mine.Kind != "" && (round == 0 || ratios[b.world.Rank()] > 0) {
			err = probe.improve(&mine.US)
		}
		if err := agree(b.world, what, err); err != nil {
			return err
		}
		if times, err = ranks.Gather(b.world, what, mine); err != nil {
			return err
		}
		ratios = slowRatios(times, b.gpu != nil)
	}
	var finding string
	if ratio := ratios[b.world.Rank()]; ratio > 0 {
		finding = fmt.Sprintf("its local copy takes %.1f times as long as the others'%s", ratio, probe.clocks())
	}
	findings, err := ranks.Gather(b.world, what, finding)
	for rank, finding := range findings {
		r := &b.env.Ranks[rank]
		if r.Slow != "" || times[rank].Kind == "" {
			continue
		}
		r.CopyGBs = math.Round(10*collective.AlgBW(b.copyProbeBytes(), times[rank].US)) / 10
		if r.Slow = finding; finding != "" {
			b.warnf("%s is slow: %s", ranks.Name(b.world, rank), finding)
		}
	}
	return err
}

// ownDevice returns the kind of device that this rank has to itself, if it has one.
func (b *Bench) ownDevice() string {
	switch p := b.whole; {
	case p.GPU != nil && p.Sharing == topology.Distinct:
		return fmt.Sprint(p.GPU.Name, p.GPU.SMs)
	case p.GPU == nil && !p.Crowded:
		return cmp.Or(topology.CPUModel(), topology.Host)
	}
	return ""
}

// slowRatios returns each slow rank's time over the median of its kind, and zero for the others.
func slowRatios(times []copyTime, gpu bool) []float64 {
	medians, slow := map[string]float64{}, slowCPU
	if gpu {
		slow = slowGPU
	}
	for kind, all := range lists.Index(times, func(t copyTime) string { return t.Kind }) {
		medians[kind] = stats.LowerMedian(lists.Map(all, func(t copyTime) float64 { return t.US }))
	}
	ratios := make([]float64, len(times))
	for rank, t := range times {
		if usual := medians[t.Kind]; t.Kind != "" && t.US > max(slow*usual, usual+leastLagUS) {
			ratios[rank] = t.US / usual
		}
	}
	return ratios
}

// A copyProbe copies copyProbeBytes, from the arena's inputs to its outputs.
type copyProbe struct {
	b        *Bench
	rotation race.Rotation
	copyOne  func(dst, src uintptr) error
	copies   int64 // in a try
}

// On the host a try is short, so that some end before the rank is interrupted.
// On a GPU it is long enough to hide its launch.
const hostProbeBytes, gpuProbeCopies = 4 << 20, 8

func (b *Bench) copyProbeBytes() int64 {
	if b.gpu == nil {
		return hostProbeBytes
	}
	return gpuProbeCopies * b.arena.Span
}

func (b *Bench) newCopyProbe() (copyProbe, error) {
	p := copyProbe{b: b, rotation: b.arena.rotation(1, 1, Offsets{}), copies: b.faults.copyTimes}
	if b.gpu == nil {
		p.rotation.Stride, p.rotation.Slots = hostProbeBytes, b.arena.Span/hostProbeBytes
		p.copyOne = func(dst, src uintptr) error { return b.copyBytes(dst, src, hostProbeBytes) }
		return p, nil
	}
	if _, err := b.gpu.copyKernel(); err != nil {
		return p, err
	}
	// A kernel, since the copy engines do not follow the SM clock.
	grid := cuda.Grid{Blocks: int(mem.CeilDiv(b.arena.Span, copyBlockBytes)), Threads: copyThreads}
	p.rotation.Slots, p.copies, p.copyOne = 1, p.copies*gpuProbeCopies, b.gpu.copier(b.gpu.stream, b.arena.Span, grid)
	return p, nil
}

// improve lowers bestUS to the time of a faster try.
func (p copyProbe) improve(bestUS *float64) error {
	for try := range int64(copyTries) {
		start := time.Now()
		if err := cmp.Or(p.rotation.Run(p.copyOne, try*p.copies, p.copies), p.b.comm.Wait()); err != nil {
			return err
		}
		*bestUS = min(*bestUS, race.Microseconds(time.Since(start)))
	}
	return nil
}

// clocks returns, in brackets, what NVML says of the GPU, if anything.
func (p copyProbe) clocks() string {
	gpu := p.b.place.GPU
	if gpu == nil {
		return ""
	}
	state, _ := health.ReadGPU(*gpu, p.once) // a GPU that fails shows it in the next call
	return lists.If(state.Clocks() != "", " ("+state.Clocks()+")")
}

// once makes one try, and does not time it.
func (p copyProbe) once() error {
	return cmp.Or(p.rotation.Run(p.copyOne, 0, p.copies), p.b.comm.Wait())
}
