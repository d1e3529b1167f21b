package plan

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var h200 = Limits{Ranks: 2, SMs: 132, Arch: 90, SharedBytes: 227 << 10, RanksPerGPU: 2}

// anyLayout draws the host, or a GPU from a T4 to an H200, shared or not.
func anyLayout(t *rapid.T) Layout {
	l := rapid.SampledFrom([]Limits{
		{}, h200, {SMs: 40, Arch: 75, SharedBytes: 64 << 10}, {SMs: 108, Arch: 80, SharedBytes: 163 << 10},
		{SMs: 16, Arch: 90, SharedBytes: 227 << 10}, {SMs: 170, Arch: 120, SharedBytes: 99 << 10},
	}).Draw(t, "device")
	l.Ranks = rapid.IntRange(1, MaxRanks).Draw(t, "ranks")
	if l.GPU() {
		l.RanksPerGPU = rapid.IntRange(1, l.Ranks).Draw(t, "ranks per GPU")
	}
	want := Area{
		Lanes:     rapid.SampledFrom([]int{0, 0, 1, 3, 24, 264}).Draw(t, "lanes"),
		Slots:     rapid.SampledFrom([]int{0, 1, 4}).Draw(t, "slots"),
		SlotBytes: rapid.SampledFrom([]int64{0, 1 << 10, 3 << 10, 128 << 10}).Draw(t, "slot bytes"),
	}
	layout, err := NewLayout(l, want)
	if err != nil && want == (Area{}) {
		t.Fatalf("the defaults do not fit %+v: %v", l, err)
	} else if err != nil {
		t.Skip(err)
	}
	return layout
}

func anyPlan(t *rapid.T, l Layout) Plan {
	bytes := rapid.Int64Range(1, 1<<rapid.IntRange(0, 36).Draw(t, "bits")).Draw(t, "bytes")
	requests := l.Candidates(Request{Bytes: bytes})
	for _, algo := range Algos {
		lanes := rapid.IntRange(0, l.Areas[algo].Lanes).Draw(t, "active lanes")
		requests = append(requests, Request{Algo: algo, Bytes: bytes, Lanes: lanes})
		if l.Arch >= 90 {
			requests = append(requests, Request{Algo: algo, Bytes: bytes, Lanes: lanes, Delivery: Bulk})
		}
	}
	p, err := l.Plan(rapid.SampledFrom(requests).Draw(t, "request"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestChunksCoverTheMessageAndFitTheirSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyLayout(t)
		p := anyPlan(t, l)
		area := l.Areas[p.Algo]
		if p.Lanes < 1 || p.Lanes > area.Lanes || int64(p.Lanes) > p.Chunks {
			t.Fatalf("%+v has an idle or unknown lane of %+v", p, area)
		}
		work, room := p.Bytes, area.SlotBytes
		switch {
		case p.Algo == Direct:
			_, work = Share(p.Bytes, 0, l.Ranks)
			room = p.ChunkBytes
		case p.Algo == Ring && p.StepsPerChunk == 2:
			room *= int64(l.Ranks)
		case p.Algo == Packet && l.GPU():
			room /= 2
		}
		if p.Chunks*p.ChunkBytes < work || (p.Chunks-1)*p.ChunkBytes >= work || p.ChunkBytes > room {
			t.Fatalf("%+v does not cut %d bytes into chunks of at most %d", p, work, room)
		}
		if p.Chunks > 1 && p.ChunkBytes%vectorBytes != 0 {
			t.Fatalf("%+v splits a vector", p)
		}
		var steps uint64
		for lane := range p.Lanes {
			steps += p.LaneSteps(lane)
		}
		if p.Algo != Direct && steps != uint64(p.Chunks)*uint64(p.StepsPerChunk) {
			t.Fatalf("the lanes of %+v take %d steps", p, steps)
		}
	})
}

func TestEveryBlockOfEveryRankIsResident(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyLayout(t)
		if !l.GPU() {
			t.Skip("the host has no blocks")
		}
		p := anyPlan(t, l)
		blocks, perSM := p.Lanes*l.RanksPerGPU, threadsPerSM/p.Threads
		if p.SharedBytes > 0 {
			perSM = min(perSM, l.SharedBytes/(p.SharedBytes+bulkOverhead))
		}
		if p.Overlap {
			blocks *= 2
		}
		if blocks > perSM*l.SMs || p.Threads%32 != 0 || p.Threads > maxThreads || p.Overlap && l.Arch < 90 {
			t.Fatalf("%+v does not fit %+v", p, l.Limits)
		}
	})
}

func TestSharesTileTheMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes, ranks := rapid.Int64Range(1, 1<<40).Draw(t, "bytes"), rapid.IntRange(1, MaxRanks).Draw(t, "ranks")
		var end int64
		for rank := range ranks {
			lo, hi := Share(bytes, rank, ranks)
			if lo != end || hi < lo || hi > lo && lo%shareAlign != 0 {
				t.Fatalf("rank %d has [%d, %d) after %d", rank, lo, hi, end)
			}
			end = hi
		}
		if end != bytes {
			t.Fatalf("the shares end at %d", end)
		}
	})
}

func TestAdvanceSkipsPacketFlagZeroAsTheKernelDoes(t *testing.T) {
	l := Layout{Limits: h200}
	for _, edge := range []uint64{0, 1 << 31, 1 << 32, 5 << 32} {
		for base := edge - 3; base != edge+3; base++ {
			seq := base
			for steps := range uint64(8) {
				if got := l.Advance(Packet, base, steps); got != seq {
					t.Errorf("%d steps from %#x end at %#x, want %#x", steps, base, got, seq)
				}
				if seq++; uint32(seq) == 0 {
					seq++
				}
			}
		}
	}
	if got := l.Advance(Ring, 1<<32-1, 1); got != 1<<32 {
		t.Errorf("the ring skips to %#x", got)
	}
}

func TestFewLanesTakeTheBulkPipelineWhereThereIsOne(t *testing.T) {
	a100 := h200
	a100.Arch = 80
	for limits, want := range map[Limits]string{h200: Bulk, a100: Vector} {
		l, _ := NewLayout(limits, Area{Lanes: 24})
		p, err := l.Plan(Request{Algo: Direct, Bytes: 1 << 30})
		if err != nil || p.Delivery != want || p.Lanes != 24 || (p.Stages > 1) != (want == Bulk) {
			t.Errorf("sm_%d plans %+v (%v), want %s delivery on 24 lanes", limits.Arch, p, err, want)
		}
	}
}

func TestSettingsThatCannotWorkNameTheCause(t *testing.T) {
	old := h200
	old.Arch = 80
	for _, c := range []struct {
		limits  Limits
		area    Area
		request Request
		want    string
	}{
		{Limits{Ranks: 17}, Area{}, Request{}, "--group-size"},
		{h200, Area{Slots: 3}, Request{}, "power of two"},
		{h200, Area{SlotBytes: 1000}, Request{}, "multiple of 1024"},
		{h200, Area{SlotBytes: 1 << 20}, Request{}, "limit of 64 MiB"},
		{h200, Area{Lanes: 529}, Request{}, "resident"},
		{h200, Area{}, Request{Algo: "tree", Bytes: 1}, "unknown algorithm"},
		{h200, Area{}, Request{Algo: Ring}, "empty"},
		{h200, Area{Lanes: 2}, Request{Algo: Ring, Bytes: 1, Lanes: 3}, "has 2 here"},
		{old, Area{}, Request{Algo: Direct, Bytes: 1, Delivery: Bulk}, "not sm_80"},
		{Limits{Ranks: 2}, Area{}, Request{Algo: Direct, Bytes: 1, Delivery: Bulk}, "needs a GPU"},
	} {
		l, err := NewLayout(c.limits, c.area)
		if err == nil {
			_, err = l.Plan(c.request)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c, err, c.want)
		}
	}
}
