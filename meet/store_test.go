package meet

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/ranks"
)

// fakeStore answers the queries that we use as PyTorch's TCPStore does, and hangs up on anything else.
func fakeStore(t *testing.T) string {
	var values sync.Map
	return fake(t, func(conn net.Conn) {
		read := func(v any) bool { return binary.Read(conn, binary.NativeEndian, v) == nil }
		number := func() (n uint64) { read(&n); return n }
		text := func() string {
			b, _ := io.ReadAll(io.LimitReader(conn, int64(number())))
			return string(b)
		}
		var query byte
		var magic uint32
		for read(&query) {
			switch {
			case query == 0 && read(&magic):
			case magic != 0x3C85F7CE:
				return
			case query == 1:
				values.Store(text(), text())
			case query == 5 && number() == 1:
				_, ok := values.Load(text())
				_, _ = conn.Write(map[bool][]byte{true: {0}, false: {1}}[ok])
			case query == 3:
				value, _ := values.Load(text())
				_, _ = conn.Write(append(binary.NativeEndian.AppendUint64(nil, uint64(len(value.(string)))), value.(string)...))
			default:
				return
			}
		}
	})
}

func TestRanksMeetThroughTheAgentsStore(t *testing.T) {
	job := newJob(t, 3)
	job.Store, job.Address = true, fakeStore(t)
	restarted := job
	restarted.Job = "second"
	stragglers := []func() (ranks.Comm, error){nil, arrive(job, 1), arrive(job, 2)}
	for range 2 { // the second run finds the address of the first
		early := arrive(restarted, 1)
		works(t, complete(t, restarted, arrive(restarted, 0), early))
	}
	stragglers[0] = arrive(job, 0)
	works(t, complete(t, job, stragglers...))
}

func TestWorkersMeetThoughOnlyOneAgentCountedTheirRestart(t *testing.T) {
	store := fakeStore(t)
	for _, restarts := range [][2]int{{0, 0}, {1, 0}, {1, 1}} {
		var workers []*process
		for rank, counted := range restarts {
			workers = append(workers, start(t, role{Rank: rank, Size: 2, Address: store, Store: true, Restarts: counted, Arrival: hangTime}))
		}
		for _, p := range workers {
			p.ends(t, exit.OK)
		}
	}
}

func TestARestartedWorkerDoesNotMeetTheAttemptBefore(t *testing.T) {
	worker := role{Size: 2, Address: fakeStore(t), Store: true, Arrival: 300 * time.Millisecond}
	stale := start(t, worker)
	worker.Rank, worker.Restarts = 1, 1
	start(t, worker).ends(t, exit.Timeout, "rank 0")
	stale.ends(t, exit.Timeout, "rank 1")
}

func TestAStoreThatIsNotThereIsAQuickError(t *testing.T) {
	job := newJob(t, 2)
	job.Store = true
	for _, job.Address = range []string{freeAddress(t), fake(t, func(net.Conn) {})} {
		for rank := range 2 {
			_, err := arrive(job, rank)()
			expect.Error(t, err, "cannot use torchrun's store", job.Address)
		}
	}
}
