package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/ranks"
	"yali-bench/results"
)

// called returns two calls that took 10 µs in all.
func called(name, datatype string, bytes int64, members ...int) results.Call {
	return results.Call{Collective: name, Datatype: datatype, Bytes: bytes, Ranks: len(members), Members: members, Weight: results.Weight{Calls: 2, TimeUS: 10}}
}

func spellUnmeasured(all []results.Unmeasured) []string {
	return lists.Map(all, func(u results.Unmeasured) string { return fmt.Sprintf("%g %s: %s", u.Calls, u.What, u.Why) })
}

func TestAGroupKeepsItsDistances(t *testing.T) {
	for _, test := range []struct {
		members            []int
		launch             int
		parts, doubt, none string
	}{
		{members: []int{4, 5, 6, 7}, launch: 4, parts: "[[0 1 2 3]]"},
		{members: []int{2, 3}, launch: 6, parts: "[[0 1] [2 3] [4 5]]"},
		{members: []int{1, 4}, launch: 6, parts: "[[0 3] [1 4] [2 5]]"},
		{members: []int{1, 3}, launch: 8, parts: "[[0 2] [1 3] [4 6] [5 7]]"},
		{members: []int{0, 1, 4, 5}, launch: 8, parts: "[[0 1 4 5] [2 3 6 7]]"},
		{members: []int{0, 8}, launch: 2, parts: "[[0 1]]", doubt: "lie 8 apart"},
		{members: []int{0, 8}, launch: 8, none: "lie 8 apart"},
		{members: []int{0, 1, 2}, launch: 4, none: "4 ranks do not divide into groups of 3"},
		{members: []int{0, 1, 2}, launch: 2, none: "only 2 ranks"},
		{members: []int{3}, launch: 2, none: "exchanges nothing"},
	} {
		w, parts := NewWorkload([]results.Call{called("all_reduce", "float32", 64, test.members...)}, test.launch), ""
		if w.Stages != nil {
			parts = fmt.Sprint(w.Stages[0].Split.Parts(test.launch))
		}
		says := func(texts []string, words string) bool {
			return (len(texts) == 0) == (words == "") && strings.Contains(strings.Join(texts, ""), words)
		}
		if parts != test.parts || !says(w.Doubts, test.doubt) || !says(spellUnmeasured(w.Unmeasured), test.none) {
			t.Errorf("%+v gives %s and %+v", test, parts, w.Job)
		}
	}
	unknown := called("all_reduce", "float32", 64, 0, 2)
	unknown.Members = nil
	if w := NewWorkload([]results.Call{unknown}, 4); w.Stages[0].Split.String() != "DIV 2" || len(w.Doubts) != 1 {
		t.Errorf("a group with no ranks gives %+v", w)
	}
}

func TestEveryCallHasACaseOrAReason(t *testing.T) {
	scaled := called("all_reduce", "float32", 8, 0, 1)
	scaled.Op = "premulsum"
	w := NewWorkload([]results.Call{
		called("broadcast", "complex64", 24, 0, 1), called("all_reduce", "bfloat16", 6, 0, 1), called("all_reduce", "bfloat16", 6, 2, 3),
		called("all_reduce", "complex64", 8, 0, 1), scaled, called("barrier", "float32", 4, 0, 1), called("all_gather", "float32", 12, 0, 1),
		called("all_reduce", "", 0), called("all_reduce", "", 0),
	}, 2)
	expect.Equal(t, []string{"6 B of bfloat16 sum: 4 calls in 20", "24 B of uint8, broadcast with root 0: 2 calls in 10"},
		lists.Map(w.Stages[0].Cases, func(c Case) string { return fmt.Sprintf("%v: %g calls in %g", c, c.Weight.Calls, c.Weight.TimeUS) }))
	expect.Equal(t, []string{
		"4 all_reduce: the trace has no size for them",
		`2 all_reduce among 2 ranks: the type "complex64" cannot be reduced here`,
		`2 all_reduce among 2 ranks: there is no operator "premulsum" here`,
		"2 barrier among 2 ranks: that is no collective of this benchmark",
		"2 all_gather among 2 ranks: their size is no whole number of elements for each rank",
	}, spellUnmeasured(w.Unmeasured))
}

func TestThousandsOfSizesMakeFewCasesOfTheSameWeight(t *testing.T) {
	random, calls := rand.New(rand.NewPCG(1, 2)), []results.Call{called("all_gather", "float16", 1000004, 0, 1)}
	calls[0].TimeUS = 1e6
	for range 5000 {
		c := called("all_gather", "float16", 32*int64(math.Exp(14*random.Float64())), 0, 1)
		c.Calls = float64(1 + random.IntN(9))
		calls = append(calls, c)
	}
	w := NewWorkload(calls, 2)
	cases := w.Stages[0].Cases
	expect.Equal(t, results.Total(calls, func(c results.Call) results.Weight { return c.Weight }), results.Total(cases, func(c Case) results.Weight { return c.Weight }))
	moved := lists.Sum(cases, func(c Case) float64 { return c.Weight.Calls * float64(c.Bytes) }) / lists.Sum(calls, func(c results.Call) float64 { return c.Calls * float64(c.Bytes) })
	if len(cases) > mostCases || len(w.Notes) != 1 || math.Abs(moved-1) > 1e-4 {
		t.Errorf("%d cases move %v of the bytes, with the notes %q", len(cases), moved, w.Notes)
	}
	expect.Equal(t, []int64{1000004}, lists.Map(lists.Where(cases, func(c Case) bool { return c.Bytes%32 != 0 }), func(c Case) int64 { return c.Bytes }))
}

func TestAStageIsMeasuredAtItsExactSizes(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world ranks.Comm) {
		measured := func(algo string, calls ...results.Call) (rows, left []string) {
			cfg := NewWorkload(calls, 2).Stages[0].In(hurried("host", nil))
			cfg.Algos, cfg.Placements = []string{algo}, nil
			b := open(t, world, cfg)
			return lists.Map(sweep(t, b), func(r results.Row) string {
				return fmt.Sprint(r.Collective, " ", r.Algo, " ", r.Bytes, " ×", r.Job.Calls)
			}), spellUnmeasured(b.Unmeasured())
		}
		huge := called("all_reduce", "float32", 1<<50, 0, 1)
		rows, left := measured(Auto, called("all_gather", "int8", 2002, 0, 1), called("reduce_scatter", "bfloat16", 12, 0, 1), called("alltoall", "int8", 2, 0, 1), huge)
		expect.Equal(t, []string{"all_gather auto 2002 ×2", "all_gather copy 2002 ×2", "reduce_scatter auto 12 ×2", "reduce_scatter copy 12 ×2", "alltoall auto 2 ×2", "alltoall copy 2 ×2"}, rows)
		expect.Equal(t, []string{"2 all_reduce among 2 ranks: they do not fit in the free memory"}, left)
		if rows, left = measured(Auto, huge); len(rows) != 0 || len(left) != 1 {
			t.Errorf("a call that does not fit gives %q, and leaves %q", rows, left)
		}
		_, left = measured(MPI, called("all_reduce", "bfloat16", 64, 0, 1), called("all_reduce", "int32", 64, 0, 1))
		expect.Equal(t, []string{"2 all_reduce among 2 ranks: no algorithm of this run has bfloat16 sum"}, left)
	})
}
