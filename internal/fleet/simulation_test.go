package fleet

import (
	"fmt"
	"slices"
	"testing"

	"yali-bench/internal/gate"
	"yali-bench/internal/runs"
	"yali-bench/internal/testkit/resultstest"
)

// simulate judges fleets of 200 nodes with 0.5% of noise. It counts the healthy ones
// that fail, and those in which just the node is named that is 8% slow at one size.
func simulate(noise string, fleets int) (falseAlarms, named int) {
	const nodes = 200
	s, o := resultstest.NewSimulator(noise, 0.005, 1, 2), Options{Tolerance: gate.Defaults.Tolerance}
	for range fleets {
		var files []*runs.File
		for i := range nodes {
			files = append(files, fileOf(resultstest.On(s.Run(1, func(int) float64 { return 1 }), fmt.Sprint("n", i))))
		}
		if !Judge(files, o).Passed() {
			falseAlarms++
		}
		slow := s.IntN(nodes)
		files[slow].Runs[0].Results[s.IntN(resultstest.SweepRows)].TimeUS *= 1.08
		if slices.Equal(Judge(files, o).Blamed(), []string{fmt.Sprint("n", slow)}) {
			named++
		}
	}
	return falseAlarms, named
}

func TestRealNoiseHidesNoSlowNodeAndFailsNoFleet(t *testing.T) {
	const fleets = 3
	for _, noise := range resultstest.Noises {
		if falseAlarms, named := simulate(noise, fleets); falseAlarms > 0 || named < fleets {
			t.Errorf("%s: %d false alarms and %d named, of %d", noise, falseAlarms, named, fleets)
		}
	}
}

// BenchmarkRates gives the manual's figures with -benchtime 500x.
func BenchmarkRates(b *testing.B) {
	for _, noise := range resultstest.Noises {
		b.Run(noise, func(b *testing.B) {
			falseAlarms, named := simulate(noise, b.N)
			b.ReportMetric(float64(falseAlarms), "false-alarms")
			b.ReportMetric(float64(named), "named")
			if b.N >= 100 && (100*falseAlarms >= b.N || 100*named < 99*b.N) {
				b.Errorf("%d false alarms and %d named, of %d", falseAlarms, named, b.N)
			}
		})
	}
}
