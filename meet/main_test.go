package meet

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/ranks"
)

const (
	roleVariable = "YALI_TEST_ROLE"
	// hangTime only turns a hang into a failure: nothing that works comes near it.
	hangTime = 3 * time.Minute
)

func TestMain(m *testing.M) {
	if text := os.Getenv(roleVariable); text != "" {
		var r role
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			panic(err)
		}
		os.Exit(r.play())
	}
	os.Exit(m.Run())
}

// A role is what a process does as a rank: it meets the others, takes its steps, and closes.
type role struct {
	Rank, Size, Restarts int
	Address, Token       string
	Timeout, Arrival     time.Duration
	Steps                []string
	Gate                 string // a file, of which it takes a shared lock before it starts
	Store                bool
}

func (r role) play() int {
	if r.Gate != "" {
		passGate(r.Gate)
	}
	world, err := Connect(Options{Rank: r.Rank, Size: r.Size, Network: "tcp", Address: r.Address, Token: r.Token, Store: r.Store, Restarts: r.Restarts, Timeout: r.Timeout, Arrival: r.Arrival})
	if unmet, ok := errors.AsType[*ranks.MeetError](err); ok {
		world = unmet.World
	}
	for _, step := range append(r.Steps, "close") {
		if err == nil {
			err = take(world, step)
		}
	}
	if err != nil {
		if fmt.Println(err); world != nil {
			Fail(world, err)
		}
	}
	return exit.Code(err)
}

func take(world ranks.Comm, step string) error {
	switch step {
	case "barrier":
		return world.Barrier(step)
	case "exchange":
		block := func(rank int) []byte { return bytes.Repeat([]byte{byte(rank), byte(rank >> 8)}, 512) }
		all, err := world.Allgather(step, block(world.Rank()))
		for rank, got := range all {
			if len(got) != 1024 || got[0] != byte(rank) || got[1023] != byte(rank>>8) {
				return fmt.Errorf("rank %d's block is wrong", rank)
			}
		}
		return err
	case "time barriers":
		const count = 5000
		start := time.Now()
		for range count {
			if err := world.Barrier(step); err != nil {
				return err
			}
		}
		fmt.Println(time.Since(start) / count)
	case "close":
		return world.Close()
	case "die":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "freeze":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		time.Sleep(hangTime) // the signal may stop another thread first
	case "abort":
		world.Abort(7)
	case "compute":
		for start := time.Now(); time.Since(start) < hangTime; {
		}
	}
	return nil
}

// A process plays a role.
type process struct {
	*exec.Cmd
	output bytes.Buffer
}

func start(t testing.TB, r role, variables ...string) *process {
	text, _ := json.Marshal(r)
	p := &process{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), append(variables, roleVariable+"="+string(text))...), &p.output, &p.output
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: r.Store} // as torchrun starts a worker
	expect.NoError(t, p.Start())
	t.Cleanup(func() { _ = p.Wait() })
	return p
}

// ends checks how p exits.
func (p *process) ends(t testing.TB, code int, texts ...string) {
	t.Helper()
	if _ = p.Wait(); p.ProcessState.ExitCode() != code {
		t.Errorf("a rank ended with %v, not with code %d:\n%s", p.ProcessState, code, &p.output)
	}
	expect.Text(t, p.output.String(), texts...)
}

// freeAddress returns a port on a loopback address that is all but surely no other test's.
func freeAddress(t testing.TB) string {
	ip := net.IPv4(127, byte(os.Getpid()%250+2), byte(os.Getpid()/250), byte(addresses.Add(1)%250+1))
	// A child that was forked meanwhile would keep the port until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l, err := net.Listen("tcp", net.JoinHostPort(ip.String(), "0"))
	expect.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}

var addresses atomic.Int32

func newJob(t testing.TB, size int) Options {
	return Options{Size: size, Network: "tcp", Address: freeAddress(t), Token: "open sesame", Job: "first", Timeout: hangTime, Arrival: hangTime}
}

// arrive connects one rank of a job in this process, and returns a function that waits for the result.
func arrive(job Options, rank int) func() (ranks.Comm, error) {
	job.Rank = rank
	result := sync.OnceValues(func() (ranks.Comm, error) { return Connect(job) })
	go result()
	return result
}

// complete adds to the ranks that have come those that have not, and returns all their worlds.
func complete(t testing.TB, job Options, come ...func() (ranks.Comm, error)) []*comm {
	for rank := len(come); rank < job.Size; rank++ {
		come = append(come, arrive(job, rank))
	}
	var worlds []*comm
	for _, result := range come {
		world, err := result()
		expect.NoError(t, err)
		worlds = append(worlds, world.(*comm))
		t.Cleanup(func() {
			if c := world.(*comm); !c.n.closed {
				c.n.close()
			}
		})
	}
	return worlds
}

// works checks that the ranks can exchange something and close.
func works(t testing.TB, worlds []*comm) {
	var running sync.WaitGroup
	for _, world := range worlds {
		running.Go(func() {
			if err := errors.Join(take(world, "exchange"), world.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
}

// together runs cases that mostly sleep all at once, whatever -parallel says.
func together(t *testing.T, cases map[string]func(t *testing.T)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > hangTime {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// knock returns a connection to address, once something listens there.
func knock(t testing.TB, address string) (conn net.Conn) {
	eventually(t, "a listener", func() bool {
		conn, _ = net.Dial("tcp", address)
		return conn != nil
	})
	t.Cleanup(func() { conn.Close() })
	return conn
}

// sit takes the seat of a rank, and returns once rank 0 has given it. Only awaitVerdict keeps it.
func sit(t testing.TB, job Options, rank int) *session {
	s, err := call(knock(t, job.Address), job.secret(), hangTime, hello{rank, job.Size, card{Host: "node7", Address: "127.0.0.1:0"}, hangTime})
	expect.NoError(t, err)
	var first notice
	expect.NoError(t, s.readJSON(&first))
	expect.Equal(t, "", first.Refusal)
	expect.NoError(t, s.write(nil))
	return s
}

// listening returns the TCP addresses on which a process listens, as the kernel writes them.
func listening(pid int) (addresses []string) {
	own := map[string]bool{}
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	for _, file := range files {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, file.Name()))
		own[target] = true
	}
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile("/proc/self/net/" + name)
		for lines := bufio.NewScanner(bytes.NewReader(table)); lines.Scan(); {
			if f := strings.Fields(lines.Text()); f[3] == "0A" && own["socket:["+f[9]+"]"] {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}
