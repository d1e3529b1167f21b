package trace

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/testkit/expect"
)

// A madeJob trains in steps of about 100 ms. After each layer, its tensor-parallel groups reduce
// while they wait, and the ranks between those groups reduce a bucket beside the next layer.
type madeJob struct {
	ranks, steps, layers int
	tensor               int     // ranks of such a group; 0 for none
	jitter, spread       float64 // standard deviations of a rank's step, and of the ranks' speeds
	// delay is the share of a step that a rank loses, to slower kernels or else idle.
	delay             func(rng *rand.Rand, rank, step int) float64
	slowKernels       bool
	unmarked, unsized bool // there is no ProfilerStep, and no arguments on the kernels
}

const madeStepUS, madeBucketUS, madeTensorUS = 100e3, 2000, 500

func lateRank(late int, by float64) func(*rand.Rand, int, int) float64 {
	return func(_ *rand.Rand, rank, _ int) float64 { return map[int]float64{late: by}[rank] }
}

// events returns each rank's, by clocks that are hours apart and drift.
func (m madeJob) events(seed uint64) [][]string {
	rng, all := rand.New(rand.NewPCG(seed, 1)), make([][]string, m.ranks)
	draw := func(deviation float64) []float64 {
		return lists.Map(all, func([]string) float64 { return deviation * rng.NormFloat64() })
	}
	offsets, drifts, speeds, now, free := draw(1e10), draw(2e-5), draw(m.spread), draw(0), draw(0)
	add := func(rank int, category, name string, start, end float64, args string) {
		all[rank] = append(all[rank], fmt.Sprintf(`{"ph": "X", "cat": %q, "name": %q, "pid": 0, "tid": 7, "ts": %.3f, "dur": %.3f, "args": {%s}}`,
			category, name, 1e12+offsets[rank]+start*(1+drifts[rank]), (end-start)*(1+drifts[rank]), args))
	}
	reduce := func(group []int, from []float64, transfer float64, elements int) {
		end := slices.Max(lists.Pick(from, group)) + transfer*(1+0.02*rng.Float64())
		args := fmt.Sprintf(`"Collective name": "allreduce", "In msg nelems": %d, "Out msg nelems": %[1]d, "Group size": %d, "dtype": "BFloat16", `+
			`"Process Group Name": "%d", "Process Group Ranks": "%s"`, elements, len(group), group[0]+m.ranks*group[1], strings.ReplaceAll(fmt.Sprint(group), " ", ", "))
		for _, r := range group {
			add(r, "kernel", "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)", from[r], end, lists.If(!m.unsized, args))
			from[r] = end
		}
	}
	tensor := max(m.tensor, 1)
	for step := range m.steps {
		began, slower := slices.Clone(now), draw(m.jitter)
		for r := range all {
			if slower[r] += speeds[r]; m.delay != nil && m.slowKernels {
				slower[r] += m.delay(rng, r, step)
			} else if m.delay != nil {
				now[r] += madeStepUS * m.delay(rng, r, step)
			}
		}
		for layer := range m.layers {
			for r := range all {
				end := now[r] + (madeStepUS*(1+slower[r])-madeBucketUS)/float64(m.layers)
				add(r, "kernel", "gemm", now[r], end, "")
				now[r] = end
			}
			for _, group := range lists.GroupIndexes(m.ranks, func(r int) int { return r / tensor }) {
				if len(group) > 1 {
					reduce(group, now, madeTensorUS, 1<<20)
				}
			}
			for r := range all {
				free[r] = max(free[r], now[r])
			}
			for _, group := range lists.GroupIndexes(m.ranks, func(r int) int { return r % tensor }) {
				reduce(group, free, madeBucketUS, (8+layer)<<20)
			}
		}
		for r := range all {
			if now[r] = free[r]; !m.unmarked {
				add(r, "user_annotation", fmt.Sprint(stepPrefix, step), began[r], now[r], "")
			}
		}
	}
	return all
}

func traceOf(rank, world int, events []string) []byte {
	return fmt.Appendf(nil, "{\n\"schemaVersion\": 1, \"host_name\": \"node%d\", \"distributedInfo\": {\"rank\": %d, \"world_size\": %d},\n\"traceEvents\": [\n%s\n]}\n",
		rank/4, rank, world, strings.Join(events, ",\n"))
}

// judged returns what a job's traces say, without the files.
func judged(t testing.TB, all [][]string) (*job, map[*rank]lateness) {
	j := &job{world: len(all)}
	for i, events := range all {
		f := &file{path: fmt.Sprint(i)}
		expect.NoError(t, f.readJSON(bytes.NewReader(traceOf(i, len(all), events))))
		j.ranks = append(j.ranks, f.ranks...)
	}
	j.match()
	return j, j.latenesses(DefaultTolerance)
}

// named returns the ranks that are late.
func named(t testing.TB, all [][]string) []int {
	j, late := judged(t, all)
	return lists.Where(lists.UpTo(len(all)), func(i int) bool { return late[j.ranks[i]].judged() && late[j.ranks[i]].habitual })
}

// save writes a trace for each rank that has events, into a new folder.
func save(t testing.TB, all [][]string) string {
	files := map[string]string{}
	for i, events := range all {
		if events != nil {
			files[fmt.Sprintf("rank%d.json", i)] = string(traceOf(i, len(all), events))
		}
	}
	return folderOf(t, files)
}

func folderOf(t testing.TB, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		expect.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	return folder
}

// madeJobs are those that the late rank's rates are promised for.
func madeJobs() map[string]madeJob {
	all := map[string]madeJob{
		"one call a step": {layers: 1}, "buckets": {}, "slow kernels": {slowKernels: true}, "3 steps": {steps: 3}, "2% jitter": {jitter: 0.02, steps: 20},
		"unlike GPUs": {spread: 0.005}, "tensor pairs": {tensor: 2}, "tensor fours": {tensor: 4}, "no step marks": {unmarked: true}, "old PyTorch": {unsized: true},
		"old tensor pairs": {unsized: true, tensor: 2},
	}
	for name, m := range all {
		m.ranks, m.steps, m.layers, m.jitter = 8, cmp.Or(m.steps, 10), cmp.Or(m.layers, 4), cmp.Or(m.jitter, 0.01)
		all[name] = m
	}
	return all
}
