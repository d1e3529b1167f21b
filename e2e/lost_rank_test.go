package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/mpitest"
)

// lossTasks is enough that some survivors wait only for other survivors.
const lossTasks = 4

var losses = map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP}

// lose starts tasks that meet without MPI, signals one once it is at m, and returns the others.
func (m moment) lose(t testing.TB, victim int, sig syscall.Signal) []*job {
	hold, at := mpitest.NewHold(t), "@"+strconv.Itoa(victim)
	jobs := newPlace(lossTasks, faults(hold.Fault(), "announce"+at, "pause="+m.pause+at)).tasks(t, lossTasks, m.flags+" -T 1")
	jobs[victim].awaitLine(map[bool]string{true: `calling with \d\d+ bytes`, false: `paused \d+`}[m.pause == ""])
	jobs[victim].signal(sig, jobs[victim].cmd.Process.Pid)
	hold.Release()
	return slices.Delete(jobs, victim, victim+1)
}

// expectBlames checks that a task has failed, and that the only rank it says it waited for is victim.
func (j *job) expectBlames(victim int) {
	j.t.Helper()
	j.expect(exit.Timeout)
	_, waited, _ := strings.Cut(j.log("stderr"), "waiting for ")
	if named := regexp.MustCompile(`rank \d+`).FindAllString(waited, -1); !slices.Equal(named, []string{"rank " + strconv.Itoa(victim)}) {
		j.t.Errorf("the task waited for %q, want rank %d", named, victim)
	}
}

func TestFaultEveryTaskNamesTheRankThatIsLostInACall(t *testing.T) {
	for how, sig := range losses {
		t.Run(how, func(t *testing.T) {
			for _, j := range moments[1].lose(t, 2, sig) {
				j.expectBlames(2)
			}
		})
	}
}

// BenchmarkEndAfterALostRank loses each task in turn. It fails unless the others end in time and
// name that rank alone, and reports how long after the loss the slowest did.
func BenchmarkEndAfterALostRank(b *testing.B) {
	const (
		timeout, arrival = time.Second, 5 * time.Second
		slack            = 2 * time.Second
	)
	lose := func(b *testing.B, limit time.Duration, strike func(b *testing.B, victim int) []*job) {
		var slowest time.Duration
		for victim := 0; b.Loop(); victim = (victim + 1) % lossTasks {
			others := strike(b, victim)
			struck := time.Now()
			for _, j := range others {
				j.await("the job end", j.hasEnded)
			}
			slowest = max(slowest, time.Since(struck))
			for _, j := range others {
				j.expectBlames(victim)
			}
		}
		if b.ReportMetric(slowest.Seconds(), "s-slowest"); slowest > limit+slack {
			b.Errorf("a job took %v to end", slowest)
		}
	}
	b.Run("absent", func(b *testing.B) {
		lose(b, arrival, func(b *testing.B, victim int) (others []*job) {
			p := newPlace(lossTasks)
			for rank := range lossTasks {
				if rank != victim {
					others = append(others, p.task(b, rank, quickSweep+" -T 1"))
				}
			}
			return others
		})
	})
	for _, m := range moments {
		for how, sig := range losses {
			b.Run(how+" in "+m.name, func(b *testing.B) {
				lose(b, timeout, func(b *testing.B, victim int) []*job { return m.lose(b, victim, sig) })
			})
		}
	}
}
