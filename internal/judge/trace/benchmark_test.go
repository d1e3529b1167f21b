package trace

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"yali-bench/internal/testkit/expect"
)

// BenchmarkRates counts how often a rank that is late by 5% of a step is named, and no other, and
// how often an even job names one. Give it -benchtime 1000x.
func BenchmarkRates(b *testing.B) {
	jobs := madeJobs()
	for name, delay := range map[string]func(*rand.Rand, int, int) float64{
		"pauses": func(rng *rand.Rand, _, _ int) float64 { return map[bool]float64{true: 0.3}[rng.IntN(50) == 0] },
		"skewed": func(rng *rand.Rand, _, _ int) float64 { return 0.01 * rng.ExpFloat64() },
	} {
		m := jobs["buckets"]
		m.delay = delay
		jobs[name] = m
	}
	// In these the lateness drowns, so only false alarms count.
	jobs["noisy"], jobs["noisy and short"] = madeJob{ranks: 8, steps: 10, layers: 4, jitter: 0.05}, madeJob{ranks: 8, steps: 3, layers: 4, jitter: 0.05}
	for name, even := range jobs {
		b.Run(name, func(b *testing.B) {
			right, wrong, seed := 0.0, 0.0, uint64(0)
			for ; b.Loop(); seed++ {
				uneven, late := even, int(seed%8)
				uneven.delay = func(rng *rand.Rand, rank, step int) float64 {
					if even.delay == nil {
						return lateRank(late, 0.05)(rng, rank, step)
					}
					return lateRank(late, 0.05)(rng, rank, step) + even.delay(rng, rank, step)
				}
				if slices.Equal(named(b, uneven.events(2*seed)), []int{late}) {
					right++
				}
				if named(b, even.events(2*seed+1)) != nil {
					wrong++
				}
			}
			b.ReportMetric(100*right/float64(seed), "%named")
			b.ReportMetric(100*wrong/float64(seed), "%false")
			if seed >= 1000 && (right < 0.99*float64(seed) && even.jitter < 0.05 || wrong >= 0.01*float64(seed)) {
				b.Errorf("of %d jobs, %v named the late rank and %v even ones named one", seed, right, wrong)
			}
		})
	}
}

// BenchmarkLarge repeats a job's events to one trace of 2 GB, and to 1,024 of 5 MB. The dense job has
// only kernels, half of them NCCL's. The peak memory is that of the process so far, so run one case at a time for it.
func BenchmarkLarge(b *testing.B) {
	real, dense := unpacked(b, "testdata/fsdp/rank0.json.gz"), traceOf(0, 2, madeJob{ranks: 2, steps: 9, layers: 3, unmarked: true}.events(1)[0])
	for name, c := range map[string]struct {
		trace       []byte
		ranks, size int
	}{"one-real": {real, 1, 2e9}, "many-real": {real, 1024, 5e6}, "one-dense": {dense, 1, 2e9}, "many-dense": {dense, 1024, 5e6}} {
		b.Run(name, func(b *testing.B) {
			folder, ranks := b.TempDir(), c.ranks
			events := bytes.ReplaceAll(c.trace, []byte(`"Group size": 2`), fmt.Appendf(nil, `"Group size": %d`, ranks))
			write, calls := repeater(b, events, c.size), 0
			for rank := range ranks {
				calls = 27 * write(filepath.Join(folder, fmt.Sprint(rank, ".json")), rank, ranks)
			}
			var before, usage syscall.Rusage
			expect.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
			for b.Loop() {
				r, err := Judge([]string{folder}, DefaultTolerance)
				expect.NoError(b, err)
				expect.Equal(b, []any{ranks, calls}, []any{len(r.Subjects), r.Subjects[ranks-1].Figures["count"]})
			}
			expect.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "peak-MB")
			cpu := time.Duration(usage.Utime.Nano()+usage.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano()) / time.Duration(b.N)
			b.ReportMetric(cpu.Seconds(), "CPU-s/op")
			if each := b.Elapsed() / time.Duration(b.N); each > time.Minute || usage.Maxrss*1024 > 500e6 {
				b.Errorf("%v, %v of CPU time and %d kB: over 60 s or 500 MB", each, cpu, usage.Maxrss)
			}
		})
	}
}

var secondsOfAStart = regexp.MustCompile(`"ts": (\d+)\d{6}\.`)

// repeater returns a function that writes a trace's events again and again, each time some seconds later, and returns how often.
func repeater(b *testing.B, trace []byte, size int) func(path string, rank, world int) int {
	_, events, _ := bytes.Cut(trace, []byte(`"traceEvents": [`))
	events = events[:bytes.LastIndexByte(events, ']')]
	starts := secondsOfAStart.FindAllSubmatchIndex(events, -1)
	return func(path string, rank, world int) (times int) {
		file, err := os.Create(path)
		expect.NoError(b, err)
		w := bufio.NewWriter(file)
		fmt.Fprintf(w, `{"distributedInfo": {"rank": %d, "world_size": %d}, "traceEvents": [`, rank, world)
		for ; times*len(events) < size; times++ {
			done := 0
			for _, at := range starts {
				w.Write(events[done:at[2]])
				w.WriteString(strconv.Itoa(number(string(events[at[2]:at[3]])) + 2*times))
				done = at[3]
			}
			w.Write(events[done:])
			w.WriteByte(',')
		}
		w.WriteString("{}]}")
		expect.NoError(b, w.Flush())
		expect.NoError(b, file.Close())
		return times
	}
}
