package hosts

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
)

type acceptAnswer struct {
	pairsAnswer
	Hosts []findings.Subject
}

func (a acceptAnswer) passed() []string {
	good := lists.Where(a.Hosts, func(s findings.Subject) bool { return s.Verdict == findings.OK })
	return lists.Map(good, func(s findings.Subject) string { return s.Name })
}

// accept runs that command behind a script of testdata, with faults for testdata/fault.sh and options for mpirun.
func (c cluster) accept(t testing.TB, front []string, options, faults, flags string) (a acceptAnswer) {
	t.Helper()
	line := job(t, "accept --format json "+flags, "faults")
	cmd := c.command(t, slices.Concat(front, line[:1], strings.Fields(options), []string{"testdata/fault.sh", faults}, line[1:])...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(cmd.Env, mpitest.NoKillDelay), &stderr
	stdout, _ := cmd.Output()
	err, code := json.Unmarshal(stdout, &a), exit.OK
	for _, f := range slices.Backward(a.Findings) {
		code = map[bool]int{true: exit.WrongData, false: exit.Regression}[f.Kind == findings.Wrong]
		t.Log(f.Message)
	}
	if err != nil || cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v, and %v in:\n%s%s", cmd.ProcessState, err, stdout, &stderr)
	}
	return a
}

// anySpeed keeps a busy machine from making findings.
const anySpeed = " --duration 0.1 --tolerance 1000000% --max-stall 3"

// The host of rank 0, which leads, is the one that is left out.
func TestAcceptGoesOnWithoutAHostThatHasWrongData(t *testing.T) {
	t.Parallel()
	a := cluster("1,1,1").accept(t, nil, "", "host1=flip-bit", "--expect host[1-4] --duration 0.1 --tolerance 1000000% --max-stall 20")
	expect.Equal(t, "missing [host4], wrong [host1]", a.blamed())
	expect.Equal(t, []string{"host2", "host3"}, a.passed())
	if testing.Short() {
		return
	}
	again := cluster("1,1,1").command(t, "env", "YALI_FAULT=flip-bit", "sh", "-c", a.Findings[0].Repeat)
	text, _ := again.CombinedOutput()
	expect.Text(t, string(text), "(host1)", "wrong data")
}

func TestAcceptGoesOnAfterSilence(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out several time-outs: make test-long runs it")
	}
	for name, c := range map[string]struct {
		front          []string
		faults, blamed string
		passed         []string
	}{
		"a host freezes":        {nil, "host2=freeze=hosts", "timeout [host2]", []string{"host1", "host3"}},
		"a rank stops the rest": {nil, "host3=freeze=job@5", "timeout [host3]", []string{"host1", "host2"}},
		"the ranks cannot meet": {[]string{"testdata/upset.sh", "0", "sever 1 2"}, "", "timeout [[host1] [host2]]", nil},
	} {
		t.Run(name, func(t *testing.T) {
			a := cluster("2,2,2").accept(t, c.front, "", c.faults, "-T 4"+anySpeed)
			expect.Equal(t, c.blamed, a.blamed())
			expect.Equal(t, c.passed, a.passed())
		})
	}
}

// BenchmarkAcceptOfEightHosts fails unless a slow host, a missing one and one with wrong data are named alone
// every time, and healthy hosts always pass. The slow one has a quarter of the others' speed: in turn on its
// link and in its own calls. Run it with -benchtime 10x.
func BenchmarkAcceptOfEightHosts(b *testing.B) {
	const hosts, rate, quarter, flags = 8, "800mbit", "200mbit", "--expect host[1-8] --duration 3"
	c := cluster(strings.Repeat("2,", hosts-1) + "2")
	b.Run("three are bad", func(b *testing.B) {
		runs, named := 0, 0
		for ; b.Loop(); runs++ {
			slow, missing, wrong := 1+runs%hosts, 1+(runs+3)%hosts, 1+(runs+5)%hosts
			links, faults := fmt.Sprint(slow, "=", quarter), fmt.Sprintf("host%d=flip-bit", wrong)
			if runs%2 == 1 {
				links, faults = "", faults+fmt.Sprintf(" host%d=delay=3:4M,stretch=4:1M", slow)
			}
			present := lists.Map(lists.Without(lists.UpTo(hosts), []int{missing - 1}), func(i int) string { return fmt.Sprintf("host%d:2", i+1) })
			a := c.accept(b, []string{"testdata/shape.sh", rate, links}, "-host "+strings.Join(present, ","), faults, flags)
			// Slow calls may show both within the host and towards the others.
			got := strings.Join(slices.Compact(strings.Split(a.blamed(), ", ")), ", ")
			if want := fmt.Sprintf("missing [host%d], slow [host%d], wrong [host%d]", missing, slow, wrong); got == want && len(a.passed()) == hosts-3 {
				named++
			} else {
				b.Errorf("the findings are %q, and should be %q; %v passed", a.blamed(), want, a.passed())
			}
		}
		b.ReportMetric(float64(named), "named-alone")
	})
	b.Run("all are healthy", func(b *testing.B) {
		passed := 0
		for b.Loop() {
			if a := c.accept(b, []string{"testdata/shape.sh", rate, ""}, "", "", flags); a.Passed && len(a.passed()) == hosts {
				passed++
			} else {
				b.Errorf("the findings are %q", a.blamed())
			}
		}
		b.ReportMetric(float64(passed), "passed")
	})
}
