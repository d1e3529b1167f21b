package pairs

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"yali-bench/internal/fault"
	"yali-bench/internal/mem"
	"yali-bench/mpi"
)

// Each kind of message has a tag, so that a receive that has timed out takes no other kind.
const (
	tagRollCall = iota
	tagOrder    // and the reports that answer them
	tagHandshake
)

// mail carries values between two ranks. Unlike package mpi's own waits, one that expires
// here leaves the communicator fit for other peers. It also sleeps, so that a rank that
// waits takes no CPU from a pair that is measuring.
type mail struct {
	world   *mpi.Comm
	sending []transfer
	// spare holds buffers by the logarithm of their size. None is ever unmapped, since
	// MPI may keep its pages registered with the network card.
	spare map[int][]uintptr
}

type transfer struct {
	*mpi.Request
	peer int
	addr uintptr
	size int // a key of spare
}

// start begins a send or a receive, in a buffer that starts as a copy of data.
func (m *mail) start(begin func(peer, tag int, addr uintptr, bytes int64) (*mpi.Request, error), peer, tag int, data []byte) (t transfer, err error) {
	t.peer, t.size = peer, bits.Len(uint(max(len(data), os.Getpagesize())-1))
	if spare := m.spare[t.size]; len(spare) > 0 {
		t.addr, m.spare[t.size] = spare[0], spare[1:]
	} else if pages, err := unix.Mmap(-1, 0, 1<<t.size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err == nil {
		t.addr = uintptr(unsafe.Pointer(&pages[0]))
	} else {
		return t, fmt.Errorf("allocate a message: %w", err)
	}
	copy(mem.Bytes(t.addr, int64(len(data))), data)
	t.Request, err = begin(peer, tag, t.addr, int64(len(data)))
	return t, err
}

// finish waits for t. If it gives up, the buffer stays MPI's.
func (m *mail) finish(t transfer, deadline time.Time) error {
	const longestNap = 2 * time.Millisecond
	// Waits may share a deadline. One that begins after it still finds what has come.
	const grace = 20 * time.Millisecond
	for start := time.Now(); ; {
		now := time.Now() // first, so that a rank that stood still polls once more
		switch done, err := t.Done(); {
		case err != nil:
			return fmt.Errorf("talk to %s: %w", m.world.Name(t.peer), err)
		case done:
			m.spare[t.size] = append(m.spare[t.size], t.addr)
			return nil
		case now.After(deadline) && now.Sub(start) > grace && !fault.Held():
			return fmt.Errorf("no answer from %s: %w", m.world.Name(t.peer), os.ErrDeadlineExceeded)
		}
		time.Sleep(min(now.Sub(start)/8, longestNap))
	}
}

// send starts to send a value, after its length. flush waits for it.
func (m *mail) send(peer, tag int, value any) error {
	body, err := json.Marshal(value)
	for _, data := range [][]byte{binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body} {
		var t transfer
		if err == nil {
			t, err = m.start(m.world.Send, peer, tag, data)
		}
		if err != nil {
			return fmt.Errorf("talk to %s: %w", m.world.Name(peer), err)
		}
		m.sending = append(m.sending, t)
	}
	return nil
}

// flush moves the sends along, and abandons those that have not left by the deadline.
// Their receivers notice that.
func (m *mail) flush(deadline time.Time) {
	for _, t := range m.sending {
		_ = m.finish(t, deadline)
	}
	m.sending = nil
}

// receive waits for a value.
func (m *mail) receive(peer, tag int, value any, deadline time.Time) error {
	read := func(data []byte) error {
		t, err := m.start(m.world.Receive, peer, tag, data)
		if err == nil {
			err = m.finish(t, deadline)
		}
		if err == nil {
			copy(data, mem.Bytes(t.addr, int64(len(data))))
		}
		return err
	}
	length := make([]byte, 4)
	if err := read(length); err != nil {
		return err
	}
	body := make([]byte, binary.LittleEndian.Uint32(length))
	if err := read(body); err != nil {
		return err
	}
	return json.Unmarshal(body, value)
}

// swap sends one value to peer, and receives another.
func (m *mail) swap(peer, tag int, mine, theirs any, deadline time.Time) error {
	if err := m.send(peer, tag, mine); err != nil {
		return err
	}
	defer m.flush(deadline)
	return m.receive(peer, tag, theirs, deadline)
}
