package accept

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/results"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

type measured struct{ Algo string }

type answer struct {
	Findings                   []findings.Finding
	Machines                   []results.Machine
	Bandwidths, Usual, Figures []measured
}

func answerOf(t *testing.T, cmd *exec.Cmd, code int) (a answer) {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	if err := json.Unmarshal(stdout, &a); err != nil || cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v, want the code %v; %v in:\n%s%s", cmd.ProcessState, code, err, stdout, &stderr)
	}
	return a
}

func TestAHealthyHostPassesWithoutMPI(t *testing.T) {
	a := answerOf(t, exec.Command(mpitest.Binary(t), "accept", "--device", "host", "--duration", "0.1", "--max-stall", "20", "--format", "json"), exit.OK)
	expect.Equal(t, []int{4, 2, 1}, []int{len(a.Bandwidths), len(a.Usual), len(a.Figures)})
}

// The mock's GPUs get every sum wrong.
func TestAHostThatFailsIsStillDescribed(t *testing.T) {
	binary := mpitest.Binary(t)
	mockgpu.Install(t, "GPUS=012")
	a := answerOf(t, exec.Command(binary, "accept", "--expect-gpus", "4", "--format", "json"), exit.WrongData)
	expect.Equal(t, []findings.Kind{findings.Wrong, findings.Unexamined, findings.Missing}, lists.Map(a.Findings, func(f findings.Finding) findings.Kind { return f.Kind }))
	expect.Text(t, a.Findings[2].Message, "shows 3 GPUs, where 4 are expected")
	expect.Text(t, a.Findings[2].Repeat, binary+" doctor -g 3")
	expect.Equal(t, 3, len(lists.DistinctOf(a.Machines[0].GPUs, func(g results.GPU) string { return g.UUID })))
}

func TestWithNoFlagsThereIsAPageAndAnInterruptLeavesNoPass(t *testing.T) {
	cmd := exec.Command(mpitest.Binary(t), "accept", "--device", "host")
	var stdout strings.Builder
	cmd.Dir, cmd.Stdout = t.TempDir(), &stdout
	expect.NoError(t, cmd.Start())
	var pages []string
	saved := mpitest.Eventually(func() bool {
		pages, _ = filepath.Glob(filepath.Join(cmd.Dir, "accept-*.html"))
		return pages != nil
	})
	expect.NoError(t, cmd.Process.Signal(os.Interrupt))
	if _ = cmd.Wait(); !saved {
		t.Fatal("there is no page")
	}
	page, err := os.ReadFile(pages[0])
	expect.NoError(t, err)
	expect.Text(t, string(page), "Accept FAILED", "The job ended during the step")
	expect.Equal(t, 130, cmd.ProcessState.ExitCode())
}

func TestGPUNCCLIsWhatEveryStepMeasures(t *testing.T) {
	mpitest.NeedGPU(t)
	launch := mpitest.Default(t).Command(2, mpitest.Binary(t), "accept", "--expect-gpus", "1", "--duration", "0.5", "--max-stall", "20", "--reference", "none", "--format", "json")
	cmd := exec.Command("../../../scripts/with-mps.sh", launch.Args...)
	cmd.Env = launch.Env
	a := answerOf(t, cmd, exit.OK)
	for _, step := range [][]measured{a.Bandwidths, a.Usual, a.Figures} {
		expect.Equal(t, measured{"nccl"}, step[0])
	}
}
