package pairs

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"yali-bench/internal/exit"
	"yali-bench/internal/fault"
	"yali-bench/mpi"
)

const (
	root   = 0
	nobody = -1
)

// An order is one rank's part in a round. A link that loses a message holds up all that
// follow it, so orders and reports keep off the links that are broken or being measured:
// where rank 0's link to a host is, a rank on a third host relays them.
type order struct {
	Peer int    // or nobody
	Via  string // the pair's path
	// Parent takes this round's report, and gives the next order.
	Parent  int
	Forward map[int]*order `json:",omitempty"` // by rank
	Collect []int          `json:",omitempty"` // the ranks that report through this one
	Left    int            // rounds that are known to follow

	Last bool
	End  *Failure // the run's error, in the last order
}

// A report has the outcomes of a rank and of those that it relays, by rank.
type report map[int]outcome

// roundTime bounds a round: a time-out each for a pair's handshake, its set-up and its sizes.
func (r *Runner) roundTime() time.Duration { return 3 * r.timeout() }

func (r *Runner) timeout() time.Duration { return r.survey.Transport.Timeout }

// serve carries out orders, on every rank but 0.
func (r *Runner) serve() error {
	if deadline := time.Now().Add(r.timeout() / 2); r.mail.receive(root, tagRollCall, new(bool), deadline) == nil {
		_ = r.mail.send(root, tagRollCall, true) // rank 0 notices
		r.mail.flush(deadline)
	}
	parents, err := mpi.Gather[[]int](r.world, "find the ways to rank 0", nil)
	if err != nil {
		return err
	}
	for o := (order{Parent: parents[root][r.world.Rank()], Left: len(r.survey.Groups)}); ; {
		// A rank that has been cut off must not end the job while the others still measure.
		limit, parent := 2*r.roundTime()+time.Duration(o.Left)*r.timeout()/4, o.Parent
		o = order{}
		if err := r.mail.receive(parent, tagOrder, &o, time.Now().Add(limit)); err != nil {
			return fmt.Errorf("wait %v for the next round: %w", limit, err)
		}
		if r.forward(&o); o.Last {
			return o.End.orNil()
		}
		if peer, ok := fault.Lookup("silent", r.world.Rank()); ok && peer == fmt.Sprint(o.Peer) { // this rank freezes when it is to meet that one
			fmt.Fprintln(os.Stderr, "paused")
			time.Sleep(time.Hour)
		}
		if err := r.mail.send(o.Parent, tagOrder, r.carryOut(&o, r.roundTime())); err != nil {
			return err
		}
		r.mail.flush(time.Now().Add(r.roundTime()))
	}
}

func (f *Failure) orNil() error {
	if f == nil {
		return nil
	}
	return f
}

func (r *Runner) forward(o *order) {
	for rank, theirs := range o.Forward {
		_ = r.mail.send(rank, tagOrder, theirs) // that rank is then silent
	}
	r.mail.flush(time.Now().Add(r.timeout() / 4))
}

// carryOut measures this rank's pair, and adds the reports that come within limit.
func (r *Runner) carryOut(o *order, limit time.Duration) report {
	deadline, all := time.Now().Add(limit), report{r.world.Rank(): {}}
	if o.Peer != nobody {
		all[r.world.Rank()] = r.measure(o.Peer, o.Via)
	}
	for _, rank := range o.Collect {
		var theirs report
		if r.mail.receive(rank, tagOrder, &theirs, deadline) == nil {
			maps.Copy(all, theirs)
		}
	}
	return all
}

// A coordinator is rank 0.
type coordinator struct {
	*Runner
	parents []int           // by rank: who gives its next order
	broken  map[[2]int]bool // links, by their two groups
	stuck   bool
}

// callRoll finds the ranks that rank 0 cannot reach directly. It is the last collective step.
func (c *coordinator) callRoll() error {
	deadline := time.Now().Add(c.timeout() / 2)
	for rank := 1; rank < c.world.Size(); rank++ {
		_ = c.mail.send(rank, tagRollCall, true) // then there is no answer either
	}
	for rank := 1; rank < c.world.Size(); rank++ {
		if c.mail.receive(rank, tagRollCall, new(bool), deadline) != nil {
			c.unreachable(rank)
		}
	}
	c.mail.flush(deadline)
	c.parents = c.routes(nobody)
	_, err := mpi.Gather(c.world, "find the ways to rank 0", c.parents)
	return err
}

// unreachable fails the pair that would have used rank 0's link to rank.
func (c *coordinator) unreachable(rank int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s, ranks := c.survey, [2]int{root, rank}
	if s.Across(ranks) {
		ranks[1] = s.group(rank)[0]
	}
	if s.possible(ranks) {
		s.record(ranks, outcome{Failure: &Failure{exit.Timeout, fmt.Sprintf("nothing passed through MPI in %v", c.timeout()/2), true}})
	}
	c.broken[c.link(root, rank)], c.stuck = true, true
}

func (c *coordinator) link(a, b int) [2]int { return ordered(c.survey.groupOf[a], c.survey.groupOf[b]) }

// routes returns each rank's parent in a round in which rank 0's group meets partner's.
func (c *coordinator) routes(partner int) []int {
	s := c.survey
	unsafe := func(rank int) bool {
		return s.Across([2]int{root, rank}) && (c.broken[c.link(root, rank)] || partner != nobody && !s.Across([2]int{rank, partner}))
	}
	parents := make([]int, len(s.Ranks))
	for rank := range parents {
		for relay := 1; unsafe(rank) && parents[rank] == root && relay < len(parents); relay++ {
			if s.Across([2]int{root, relay}) && !unsafe(relay) && !c.broken[c.link(relay, rank)] && !slices.Contains(s.Silent, relay) {
				parents[rank] = relay
			}
		}
	}
	return parents
}

// orders returns an order like blank for each rank, which rank 0's forwards to those that answer.
func (c *coordinator) orders(blank order, next []int) []order {
	orders := slices.Repeat([]order{blank}, len(next))
	for rank := 1; rank < len(orders); rank++ {
		if slices.Contains(c.survey.Silent, rank) {
			continue
		}
		giver, taker := &orders[c.parents[rank]], &orders[next[rank]]
		if giver.Forward == nil {
			giver.Forward = map[int]*order{}
		}
		giver.Forward[rank], taker.Collect, orders[rank].Parent = &orders[rank], append(taker.Collect, rank), next[rank]
	}
	c.parents = next
	return orders
}

// play runs a round, and records it.
func (c *coordinator) play(round [][2]int, left int) {
	s, partner := c.survey, nobody
	for _, ranks := range round {
		if s.Across(ranks) && s.groupOf[ranks[0]] == s.groupOf[root] {
			partner = ranks[1]
		} else if s.Across(ranks) && s.groupOf[ranks[1]] == s.groupOf[root] {
			partner = ranks[0]
		}
	}
	orders := c.orders(order{Peer: nobody, Left: left}, c.routes(partner))
	for _, ranks := range round {
		for side, rank := range ranks {
			orders[rank].Peer, orders[rank].Via = ranks[1-side], s.via(ranks)
		}
	}
	c.mutex.Unlock()
	c.forward(&orders[root])
	all := c.carryOut(&orders[root], c.roundTime()+c.timeout()/2) // a relay gives up first
	c.mutex.Lock()

	for rank := range s.Ranks {
		if _, answered := all[rank]; !answered && !slices.Contains(s.Silent, rank) {
			s.Silent, c.stuck = append(s.Silent, rank), true
		}
	}
	for _, ranks := range round {
		if slices.Contains(s.Silent, ranks[0]) || slices.Contains(s.Silent, ranks[1]) {
			s.skipped++ // it says nothing about the partner
			continue
		}
		a, b := all[ranks[0]], all[ranks[1]]
		if a.Failure != nil && a.Failure.Stuck || b.Failure != nil && b.Failure.Stuck {
			c.broken[c.link(ranks[0], ranks[1])], c.stuck = true, true
		}
		if b.Failure != nil && a.Failure.verdict() == TimedOut { // one rank's error may be why the other waited
			a.Failure = nil
		}
		s.record(ranks, outcome{a.Figures, cmp.Or(a.Failure, b.Failure)})
	}
}

// end gives every rank the run's error.
func (c *coordinator) end(failure *Failure) error {
	c.forward(&c.orders(order{Last: true, End: failure}, c.parents)[root])
	return failure.orNil()
}
