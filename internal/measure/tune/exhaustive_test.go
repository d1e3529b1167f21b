package tune

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/testkit/expect"
	"yali-bench/join"
)

var reportFile = flag.String("report", "", "the JSON of tune on float32 all-reduce, for BenchmarkAgainstEverySetting")

// BenchmarkAgainstEverySetting times the ring and the tree with each protocol and number of blocks,
// and reports how far the table of an earlier run is behind the best at its worst size:
//
//	mpirun -np 2 yali-bench tune -J tuned.json
//	mpirun -np 2 tune.test -test.run '^$' -test.bench Every -test.benchtime 1x -report tuned.json
func BenchmarkAgainstEverySetting(t *testing.B) {
	if *reportFile == "" {
		t.Skip("it needs -report, GPUs and a launcher")
	}
	runtime.LockOSThread()
	var r Report
	text, err := os.ReadFile(*reportFile)
	expect.NoError(t, err)
	expect.NoError(t, json.Unmarshal(text, &r))
	world, err := join.World(join.Options{})
	expect.NoError(t, err)
	b, err := bench.Open(world, bench.Config{
		Sizes: lists.Map(r.Calls, func(c Call) int64 { return c.Bytes }), Algos: []string{bench.NCCL}, NoLimit: true, Check: true, Timing: r.Timing, Graph: r.Graph,
	})
	expect.NoError(t, err)

	type launch struct {
		way
		blocks int
	}
	cases := b.Cases()
	timesUS := lists.Map(cases, func(bench.Case) map[launch][]float64 { return map[launch][]float64{} })
	for _, w := range usualWays {
		for _, blocks := range blockCounts {
			v, err := b.Vary(bench.Setting{Algo: w.algo, Proto: w.proto, Blocks: blocks})
			expect.NoError(t, err)
			samples := lists.Map(cases, func(c bench.Case) []float64 {
				all, err := b.Compare(c, []*bench.Variant{v}, searchSamples)
				expect.NoError(t, err)
				return all[0]
			})
			for i, c := range cases {
				launched, err := v.Launches(c)
				expect.NoError(t, err)
				timesUS[i][launch{w, launched}] = append(timesUS[i][launch{w, launched}], samples[i]...)
				if world.Rank() == 0 && testing.Verbose() {
					fmt.Println(c.Bytes, v, launched, stats.Middle(samples[i]))
				}
			}
			expect.NoError(t, v.Close())
		}
	}
	var behind []float64
	for i, c := range r.Calls {
		ownUS := stats.Middle(timesUS[i][launch{way{c.Table.Algo, c.Table.Proto}, c.Table.Blocks}])
		bestUS := ownUS
		for _, samples := range timesUS[i] {
			bestUS = min(bestUS, stats.Middle(samples))
		}
		if behind = append(behind, 100*(ownUS/bestUS-1)); world.Rank() == 0 {
			t.Logf("%v: %.2f µs, and the best %.2f", cases[i], ownUS, bestUS)
		}
	}
	t.ReportMetric(slices.Max(behind), "%-behind")
	expect.NoError(t, b.Close())
	expect.NoError(t, world.Close())
}
