package plan

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"yali-bench/internal/collective"
)

// The kernels take their tasks longest first, and every rank must launch as many as its peers.
func TestTheStagesOfAnUnevenCallMoveEachByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.IntRange(1, MaxRanks).Draw(t, "ranks")
		row := rapid.SliceOfN(rapid.OneOf(rapid.Just(int64(0)), rapid.Just(int64(4096)), rapid.Int64Range(1, 1<<33)), ranks, ranks)
		counts := rapid.SliceOfN(row, ranks, ranks).Draw(t, "counts")
		counts[0][ranks-1]++
		pattern, _ := collective.Matrix(counts, 1)
		shape := collective.Shape{Collective: collective.AllToAllV, Ranks: ranks, Pattern: pattern}.Fit(1)
		l, _ := NewLayout(separateGPUs(ranks, rapid.IntRange(0, 8).Draw(t, "cap")), Area{})
		choices, err := l.Choices(Request{Collective: shape.Collective, Bytes: shape.Bytes, Pattern: pattern}, nil)
		if err != nil {
			t.Fatal(err)
		}
		p, err := l.Plan(rapid.SampledFrom(choices).Draw(t, "choice"))
		if err != nil || p.Algo != Direct || p.Lanes < 1 || p.ChunkBytes < 1 {
			t.Fatalf("%+v: %v", p, err)
		}
		arrived := make([][]Task, ranks)
		for rank := range ranks {
			stages := []Stage{{Own: p.Work(rank)}}
			if p.Delivery == Copy {
				stages = p.Schedule(rank)
			}
			if len(stages) != int(p.LaneSteps(0)) || p.Unaligned().Form&p.Form&formUneven == 0 {
				t.Fatalf("rank %d has %d stages in %+v", rank, len(stages), p)
			}
			for _, s := range stages {
				if len(s.Own) > MaxRanks || !slices.IsSortedFunc(s.Own, func(a, b Task) int { return cmp.Compare(b.Bytes, a.Bytes) }) {
					t.Fatalf("no kernel takes %+v", s.Own)
				}
				for _, task := range slices.Concat(s.Own, s.Pulls) {
					arrived[task.Destinations.First()] = append(arrived[task.Destinations.First()], task)
				}
			}
		}
		for rank, tasks := range arrived {
			slices.SortFunc(tasks, func(a, b Task) int { return cmp.Compare(a.At, b.At) })
			var made []collective.Range
			for _, task := range tasks {
				made = append(made, collective.Range{At: task.At, From: task.From, Bytes: task.Bytes, First: task.Sources.First(), Ranks: 1})
			}
			if !slices.Equal(made, shape.Ranges(rank)) {
				t.Fatalf("rank %d gets %v, not %v", rank, made, shape.Ranges(rank))
			}
		}
	})
}
