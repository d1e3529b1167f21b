package tune

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/testkit/expect"
)

func (m *model) tableUS(p Plan, c call) float64 {
	w, blocks := m.underTable(p, c)
	return m.timeUS(w, blocks, c)
}

func wantNear(t *testing.T, what string, want, got, tolerance float64) {
	t.Helper()
	if math.Abs(got/want-1) > tolerance {
		t.Errorf("%s is %.4g, and not %.4g", what, got, want)
	}
}

func TestTheTableIsNearTheBestOfEverySetting(t *testing.T) {
	for seed := range uint64(10) {
		m, calls := newModel(), sweep()
		m.random = rand.New(rand.NewPCG(seed, 0))
		r := m.tune(t, calls)
		for _, c := range calls {
			bestUS := math.Inf(1)
			for _, w := range m.ways {
				for blocks := 1; blocks <= 64; blocks++ {
					bestUS = min(bestUS, m.trueUS(bench.Setting{Algo: w.algo, Proto: w.proto, Blocks: blocks}, c))
				}
			}
			wantNear(t, "the table's time at "+c.String(), bestUS, m.tableUS(r.Table, c), 0.05)
		}
		wantNear(t, "the table's promise", lists.Sum(calls, func(c call) float64 { return m.tableUS(r.Table, c) }), r.Table.TimeUS, 0.02)
		wantNear(t, "the variables' promise", lists.Sum(calls, func(c call) float64 { return m.trueUS(r.Variables.setting(), c) }), r.Variables.TimeUS, 0.02)
	}
}

// On a GPU that two ranks share, NCCL's own 64 blocks are slower than 48, in every way.
func TestFewerBlocksAreTriedInEachWayThatLeads(t *testing.T) {
	m, calls := newModel(), sweep()
	m.ownBlocks = 64
	m.timeUS = func(w way, blocks int, c call) float64 {
		return likeAGPU(w, blocks, c) * map[bool]float64{true: 1.4, false: 1}[blocks > 56]
	}
	wantNear(t, "the table's time at 64 MiB", likeAGPU(way{ring, simple}, 32, calls[12]), m.tableUS(m.tune(t, calls).Table, calls[12]), 0.01)
}

func TestTheSameLaunchOnAFasterCommunicatorIsNoWin(t *testing.T) {
	m := newModel()
	m.luck = func(nth int) float64 { return 1 - float64(nth)/50 }
	r := m.tune(t, callsOf(collective.AllReduce, 1<<10))
	expect.Equal(t, r.Table.DefaultUS, r.Table.TimeUS)
}

func TestOfEqualSettingsTheOneWithFewestBlocksWins(t *testing.T) {
	m := newModel()
	m.noise = 0
	r := m.tune(t, callsOf(collective.AllReduce, 64<<20))
	expect.Equal(t, map[string]string{minBlocksVariable: "32"}, r.Table.Set) // NCCL makes only 16 by itself
	expect.Equal(t, map[string]string{minBlocksVariable: "32", maxBlocksVariable: "32"}, r.Variables.Set)
	wantNear(t, "the cost of half the blocks", 0.81, *r.Calls[0].HalfBlocks, 0.01)
}

func TestNoiseAndLuckWinNothing(t *testing.T) {
	for seed := range uint64(20) {
		m := newModel()
		m.random, m.noise = rand.New(rand.NewPCG(seed, 0)), 0.05
		m.timeUS = func(way, int, call) float64 { return 10 }
		m.luck = func(nth int) float64 { return map[bool]float64{true: 0.5, false: 1}[nth == 1] }
		r := m.tune(t, sweep())
		if r.Table.TimeUS != r.Table.DefaultUS || len(r.Variables.Set) > 0 || len(r.Buffers) > 0 {
			t.Fatalf("with seed %d, equal settings give %s and %s", seed, r.gain(r.Table), r.gain(r.Variables))
		}
	}
}

func TestTheTableLeavesOtherCallsAsNCCLHasThem(t *testing.T) {
	m := newModel()
	m.timeUS = func(w way, blocks int, c call) float64 { return likeAGPU(w, min(blocks, m.ownBlocks), c) }
	r := m.tune(t, callsOf(collective.AllReduce, 1<<20))
	for _, of := range tunable {
		for _, c := range callsOf(of, 8, 32<<10, 256<<10, 4<<20, 1<<40) {
			want, wantBlocks, _ := m.choice(bench.Setting{}, c)
			if w, blocks := m.underTable(r.Table, c); w != want || blocks != wantBlocks {
				t.Errorf("%v takes %v with %d blocks, and not %v with %d", c, w, blocks, want, wantBlocks)
			}
		}
		other := callsOf(of, 1<<30)[0]
		other.Ranks = 4
		if _, blocks := m.underTable(r.Table, other); blocks != m.ownBlocks {
			t.Errorf("%v in another group takes %d blocks", other, blocks)
		}
	}
}

func TestVariablesFollowTheWeights(t *testing.T) {
	protoFor := func(small, large float64) string {
		calls := callsOf(collective.AllReduce, 256<<10, 256<<20)
		calls[0].Weight.Calls, calls[1].Weight.Calls = small, large
		return newModel().tune(t, calls).Variables.Set["NCCL_PROTO"]
	}
	expect.Equal(t, "allreduce:ll", protoFor(1e6, 1))
	expect.Equal(t, "", protoFor(1, 1e6))
}

func TestVariablesSlowNoSizeThatFlagsGave(t *testing.T) {
	m := newModel()
	calls := callsOf(collective.AllReduce, 16<<10, 2<<20) // LL128 gains much at the second, and loses a little at the first
	s := m.tune(t, calls).Variables.setting()
	for _, c := range calls {
		if got, usual := m.trueUS(s, c), m.trueUS(bench.Setting{}, c); got > 1.02*usual {
			t.Errorf("%v takes %v from %.1f to %.1f µs", s, c, usual, got)
		}
	}
}

func TestEachCollectiveHasItsOwnWayAfterTheUsers(t *testing.T) {
	m := newModel()
	m.timeUS = func(w way, _ int, c call) float64 {
		best := map[*collective.Collective]way{collective.AllReduce: {tree, ll}, collective.AllGather: {ring, ll128}}[c.Collective]
		return map[bool]float64{true: 10, false: 20}[w == best]
	}
	calls := slices.Concat(callsOf(collective.AllReduce, 1<<20), callsOf(collective.AllGather, 1<<20), callsOf(collective.AllToAll, 1<<20))
	r := m.tune(t, calls, func(t *tuner) { t.given = map[string]string{"NCCL_ALGO": "ring"} })
	expect.Equal(t, "ring;allreduce:tree;allgather:ring", r.Variables.Set["NCCL_ALGO"])
	expect.Equal(t, "allreduce:ll;allgather:ll128", r.Variables.Set["NCCL_PROTO"])
	if slices.ContainsFunc(r.Table.Rows, func(r Row) bool { return r.Collective == "alltoall" }) {
		t.Error("the table names alltoall, which the plugin would take for allreduce")
	}
}

func TestOnlyTheTableNamesAnAlgorithmThatSomeCallsLack(t *testing.T) {
	m := newModel()
	m.ways = append(slices.Clone(usualWays), way{"nvls", simple})
	m.timeUS = func(w way, _ int, _ call) float64 { return map[bool]float64{true: 10, false: 20}[w.algo == "nvls"] }
	r := m.tune(t, callsOf(collective.AllReduce, 1<<20))
	expect.Equal(t, "nvls", r.Table.Rows[0].Algo)
	expect.Equal(t, map[string]string{}, r.Variables.Set)
}

func TestCallsOfOneSizeShareARow(t *testing.T) {
	m, calls := newModel(), callsOf(collective.AllReduce, 1<<20, 1<<20)
	calls[1].Type++
	calls[0].Weight.Calls, calls[1].Weight.Calls = 1, 100
	m.timeUS = func(w way, _ int, c call) float64 {
		return map[bool]float64{true: 10, false: 20}[w == map[bool]way{true: {tree, ll}, false: {ring, ll}}[c.Weight.Calls == 1]]
	}
	r := m.tune(t, calls)
	wantNear(t, "the promise", 20+100*10, r.Table.TimeUS, 0.02)
	wantNear(t, "the table's time", 10, m.tableUS(r.Table, calls[1]), 0)
}

func TestWhatCannotBeHadIsLeftOutAndSaid(t *testing.T) {
	m := newModel()
	m.pinned = 16
	r := m.tune(t, callsOf(collective.AllReduce, 4<<20), func(t *tuner) { t.closeLinks = false })
	expect.Text(t, strings.Join(r.omissions(), "\n"), "nvls simple: NCCL refuses it", "ring ll128, tree ll128: NCCL never chooses it", "×12", "NCCL ignores")
	if slices.ContainsFunc(m.timed, func(s bench.Setting) bool { return s.Proto == ll128 }) {
		t.Error("LL128 ran on links that may corrupt it")
	}
	expect.Equal(t, "", r.Variables.Set[maxBlocksVariable])
}

func TestTheCapHoldsInTheSearchAndInBothFiles(t *testing.T) {
	m := newModel()
	m.cap = 6
	r := m.tune(t, sweep())
	for _, s := range m.timed {
		if s.Blocks > m.cap {
			t.Errorf("%v was timed", s)
		}
	}
	for _, row := range r.Table.Rows {
		if row.Channels < 1 || row.Channels > m.cap {
			t.Errorf("the table has %v", row)
		}
	}
	expect.Equal(t, "6", r.Variables.Set[maxBlocksVariable])
}

func TestTheSearchKeepsToItsBudget(t *testing.T) {
	m := newModel()
	r := m.tune(t, sweep(), func(t *tuner) { t.Budget = 24 * time.Second })
	if r.Complete || m.clock > 30*time.Second || r.Table.TimeUS >= r.Table.DefaultUS {
		t.Errorf("after %v, complete is %v and the table gives %s", m.clock, r.Complete, r.gain(r.Table))
	}
}
