package resultstest

import (
	"embed"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"yali-bench/results"
)

//go:embed testdata/*.txt
var recordings embed.FS

// SweepRows is how many rows a simulated run has: 28 sizes in both placements.
const SweepRows = 56

// Noises are the names that NewSimulator takes: two recordings, and a normal
// distribution, whose tails are not bounded as theirs are.
var Noises = []string{"h200", "host", "normal"}

// A Simulator makes runs whose times vary as those of recorded runs did.
type Simulator struct {
	*rand.Rand
	deviation float64
	recorded  [][]float64 // by run and size; each size has a mean of 0 and a deviation of 1
	places    []int       // in the recording, for each stretch of as many rows as it has sizes
	streak    int
	made      int
}

// NewSimulator scales the noise of every size to a standard deviation. So many runs
// in a row take theirs from runs that followed each other, which keeps its streaks.
func NewSimulator(noise string, deviation float64, streak int, seed uint64) *Simulator {
	s := &Simulator{Rand: rand.New(rand.NewPCG(seed, 0)), deviation: deviation, streak: streak, places: make([]int, SweepRows)}
	text, _ := recordings.ReadFile("testdata/" + noise + ".txt") // the normal noise has none
	for line := range strings.Lines(string(text)) {
		if line[0] == '#' {
			continue
		}
		var run []float64
		for word := range strings.FieldsSeq(line) {
			x, _ := strconv.ParseFloat(word, 64)
			run = append(run, x)
		}
		s.recorded = append(s.recorded, run)
	}
	for size := 0; s.recorded != nil && size < len(s.recorded[0]); size++ {
		n, mean, square := float64(len(s.recorded)), 0.0, 0.0
		for _, run := range s.recorded {
			mean, square = mean+run[size]/n, square+run[size]*run[size]/n
		}
		for _, run := range s.recorded {
			run[size] = (run[size] - mean) / math.Sqrt(square-mean*mean)
		}
	}
	return s
}

// Run returns the next run, with each row's time multiplied by its factor. A row has
// that many samples about its time, or one.
func (s *Simulator) Run(samples int, factor func(row int) float64) *results.Run {
	for i := range s.places {
		if s.places[i]++; s.made%s.streak == 0 {
			s.places[i] = s.IntN(max(len(s.recorded), 1))
		}
	}
	s.made++
	run := Run()
	for i := range SweepRows {
		noise := s.NormFloat64()
		if s.recorded != nil {
			sizes := len(s.recorded[0])
			noise = s.recorded[s.places[i/sizes]%len(s.recorded)][i%sizes]
		}
		bytes := int64(8) << (i / 2)
		us := (3 + float64(bytes)/3e5) * factor(i) * math.Exp(s.deviation*noise)
		times := make([]float64, max(samples, 1))
		for j := range times {
			times[j] = us * (1 + float64(j-len(times)/2)/1e3)
		}
		row := Row("auto", bytes, times...)
		row.Placement = []string{"out", "in"}[i%2]
		run.Results = append(run.Results, row)
	}
	return run
}
