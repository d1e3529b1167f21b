package accept

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/lists"
	"yali-bench/ranks"
)

// lead is the rank that gives the orders.
const lead = 0

// An order is one team's part in a step.
type order struct {
	Step  string
	Hosts []int  // by their place in the job
	Split string `json:",omitzero"`
}

// A result is what the lead has of a team when its step is over.
type result struct {
	outcome
	silent []int // ranks that did not answer
	// Of the hosts that have only such ranks, a third host could still reach the cutOff. One is frozen
	// if it could not, and no other went silent with it, as behind one switch.
	cutOff, frozen []int
}

type messageKind int

const (
	doOrder  messageKind = iota
	alive                // from the lead to all, and from a team's first rank to the lead
	done                 // answers an order
	ping                 // from the lead, through a third rank
	pong                 // answers that, the same way
	farewell             // ends the test
)

type message struct {
	Kind          messageKind
	From, Via, To int
	Round         int

	Order       order         `json:",omitzero"`
	Quiet, Rest time.Duration `json:",omitzero"` // of the lead's alive: how long it may be silent, and what is left of the test
	Share       float64       `json:",omitzero"` // of a team's alive: how much of its work is done
	Outcome     outcome       `json:",omitzero"` // a farewell has the test's failure
}

// A link is one rank's end of the messages between the lead and the others. None needs more than two ranks.
type link struct {
	worker
	hosts []Host
	round int
	dead  []ranks.Member // without MPI, those whose connections have broken

	// These are the lead's.
	tick       func(due time.Time) (left time.Duration) // is often told when the round should end
	began, due time.Time
	quiet      time.Duration // how long a team may be silent in this round
	lastBeat   time.Time
	lost       map[int]bool // ranks that have been silent
	stuck      bool         // some rank may have a transfer that never ends
}

func newLink(world ranks.Comm, hosts []Host, o Options) *link {
	return &link{worker: worker{world: world, Options: o}, hosts: hosts, lost: map[int]bool{}}
}

// send goes straight to a rank if via is that rank.
func (l *link) send(to, via int, m message) {
	m.From, m.Via, m.To, m.Round = l.world.Rank(), via, to, cmp.Or(m.Round, l.round)
	data, err := json.Marshal(m)
	if err != nil {
		m.Outcome = outcome{Failure: failureOf(err)}
		data, _ = json.Marshal(m)
	}
	l.world.Send(via, ranks.UserTag, data)
}

// receive returns the next message for this rank, or else sleeps a little and returns for how long.
// Time in which this rank did not run is no evidence against others, and does not count.
func (l *link) receive() (_ *message, waited time.Duration) {
	const nap, longestStep = 20 * time.Millisecond, 100 * time.Millisecond
	start := time.Now()
	for got := l.world.Receive(ranks.Any, ranks.UserTag); got != nil; got = l.world.Receive(ranks.Any, ranks.UserTag) {
		switch m := new(message); {
		case json.Unmarshal(got.Data, m) != nil:
		case m.To != l.world.Rank():
			l.world.Send(m.To, ranks.UserTag, got.Data)
		case m.Kind == ping:
			l.send(m.From, m.Via, message{Kind: pong, Round: m.Round})
		default:
			return m, 0
		}
	}
	if died, ok := errors.AsType[*ranks.TimeoutError](ranks.Attend(l.world, time.Second)); ok {
		l.dead = died.Missing
	}
	if time.Sleep(nap); fault.Held() {
		return nil, 0
	}
	return nil, min(time.Since(start), longestStep)
}

func (l *link) isDead(rank int) bool { return slices.Contains(l.dead, l.world.Member(rank)) }

func (l *link) ranksOf(o order) []int {
	return slices.Sorted(slices.Values(lists.FlatMap(o.Hosts, func(i int) []int { return l.hosts[i].Ranks })))
}

// follow is the part of every rank but the lead. One that is merely cut off must not end the job
// while the others test, so only those on the lead's own host give it up soon.
func (l *link) follow() error {
	limit := l.quietIn(doctorStep) * 10
	for waited := time.Duration(0); waited < limit; {
		m, nap := l.receive()
		if waited += nap; m == nil && l.isDead(lead) {
			return exit.During("wait for the next step", &ranks.TimeoutError{Missing: []ranks.Member{l.world.Member(lead)}, Died: true})
		} else if m == nil {
			continue
		}
		switch waited = 0; m.Kind {
		case alive:
			if limit = 2 * m.Quiet; l.world.Member(l.world.Rank()).Node != l.world.Member(lead).Node {
				limit += 2*m.Rest + 10*l.Transport.Timeout
			}
		case doOrder:
			l.round = m.Round
			beat := func(share float64) { l.send(lead, lead, message{Kind: alive, Share: share}) }
			l.send(lead, lead, message{Kind: done, Outcome: l.carryOut(m.Order, l.ranksOf(m.Order), beat)})
		case farewell:
			if failure := m.Outcome.Failure; failure != nil {
				return failure
			}
			return nil
		}
	}
	return exit.Errorf(exit.Timeout, "nothing has come from %s, which leads the test, for %v", ranks.Name(l.world, lead), limit.Round(time.Second))
}

// quietIn returns how long a team that is at work may send nothing. Each of its waits has a time-out.
func (l *link) quietIn(step string) time.Duration {
	switch step {
	case pairsStep: // a round, and then its search for who went silent
		return 12 * l.Transport.Timeout
	case soakStep:
		return 6*l.Transport.Timeout + l.Duration
	}
	return 4 * l.Transport.Timeout
}

// beat tells all ranks that the lead is there, about once in each time-out.
func (l *link) beat() {
	left := l.tick(l.due)
	if time.Since(l.lastBeat) > l.Transport.Timeout {
		l.tellAll(message{Kind: alive, Quiet: l.quiet, Rest: left})
		l.lastBeat = time.Now()
	}
}

// project takes the share of its work that a team has done by now.
func (l *link) project(share float64) {
	if share > 0 {
		l.due = l.began.Add(time.Duration(float64(time.Since(l.began)) / share))
	}
}

func (l *link) tellAll(m message) {
	for rank := range l.world.Size() {
		if rank != lead && !l.lost[rank] {
			l.send(rank, rank, m)
		}
	}
}

// play has some teams carry out their orders at the same time. All are of one step.
func (l *link) play(orders []order) []result {
	l.round, l.quiet, l.lastBeat = l.round+1, l.quietIn(orders[0].Step), time.Time{}
	l.began, l.due = time.Now(), time.Time{}
	l.beat()
	var (
		all      = make([]result, len(orders))
		teamOf   = map[int]int{} // of the ranks that have yet to answer
		patience = slices.Repeat([]time.Duration{l.quiet}, len(orders))
		deadline = slices.Clone(patience)
		waited   time.Duration
	)
	for i, o := range orders {
		for _, rank := range l.ranksOf(o) {
			if teamOf[rank] = i; rank != lead {
				l.send(rank, rank, message{Kind: doOrder, Order: o})
			}
		}
	}
	take := func(rank int, o outcome) {
		i := teamOf[rank]
		all[i].merge(o)
		patience[i] = 4 * l.Transport.Timeout // the team's others are at most a wait or two behind
		deadline[i], l.stuck = waited+patience[i], l.stuck || o.Stuck
		delete(teamOf, rank)
	}
	if i, mine := teamOf[lead]; mine {
		take(lead, l.carryOut(orders[i], l.ranksOf(orders[i]), func(share float64) {
			l.project(share)
			l.beat()
		}))
	}
	for len(teamOf) > 0 {
		m, nap := l.receive()
		if m == nil {
			l.beat()
			if waited += nap; !l.someOpen(teamOf, deadline, waited) {
				break
			}
		} else if i, open := teamOf[m.From]; open && m.Round == l.round && m.Kind == done {
			take(m.From, m.Outcome)
		} else if open && m.Round == l.round {
			deadline[i] = waited + patience[i]
			l.project(m.Share)
		}
	}
	for rank := range l.world.Size() {
		if i, open := teamOf[rank]; open {
			all[i].silent, l.lost[rank], l.stuck = append(all[i].silent, rank), true, true
		}
	}
	quiet := lists.Where(lists.UpTo(len(l.hosts)), func(host int) bool {
		return !slices.ContainsFunc(l.hosts[host].Ranks, func(rank int) bool { _, open := teamOf[rank]; return !open })
	})
	reached, witnessed := l.askOthers(quiet)
	for _, host := range quiet {
		if r := &all[teamOf[l.hosts[host].Ranks[0]]]; reached[l.hosts[host].Ranks[0]] {
			r.cutOff = append(r.cutOff, host)
		} else if witnessed && len(quiet) == 1 {
			r.frozen = quiet
		}
	}
	return all
}

func (l *link) someOpen(teamOf map[int]int, deadline []time.Duration, waited time.Duration) bool {
	for rank, i := range teamOf {
		if waited < deadline[i] && !l.isDead(rank) {
			return true
		}
	}
	return false
}

// askOthers tries to reach some hosts through a third. It returns the ranks that answer, and whether that host did.
func (l *link) askOthers(hosts []int) (reached map[int]bool, witnessed bool) {
	third := slices.IndexFunc(l.hosts, func(h Host) bool { return h.Ranks[0] != lead && !l.lost[h.Ranks[0]] })
	if len(hosts) == 0 || third < 0 {
		return nil, false
	}
	reached, via := map[int]bool{}, l.hosts[third].Ranks[0]
	for _, host := range append(hosts, third) {
		l.send(l.hosts[host].Ranks[0], via, message{Kind: ping})
	}
	for waited := time.Duration(0); len(reached) <= len(hosts) && waited < l.Transport.Timeout; {
		m, nap := l.receive()
		if waited += nap; m != nil && m.Kind == pong && m.Round == l.round {
			reached[m.From] = true
		}
	}
	return reached, reached[via]
}

// finish gives every rank the test's error.
func (l *link) finish(err error) error {
	if err == nil && l.stuck {
		err = errors.New("some ranks lost touch during the test")
	}
	var end *Failure
	if err != nil {
		end = &Failure{Code: exit.Code(err), Text: err.Error()}
	}
	if !l.stuck { // or else the others would only wait for those that cannot come
		l.tellAll(message{Kind: farewell, Outcome: outcome{Failure: end}})
		ranks.Poll(l.Transport.Timeout, func() bool { return l.world.Unsent(ranks.UserTag) == nil })
	}
	if end == nil {
		return nil
	}
	end.Stuck = l.stuck
	return end
}
