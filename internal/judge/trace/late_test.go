package trace

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
	"yali-bench/results"
)

func TestALateRankIsNamedAndAnEvenJobNamesNone(t *testing.T) {
	for name, m := range madeJobs() {
		t.Run(name, func(t *testing.T) {
			for seed := range 4 {
				m.delay = nil
				expect.Equal(t, []int(nil), named(t, m.events(uint64(seed))))
				m.delay = lateRank(2*seed+1, 0.05)
				expect.Equal(t, []int{2*seed + 1}, named(t, m.events(uint64(seed))))
			}
		})
	}
}

func TestOnlyAHabitIsLate(t *testing.T) {
	for name, c := range map[string]struct {
		delay func(*rand.Rand, int, int) float64
		want  []int
	}{
		"one long pause": {func(_ *rand.Rand, rank, step int) float64 { return map[bool]float64{true: 5}[rank == 3 && step == 4] }, nil},
		"ranks in turn":  {func(_ *rand.Rand, rank, step int) float64 { return map[bool]float64{true: 0.2}[rank == step%8] }, nil},
		"every third step": {func(_ *rand.Rand, rank, step int) float64 {
			return map[bool]float64{true: 0.5}[rank == 3 && step%3 == 0]
		}, []int{3}},
		// Each bucket waits out the same delay.
		"1% of a step":        {lateRank(3, 0.01), nil},
		"one early rank":      {func(_ *rand.Rand, rank, _ int) float64 { return map[bool]float64{true: 0.1}[rank != 3] }, nil},
		"a host of four":      {func(_ *rand.Rand, rank, _ int) float64 { return 0.1 * float64(rank/4) }, []int{4, 5, 6, 7}},
		"from the third step": {func(_ *rand.Rand, rank, step int) float64 { return map[bool]float64{true: 0.1}[rank == 0 && step > 1] }, []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, c.want, named(t, madeJob{ranks: 8, steps: 10, layers: 12, jitter: 0.002, delay: c.delay}.events(1)))
		})
	}
}

func TestAFindingSaysWhoHowMuchAndWhy(t *testing.T) {
	for slowKernels, cause := range map[bool]string{true: "slower GPU", false: "data loader"} {
		r := judge(t, save(t, madeJob{ranks: 8, steps: 5, layers: 4, tensor: 4, delay: lateRank(6, 0.1), slowKernels: slowKernels}.events(1)))
		expect.Text(t, r.Outcome(), "1 finding in 8 ranks", "7 passed, 0 not judged")
		expect.Equal(t, []string{"node1"}, r.Blamed())
		expect.Text(t, r.Findings[0].Message, "rank 6 on node1 is late", cause)
		if change := *r.Findings[0].Change; math.Abs(change-0.1/1.12) > 0.005 {
			t.Errorf("it is late by %v of a step", change)
		}
	}
}

func TestALateStageOfAPipelineBlamesNoHost(t *testing.T) {
	all := madeJob{ranks: 4, steps: 8, layers: 4, delay: lateRank(2, 0.2), slowKernels: true}.events(1)
	for rank, events := range all {
		reduce := events[slices.IndexFunc(events, func(e string) bool { return strings.Contains(e, "allreduce") })]
		all[rank] = append(events, strings.NewReplacer("allreduce", "send", "AllReduce_Sum_bf16_RING_LL", "SendRecv").Replace(reduce))
	}
	r := judge(t, save(t, all))
	expect.Text(t, r.Findings[0].Message, "rank 2 on node0 is late", "pipeline")
	expect.Equal(t, 0, len(r.Blamed()))
}

func TestWithTooFewStepsOrRanksALateOneIsANote(t *testing.T) {
	m := madeJob{ranks: 4, steps: 2, layers: 8, delay: lateRank(1, 0.2)}
	short := m.events(1)
	m.steps = 6
	for why, all := range map[string][][]string{"too few steps": short, "timed on all its ranks": append(m.events(1)[:3], nil)} {
		r := judge(t, save(t, all))
		expect.Text(t, r.Subjects[0].Why(), why)
		expect.Text(t, r.Outcome(), "no findings", "; 0 passed")
		expect.Text(t, strings.Join(r.Notes, "\n"), "too few traced ranks, to call it late: rank 1")
	}
}

func TestNothingIsPromisedOfRanksWithNoTrace(t *testing.T) {
	all := madeJob{ranks: 4, steps: 4, layers: 1, tensor: 2}.events(1)
	expect.Text(t, strings.Join(judge(t, save(t, all)).Facts, " "), "No rank keeps")
	expect.Equal(t, false, strings.Contains(strings.Join(judge(t, save(t, append(all[:2], nil, nil))).Facts, " "), "No rank keeps"))
}

func TestGroupsOfOneShapeAreOneCallWhoseTransferIsFound(t *testing.T) {
	folder := save(t, madeJob{ranks: 8, steps: 4, layers: 1, tensor: 2, jitter: 0.05}.events(1))
	lines, _ := listed(t, folder)
	expect.Equal(t, []string{"4 all_reduce bfloat16 16777216 among 4 [0 2 4 6]", "4 all_reduce bfloat16 2097152 among 2 [0 1]"}, lines)
	expectTransfers(t, folder)
}

func expectTransfers(t *testing.T, folder string) {
	t.Helper()
	calls, _, err := Calls(folder)
	expect.NoError(t, err)
	for _, c := range calls {
		want := map[bool]float64{true: madeTensorUS, false: madeBucketUS}[c.Bytes == 2<<20]
		if c.WaitUS == nil || math.Abs((c.TimeUS-*c.WaitUS)/c.Calls/want-1) > 0.1 {
			t.Errorf("%+v has no transfer of %v µs", c, want)
		}
	}
}

func TestProfilersThatStartAtDifferentCallsAreLinedUp(t *testing.T) {
	for _, numbered := range []bool{false, true} {
		all := madeJob{ranks: 4, steps: 300, layers: 1, jitter: 0.05, unmarked: true}.events(1)
		skip := map[bool]int{false: 3, true: 90}[numbered]
		for r, events := range all {
			for i := 0; numbered && i < len(events); i++ {
				events[i] = strings.Replace(events[i], `"dtype"`, fmt.Sprintf(`"Seq": %d, "dtype"`, 1+i/2), 1)
			}
			all[r] = events[2*skip*((r+1)%4):]
		}
		j, _ := judged(t, all)
		common := j.meetings[0].streams[0]
		expect.Equal(t, 300-3*skip, len(common.transfers))
		if longest := slices.Max(common.transfers); longest > 1.03*madeBucketUS {
			t.Errorf("a transfer of %v µs is no call's", longest)
		}
	}
}

func TestRanksWithDifferentCallsAreNotCompared(t *testing.T) {
	one, other := madeJob{ranks: 2, steps: 6, layers: 2}.events(1), madeJob{ranks: 2, steps: 6, layers: 3}.events(1)
	folder := save(t, [][]string{one[0], other[1]})
	r := judge(t, folder)
	expect.Equal(t, []findings.Kind{findings.Unjudged, findings.Unjudged}, lists.Map(r.Subjects, func(s findings.Subject) findings.Kind { return s.Verdict }))
	expect.Text(t, strings.Join(r.Notes, "\n"), "differ between rank 1 and rank 0")
	calls, _, err := Calls(folder)
	expect.NoError(t, err)
	expect.Equal(t, false, slices.ContainsFunc(calls, func(c results.Call) bool { return c.WaitUS != nil }))
}
