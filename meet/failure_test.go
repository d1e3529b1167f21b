package meet

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/ranks"
)

var thisHost, _ = os.Hostname()

// lose runs a job of four processes, whose victim takes a fatal step while the others take theirs.
// They must all end, and name it.
func lose(t testing.TB, victim int, fatal, step string, timeout time.Duration) (outputs []string) {
	address := freeAddress(t)
	var others []*process
	for rank := range 4 {
		r := role{Rank: rank, Size: 4, Address: address, Timeout: timeout, Steps: []string{step}}
		if rank == victim {
			r.Steps = []string{fatal}
			defer start(t, r).Process.Kill()
		} else {
			others = append(others, start(t, r))
		}
	}
	for _, p := range others {
		p.ends(t, exit.Timeout, map[string]string{"die": "has died", "freeze": "timed out after"}[fatal], ranks.Member{Rank: victim, Host: thisHost}.String())
		outputs = append(outputs, p.output.String())
	}
	return outputs
}

func missing(t *testing.T, err error) []ranks.Member {
	t.Helper()
	late, ok := errors.AsType[*ranks.TimeoutError](err)
	if !ok {
		t.Fatalf("got %v, not a time-out", err)
	}
	for i, m := range late.Missing {
		late.Missing[i] = ranks.Member{Rank: m.Rank, Host: m.Host}
	}
	return late.Missing
}

func TestALostRankEndsTheOthersAndIsNamed(t *testing.T) {
	cases := map[string]func(*testing.T){
		"rank 0 never comes": func(t *testing.T) {
			job := newJob(t, 2)
			job.Arrival = 100 * time.Millisecond
			_, err := arrive(job, 1)()
			expect.Error(t, err, "meet the other ranks: timed out after 100ms waiting for rank 0 (127.")
			expect.Equal(t, exit.Timeout, exit.Code(err))
		},
		"others never come, and the rank that has waited longest sets the deadline": func(t *testing.T) {
			job := newJob(t, 4)
			root := arrive(job, 0)
			knock(t, job.Address)
			job.Arrival = leastPatience
			for _, result := range []func() (ranks.Comm, error){arrive(job, 2), root} {
				_, err := result()
				expect.Equal(t, []ranks.Member{{Rank: 1}, {Rank: 3}}, missing(t, err))
			}
		},
		"a rank freezes while the others link up": func(t *testing.T) {
			job := newJob(t, 3)
			job.Timeout = time.Millisecond
			come := []func() (ranks.Comm, error){arrive(job, 0), arrive(job, 2)}
			_, err := (&guest{Options: &job}).awaitVerdict(sit(t, job, 1))
			expect.NoError(t, err)
			for _, result := range come {
				_, err := result()
				expect.Error(t, err, "rank 1 (node7)")
				expect.Equal(t, true, errors.As(err, new(*ranks.MeetError)))
			}
		},
	}
	for fatal, signal := range map[string]syscall.Signal{"die": syscall.SIGKILL, "freeze": syscall.SIGSTOP} {
		cases["a rank that waits for the rest does "+fatal] = func(t *testing.T) {
			job := newJob(t, 4)
			job.Timeout = time.Millisecond
			come := []func() (ranks.Comm, error){arrive(job, 0), arrive(job, 2)}
			if s := sit(t, job, 1); fatal == "die" {
				s.Close()
			}
			for _, result := range come {
				_, err := result()
				expect.Equal(t, []ranks.Member{{Rank: 1, Host: "node7"}}, missing(t, err))
			}
		}
		cases["rank 0, waiting for the rest, does "+fatal] = func(t *testing.T) {
			job := newJob(t, 3)
			job.Timeout, job.Job = time.Millisecond, ""
			root := start(t, role{Size: 3, Address: job.Address, Token: job.Token})
			knock(t, job.Address)
			through := newTap(t, job.Address)
			job.Address = through.address
			guest := arrive(job, 1)
			eventually(t, "rank 0's first notice", func() bool { return len(through.heard()) > openingBytes })
			expect.NoError(t, root.Process.Signal(signal))
			_, err := guest()
			expect.Equal(t, []ranks.Member{{Host: thisHost}}, missing(t, err))
		}
		for victim, step := range []string{"barrier", "exchange", "close"} {
			cases[fmt.Sprintf("rank %d does %s before the %s", victim, fatal, step)] = func(t *testing.T) { lose(t, victim, fatal, step, time.Second) }
		}
	}
	together(t, cases)
}

func TestAbortEndsRanksThatAreBusyWithItsCode(t *testing.T) {
	address := freeAddress(t)
	var all []*process
	for rank, step := range []string{"compute", "barrier", "abort"} {
		all = append(all, start(t, role{Rank: rank, Size: 3, Address: address, Timeout: hangTime, Steps: []string{step}}, "GOMAXPROCS=1"))
	}
	for _, p := range all[:2] {
		p.ends(t, 7, fmt.Sprintf("rank 2 (%s) ended the job with exit code 7", thisHost))
	}
	all[2].ends(t, 7)
}

// BenchmarkEndAfterALoss counts the jobs whose ranks all name the lost one and no other, and
// reports how long the slowest job took from its start, with a time-out of half a second.
func BenchmarkEndAfterALoss(b *testing.B) {
	var slowest time.Duration
	exact := 0
	for i := 0; b.Loop(); i++ {
		begun, right := time.Now(), 1
		for _, output := range lose(b, i/6%4, []string{"die", "freeze"}[i%2], []string{"barrier", "exchange", "close"}[i%3], 500*time.Millisecond) {
			if !regexp.MustCompile(fmt.Sprintf(`waiting for rank %d \(\S+\)(\n|, which)`, i/6%4)).MatchString(output) {
				b.Log(output)
				right = 0
			}
		}
		slowest, exact = max(slowest, time.Since(begun)), exact+right
	}
	b.ReportMetric(slowest.Seconds(), "slowest-s")
	b.ReportMetric(float64(exact), "named-alone")
}
