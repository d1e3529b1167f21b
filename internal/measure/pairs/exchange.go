package pairs

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"yali-bench/internal/base/fault"
	"yali-bench/ranks"
)

const (
	root   = 0
	nobody = -1
)

type messageKind int

const (
	ping   messageKind = iota
	pong               // answers a ping, whatever else the rank is waiting for
	order              // from rank 0: a rank's part in a round
	result             // answers an order, each time that it comes
	hello              // opens a pair's handshake, and is an order too, in case that was lost
	probe
	pace
	abreast  // a rank is ready for its largest size
	farewell // ends the run
	messageKinds
)

// A message goes straight to its rank, or through one other.
type message struct {
	Kind            messageKind
	From, Relay, To int
	Round           int // from 1; a ping counts its sender's roll calls

	Host  string `json:",omitzero"` // of a pong
	Ready bool   `json:",omitzero"` // likewise: the rank got through the set-up

	Peer  int    `json:",omitzero"` // of an order: the rank to measure with, or nobody
	Via   string `json:",omitzero"` // their path
	Rails []int  `json:",omitzero"` // the ranks of its group that measure with the same other group
	Left  int    `json:",omitzero"` // rounds that are known to follow
	Last  bool   `json:",omitzero"` // none does, and this one only checks links
	Links []int  `json:",omitzero"` // the ranks to ping; in the result, those that did not answer

	Outcome outcome       `json:",omitzero"` // of a result; a farewell has the run's failure
	Padding string        `json:",omitzero"` // of a probe
	Took    time.Duration `json:",omitzero"` // of a pace: how long the probe took
}

// An exchange is one rank's end of the messages. While it waits for anything it also
// relays and answers, and it sleeps, so that it takes no CPU from a pair that is measuring.
type exchange struct {
	ranks.Comm // only for its small messages
	rank, size int
	host       string
	ready      bool
	timeout    time.Duration

	relays map[int]int // through whom a rank's last answer came
	calls  int         // roll calls so far
	round  int         // the last that this rank has begun
	order  message     // the newest
	askers []message   // the orders that are still to be answered
	result message     // of the last round that this rank has finished

	inbox    sync.Mutex                    // held to write the rest, and by other goroutines to read it
	latest   [messageKinds]map[int]message // the first of the newest round, by sender
	heard    []time.Time                   // when the last message came, by sender
	farewell *message
}

func newExchange(c ranks.Comm, rank, size int, host string, ready bool, timeout time.Duration) *exchange {
	x := &exchange{Comm: c, rank: rank, size: size, host: host, ready: ready, timeout: timeout, relays: map[int]int{}, heard: slices.Repeat([]time.Time{time.Now()}, size)}
	for kind := range x.latest {
		x.latest[kind] = map[int]message{}
	}
	return x
}

func (x *exchange) send(to, relay int, m message) {
	m.From, m.Relay, m.To = x.rank, relay, to
	data, _ := json.Marshal(m) // its times are finite
	if relay != nobody {
		to = relay
	}
	x.Send(to, ranks.UserTag, data)
}

// reply answers by the way that the question came.
func (x *exchange) reply(question, answer message) {
	answer.Round = question.Round
	x.send(question.From, question.Relay, answer)
}

func (x *exchange) poll() {
	x.inbox.Lock()
	defer x.inbox.Unlock()
	for got := x.Receive(ranks.Any, ranks.UserTag); got != nil; got = x.Receive(ranks.Any, ranks.UserTag) {
		var m message
		if json.Unmarshal(got.Data, &m) != nil {
			continue
		}
		switch {
		case m.To != x.rank:
			x.Send(m.To, ranks.UserTag, got.Data)
			continue
		case m.Kind == ping:
			x.reply(m, message{Kind: pong, Host: x.host, Ready: x.ready})
		case m.Kind == order && m.Round == x.result.Round:
			x.reply(m, x.result)
		case m.Kind == order:
			x.askers = append(x.askers, m)
		case m.Kind == farewell:
			x.farewell = &m
		}
		if (m.Kind == order || m.Kind == hello) && m.Round > x.order.Round {
			x.order = m
		}
		if x.heard[m.From] = time.Now(); m.Round > x.latest[m.Kind][m.From].Round {
			x.latest[m.Kind][m.From] = m
		}
	}
}

// givenUp reports whether most ranks may be about to conclude without this one. While they
// can reach it they answer or ask about once in each time-out. The caller holds the inbox.
func (x *exchange) givenUp() bool {
	quiet := 0
	for rank, at := range x.heard {
		if rank != x.rank && time.Since(at) > 2*x.timeout {
			quiet++
		}
	}
	return x.farewell != nil || 2*quiet > x.size
}

// roundTime bounds a round: a time-out each for a pair's handshake, its set-up and its sizes.
func (x *exchange) roundTime() time.Duration { return 3 * x.timeout }

// called reports whether the run has moved on, so that no earlier wait matters.
func (x *exchange) called() bool { return x.farewell != nil || x.order.Round > x.round }

// wait reports whether done came to hold within limit, and before this rank was called.
// Time in which this rank did not run is no evidence against others, and does not count.
func (x *exchange) wait(limit time.Duration, done func() bool) bool {
	const shortestNap, longestNap, longestStep = 50 * time.Microsecond, 2 * time.Millisecond, 20 * time.Millisecond
	for start, waited := time.Now(), time.Duration(0); ; {
		before := time.Now()
		if x.poll(); done() {
			return true
		} else if waited > limit || x.called() {
			return false
		}
		time.Sleep(min(before.Sub(start)/8+shortestNap, longestNap))
		if !fault.Held() {
			waited += min(time.Since(before), longestStep)
		}
	}
}

// ask sends each rank its question, straight and by the way that last worked.
func (x *exchange) ask(questions map[int]message) {
	for rank, m := range questions {
		x.send(rank, nobody, m)
		if relay, known := x.relays[rank]; known && relay != nobody {
			x.send(rank, relay, m)
		}
	}
}

// tellOthers asks all other ranks the same, and returns the questions.
func (x *exchange) tellOthers(m message) map[int]message {
	questions := maps.Collect(slices.All(slices.Repeat([]message{m}, x.size)))
	delete(questions, x.rank)
	x.ask(questions)
	return questions
}

// collect returns the answers that come within limit. It repeats an open question through
// ranks that have answered, so a rank is missing only if they cannot reach it either.
func (x *exchange) collect(questions map[int]message, kind messageKind, limit time.Duration) map[int]message {
	answers, open := map[int]message{}, maps.Clone(questions)
	all := func() bool {
		for rank, question := range open {
			if m := x.latest[kind][rank]; m.Round == question.Round {
				answers[rank], x.relays[rank] = m, m.Relay
				delete(open, rank)
			}
		}
		return len(open) == 0
	}
	step := x.timeout / 4
	for turn := 1; !x.wait(step, all) && !x.called() && time.Duration(turn)*step < limit; turn++ {
		near := slices.DeleteFunc(slices.Sorted(maps.Keys(answers)), func(rank int) bool { return answers[rank].Relay != nobody })
		for rank, m := range open {
			for _, relay := range someOf(near, rank, turn) {
				x.send(rank, relay, m)
			}
		}
	}
	return answers
}

// someOf picks relays among sorted ranks: the neighbours of rank, which may share its
// host, and a few from all over the job, others at each turn.
func someOf(ranks []int, rank, turn int) []int {
	const few = 4
	at, _ := slices.BinarySearch(ranks, rank)
	some := slices.Clone(ranks[max(at-1, 0):min(at+1, len(ranks))])
	for i := range min(few, len(ranks)) {
		some = append(some, ranks[(i*max(len(ranks)/few, 1)+turn)%len(ranks)])
	}
	return slices.Compact(slices.Sorted(slices.Values(some)))
}

// callRoll returns the pongs of all who can be reached within limit, by any way, and this rank's own.
func (x *exchange) callRoll(limit time.Duration) map[int]message {
	x.calls++
	pings := x.tellOthers(message{Kind: ping, Round: x.calls})
	pongs := x.collect(pings, pong, limit)
	pongs[x.rank] = message{Host: x.host, Ready: x.ready}
	return pongs
}

// unreachable returns those of the ranks that do not answer over their own link.
func (x *exchange) unreachable(ranks []int) []int {
	x.calls++
	for _, rank := range ranks {
		x.send(rank, nobody, message{Kind: ping, Round: x.calls})
	}
	ranks = slices.Clone(ranks)
	x.wait(x.timeout, func() bool {
		ranks = slices.DeleteFunc(ranks, func(rank int) bool { return x.latest[pong][rank].Round == x.calls })
		return len(ranks) == 0
	})
	return ranks
}

// keepAbreast waits a while for the rails to get as far as this rank. Where they share a
// card, a figure would otherwise depend on whether they happen to overlap.
func (x *exchange) keepAbreast(rails []int) {
	for _, rank := range rails {
		x.send(rank, nobody, message{Kind: abreast, Round: x.round})
	}
	x.wait(min(x.timeout/8, 2*time.Second), func() bool {
		return !slices.ContainsFunc(rails, func(rank int) bool { return x.latest[abreast][rank].Round != x.round })
	})
}

// swap trades a message of this round with peer.
func (x *exchange) swap(peer int, mine message) (theirs message, ok bool) {
	mine.Round = x.round
	x.send(peer, nobody, mine)
	ok = x.wait(x.timeout, func() bool { return x.latest[mine.Kind][peer].Round == x.round })
	return x.latest[mine.Kind][peer], ok
}
