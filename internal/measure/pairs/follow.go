package pairs

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/fault"
)

// follow is the part of every rank but 0.
func (r *Runner) follow(conclude func(*Survey) error) error {
	if !r.ready && r.Warn != nil && !r.wait(r.timeout, func() bool { return r.latest[ping][root].Round > 0 }) {
		if present := r.callRoll(r.timeout); 2*len(present) <= r.size && !r.called() { // no other rank may know its host
			r.Warn(fmt.Sprintf("rank %d (%s) is cut off: it reaches %d of the %d other ranks", r.rank, r.host, len(present)-1, r.size-1))
		}
	}
	for {
		if err := r.awaitOrder(conclude); err != nil {
			return err
		} else if r.farewell != nil {
			return r.farewell.Outcome.Failure.orNil()
		}
		o := r.order
		if peer, ok := fault.Lookup("silent", r.rank); ok && peer == fmt.Sprint(o.Peer) { // this rank freezes when it is to meet that one
			fmt.Fprintln(os.Stderr, "paused")
			time.Sleep(time.Hour)
		}
		r.round = o.Round
		r.result = r.carryOut(o)
		r.askers = slices.DeleteFunc(r.askers, func(m message) bool {
			if m.Round == r.round {
				r.reply(m, r.result)
			}
			return m.Round <= r.round
		})
	}
}

// carryOut is a rank's part in a round.
func (r *Runner) carryOut(o message) message {
	done := message{Kind: result, Round: r.round, Links: r.unreachable(o.Links)}
	if o.Peer != nobody {
		if done.Outcome.Failure = r.handshake(o); done.Outcome.Failure == nil {
			r.rails = o.Rails
			done.Outcome = r.measure(o.Peer, o.Via)
		}
	}
	return done
}

// awaitOrder returns nil once this rank is called. If rank 0 goes silent, the lowest rank of
// those that still hear most others concludes in its place. A rank that is cut off must
// not end the job while the others measure, so it waits out their rounds.
func (r *Runner) awaitOrder(conclude func(*Survey) error) error {
	left := r.order.Left
	if r.round == 0 {
		left = r.size
	}
	limit := time.Duration(10+left) * r.timeout
	for quiet := time.Duration(0); quiet < limit; {
		if r.wait(r.timeout, r.called) {
			return nil
		}
		lower := slices.Compact([]int{root, r.rank / 2, r.rank - 1}) // few, since all ranks may be asking
		missing := r.unreachable(lower)
		if quiet += 2 * r.timeout; !slices.Contains(missing, root) {
			quiet = 0
		}
		if len(missing) < len(lower) || r.order.Last || r.called() { // after the last round, rank 0 may be writing
			continue
		}
		present := r.callRoll(2 * r.timeout)
		if quiet += 2 * r.timeout; r.called() || slices.Min(slices.Collect(maps.Keys(present))) < r.rank {
			continue
		}
		if 2*len(present) > r.size {
			r.takeRoll(present)
			r.survey.Notes = append(r.survey.Notes, fmt.Sprintf("rank %d (%s) wrote this report, and the figures are lost with rank 0", r.rank, r.host))
			return r.finish(nil, conclude)
		}
	}
	if r.called() {
		return nil
	}
	return exit.Errorf(exit.Timeout, "nothing has come from rank 0 (%s) for %v, and too few others answer to tell whether it or the way there is at fault", r.hosts[root], limit)
}
