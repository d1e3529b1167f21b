package meet

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// A link is the connection to one peer, on a socket that never blocks. It takes frames
// before it is made, and drops them once it is lost.
type link struct {
	peer     int
	state    linkState
	socket   socket
	out      key
	in       decoder
	queue    []outgoing
	backlog  int  // bytes in queue
	watching bool // for room to write
}

type linkState int

const (
	planned linkState = iota
	open
	lost
)

// An outgoing is a frame that has not left yet.
type outgoing struct {
	channel
	from, to int
	frame    []byte // what is left of it
	sealed   bool
}

type socket int

func (s socket) Read(b []byte) (int, error) {
	n, err := unix.Read(int(s), b)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

// attach makes s the link to peer, if that is still to be made. The caller closes s.
func (n *network) attach(peer int, s *session) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if peer < 0 || peer >= n.Size || n.links[peer] == nil || n.links[peer].state != planned {
		return
	}
	raw, err := s.Conn.(syscall.Conn).SyscallConn()
	fd := -1
	if err != nil || raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }) != nil || err != nil {
		return
	}
	l := n.links[peer]
	l.state, l.socket, l.out, l.in = open, socket(fd), s.out, s.in
	if n.unmade--; n.unmade == 0 {
		tell(n.news)
	}
	n.watch(l, unix.EPOLL_CTL_ADD)
	n.flush(l)
}

func (n *network) watch(l *link, op int) {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(l.peer)}
	if l.watching {
		event.Events |= unix.EPOLLOUT
	}
	if unix.EpollCtl(n.epoll, op, int(l.socket), &event) != nil {
		n.drop(l)
	}
}

func (n *network) drop(l *link) {
	if l.state == open {
		// A child that is being started may hold the socket too, and keep it in the set.
		_ = unix.EpollCtl(n.epoll, unix.EPOLL_CTL_DEL, int(l.socket), nil)
		unix.Close(int(l.socket))
	}
	l.state, l.queue, l.backlog = lost, nil, 0
}

// post starts to send p over l. A peer that lets more than the largest frame pile up is given up.
func (n *network) post(l *link, p *packet) {
	if l.state == lost || l.backlog > maxFrame {
		n.drop(l)
		return
	}
	frame := p.frame()
	l.queue = append(l.queue, outgoing{channel: p.channel, from: p.from, to: p.to, frame: frame})
	if l.backlog += len(frame) + sealBytes; !l.watching {
		n.flush(l)
	}
}

// flush writes what the socket will take.
func (n *network) flush(l *link) {
	for l.state == open && len(l.queue) > 0 {
		o := &l.queue[0]
		if !o.sealed {
			o.frame, o.sealed = l.out.seal(o.frame), true
		}
		sent, err := unix.SendmsgN(int(l.socket), o.frame, nil, nil, unix.MSG_NOSIGNAL)
		if err == unix.EAGAIN {
			break
		} else if err != nil { // the link stays until it is read: the peer's last words may be there
			l.queue, l.backlog = nil, 0
			break
		}
		l.backlog -= sent
		if o.frame = o.frame[sent:]; len(o.frame) == 0 {
			o.frame, l.queue = nil, l.queue[1:]
		}
	}
	if full := len(l.queue) > 0; l.state == open && full != l.watching {
		l.watching = full
		n.watch(l, unix.EPOLL_CTL_MOD)
	}
}

// drain takes the frames that have come over l, but only so many that other links get their turn.
func (n *network) drain(l *link) {
	const mostFrames = 64
	for i := 0; i < mostFrames && l.state == open; i++ {
		content, err := l.in.next(l.socket)
		if err == unix.EAGAIN {
			return
		}
		var p packet
		if err == nil {
			p, err = parsePacket(content, n.Size)
		}
		if err != nil {
			n.drop(l)
			n.mourn(l.peer)
			return
		}
		n.route(&p)
	}
}
