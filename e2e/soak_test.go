package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
)

const soakFlags = "soak --device host -J " + resultFile + " "

type soakAnswer struct {
	Passed   bool
	Findings []findings.Finding
	Figures  []struct {
		Calls  int
		Median float64 `json:"median_us"`
		Worst  float64 `json:"worst_us"`
	}
}

func (j *job) soakAnswer() (a soakAnswer) {
	j.t.Helper()
	text, err := os.ReadFile(filepath.Join(j.dir, resultFile))
	expect.NoError(j.t, err)
	expect.NoError(j.t, json.Unmarshal(text, &a))
	return a
}

func (a soakAnswer) of(kind findings.Kind) []findings.Finding {
	return lists.Where(a.Findings, func(f findings.Finding) bool { return f.Kind == kind })
}

// awaitSoak returns the process of a rank, once the calls have begun.
func (j *job) awaitSoak(rank int) int {
	j.t.Helper()
	j.awaitLine(`soak: .* for \S+`)
	own := regexp.MustCompile(fmt.Sprintf(`(OMPI_COMM_WORLD_RANK=|PMI_RANK=|YALI_OWN_RANK=[^\x00]*"Rank":)%d\b`, rank))
	for _, pid := range j.processes() {
		if variables, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); own.Match(variables) {
			return pid
		}
	}
	j.t.Fatalf("no process is rank %d", rank)
	return 0
}

// soaks runs test on two ranks that meet through MPI, and on two that meet without it.
func soaks(t *testing.T, flags string, test func(j *job), env ...string) {
	t.Parallel()
	l := mpitest.Default(t)
	for name, cmd := range map[string]*exec.Cmd{"mpirun": l.Command(2, command(t, soakFlags+flags)...), "alone": selfLaunch(t, l, soakFlags+flags)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(start(t, cmd, append([]string{faults()}, env...)...))
		})
	}
}

func TestAQuietSoakPasses(t *testing.T) {
	soaks(t, "--duration 100ms --max-stall 25 --sizes 64k --algo ring", func(j *job) {
		j.expect(exit.OK)
		if a := j.soakAnswer(); !a.Passed || a.Figures[0].Calls == 0 || a.Figures[0].Median <= 0 || a.Figures[0].Worst < a.Figures[0].Median {
			j.t.Errorf("the answer is %+v", a)
		}
	})
}

func TestASoakEndsAtWrongData(t *testing.T) {
	soaks(t, "--duration 1h --sizes 64k --algo ring", func(j *job) {
		j.expect(exit.WrongData, `rank 1 .* had wrong data from ring`)
		if a := j.soakAnswer(); len(a.of(findings.Wrong)) != 1 || a.of(findings.Incomplete) != nil {
			j.t.Errorf("the answer is %+v", a)
		}
	}, faults("flip-bit@1"), mpitest.NoKillDelay)
}

func TestASoakDatesAFreezeAndItsReportOutlastsRankZero(t *testing.T) {
	soaks(t, "--duration 1h --sizes 64k --algo ring -T 600 --max-stall 1", func(j *job) {
		first, second := j.awaitSoak(0), j.awaitSoak(1)
		j.freeze(second)
		frozen := time.Now()
		j.awaitLine(`waiting: no call has ended since .*`)
		time.Sleep(time.Until(frozen.Add(1500 * time.Millisecond))) // that line may be of an earlier hitch
		middle := frozen.Add(time.Since(frozen) / 2)
		j.signal(syscall.SIGCONT, second)
		j.await("the stall in the file", func() bool {
			return slices.ContainsFunc(j.soakAnswer().of(findings.Stall), func(f findings.Finding) bool {
				// How closely it is dated depends on the machine, and is BenchmarkSoakAmidHiccups' to say.
				ended := f.At.Add(time.Duration(f.Seconds * float64(time.Second)))
				return slices.Equal(f.Ranks, []int{1}) && f.At.Before(middle) && ended.After(middle)
			})
		})
		j.awaitLine(`stall: .* rank 1 \(.*\) stood still.*`)
		j.signal(syscall.SIGKILL, first)
		j.expect(anyFailure)
		if a := j.soakAnswer(); a.Passed || a.of(findings.Incomplete) == nil || a.of(findings.Stall) == nil {
			j.t.Errorf("the answer is %+v", a)
		}
	}, mpitest.NoKillDelay)
}

func TestAnInterruptedSoakGivesItsReport(t *testing.T) {
	soaks(t, "--duration 1h --sizes 64k --algo ring", func(j *job) {
		j.signal(syscall.SIGINT, j.awaitSoak(0))
		j.expect(anyFailure)
		if report := j.log("stdout"); !strings.Contains(report, "Soak FAILED") || !strings.Contains(report, "interrupted by SIGINT") || j.soakAnswer().Passed {
			j.t.Errorf("the report is:\n%s", report)
		}
	}, faults(mpitest.NewHold(t).Fault()), mpitest.NoKillDelay) // a busy machine may need longer than an interrupt allows
}

// BenchmarkQuietSoak fails if ten minutes have a finding, if rank 0's memory grows after the first fifth,
// or if the median is over 3% from that of sweeps before and after. YALI_SOAK_SECONDS shortens it.
func BenchmarkQuietSoak(b *testing.B) {
	seconds, err := strconv.Atoi(os.Getenv("YALI_SOAK_SECONDS"))
	if err != nil {
		seconds = 600
	}
	run := func(flags string) *job {
		return start(b, mpitest.Default(b).Command(2, append([]string{mpitest.Binary(b)}, strings.Fields(flags)...)...), fmt.Sprint("MPIEXEC_TIMEOUT=", 2*seconds+300))
	}
	var sweptUS []float64
	sweep := func() {
		for range 7 {
			j := run("--device host --algo auto --sizes 1M -J " + resultFile)
			j.expect(exit.OK)
			sweptUS = append(sweptUS, j.result().Results[0].TimeUS)
		}
	}
	for b.Loop() {
		sweep()
		j := run(fmt.Sprint(soakFlags, "--duration ", seconds))
		pid := j.awaitSoak(0)
		var residentMB []float64
		for range 19 {
			time.Sleep(time.Duration(seconds) * time.Second / 20)
			var size, resident float64
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
			_, err := fmt.Sscan(string(text), &size, &resident)
			expect.NoError(b, err)
			residentMB = append(residentMB, resident*float64(os.Getpagesize())/1e6)
		}
		j.expect(exit.OK)
		sweep()
		swept, _, _ := stats.Median(sweptUS)
		soaked, grown := j.soakAnswer().Figures[0].Median, slices.Max(residentMB[10:])-slices.Max(residentMB[:4])
		b.Logf("%s\nsweeps: %.1f µs\nresident: %.1f MB", j.log("stdout"), sweptUS, residentMB)
		b.ReportMetric(100*(soaked/swept-1), "%-over-sweep")
		if b.ReportMetric(grown, "MB-grown"); math.Abs(soaked/swept-1) > 0.03 || grown > 4 {
			b.Errorf("the median is %.1f µs against the sweep's %.1f, and memory grew by %.1f MB", soaked, swept, grown)
		}
	}
}

func TestGPUSoakPasses(t *testing.T) {
	for _, flags := range []string{"--sizes 4M", "--sizes 1k --algo auto --collective alltoall"} {
		j := startOnGPU(t, "soak --device cuda --duration 200ms --max-stall 25 -J "+resultFile+" "+flags)
		if j.expect(exit.OK); j.soakAnswer().Figures[0].Calls == 0 {
			t.Errorf("%s made no calls", flags)
		}
	}
}
