package ranks

import (
	"errors"
	"math/big"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/setting"
)

// A RollCall finds the ranks that hold the others up. The peer that one waits for may itself be
// waiting, so a rank that times out calls the roll of its communicator. Ranks that are in any wait
// answer, and say among whom they wait. Those are called too, and the rest are missing.
//
// An implementation of [Comm] keeps one for all communicators of a process.
type RollCall struct {
	World Comm
	// Dead and Stopped return the ranks of the world that are known to have ended, and to stand still. Either may be nil.
	Dead, Stopped func() []int

	heard    map[int]sign // by rank
	listened time.Time
}

// A sign is the last that was heard of a rank.
type sign struct {
	alive, waiting time.Time
	among          *big.Int // a bit for each rank of the communicator in which it waited
}

// A message of a roll call is one of these bytes, and after the first two a sign's among.
const (
	rollQuestion = '?'
	rollWaiting  = '!'
	rollAlive    = '.'
)

// Reflex returns what to answer at once to a message with [RollTag], or nil. It is for an
// implementation of [Comm] that hears while its rank is busy, which then is not taken for frozen.
func Reflex(message []byte) []byte {
	if len(message) > 0 && message[0] == rollQuestion {
		return []byte{rollAlive}
	}
	return nil
}

// listenPeriod is how often a wait looks for roll calls. Shorter waits never do.
const listenPeriod = 10 * time.Millisecond

// Attend is for any wait on ranks of c to keep calling, with how long it has lasted. It answers
// roll calls, and returns a [*TimeoutError] as soon as one of those ranks is known to be dead.
func Attend(c Comm, waited time.Duration) error {
	if waited < listenPeriod {
		return nil
	}
	r := c.Roll()
	if time.Since(r.listened) < listenPeriod {
		return nil
	}
	if r.listen(c); r.Dead != nil {
		if dead := slices.DeleteFunc(r.Dead(), func(rank int) bool { return maskOf(c).Bit(rank) == 0 }); len(dead) > 0 {
			return &TimeoutError{Missing: lists.Map(dead, r.World.Member), Died: true}
		}
	}
	return nil
}

// Blame returns err, unless that is the time-out of a wait on ranks of c that
// does not name those who are really missing. Then it returns one that does.
func Blame(c Comm, err error) error {
	late, ok := errors.AsType[*TimeoutError](err)
	if !ok || late.Died {
		return err
	}
	lost := c.Roll().call(c, late.Missing)
	if len(lost) == 0 || len(late.Missing) > 0 && slices.Contains(lost, late.Missing[0]) {
		return err
	}
	return exit.WithFix(&TimeoutError{Limit: late.Limit, Missing: lost}, "That rank has died, is frozen or is cut off. If it is only slow, raise %v.", setting.Timeout)
}

func maskOf(c Comm) *big.Int {
	mask := new(big.Int)
	for rank := range c.Size() {
		mask.SetBit(mask, c.Member(rank).Rank, 1)
	}
	return mask
}

func (r *RollCall) say(to int, kind byte, among *big.Int) {
	r.World.Send(to, RollTag, append([]byte{kind}, among.Bytes()...))
}

func (r *RollCall) listen(c Comm) {
	if r.listened = time.Now(); r.heard == nil {
		r.heard = map[int]sign{}
	}
	for m := r.World.Receive(Any, RollTag); m != nil && len(m.Data) > 0; m = r.World.Receive(Any, RollTag) {
		s := r.heard[m.From]
		if s.alive = r.listened; m.Data[0] != rollAlive {
			s.waiting, s.among = s.alive, new(big.Int).SetBytes(m.Data[1:])
		}
		if r.heard[m.From] = s; m.Data[0] == rollQuestion {
			r.say(m.From, rollWaiting, maskOf(c))
		}
	}
}

// call returns the ranks that hold up a wait in c: those that give no sign of life, or
// else those that are alive but wait for nobody, or else the suspects.
func (r *RollCall) call(c Comm, suspects []Member) []Member {
	if r.World.Size() == 2 && len(suspects) > 0 {
		return suspects
	}
	// A lost rank never answers, so more time only serves to tell it from slow ones.
	forOne, forSeveral := min(c.Timeout()/4, 250*time.Millisecond), min(max(c.Timeout()/2, 250*time.Millisecond), time.Second)
	start, me, mine := time.Now(), r.World.Rank(), maskOf(c)
	recent := start.Add(-c.Timeout()) // a rank that has called the roll before this one may no longer answer
	asked, wanted := new(big.Int).SetBit(new(big.Int), me, 1), new(big.Int).Set(mine)
	var missing []int
	Poll(forSeveral, func() bool {
		var busy []int
		missing = nil
		r.listen(c)
		for rank := range r.World.Size() {
			if rank == me || wanted.Bit(rank) == 0 {
				continue
			} else if asked.Bit(rank) == 0 {
				asked.SetBit(asked, rank, 1)
				r.say(rank, rollQuestion, mine)
			}
			if s := r.heard[rank]; s.waiting.After(recent) {
				wanted.Or(wanted, s.among)
			} else if s.alive.After(recent) {
				busy = append(busy, rank)
			} else {
				missing = append(missing, rank)
			}
		}
		if missing == nil {
			missing = busy
		}
		return asked.Cmp(wanted) == 0 && (missing == nil || len(missing) == 1 && time.Since(start) > forOne)
	})
	if len(missing) > 1 && r.Stopped != nil {
		if stopped := slices.DeleteFunc(r.Stopped(), func(rank int) bool { return !slices.Contains(missing, rank) }); len(stopped) > 0 {
			missing = stopped
		}
	}
	if missing == nil {
		return suspects
	}
	return lists.Map(missing, r.World.Member)
}
