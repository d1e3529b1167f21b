package plan

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"yali-bench/internal/collective"
	"yali-bench/internal/testkit/cstruct"
	"yali-bench/internal/testkit/expect"
)

func TestWhatOneRankSendsAnotherReceives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyPlan(t, anyLayout(t))
		if p.Algo == Direct {
			t.Skip("it has no routes")
		}
		for sender := range p.Ranks {
			for receiver := range p.Ranks {
				for step, sent := range p.Routes(sender) {
					if got := p.Routes(receiver)[step]; sent.To.Has(receiver) != got.From.Has(sender) {
						t.Fatalf("in step %d of %+v, rank %d has %+v and rank %d %+v", step, p, sender, sent, receiver, got)
					}
				}
			}
		}
	})
}

func TestTheTasksOfAllRanksMakeEachOutputOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyPlan(t, anyLayout(t))
		if p.Algo != Direct {
			t.Skip("it has no tasks")
		}
		if rapid.Bool().Draw(t, "in place") {
			p = p.InPlace()
		}
		for receiver := range p.Ranks {
			if made, want := madeFor(p, receiver), p.Shape().Ranges(receiver); !slices.Equal(made, want) {
				t.Fatalf("%+v makes %v for rank %d, not %v", p, made, receiver, want)
			}
		}
	})
}

// madeFor returns what the tasks of all ranks write to one, with shares joined.
func madeFor(p Plan, receiver int) (made []collective.Range) {
	for rank := range p.Ranks {
		for _, task := range p.Work(rank) {
			if !task.Destinations.Has(receiver) || task.Bytes == 0 {
				continue
			}
			r := collective.Range{At: task.At, From: task.From, Bytes: task.Bytes, First: task.Sources.First(), Ranks: task.Sources.Len()}
			if last := len(made) - 1; p.Collective.OneResult && last >= 0 && made[last].Bytes == r.At && r.At == r.From {
				made[last].Bytes += r.Bytes
			} else {
				made = append(made, r)
			}
		}
	}
	slices.SortFunc(made, func(a, b collective.Range) int { return cmp.Compare(a.At, b.At) })
	return made
}

func TestBetweenSeparateGPUsTheRootHasNoShare(t *testing.T) {
	for perGPU, want := range map[int]int64{1: 0, 4: 1 << 18} {
		l, err := NewLayout(Limits{Ranks: 4, SMs: 132, Arch: 90, SharedBytes: 227 << 10, RanksPerGPU: perGPU}, Area{})
		expect.NoError(t, err)
		p, err := l.Plan(Request{Algo: Direct, Collective: collective.Broadcast, Root: 2, Bytes: 1 << 20})
		expect.NoError(t, err)
		expect.Equal(t, want, p.Work(2)[0].Bytes)
	}
}

func TestFormsHaveTheKernelsValues(t *testing.T) {
	source := cstruct.Read(t, "../../../kernels/cuda/types.cuh")
	for name, form := range map[string]Form{
		"Whole": formWhole, "Moves": formMoves, "Scatters": formScatters, "Gathers": formGathers,
		"TwoVectors": formTwoVectors, "Streams": formStreams, "Staggers": formStaggers, "Everyone": formEveryone, "Loops": formLoops,
		"Fenced": formFenced, "FewLanes": formFewLanes,
	} {
		expect.Equal(t, source.Number(name), int(form))
	}
}

func TestAPairsDirectKernelHasThePlansBlock(t *testing.T) {
	source := cstruct.Read(t, "../../../kernels/cuda/direct_pair.cu")
	expect.Equal(t, source.Number("kThreads"), overlapThreads)
	expect.Equal(t, source.Number("kVectors")*vectorBytes, directPairBytes)
}
