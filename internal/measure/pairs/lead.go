package pairs

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/lists"
	"yali-bench/ranks"
)

// lead is rank 0's part.
func (r *Runner) lead(conclude func(*Survey) error) error {
	s, present := r.survey, r.callRoll(r.roundTime())
	r.mutex.Lock()
	r.takeRoll(present)
	var err error
	if s.stuck = slices.ContainsFunc(slices.Collect(maps.Values(present)), func(m message) bool { return !m.Ready }); s.stuck {
		r.checkLinks(s.setUpLinks())
	} else if err = s.take(r.play); err == nil {
		r.checkLinks(s.usedLinks())
	}
	r.mutex.Unlock()
	if 2*len(s.Silent) > r.size { // the others are more, and can tell more if they still hear each other
		r.wait(r.roundTime(), r.called)
	}
	if r.farewell != nil {
		return r.farewell.Outcome.Failure.orNil()
	}
	return r.finish(err, conclude)
}

// takeRoll records who has answered a roll call. Where the set-up failed, that is all that is known of the job.
func (r *Runner) takeRoll(present map[int]message) {
	s := r.survey
	if s.Silent = nil; !r.ready {
		for rank, m := range present {
			r.hosts[rank] = m.Host
		}
		s.Cluster = clusterOfHosts(r.hosts)
	}
	for rank := range r.size {
		if _, answered := present[rank]; !answered {
			s.Silent, s.stuck = append(s.Silent, rank), true
		}
	}
}

// runRound gives each rank that is not silent its order, and returns their results. Ranks
// that give none are silent from now on. The caller holds the mutex.
func (r *Runner) runRound(orders []message) map[int]message {
	s, others := r.survey, map[int]message{}
	r.round++
	for rank, o := range orders {
		if o.Kind, o.Round = order, r.round; rank != root && !slices.Contains(s.Silent, rank) {
			others[rank] = o
		}
	}
	r.mutex.Unlock()
	r.ask(others)
	own := r.carryOut(orders[root])
	r.inbox.Lock()
	r.latest[result][root] = own
	r.inbox.Unlock()
	results := r.collect(others, result, r.roundTime())
	r.mutex.Lock()
	for rank := range others {
		if _, answered := results[rank]; !answered {
			s.Silent, s.stuck = append(s.Silent, rank), true
		}
	}
	results[root] = own
	return results
}

// orders returns each rank's for a round.
func (s *Survey) orders(round [][2]int, left int) []message {
	orders := slices.Repeat([]message{{Peer: nobody, Left: left}}, len(s.Ranks))
	for _, ranks := range round {
		for side, rank := range ranks {
			orders[rank].Peer, orders[rank].Via = ranks[1-side], s.via(ranks)
		}
	}
	for rank, o := range orders {
		if o.Peer != nobody && s.Across([2]int{rank, o.Peer}) {
			orders[rank].Rails = lists.Where(s.group(rank), func(other int) bool { return other != rank && slices.Contains(s.group(o.Peer), orders[other].Peer) })
		}
	}
	return orders
}

func (r *Runner) play(round [][2]int, left int) {
	s, orders := r.survey, r.survey.orders(round, left)
	if r.playing = round; r.OnRound != nil {
		r.OnRound(left)
	}
	results := r.runRound(orders)
	r.playing = nil
	for _, ranks := range round {
		if s.anySilent(ranks) { // it says nothing about the partner
			s.skipped++
			continue
		}
		a, b := results[ranks[0]].Outcome, results[ranks[1]].Outcome
		s.stuck = s.stuck || a.Failure != nil && a.Failure.Stuck || b.Failure != nil && b.Failure.Stuck
		if b.Failure != nil && a.Failure.verdict() == TimedOut { // one rank's error may be why the other waited
			a.Failure = nil
		}
		s.record(ranks, outcome{a.Figures, cmp.Or(a.Failure, b.Failure)})
	}
}

// checkLinks is the last round, in which all ranks are idle. It finds who is silent now, and
// which links are dead, even if they were good when they were measured.
func (r *Runner) checkLinks(links [][2]int) {
	s := r.survey
	callRoll := func() {
		r.mutex.Unlock()
		if file, ok := fault.Lookup("linger", r.rank); ok { // so that a test's mishap cannot come too late
			_ = os.WriteFile(file, nil, 0o644)
			r.wait(r.timeout, func() bool { return !fault.Held() })
		}
		present := r.callRoll(r.timeout)
		r.mutex.Lock()
		r.takeRoll(present)
	}
	callRoll()
	orders, silent := slices.Repeat([]message{{Peer: nobody, Last: true}}, r.size), len(s.Silent)
	for _, ranks := range links {
		if !s.anySilent(ranks) {
			orders[ranks[0]].Links = append(orders[ranks[0]].Links, ranks[1])
		}
	}
	results := r.runRound(orders)
	if len(s.Silent) > silent || slices.ContainsFunc(slices.Collect(maps.Values(results)), func(m message) bool { return len(m.Links) > 0 }) {
		callRoll() // what has struck meanwhile may have shown only in part
	}
	for rank := range r.size {
		for _, peer := range results[rank].Links {
			s.recordDead(ordered(rank, peer))
			s.stuck = true
		}
	}
}

// finish concludes, and gives every rank the run's error.
func (r *Runner) finish(err error, conclude func(*Survey) error) error {
	if err == nil {
		r.mutex.Lock()
		err = conclude(r.survey)
		r.mutex.Unlock()
	}
	var end *Failure
	if err != nil {
		end = &Failure{Code: exit.Code(err), Text: err.Error()}
	}
	r.tellOthers(message{Kind: farewell, Outcome: outcome{Failure: end}})
	r.wait(r.timeout/4, func() bool { return r.Unsent(ranks.UserTag) == nil })
	if end != nil { // as it is whenever a rank is stuck
		end.Stuck = r.survey.stuck
	}
	return end.orNil()
}
