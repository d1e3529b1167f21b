package pairs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/units"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/bench"
	"yali-bench/mpi"
	"yali-bench/ranks"
)

const (
	// LatencyBytes is the first size of every pair.
	LatencyBytes = 8
	// probeBytes is more than any network's frame, so that a link that loses full frames
	// fails the handshake and not a blocking call. Sizes grow from it by growth at most.
	probeBytes = 16 << 10
	growth     = 16

	samples = 5
	// callsPerSize is about how many calls a size takes where one is a whole sample.
	callsPerSize = samples + 5
	// rotationBytes is short: a link is measured, and not the memory behind it.
	rotationBytes = 1 << 20
)

// Algos returns the algorithms that measure the pairs of world: those that were asked for, or else
// ring. Between hosts without MPI only NCCL can, so that is the default there, and ours are an error.
func Algos(world ranks.Comm, place *topology.Placement, asked []string) ([]string, error) {
	algo, missing := plan.Ring, mpi.Needed(world, "between hosts, anything but NCCL on GPUs")
	if acrossHosts := world.Member(0).LocalRanks < world.Size(); acrossHosts && missing != nil {
		ours := func(algo string) bool { return algo == bench.Auto || slices.Contains(plan.Algos, algo) }
		if algo = bench.NCCL; place.GPU == nil || slices.ContainsFunc(asked, ours) {
			return nil, missing
		}
	}
	if asked == nil {
		return []string{algo}, nil
	}
	return asked, nil
}

// PreferNCCL is collective, and returns NCCL alone if some rank can run it or a library was named,
// since that is what jobs use. Otherwise it returns nil, and on GPUs a note that says why.
func PreferNCCL(world ranks.Comm, place *topology.Placement, library string) (algos []string, note string, _ error) {
	if place.GPU == nil {
		return nil, "", nil
	}
	refusal := ""
	if _, err := bench.LoadNCCL(place, library); err != nil && library == "" {
		refusal, _ = exit.Explain(err)
	}
	all, err := ranks.Gather(world, "look for NCCL", refusal)
	if err != nil || slices.Contains(all, "") {
		return []string{bench.NCCL}, "", err
	}
	return nil, "these figures are not NCCL's, which cannot run: " + all[0], nil
}

// ladder returns the sizes that are asked for, and those that lead up to them.
func ladder(asked []int64) []int64 {
	sizes := append([]int64{LatencyBytes}, asked...)
	for bytes := int64(probeBytes); bytes < asked[len(asked)-1]; bytes *= growth {
		sizes = append(sizes, bytes)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// measureWith is this rank's half of a pair.
func (r *Runner) measureWith(world ranks.Comm, peer int, via string) (o outcome) {
	comm, err := world.Part([]int{min(world.Rank(), peer), max(world.Rank(), peer)})
	if err == nil {
		o.Figures, err = r.climb(comm, r.place(comm, ordered(r.rank, peer), via))
		if failure := failureOf(err); failure == nil || !failure.Stuck { // or the peer may never come to close it
			err = cmp.Or(comm.Close(), err)
		}
	}
	o.Failure = failureOf(err)
	return o
}

// handshake shows that messages pass both ways in good time, with waits that can give up.
func (r *Runner) handshake(o message) *Failure {
	_, ok := r.swap(o.Peer, message{Kind: hello, Peer: r.rank, Via: o.Via, Left: o.Left})
	start, mine, theirs := time.Now(), message{Kind: pace}, message{}
	if ok {
		_, ok = r.swap(o.Peer, message{Kind: probe, Padding: strings.Repeat("x", probeBytes)})
	}
	if !fault.Held() {
		mine.Took = time.Since(start)
	}
	if ok {
		theirs, ok = r.swap(o.Peer, mine)
	}
	switch took := max(mine.Took, theirs.Took); {
	case !ok:
		return &Failure{exit.Timeout, fmt.Sprintf("%s did not pass through MPI in %v", units.Bytes(probeBytes), r.timeout), true}
	case took*callsPerSize > 2*r.timeout:
		return &Failure{exit.Timeout, fmt.Sprintf("%s took %v through MPI", units.Bytes(probeBytes), took.Round(time.Millisecond)), false}
	}
	return nil
}

// place gives a pair the job's placement, or its own path, and returns the settings to measure it.
func (r *Runner) place(comm ranks.Comm, ranks [2]int, via string) bench.Config {
	s := r.survey
	c := bench.Config{
		Sizes: ladder(s.Sizes), Algos: s.Algos, NoLimit: true, Samples: samples, Warmup: -1, Check: true, Seed: 1, Span: rotationBytes,
		NCCLLibrary: s.NCCLLibrary, Transport: s.Transport,
	}
	switch {
	case s.Paths == nil:
		s.Cluster.place.Part(comm, ranks[:])
	case s.Across(ranks):
		c.Transport.DistinctGPUs, c.Transport.GroupSize = false, 1
	default:
		c.Transport.DistinctGPUs, c.Transport.GroupSize, c.Transport.Via = false, 0, via
	}
	if sharing := s.Cluster.place.Sharing; sharing == topology.Host {
		c.Warmup = 0 // there is no GPU whose clocks would have to come up
	} else if sharing != topology.TimeSliced && !s.Across(ranks) {
		c.Graph = 10 // a launch takes longer than the link does
	}
	return c
}

// climb measures size after size, and stops before one that would take too long. A slow
// link then neither times out nor is left with a queue.
func (r *Runner) climb(comm ranks.Comm, cfg bench.Config) (figures []Figure, _ error) {
	b, err := bench.Open(comm, cfg)
	if err != nil {
		return nil, err
	}
	r.bench.Store(b)
	defer r.bench.Store(nil)
	var (
		last  []Figure
		start time.Time
	)
	for i, c := range b.Cases() {
		if c.Bytes > probeBytes { // which the handshake has shown to fit
			needed := time.Since(start)
			for _, f := range last {
				needed += min(f.scaled(c.Bytes), r.timeout) * callsPerSize
			}
			both, err := ranks.Gather(comm, "agree on the next size", needed)
			if err != nil {
				b.Abort(time.Second)
				return figures, err
			} else if slices.Max(both) > r.timeout/2 {
				break
			}
		}
		if c.Bytes == r.survey.largest() {
			r.keepAbreast(r.rails)
		}
		rows, err := b.Measure(c)
		if err != nil {
			return figures, cmp.Or(b.Close(), err)
		}
		if last = nil; i == 0 {
			start = time.Now() // the kernels have loaded
		}
		for _, row := range rows {
			last = append(last, Figure{row.Algo, row.Bytes, row.TimeUS, slices.Min(row.SamplesUS)})
		}
		figures = append(figures, last...)
	}
	return figures, b.Close()
}
