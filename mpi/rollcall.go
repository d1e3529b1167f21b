package mpi

import (
	"fmt"
	"strings"
	"time"
)

// A collective passes messages along, so the rank that one waits for may itself
// be waiting. To find the cause, a rank that times out calls the roll: ranks that
// are inside a collective of the same communicator answer, and the rest are missing.

const (
	rollCallTime = 250 * time.Millisecond
	answerEvery  = 256 // polls
	mostNamed    = 8
)

// awaitAll is await for a step of a collective.
func (c *Comm) awaitAll(what string, done condition) error {
	polls := 0
	return c.await(what, func() (bool, error) {
		if polls++; polls%answerEvery == 0 {
			if err := c.answerRollCalls(); err != nil {
				return false, err
			}
		}
		return done()
	}, c.callRoll)
}

func (c *Comm) answerRollCalls() error {
	s := new(status)
	for {
		if called, err := c.probe(c.p.anySource, tagRollCall, s); !called || err != nil {
			return err
		}
		// The job is about to end, so nobody waits for these requests.
		caller := int(s[c.p.sourceIndex])
		if _, err := c.transfer(c.p.irecv, caller, tagRollCall, 0, 0); err != nil {
			return err
		}
		if _, err := c.transfer(c.p.isend, caller, tagPresent, 0, 0); err != nil {
			return err
		}
	}
}

// callRoll names the ranks that do not answer. One that MPI cannot reach is among them.
func (c *Comm) callRoll() string {
	if c.Size() == 2 {
		return c.Name(1 - c.rank)
	}
	for rank := range c.Size() {
		c.transfer(c.p.isend, rank, tagRollCall, 0, 0)
	}
	poll(rollCallTime, func() (bool, error) { return false, c.answerRollCalls() })
	var missing []string
	for rank := range c.Size() {
		if present, _ := c.probe(rank, tagPresent, new(status)); !present && rank != c.rank {
			missing = append(missing, c.Name(rank))
		}
	}
	return listMissing(missing)
}

func listMissing(names []string) string {
	switch {
	case len(names) == 0:
		return "ranks that are all alive, but late or in different calls"
	case len(names) > mostNamed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}
