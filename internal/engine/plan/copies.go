package plan

import (
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/mem"
)

// With Copy delivery, what a rank gets from its peers is pulled by the GPU's copy engines,
// so that its blocks write less or nothing. docs/protocol.md has the steps.
const (
	// copyBytes is the least for which that can pay for its further launches.
	copyBytes = 4 << 20
	// An all-reduce has a slice for each sliceBytes, within these counts. Only the pulls of
	// the last have no reducing to hide behind, and each slice costs a launch.
	sliceBytes, leastSlices, mostSlices = 8 << 20, 2, 8
)

// HasCopies reports whether a collective has Copy delivery. A reduction that leaves each
// result on one rank gains nothing by it.
func HasCopies(of *collective.Collective) bool { return !of.Reduces || of == collective.AllReduce }

// A Stage is a kernel of a call with Copy delivery, and the copies that may start once it has
// ended. A pull reads a peer's input, or in an all-reduce its output.
type Stage struct {
	Own, Pulls []Task
	// Handshake is a kernel of one lane that has no work on any rank.
	Handshake bool
}

func (l Layout) shapeCopies(p *Plan) {
	p.Steps, p.Slices = 1, 1
	w := load{1, p.Shape().Part(), 1}
	if p.Collective.Reduces {
		p.Steps, p.Slices = 2, int(min(max(p.Bytes/sliceBytes, leastSlices), mostSlices))
		w = load{1, ShareBytes(p.sliceBytes(), p.Ranks), p.Ranks}
	} else if p.Collective == collective.SendRecv && p.Ranks > 1 { // no rank keeps a part
		w.bytes = 1
	} else if p.Collective.Uneven {
		w.bytes = 1
		for rank := range p.Ranks {
			sent, _ := p.Shape().Parts(rank)
			w.bytes = max(w.bytes, sent[rank])
		}
	}
	if l.bulkPays(p.Lanes, w.total()) {
		l.shapeBulk(p, w)
	} else {
		l.shapeChunks(p, w)
	}
	p.Delivery = Copy
}

func (p Plan) sliceBytes() int64 {
	return mem.RoundUp(mem.CeilDiv(p.Bytes, int64(p.Slices)), shareAlign*int64(p.Ranks))
}

// handshakes returns how many stages of a call with Copy delivery are only that.
func (p Plan) handshakes() int {
	if p.Collective.Reduces {
		return 1
	}
	return 2
}

// Schedule returns rank's stages in a call with Copy delivery. The last one starts only
// when all pulls have ended, and tells the peers so.
func (p Plan) Schedule(rank int) (stages []Stage) {
	if !p.Collective.Reduces {
		stages = []Stage{{Handshake: true}, {}}
		for _, t := range p.Work(rank) {
			if t.Sources.Has(rank) {
				stages[1].Own = append(stages[1].Own, t)
			} else {
				stages[0].Pulls = append(stages[0].Pulls, t)
			}
		}
		return append(stages, Stage{Handshake: true})
	}
	for slice := range int64(p.Slices) {
		var s Stage
		start := min(slice*p.sliceBytes(), p.Bytes)
		for i := range p.Ranks {
			owner := (rank + i) % p.Ranks // so that each rank starts at a different peer
			lo, hi := Share(min(p.sliceBytes(), p.Bytes-start), owner, p.Ranks)
			t := Task{Sources: 1 << owner, Destinations: 1 << rank, From: start + lo, At: start + lo, Bytes: hi - lo}
			if owner == rank {
				t.Sources = ranksFrom(0, p.Ranks)
				s.Own = []Task{t}
			} else if t.Bytes > 0 {
				s.Pulls = append(s.Pulls, t)
			}
		}
		stages = append(stages, s)
	}
	return append(stages, Stage{Handshake: true})
}

// Handshake returns the plan of a stage that is only that.
func (p Plan) Handshake() Plan {
	p = p.Unaligned()
	p.Lanes, p.Threads = 1, minThreads
	return p
}
