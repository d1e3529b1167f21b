package transport

// credits tell a sender which of one lane's slots are free. A rank waits only for
// what it receives, so one that just sends runs ahead until they stop it.
type credits struct {
	done []*hostFlag // by rank: the last step that it has finished
	mine *hostFlag
	seen []uint64 // by peer: a step that it is known to have finished
}

const creditBytes = lineGap

func (e *hostEngine) newCredits(lanes int, offset int64) []credits {
	all := make([]credits, lanes)
	for i := range all {
		for rank := range e.ranks {
			all[i].done = append(all[i].done, e.flag(rank, offset+int64(i)*creditBytes))
			all[i].seen = append(all[i].seen, e.firstBase)
		}
		all[i].mine = all[i].done[e.me]
	}
	return all
}

// hear takes a peer's data for step seq as its credit for the step before. The caller
// goes on to wait for that data, and sends nothing more if it does not come.
func (c *credits) hear(peer int, seq uint64) { c.seen[peer] = seq - 1 }

// awaitCredit returns when peer has finished step seq. It looks at the peer's flag only
// when it does not know that yet.
func (c *stepCall) awaitCredit(lane, peer int, seq uint64) error {
	credits := &c.credits[lane]
	if reached(credits.seen[peer], seq) {
		return nil
	}
	err := c.await(credits.done[peer], seq, waitCredit, peer, lane)
	credits.seen[peer] = credits.done[peer].load()
	return err
}
