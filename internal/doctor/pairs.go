package doctor

import (
	"cmp"
	"errors"

	"yali-bench/internal/topology"
	"yali-bench/ipc"
	"yali-bench/mpi"
)

// listPairs returns the pairs within each group and, if asked, one pair for each
// two groups.
func listPairs(groupOf []int, ends []topology.End, betweenGroups bool) []Pair {
	first := map[int]int{}
	pairs := []Pair{}
	for rank := len(groupOf) - 1; rank >= 0; rank-- {
		first[groupOf[rank]] = rank
	}
	for a := range groupOf {
		for b := a + 1; b < len(groupOf); b++ {
			switch {
			case groupOf[a] == groupOf[b]:
				pairs = append(pairs, Pair{Ranks: [2]int{a, b}, Link: topology.Link(ends[a], ends[b], topology.Peer), Probe: Skipped})
			case betweenGroups && first[groupOf[a]] == a && first[groupOf[b]] == b:
				pairs = append(pairs, Pair{Ranks: [2]int{a, b}, Link: throughMPI, Probe: Skipped})
			}
		}
	}
	return pairs
}

// schedule cuts pairs into rounds. A host is in at most one pair of a round, so
// no pair disturbs another.
func schedule(pairs []Pair, nodeOf func(rank int) int) [][]*Pair {
	type booking struct{ round, node int }
	booked := map[booking]bool{}
	var rounds [][]*Pair
	for i, p := range pairs {
		a, b := booking{0, nodeOf(p.Ranks[0])}, booking{0, nodeOf(p.Ranks[1])}
		for booked[a] || booked[b] {
			a.round, b.round = a.round+1, b.round+1
		}
		booked[a], booked[b] = true, true
		if a.round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[a.round] = append(rounds[a.round], &pairs[i])
	}
	return rounds
}

// A pairResult is one rank's view of its pair.
type pairResult struct {
	Pair
	Failure *Finding
}

func (e *exam) testPairs(place *topology.Placement) error {
	for _, round := range schedule(e.Pairs, e.world.Node) {
		mine, err := e.testRound(round, place)
		if err != nil {
			return err
		}
		all, err := mpi.Gather(e.world, "compare the pairs", mine)
		if err != nil {
			return err
		}
		for _, p := range round {
			a, b := all[p.Ranks[0]], all[p.Ranks[1]]
			*p = a.Pair
			if b.PeerAccess == string(topology.Denied) || a.PeerAccess == string(topology.Granted) {
				p.PeerAccess = b.PeerAccess // the worse direction counts
			}
			if f := cmp.Or(a.Failure, b.Failure); f != nil {
				e.add(*f)
			}
		}
	}
	e.add(markSlow(e.Pairs)...)
	return nil
}

// testRound tests the pair that this rank is in, if any.
func (e *exam) testRound(round []*Pair, place *topology.Placement) (*pairResult, error) {
	var mine *pairResult
	color, peer := -1, 0
	for i, p := range round {
		for side, rank := range p.Ranks {
			if rank == e.world.Rank() {
				mine, color, peer = &pairResult{Pair: *p}, i, p.Ranks[1-side]
			}
		}
	}
	comm, err := e.world.Split(color)
	if err != nil {
		return nil, err
	}
	if mine != nil {
		if err := e.testPair(comm, &mine.Pair, place, peer); err != nil {
			mine.Failure = new(linkFailure(err, e.Sharing == topology.Distinct && mine.Via != topology.Pinned))
			if !errors.As(err, new(*mpi.AgreedError)) {
				return mine, nil // the peer may never come to close comm
			}
		}
	}
	return mine, comm.Close()
}

func (e *exam) testPair(comm *mpi.Comm, p *Pair, place *topology.Placement, peer int) error {
	if p.Link != throughMPI {
		if err := e.probe(comm, p, place, peer); err != nil {
			p.Probe = Failed
			return err
		}
		p.Probe = Passed
	}
	if e.Matrix {
		return e.measure(comm, p)
	}
	return nil
}

// probe has two ranks share memory by the path that they would take alone, and load
// and store through it.
func (e *exam) probe(comm *mpi.Comm, p *Pair, place *topology.Placement, peer int) error {
	if place.GPU != nil {
		p.PeerAccess = string(place.Access(peer))
	}
	pair, err := topology.Place(comm, topology.Request{Device: e.Transport.Device, Via: e.Transport.Via})
	if err != nil {
		return err
	}
	ends := pair.Ends()
	p.Via, p.Link = pair.Via, cmp.Or(topology.Link(ends[0], ends[1], pair.Via), p.Link)
	region, err := ipc.Share(comm, pair.Memory(), 4096)
	if err != nil {
		return err
	}
	return region.Close()
}
