package pairs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

type answer struct {
	Notes    []string
	Findings []findings.Finding
	Pairs    []findings.Subject
	Figures  []struct {
		Algo  string
		Bytes int64
	}
	Usual []struct{ Kind string }
}

// job returns a pairs job in which the last rank has a fault, if any is given.
func job(t *testing.T, l mpitest.Launcher, ranks int, fault, flags string) *exec.Cmd {
	argv := append([]string{mpitest.Binary(t, "faults"), "pairs", "--format", "json"}, strings.Fields(flags)...)
	cmd := l.Command(ranks, mpitest.OnRank(ranks-1, "YALI_FAULT="+fault, argv...)...)
	cmd.Env = append(cmd.Env, mpitest.NoKillDelay)
	return cmd
}

// answerOf runs cmd, which must exit with that code.
func answerOf(t *testing.T, cmd *exec.Cmd, code int) (a answer) {
	t.Helper()
	var stderr bytes.Buffer
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	stdout, _ := cmd.Output()
	if err := json.Unmarshal(stdout, &a); err != nil || cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v, want the code %v; %v in:\n%s%s", cmd.ProcessState, code, err, stdout, &stderr)
	}
	return a
}

func (a answer) blamed() (all string) {
	for _, f := range a.Findings {
		all += fmt.Sprint(f.Kind, f.Ranks)
	}
	return all
}

// anySpeed keeps a busy machine from making a finding.
const anySpeed = " --tolerance 1000000%"

func TestPairsRunInAndBetweenGroupsUnderEachLauncher(t *testing.T) {
	for _, l := range mpitest.Launchers(t) {
		t.Run(l.Name, func(t *testing.T) {
			dir := t.TempDir()
			flags := "--device host --group-size 2 --algo ring,mpi --sizes 1k,1026" + anySpeed
			for _, file := range []string{"p.html", "p.csv", "p.md", "p.xml", "p.prom"} {
				flags += " -J " + filepath.Join(dir, file)
			}
			a := answerOf(t, job(t, l, 3, "", flags), exit.OK)
			expect.Equal(t, "[0 1] [0 2] [{ring 8} {mpi 8} {ring 1024} {mpi 1024}]", fmt.Sprint(a.Pairs[0].Ranks, a.Pairs[1].Ranks, a.Figures[4:]))
			files, _ := filepath.Glob(dir + "/*")
			for _, file := range files {
				text, err := os.ReadFile(file)
				expect.NoError(t, err)
				expect.Text(t, string(text), map[bool]string{true: "Between hosts", false: ":2"}[strings.HasSuffix(file, ".md")])
			}
			expect.Equal(t, 5, len(files))
		})
	}
}

func TestWrongDataIsBlamedOnItsRank(t *testing.T) {
	a := answerOf(t, job(t, mpitest.Default(t), 3, "flip-bit", "--device host --sizes 1k"), exit.WrongData)
	expect.Equal(t, "wrong[2]", a.blamed())
}

// The mock's GPUs run no all-reduce, so every pair has wrong data.
func TestCardsThatFallBackToPinnedMemoryAreNoted(t *testing.T) {
	mockgpu.Install(t, "GPUS=012", "ISLAND=2")
	a := answerOf(t, job(t, mpitest.Default(t), 3, "", "--distinct-gpus --algo ring --sizes 1k"), exit.WrongData)
	expect.Equal(t, 3, len(a.Pairs))
	expect.Text(t, strings.Join(a.Notes, ""), "pinned host memory")
}

func TestBadSettingsBlameNobody(t *testing.T) {
	for flags, cause := range map[string]string{
		"--algo nccl":    "NCCL needs a GPU",
		"--sizes 3":      "less than one float32",
		"--sizes 1000T":  "of memory on each rank",
		"-J /no/such.md": "/no/such.md",
	} {
		cmd := job(t, mpitest.Default(t), 2, "", "--device host "+flags)
		text, _ := cmd.CombinedOutput()
		expect.Text(t, string(text), cause)
		expect.Equal(t, exit.Usage, cmd.ProcessState.ExitCode())
	}
}

// An onPause reads standard error, and acts once a rank has paused.
type onPause struct {
	act  func()
	text []byte
}

func (o *onPause) Write(p []byte) (int, error) {
	if o.text = append(o.text, p...); o.act != nil && bytes.Contains(o.text, []byte("paused")) {
		o.act()
		o.act = nil
	}
	return len(p), nil
}

// The rank freezes in the last round, so that no healthy step meets the short time-out.
func TestAFrozenRankIsNamedAndItsPartnerIsNot(t *testing.T) {
	hold := mpitest.NewHold(t)
	cmd := mpitest.Default(t).Command(3, mpitest.Binary(t, "faults"), "pairs", "--device=host", "--format=json", "--sizes=8", "--tolerance=1000000%", "-T=0.3")
	cmd.Env, cmd.Stderr = append(cmd.Env, "YALI_FAULT=silent=0@1,"+hold.Fault(), mpitest.NoKillDelay), &onPause{act: hold.Release}
	a := answerOf(t, cmd, exit.Regression)
	expect.Equal(t, "timeout[1] 2", fmt.Sprint(a.blamed(), " ", len(a.Pairs)))
}

func TestAnInterruptedJobWritesWhatItHas(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pairs.json")
	cmd := job(t, mpitest.Default(t), 3, "silent=0", "--device host --sizes 1k -J "+file)
	cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return v == mpitest.NoKillDelay })
	cmd.Stderr = &onPause{act: func() { _ = cmd.Process.Signal(syscall.SIGTERM) }}
	expect.Error(t, cmd.Run())
	a := answerOf(t, exec.Command("cat", file), 0)
	expect.Equal(t, "incomplete[] 1", fmt.Sprint(a.blamed(), " ", len(a.Pairs)))
}

func TestGPUPairsBlameTheSlowOne(t *testing.T) {
	mpitest.NeedGPU(t)
	for peers, kind := range map[string]string{"all": "in a host", "01": "through pinned memory"} {
		t.Run(peers, func(t *testing.T) {
			launch := job(t, mpitest.Default(t), 3, "delay=9:4M", "--distinct-gpus --algo ring --sizes 4M")
			cmd := exec.Command("../../../scripts/with-mps.sh", append([]string{"../../testkit/mockgpu/split-gpu.sh", "3", peers}, launch.Args...)...)
			cmd.Env = launch.Env
			a := answerOf(t, cmd, exit.Regression)
			expect.Equal(t, "slow[2]", a.blamed())
			for _, usual := range a.Usual { // also the pair that has peer access takes the job's path
				expect.Text(t, usual.Kind, kind)
			}
		})
	}
}
