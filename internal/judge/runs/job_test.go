package runs

import (
	"testing"

	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/resultstest"
	"yali-bench/results"
)

// jobOf returns a job with one measured call, which an algorithm makes in 10 µs alone.
func jobOf(algo string, measured, all results.Weight) *Job {
	row := resultstest.Row(algo, 1024, 10)
	row.Job = &measured
	run := resultstest.Run(row)
	run.Config.From = &results.Job{Trace: "traces", Weight: all}
	return Single(run).Jobs()[0]
}

func TestAJobsCauseIsWhatMostOfItsTimeInCallsGoesTo(t *testing.T) {
	for _, c := range []struct {
		algo string
		time float64
		wait *float64
		want Cause
	}{
		{"nccl", 1100, nil, Network}, {"nccl", 1500, new(400.0), Network}, {"nccl", 5000, new(3900.0), Waiting}, {"nccl", 5000, new(100.0), Disturbed},
		{"nccl", 5000, nil, NotNetwork}, {"nccl", 500, nil, SlowerHere}, {"nccl", 0, nil, NoTimes}, {"auto", 5000, new(3900.0), NoNCCL},
	} {
		weight := results.Weight{Calls: 100, TimeUS: c.time, WaitUS: c.wait}
		j := jobOf(c.algo, weight, weight)
		expect.Equal(t, []any{c.want, 1000.0, 0}, []any{j.Cause, j.Lines[0].AloneUS[c.algo], len(j.Unmeasured)})
	}
}

func TestAJobsCallsWithNoRowAreAccountedFor(t *testing.T) {
	j := jobOf("nccl", results.Weight{Calls: 100, TimeUS: 1000}, results.Weight{Calls: 130, TimeUS: 9000})
	expect.Equal(t, results.Weight{Calls: 30, TimeUS: 8000}, j.Unmeasured[0].Weight)
	expect.Equal(t, NoNCCL, j.Cause)
}

func TestAFewCallsOfUnknownWaitDoNotHideThatAJobWaits(t *testing.T) {
	reduce, send := resultstest.Row("nccl", 1024, 10), resultstest.Row("nccl", 2048, 10)
	reduce.Job, send.Job = &results.Weight{Calls: 10, TimeUS: 5000, WaitUS: new(4900.0)}, &results.Weight{Calls: 10, TimeUS: 300}
	run := resultstest.Run(reduce, send)
	run.Config.From = &results.Job{Trace: "traces", Weight: results.Weight{Calls: 20, TimeUS: 5300}}
	expect.Equal(t, Waiting, Single(run).Jobs()[0].Cause)
}
