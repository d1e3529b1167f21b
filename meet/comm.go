package meet

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/ranks"
)

// A comm is a [ranks.Comm].
type comm struct {
	n       *network
	id      uint64 // the same on all its ranks; the world's is 0
	rank    int
	members []ranks.Member
	timeout time.Duration
	parts   map[string]int // how many it has made of each list of members
	refusal error          // a time-out or errClosed
}

const (
	collectiveTag = ranks.Tags
	// spinTime is how long a collective call polls before it sleeps until a message comes.
	// Ranks that are in step then leave a barrier together, without the delay of waking up.
	// Where hundreds share a node they have no core each, and do not poll.
	spinTime = 2 * time.Millisecond
	// closeTime is how long a rank that is done waits for the others to take its last messages.
	closeTime = time.Second
)

var (
	errClosed      = errors.New("the communicator is closed")
	errWorldClosed = errors.New("the ranks have parted: close the world last")
)

func (c *comm) Rank() int              { return c.rank }
func (c *comm) Size() int              { return len(c.members) }
func (c *comm) Timeout() time.Duration { return c.timeout }
func (c *comm) Roll() *ranks.RollCall  { return &c.n.roll }
func (c *comm) Abort(code int)         { c.n.abort(code, "") }
func (c *comm) has(rank int) bool      { return 0 <= rank && rank < c.Size() }

func (c *comm) Member(rank int) ranks.Member {
	if !c.has(rank) {
		return ranks.Member{}
	}
	return c.members[rank]
}

// rankOf returns the rank in c of a rank of the world.
func (c *comm) rankOf(world int) int {
	rank, _ := slices.BinarySearchFunc(c.members, world, func(m ranks.Member, world int) int { return cmp.Compare(m.Rank, world) })
	return rank
}

func (c *comm) Err() error {
	if c.refusal == nil && c.n.closed {
		return errWorldClosed
	}
	return c.refusal
}

// carries reports whether c takes messages with tag. After a time-out it still does.
func (c *comm) carries(tag ranks.Tag) bool {
	return c.refusal != errClosed && !c.n.closed && 0 <= tag && tag < ranks.Tags
}

func (c *comm) Send(peer int, tag ranks.Tag, data []byte) {
	if c.carries(tag) && c.has(peer) && len(data) <= maxMessage {
		c.n.send(channel{c.id, tag}, c.members[peer].Rank, data)
	}
}

func (c *comm) Receive(peer int, tag ranks.Tag) *ranks.Message {
	if !c.carries(tag) || peer != ranks.Any && !c.has(peer) {
		return nil
	} else if peer != ranks.Any {
		peer = c.members[peer].Rank
	}
	var m *ranks.Message
	if c.n.poll(c.taking(&m, tag, peer)) {
		m.From = c.rankOf(m.From)
	}
	return m
}

// taking returns a condition for the network, which holds once m is the next message from a rank of the world.
func (c *comm) taking(m **ranks.Message, tag ranks.Tag, from int) func() bool {
	return func() bool {
		if *m == nil {
			*m = c.n.take(channel{c.id, tag}, from)
		}
		return *m != nil
	}
}

func (c *comm) Unsent(tag ranks.Tag) []int {
	if !c.carries(tag) {
		return nil
	}
	peers := c.n.unsent(channel{c.id, tag})
	for i, peer := range peers {
		peers[i] = c.rankOf(peer)
	}
	return peers
}

// await waits for a step of a collective call, and runs done with the network's lock. After
// a time-out c refuses further calls, since the late messages of this one would be taken for theirs.
func (c *comm) await(what string, done func() bool) error {
	start, crowded := time.Now(), c.members[c.rank].LocalRanks > meshRanks
	c.refusal = ranks.Await(c, what, func() bool {
		if waited := time.Since(start); waited > spinTime || crowded {
			c.n.sleep(max(c.timeout-waited, time.Millisecond), done)
		}
		return c.n.poll(done)
	}, nil)
	return c.refusal
}

// trade is a step of a collective call: it sends data to one rank, and returns what another sent.
func (c *comm) trade(what string, to, from int, data [][]byte) ([]byte, error) {
	if length := lengthOf(data); length > maxMessage {
		return nil, exit.During(what, fmt.Errorf("a message of %d bytes is over the limit of %d", length, maxMessage))
	}
	c.n.send(channel{c.id, collectiveTag}, c.members[to].Rank, data...)
	c.n.awaited = c.members[from].Rank
	var m *ranks.Message
	if err := c.await(what, c.taking(&m, collectiveTag, c.members[from].Rank)); err != nil {
		return nil, err
	}
	return m.Data, nil
}

func (c *comm) Allgather(what string, mine []byte) ([][]byte, error) {
	return ranks.AllgatherBy(c, what, mine, func(to, from int, data [][]byte) ([]byte, error) { return c.trade(what, to, from, data) })
}

func (c *comm) Barrier(what string) error {
	if err := c.Err(); err != nil {
		return err
	}
	for distance, n := 1, c.Size(); distance < n; distance *= 2 {
		from := (c.rank + distance) % n
		if got, err := c.trade(what, (c.rank+n-distance)%n, from, nil); err != nil {
			return err
		} else if len(got) > 0 {
			return exit.During(what, fmt.Errorf("%s is in another call", c.members[from]))
		}
	}
	return nil
}

// Part needs no message: its members each work out the same id.
func (c *comm) Part(members []int) (ranks.Comm, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	rank, included, err := ranks.Select(c, members)
	if err != nil {
		return nil, err
	}
	if c.parts == nil {
		c.parts = map[string]int{}
	}
	list := fmt.Sprint(members)
	c.parts[list]++
	id := sha256.Sum256(fmt.Append(nil, c.id, list, c.parts[list]))
	return &comm{n: c.n, id: binary.LittleEndian.Uint64(id[:]), rank: rank, members: included, timeout: c.timeout}, nil
}

// Close waits for all ranks only on the world. After a time-out it returns that error and waits for nobody.
func (c *comm) Close() error {
	if c.refusal == errClosed {
		return nil
	} else if err := c.Err(); err != nil {
		return err
	}
	if c.id == 0 {
		c.n.leaving = true
		if err := c.Barrier("end the job"); err != nil {
			return err
		}
		c.n.hangUp(closeTime)
		c.n.close()
	}
	c.refusal = errClosed
	return nil
}
