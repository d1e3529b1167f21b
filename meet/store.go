package meet

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// A store is a connection to a TCPStore of PyTorch 2.2 or later, with the key under which
// rank 0 posts its address. A query is a byte and its arguments. Numbers have the host's
// byte order, and a string is a length of eight bytes and its text.
type store struct {
	net.Conn
	key string
}

const (
	queryValidate = 0 // must come first
	querySet      = 1
	queryGet      = 3
	queryCheck    = 5

	storeMagic = 0x3C85F7CE
	storeReady = 0 // answers a check
	maxAddress = 512
)

var (
	errNotPosted = errors.New("rank 0 has not posted its address in torchrun's store")
	// errStore is final. The store is there before any rank starts, and goes with rank 0's agent.
	errStore = errors.New("cannot use torchrun's store on rank 0's host")
)

func storeError(err error) error { return fmt.Errorf("%w: %w", errStore, err) }

// storeKey must not be given the token: anyone can read the keys.
func storeKey(parts ...any) string {
	return fmt.Sprintf("/yali-bench/%x", sha256.Sum256(fmt.Appendln(nil, parts...)))
}

func dialStore(o *Options) (*store, error) {
	conn, err := net.DialTimeout("tcp", o.Address, o.patience())
	if err != nil {
		return nil, storeError(err)
	}
	conn.SetDeadline(time.Now().Add(o.patience()))
	s := &store{conn, storeKey(o.Job, o.Restarts)}
	if err := s.ask(binary.NativeEndian.AppendUint32([]byte{queryValidate}, storeMagic)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// countRestarts corrects o.Restarts. An agent does not count a restart that another host's failure
// caused, so each rank also keeps count in the store. It knows a worker by its session, since the
// agent starts one for each, and a worker may run this program several times.
func (o *Options) countRestarts() error {
	if !o.Store || o.Size == 1 {
		return nil
	}
	s, err := dialStore(o)
	if err != nil {
		return err
	}
	defer s.Close()
	s.key = storeKey(o.Job, "rank", o.Rank, "of", o.Size)
	last, err := s.lookUp()
	if err != nil && err != errNotPosted {
		return err
	}
	session, _ := unix.Getsid(0)
	restarts, worker, lastWorker := 0, fmt.Sprint(ownCard().Node, "/", session), ""
	if _, err := fmt.Sscan(last, &restarts, &lastWorker); err == nil && lastWorker != worker {
		restarts++
	}
	o.Restarts = max(o.Restarts, restarts)
	return s.post(fmt.Sprintln(o.Restarts, worker))
}

func (s *store) ask(query []byte, texts ...string) error {
	for _, text := range texts {
		query = append(binary.NativeEndian.AppendUint64(query, uint64(len(text))), text...)
	}
	if _, err := s.Write(query); err != nil {
		return storeError(err)
	}
	return nil
}

func (s *store) read(answer any) error {
	if err := binary.Read(s, binary.NativeEndian, answer); err != nil {
		return storeError(fmt.Errorf("%s does not answer as one of PyTorch 2.2 or later: %w", s.RemoteAddr(), err))
	}
	return nil
}

// post returns once the store has value.
func (s *store) post(value string) error {
	if err := s.ask([]byte{querySet}, s.key, value); err != nil {
		return err
	}
	return s.check()
}

func (s *store) check() error {
	if err := s.ask(binary.NativeEndian.AppendUint64([]byte{queryCheck}, 1), s.key); err != nil {
		return err
	}
	var state byte
	if err := s.read(&state); err != nil {
		return err
	} else if state != storeReady {
		return errNotPosted
	}
	return nil
}

// lookUp returns what was last posted, perhaps by an earlier run.
func (s *store) lookUp() (string, error) {
	if err := s.check(); err != nil { // to get a key that is not there is an error in the agent
		return "", err
	}
	if err := s.ask([]byte{queryGet}, s.key); err != nil {
		return "", err
	}
	var size uint64
	if err := s.read(&size); err != nil {
		return "", err
	} else if size > maxAddress {
		return "", storeError(fmt.Errorf("it has %d bytes in place of an address", size))
	}
	address := make([]byte, size)
	err := s.read(address)
	return string(address), err
}
