package plan

import (
	"testing"

	"pgregory.net/rapid"
)

func TestHostPlansCoverTheMessageWithinTheirSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.IntRange(1, MaxRanks).Draw(t, "ranks")
		layout, err := NewLayout(Limits{Ranks: ranks}, Area{Lanes: rapid.IntRange(0, 1024).Draw(t, "lanes")})
		if err != nil {
			t.Fatal(err)
		}
		algo := rapid.SampledFrom(Algos).Draw(t, "algo")
		area := layout.Areas[algo]
		p, err := layout.Plan(Request{Algo: algo, Bytes: rapid.Int64Range(1, 1<<40).Draw(t, "bytes"), Lanes: rapid.IntRange(0, area.Lanes).Draw(t, "active")})
		if err != nil {
			t.Fatal(err)
		}
		cut, filled := p.Bytes, p.ChunkBytes
		switch {
		case algo == Direct:
			cut, filled = ShareBytes(p.Bytes, ranks), 0
		case p.StepsPerChunk == 2:
			filled = ShareBytes(p.ChunkBytes, ranks)
		}
		switch {
		case p.Chunks*p.ChunkBytes < cut || (p.Chunks-1)*p.ChunkBytes >= cut:
			t.Fatalf("%+v does not cover %d bytes exactly", p, cut)
		case filled > area.SlotBytes || p.ChunkBytes%shareAlign != 0:
			t.Fatalf("the chunks of %+v do not fit %+v", p, area)
		case p.Lanes < 1 || p.Lanes > area.Lanes || p.LaneSteps(p.Lanes-1) == 0:
			t.Fatalf("%+v has a lane that is idle or not in %+v", p, area)
		}
	})
}

func TestHostCandidatesDropPacketsForLargeMessages(t *testing.T) {
	layout, err := NewLayout(Limits{Ranks: 2}, Area{})
	if err != nil {
		t.Fatal(err)
	}
	for bytes, want := range map[int64]int{8: len(Algos), 1 << 30: len(Algos) - 1} {
		if got := layout.Candidates(Request{Bytes: bytes}); len(got) != want {
			t.Errorf("%d bytes have candidates %+v, want %d", bytes, got, want)
		}
	}
}
