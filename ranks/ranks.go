// Package ranks is the processes of a job: who they are, and a few small exchanges
// between them, whoever launched them. [Comm] is all that a way of meeting provides, as
// packages mpi and meet do. The rest is written once, on top of it.
package ranks

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"yali-bench/internal/base/exit"
)

// A Comm is a communicator: the world, which is all ranks of the job, or a part of it.
// Its ranks must make its collective calls in the same order. Only one goroutine at
// a time may use the communicators of a process, but for Abort.
//
// Every wait has a time-out. Its error starts with what and is a [*TimeoutError], which names
// the missing ranks. The caller then ends the job with Abort.
type Comm interface {
	// Rank returns this process's rank, from 0, and Size the number of ranks.
	Rank() int
	Size() int
	// Member says who a rank is. It is zero if there is no such rank.
	Member(rank int) Member

	// Barrier returns once all ranks have called it.
	Barrier(what string) error
	// Allgather returns what each rank gave, by rank. The lengths may differ. It is collective.
	Allgather(what string, mine []byte) ([][]byte, error)

	// Send starts to send a copy of data to peer. Small messages never wait, and still work after a
	// time-out. Those of one sender and tag keep their order, a dead link holds up no other, and
	// one that cannot be delivered is merely lost. They may move only during calls of the Comm.
	Send(peer int, tag Tag, data []byte)
	// Receive returns the next message that has come from peer, which may be Any, or else nil.
	Receive(peer int, tag Tag) *Message
	// Unsent moves all messages along. It returns the rank of each with tag that has not left yet, or nil.
	Unsent(tag Tag) []int

	// Part returns a communicator of some ranks, which are in rising order and include this
	// one. Only they call it, so it needs no links but theirs.
	Part(members []int) (Comm, error)
	// Timeout returns the longest wait for a peer.
	Timeout() time.Duration
	// Roll returns this process's roll call, which [Await], [Attend] and [Blame] use.
	Roll() *RollCall
	// Err returns why the communicator refuses collective calls: it has timed out, or is closed.
	Err() error
	// Close is collective. The world is closed last. Closing twice does nothing.
	Close() error
	// Abort ends every rank of the job, and the launcher reports code. It does not return.
	Abort(code int)
}

// A Message is a small message that has come.
type Message struct {
	From int
	Data []byte
}

// Any is the peer of a Receive that takes every rank's messages.
const Any = -1

// A Tag keeps the small messages of one use apart from the others on their communicator.
type Tag int

// The tags.
const (
	RollTag   Tag = iota // a RollCall asks and answers, on the world
	NoticeTag            // package transport compares the ranks' calls
	UserTag              // the program's own
	Tags                 // their number
)

// A Member is a rank's place in the world, which is the same on every communicator.
type Member struct {
	Rank int    // in the world
	Host string // of another rank, it is empty until they have met
	// Node numbers the sets of ranks that can share memory, from 0, in the order of their lowest ranks.
	Node int
	// LocalRank is its index among the LocalRanks of its node.
	LocalRank, LocalRanks int
}

// String returns "rank 3 (node7)".
func (m Member) String() string {
	if m.Host == "" {
		return fmt.Sprintf("rank %d", m.Rank)
	}
	return fmt.Sprintf("rank %d (%s)", m.Rank, m.Host)
}

// Name describes a rank of c by its rank in the world and its host.
func Name(c Comm, rank int) string { return c.Member(rank).String() }

// Gather is Allgather for values that encoding/json can carry. If one rank's
// value cannot be encoded, it fails on all.
func Gather[T any](c Comm, what string, mine T) ([]T, error) {
	encoded, encodeErr := json.Marshal(mine)
	blocks, err := c.Allgather(what, encoded)
	if err != nil {
		return nil, err
	}
	all := make([]T, len(blocks))
	for rank, block := range blocks {
		if err := json.Unmarshal(block, &all[rank]); err != nil {
			return nil, errors.Join(exit.During(what, fmt.Errorf("read the value from %s: %w", Name(c, rank), err)), encodeErr)
		}
	}
	return all, nil
}

// Split returns a communicator of the ranks that gave the same color, in their
// order in c. It is collective.
func Split(c Comm, color int) (Comm, error) {
	colors, err := Gather(c, "split the ranks into groups", color)
	if err != nil {
		return nil, err
	}
	var members []int
	for rank, other := range colors {
		if other == color {
			members = append(members, rank)
		}
	}
	return c.Part(members)
}
