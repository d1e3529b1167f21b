package doctor

import (
	"cmp"
	"errors"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/measure/pairs"
	"yali-bench/ranks"
	"yali-bench/results"
)

// The sizes of the float32 sums that the doctor runs.
const (
	latencyBytes   = pairs.LatencyBytes
	bandwidthBytes = 64 << 20
	trialBytes     = 1 << 20
)

// measurePairs fills in the pairs' figures on rank 0, and finds the bad ones.
func (e *exam) measurePairs(cluster *pairs.Cluster, place *topology.Placement) error {
	algos, err := pairs.Algos(e.world, place, nil)
	if err != nil {
		e.onlyMatrix = false
		e.add(failure(err, seeManual))
		return nil
	}
	cfg := pairs.Config{
		Sizes: []int64{bandwidthBytes}, Algos: algos, Tolerance: pairs.DefaultTolerance, Latency: true,
		Transport: e.Transport, Paths: map[[2]int]string{},
	}
	for _, p := range e.Pairs {
		if p.Probe == Passed {
			cfg.Paths[p.Ranks] = p.Via
		}
	}
	runner, concluded := pairs.New(e.world, cluster, cfg), false
	e.OnAbort(runner.Abort)
	err = runner.Run(func(s *pairs.Survey) error {
		concluded = true
		return e.takeFigures(s)
	})
	failed, ok := errors.AsType[*pairs.Failure](err)
	if !ok {
		return err
	}
	if !concluded { // only rank 0 has the findings themselves
		e.record(failedExchange(err, false))
	}
	e.matrix = failed
	return nil
}

// takeFigures returns the worst finding.
func (e *exam) takeFigures(s *pairs.Survey) error {
	found := findings.Report{Command: "--matrix"}
	found.Add(s.Findings()...)
	for _, f := range found.Findings {
		m := &mishap{Finding: Finding{Error, f.Message, fixPair}}
		if f.Kind == findings.Wrong {
			m.Failure = &results.Failure{Kind: results.FailedData, Message: f.Message, Hosts: f.Hosts}
		}
		e.record(m)
	}
	var late []string
	for _, measured := range s.Pairs {
		p := e.pair(measured.Ranks)
		p.BusBW, p.Slow = measured.BusBW(), measured.Verdict == findings.Slow || measured.Verdict == pairs.TimedOut
		if bytes := measured.Last().Bytes; p.BusBW != nil && bytes < bandwidthBytes {
			p.StoppedAt = bytes
		}
		if f := measured.At(latencyBytes); f.TimeUS > 0 {
			p.LatencyUS = &f.TimeUS
		}
		if measured.Late && !p.Slow {
			p.Slow, late = true, append(late, p.String())
		}
	}
	if len(late) > 0 {
		e.add(warning(fixPair, "these pairs have over twice the usual latency: %s", findings.Few(late)))
	}
	err := found.Err()
	if err != nil && found.Findings[0].Kind != findings.Slow && exit.Code(err) != exit.WrongData {
		return exit.Errorf(exit.Failure, "%w", err) // like the doctor's other errors
	}
	return err
}

const fixPair = "Repeat this on an idle machine. For GPUs, see nvidia-smi topo -m and nvidia-smi nvlink -s; between hosts, the network card and its cable."

// trial runs one checked all-reduce: our ring, or NCCL's where that cannot run.
func (e *exam) trial(comm ranks.Comm) error {
	c := bench.Config{Sizes: []int64{trialBytes}, Algos: []string{plan.Ring}, NoLimit: true, Iters: 1, Samples: 1, Check: true, Transport: e.Transport}
	c.DefaultAlgos = true
	// A dead link has to time out before the ranks that wait for the outcome do.
	c.Transport.Timeout /= 2
	b, err := bench.Open(comm, c)
	if err != nil {
		return err
	}
	e.OnAbort(b.Abort)
	if _, err = b.Measure(b.Cases()[0]); err == nil {
		err = b.ReadMachines()
	}
	if err != nil {
		b.Abort(time.Second)
		return err
	}
	e.Machines = b.Environment().Machines
	return b.Close()
}

// tryAllReduce does in short what a run does.
func (e *exam) tryAllReduce() error {
	// On a communicator of its own, a failure leaves the world fit to report it.
	comm, err := ranks.Split(e.world, 0)
	if err != nil {
		return err
	}
	var mine *mishap
	if err := e.trial(comm); err != nil {
		mine = failedExchange(err, e.Sharing == topology.Distinct && e.Via == topology.Peer)
	} else if err := comm.Close(); err != nil {
		return err
	}
	all, err := ranks.Gather(e.world, "compare the trial's outcome", mine)
	if first := cmp.Or(all...); first != nil {
		e.Trial = Failed
		e.record(first)
	} else if err == nil {
		e.Trial = Passed
	}
	return err
}
