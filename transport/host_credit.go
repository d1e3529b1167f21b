package transport

// credits tell a sender which of one lane's slots are free. A rank waits only for
// what it receives, so one that just sends runs ahead until they stop it.
type credits struct {
	done []*hostFlag // by rank: the last step that it has finished
	seen []uint64    // by peer: a step that it is known to have finished
}

const creditBytes = lineGap

func (e *hostEngine) newCredits(lanes int, offset int64) []credits {
	all := make([]credits, lanes)
	for i := range all {
		for rank := range e.ranks {
			all[i].done = append(all[i].done, e.flag(rank, offset+int64(i)*creditBytes))
			all[i].seen = append(all[i].seen, e.firstBase)
		}
	}
	return all
}

// awaitCredit returns when peer has finished step seq. It looks at the peer's flag
// only when it does not know that yet.
func (c *stepCall) awaitCredit(lane, peer int, seq uint64) error {
	if reached(c.credits[lane].seen[peer], seq) {
		return nil
	}
	return c.pollCredit(lane, peer, seq)
}

func (c *stepCall) pollCredit(lane, peer int, seq uint64) error {
	credits := &c.credits[lane]
	err := c.await(credits.done[peer], seq, waitCredit, peer, lane)
	credits.seen[peer] = credits.done[peer].load()
	return err
}

// awaitData returns when peer has published step seq in f. That is also its credit
// for the step before.
func (c *stepCall) awaitData(f *hostFlag, seq uint64, kind waitKind, peer, lane int) error {
	c.credits[lane].seen[peer] = seq - 1
	return c.await(f, seq, kind, peer, lane)
}

func (c *stepCall) returnCredit(lane int, seq uint64) { c.credits[lane].done[c.me].publish(seq) }
