package meet

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"yali-bench/ranks"
)

// A network is this process's links, which all its communicators share.
//
// Whoever asks for a message reads the sockets itself. A rank that is bound to one core spins
// in such calls, and would starve a goroutine that read for it. One goroutine stands in while
// nobody asks, so that a busy rank still relays, and hears of an abort.
type network struct {
	*Options
	members     []ranks.Member
	news        chan struct{} // told when a message has come, or the last link is made
	asleep      chan struct{} // told when the rank stops reading for itself
	stopLinking func()

	// Only the rank's own goroutine uses these.
	roll    ranks.RollCall
	awaited int  // the rank from which its collective call needs a message
	leaving bool // that call is the last

	mu        sync.Mutex
	links     []*link // by rank; nil where messages are relayed
	unmade    int
	inbox     map[channel][]ranks.Message // from ranks of the world
	sent, got map[int]uint64              // the last serial number, by rank
	epoll     int                         // has every open link
	bell      *os.File                    // has epoll, and wakes the stand-in
	asked     bool                        // for a message, since the stand-in last looked
	dead      []int                       // the ranks whose links have ended
	aborted   bool
	closed    bool
}

// standBack is how long the stand-in keeps out of the way of a rank that reads for itself.
const standBack = 10 * time.Millisecond

func newNetwork(o *Options, members []ranks.Member) (*network, error) {
	n := &network{
		Options: o, members: members, asleep: make(chan struct{}, 1), news: make(chan struct{}, 1), stopLinking: func() {}, links: make([]*link, o.Size),
		inbox: map[channel][]ranks.Message{}, sent: map[int]uint64{}, got: map[int]uint64{},
	}
	for peer, m := range members {
		if linked(members[o.Rank], m, o.Size) {
			n.links[peer] = &link{peer: peer}
			n.unmade++
		}
	}
	var err error
	if n.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	bell, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		unix.Close(n.epoll)
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(bell, true) // so that Go's poller takes it
	n.bell = os.NewFile(uintptr(bell), "epoll")
	go n.standIn(bell)
	return n, nil
}

// standIn moves messages along until the network closes. The bell is connected only
// while it waits, so that the barriers of a measurement do not each wake a thread.
func (n *network) standIn(bell int) {
	raw, _ := n.bell.SyscallConn() // the file is not nil
	for {
		rung := false
		err := raw.Read(func(uintptr) bool {
			op := unix.EPOLL_CTL_ADD
			if rung {
				op = unix.EPOLL_CTL_DEL
			}
			_ = unix.EpollCtl(bell, op, n.epoll, &unix.EpollEvent{Events: unix.EPOLLIN})
			rung = !rung
			return !rung
		})
		if err != nil {
			return
		}
		n.mu.Lock()
		busy := n.asked
		n.asked = false
		n.pump(0)
		n.mu.Unlock()
		if busy {
			select {
			case <-time.After(standBack):
			case <-n.asleep:
			}
		}
	}
}

// poll moves messages along, and reports whether done holds. It runs done with n.mu.
func (n *network) poll(done func() bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.asked = true; done() {
		return true
	}
	n.pump(0)
	return done()
}

// sleep leaves the sockets to the stand-in until done holds, for at most limit. It runs done
// with n.mu. It also ends for what ranks.Attend should see.
func (n *network) sleep(limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); ; {
		n.mu.Lock()
		n.asked = false
		ok, trouble := done(), n.dead != nil || n.inbox[channel{0, ranks.RollTag}] != nil
		if n.mu.Unlock(); ok {
			return
		}
		tell(n.asleep)
		wait := time.Until(deadline)
		if trouble {
			wait = min(wait, time.Millisecond)
		}
		select {
		case <-n.news:
		case <-time.After(wait):
			return
		}
	}
}

// mourn records that a peer has died, once a launcher, which can tell how, has had the time to say so.
func (n *network) mourn(peer int) {
	const launcherTime = 100 * time.Millisecond
	time.AfterFunc(launcherTime, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.dead = append(n.dead, peer)
		slices.Sort(n.dead)
		tell(n.news)
	})
}

// deadRanks leaves out those that may have hung up in good order: after an abort,
// or at the last barrier, where only the one that still owes a message cannot have.
func (n *network) deadRanks() []int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.dead), func(rank int) bool { return n.aborted || n.leaving && rank != n.awaited })
}

// pump reads and writes what the sockets allow, after waiting at most block for one to allow
// anything. Like all that handles links and packets, it needs n.mu.
func (n *network) pump(block time.Duration) {
	if n.closed {
		return
	}
	var events [64]unix.EpollEvent
	ready, _ := unix.EpollWait(n.epoll, events[:], int(block.Milliseconds()))
	for _, event := range events[:max(ready, 0)] { // a signal is the only failure
		l := n.links[event.Fd]
		n.drain(l)
		n.flush(l)
	}
}

// route deals with a packet that has come.
func (n *network) route(p *packet) {
	switch {
	case p.way == aborting:
		n.heardAbort(p)
	case p.to != n.Rank:
		n.post(n.links[nextHop(n.Rank, p.to, n.Size, p.way)], p)
	case p.way != direct && p.serial <= n.got[p.from]: // its twin was quicker
	default:
		if p.way != direct { // each way keeps the order, so the first of each pair of twins do too
			n.got[p.from] = p.serial
		}
		n.inbox[p.channel] = append(n.inbox[p.channel], ranks.Message{From: p.from, Data: p.data[0]})
		tell(n.news)
		if answer := ranks.Reflex(p.data[0]); p.tag == ranks.RollTag && answer != nil {
			n.dispatch(p.channel, p.from, answer)
		}
	}
}

// tell leaves word in a channel with room for one, unless there is some already.
func tell(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (n *network) send(ch channel, to int, data ...[]byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dispatch(ch, to, data...)
}

func (n *network) dispatch(ch channel, to int, data ...[]byte) {
	p := &packet{channel: ch, from: n.Rank, to: to, data: data}
	switch {
	case to == n.Rank:
		p.data = [][]byte{bytes.Join(data, nil)}
		n.route(p)
	case n.links[to] != nil:
		n.post(n.links[to], p)
	default:
		n.sent[to]++
		p.serial = n.sent[to]
		for _, p.way = range []way{up, down} {
			n.route(p)
		}
	}
}

// take returns the next message that has come from a rank of the world, or from any.
func (n *network) take(ch channel, from int) *ranks.Message {
	box := n.inbox[ch]
	i := slices.IndexFunc(box, func(m ranks.Message) bool { return from == ranks.Any || m.From == from })
	if i < 0 {
		return nil
	}
	m := box[i]
	if n.inbox[ch] = slices.Delete(box, i, i+1); len(box) == 1 {
		delete(n.inbox, ch)
	}
	return &m
}

// unsent returns the ranks of the world for which this rank's messages are still queued.
func (n *network) unsent(ch channel) (peers []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked = true
	n.pump(0)
	for _, l := range n.links {
		if l == nil {
			continue
		}
		for _, o := range l.queue {
			if o.channel == ch && o.from == n.Rank {
				peers = append(peers, o.to)
			}
		}
	}
	return peers
}

// hangUp sends what is queued, and waits at most limit for the peers to hang up too.
// A socket that is just closed may discard its last bytes.
func (n *network) hangUp(limit time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	told := make([]bool, n.Size)
	for start, waiting := time.Now(), true; waiting && time.Since(start) < limit; {
		waiting = false
		for peer, l := range n.links {
			if l == nil || l.state != open {
				continue
			}
			if waiting = true; len(l.queue) == 0 && !told[peer] {
				told[peer] = true
				_ = unix.Shutdown(int(l.socket), unix.SHUT_WR)
			}
		}
		if waiting {
			n.pump(limit / 4)
		}
	}
}

func (n *network) close() {
	n.bell.Close()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		if l != nil {
			n.drop(l)
		}
	}
	unix.Close(n.epoll)
	n.closed = true
}
