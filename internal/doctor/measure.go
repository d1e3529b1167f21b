package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"yali-bench/internal/bench"
	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
	"yali-bench/internal/topology"
	"yali-bench/mpi"
	"yali-bench/results"
)

// The sizes of the float32 sums that the doctor runs.
const (
	latencyBytes   = 8
	bandwidthBytes = 64 << 20
	trialBytes     = 1 << 20
)

// config returns the settings for checked ring all-reduces of the given sizes.
func (e *exam) config(sizes ...int64) bench.Config {
	c := bench.Config{Sizes: sizes, Algos: []string{plan.Ring}, NoLimit: true, Warmup: -1, Check: true, Transport: e.Transport}
	// A dead link has to time out before the ranks that wait for the outcome do.
	c.Transport.Timeout /= 2
	return c
}

// sweep returns one row for each size of c.
func (e *exam) sweep(comm *mpi.Comm, c bench.Config) ([]results.Row, error) {
	b, err := bench.Open(comm, c)
	if err != nil {
		return nil, err
	}
	e.OnAbort(b.Abort)
	var all []results.Row
	for _, each := range b.Cases() {
		rows, err := b.Measure(each)
		if err != nil {
			b.Abort(time.Second)
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, b.Close()
}

// measure fills in a pair's latency and bandwidth.
func (e *exam) measure(comm *mpi.Comm, p *Pair) error {
	c := e.config(latencyBytes, bandwidthBytes)
	c.Transport.DistinctGPUs, c.Transport.Via, c.Transport.GroupSize = false, p.Via, 0
	if p.Link == throughMPI {
		c.Transport.GroupSize = 1
	} else if e.Sharing == topology.Distinct || e.Sharing == topology.MPS {
		c.Graph = 10 // a launch takes longer than the link does
	}
	rows, err := e.sweep(comm, c)
	if err != nil {
		return fmt.Errorf("measure pair %s: %w", p, err)
	}
	p.LatencyUS, p.BusBW = &rows[0].TimeUS, rows[1].BusBW
	return nil
}

// tryAllReduce does in short what a run does.
func (e *exam) tryAllReduce() error {
	// On a communicator of its own, a failure leaves the world fit to report it.
	comm, err := e.world.Split(0)
	if err != nil {
		return err
	}
	c := e.config(trialBytes)
	c.Iters, c.Warmup, c.Samples = 1, 0, 1
	var mine *Finding
	if _, err := e.sweep(comm, c); err != nil {
		mine = new(linkFailure(err, e.Sharing == topology.Distinct && e.Via == topology.Peer))
	} else if err := comm.Close(); err != nil {
		return err
	}
	all, err := mpi.Gather(e.world, "compare the trial's outcome", mine)
	if first := cmp.Or(all...); first != nil {
		e.Trial = Failed
		e.add(*first)
	} else if err == nil {
		e.Trial = Passed
	}
	return err
}

// linkFailure makes a finding of a failed exchange. Between GPUs, silence and
// garbage have a likely cause that the error itself cannot know.
func linkFailure(err error, betweenGPUs bool) Finding {
	f := failure(err, seeManual)
	silent, garbage := errors.Is(err, os.ErrDeadlineExceeded), exit.Code(err) == exit.WrongData || strings.Contains(f.Fix, "IOMMU")
	if betweenGPUs && (silent || garbage) {
		f.Fix = "Peer-to-peer traffic is being lost. " + fixIOMMU + " " + fixACS
	}
	return f
}

// A pair is slow if it falls this far behind the best pair of its kind.
const (
	slowBandwidth = 0.7
	slowLatency   = 2.0
)

// markSlow compares pairs between groups, and pairs of each path within them, each
// among themselves. The best is the yardstick: one bad GPU can spoil most pairs.
func markSlow(pairs []Pair) []Finding {
	bandwidth, latency := map[string]float64{}, map[string]float64{}
	for _, p := range pairs {
		if kind := p.kind(); p.BusBW != nil {
			bandwidth[kind] = max(bandwidth[kind], *p.BusBW)
			latency[kind] = min(cmp.Or(latency[kind], *p.LatencyUS), *p.LatencyUS)
		}
	}
	var slow []string
	for i := range pairs {
		p := &pairs[i]
		kind := p.kind()
		if p.Slow = p.BusBW != nil && (*p.BusBW < slowBandwidth*bandwidth[kind] || *p.LatencyUS > slowLatency*latency[kind]); p.Slow {
			slow = append(slow, p.String())
		}
	}
	if len(slow) == 0 {
		return nil
	}
	return []Finding{warning("Repeat this on an idle machine, and suspect a rank that is in all of them. For GPUs, see nvidia-smi topo -m and nvidia-smi nvlink -s.",
		"these pairs are slow beside the best: %s", strings.Join(slow, ", "))}
}
