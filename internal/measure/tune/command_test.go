package tune

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// mock gives the ranks mock GPUs and the NCCL of testdata, which also looks like a tuner.
func mock(t *testing.T) {
	mockgpu.Install(t)
	library := filepath.Join(t.TempDir(), "libnccl.so.2")
	if output, err := exec.Command("gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-DTUNER", "-o", library, "testdata/nccl.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv(nccl.LibraryVariable, library)
}

// command runs tune on two ranks in a folder, where it must exit with that code.
func command(t *testing.T, dir string, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := mpitest.Default(t).Command(2, append([]string{mpitest.Binary(t), "tune"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = dir, &out, &errs, append(cmd.Env, mpitest.NoKillDelay)
	if cmd.Run(); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("exit code %d, and not %d\n%s%s", cmd.ProcessState.ExitCode(), code, &out, &errs)
	}
	return out.String(), errs.String()
}

func read(t *testing.T, dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	expect.NoError(t, err)
	return string(text)
}

func TestATracedJobGetsBothFiles(t *testing.T) {
	mock(t)
	dir := t.TempDir()
	t.Setenv("FAKE_LOG", filepath.Join(dir, "log"))
	t.Setenv(nccl.ProtoVariable, "simple")
	// In a comment, the name would run as a command, or be read as a row.
	trace := "x\ntouch ran\n" + strings.Repeat("é", 20) + strings.Repeat("allreduce,0,9,tree,ll,1,-1,-1,", 6) + ".json"
	expect.NoError(t, os.WriteFile(filepath.Join(dir, trace), []byte(`{"command":"trace","calls":[
		{"collective":"all_reduce","datatype":"float32","bytes":65536,"ranks":2,"count":10,"time_us":300},
		{"collective":"$(touch ran)","datatype":"float32","bytes":65536,"ranks":2,"count":3}]}`), 0o644))

	stdout, stderr := command(t, dir, exit.OK, "--from", trace, "--timing", "throughput", "--max-blocks", "2", "-J", "n.env", "-J", "n.conf", "-J", "n.json")
	expect.Text(t, stdout, "10 of the 13 calls", "ring simple ×2", "nvls simple: NCCL refuses it", "$(touch ran)")
	expect.Text(t, stderr, "trying tree ll\n", "NCCL_PROTO=simple is set", "the tuner in "+os.Getenv(nccl.LibraryVariable))
	// Each setting reaches NCCL, and the user's own comes back after it.
	expect.Text(t, read(t, dir, "log"), "tree ll 2\n", "nvls simple 2\nring simple 2\ntree simple 2\n", " 1\n")

	var r Report
	expect.NoError(t, json.Unmarshal([]byte(read(t, dir, "n.json")), &r))
	skipped, err := exec.Command(mpitest.Binary(t), "report", filepath.Join(dir, "n.json")).CombinedOutput()
	expect.Error(t, err)
	expect.Text(t, string(skipped), "a report of tune")
	shell := exec.Command("sh", "-ec", `. ./n.env; test ! -e ran; echo "$NCCL_MAX_CTAS $NCCL_ALGO"`)
	shell.Dir = dir
	set, err := shell.CombinedOutput()
	expect.NoError(t, err)
	expect.Equal(t, r.Variables.Set[maxBlocksVariable]+" "+r.Variables.Set[nccl.AlgoVariable]+"\n", string(set))

	rows, form := 0, regexp.MustCompile(`^[a-z]+,\d+,\d+,(ring|tree),(ll|simple),[12],(1,2|-1,-1)\n$`)
	for line := range strings.Lines(read(t, dir, "n.conf")) {
		if form.MatchString(line) {
			rows++
		} else if !strings.HasPrefix(line, "# ") || len(line) > 255 {
			t.Errorf("the table has the line %q", line)
		}
	}
	expect.Equal(t, len(r.Table.Rows), rows)
	expect.Text(t, read(t, dir, "n.conf"), "Mock GPU", "NCCL 2.30.7", "Expected: ")
}

func TestWhatCannotBeTunedIsRefused(t *testing.T) {
	mock(t)
	t.Setenv("FAKE_VERSION", "22304")
	dir := t.TempDir()
	for want, test := range map[string]struct {
		code int
		args string
	}{
		"NCCL 2.24.0 or later": {exit.Failure, "--sizes 1k -J n.env"},
		"cannot show settings": {exit.Usage, "-J n.csv"},
		"nothing to tune":      {exit.Usage, "--split DIV1"},
	} {
		_, stderr := command(t, dir, test.code, strings.Fields(test.args)...)
		expect.Text(t, stderr, want)
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("a failed run left %v", files)
	}
}

func TestGPUNCCLIsTunedForATraceInGraphsBesideAProduct(t *testing.T) {
	mpitest.NeedGPU(t)
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "job.json"), []byte(`{"command":"trace","calls":[
		{"collective":"reduce_scatter","datatype":"float32","bytes":16777216,"ranks":2,"count":10,"time_us":9000}]}`), 0o644))
	stdout, _ := command(t, dir, exit.OK, "--from", "job.json", "--beside", "gemm", "-G", "2", "--duration", "6")
	t.Log(stdout)
	expect.Text(t, stdout, "10 of the 10 calls", "reduce_scatter float32", "ring simple ×")
}

func TestGPUNCCLTellsItsChoiceAndKeepsToTheCap(t *testing.T) {
	mpitest.NeedGPU(t)
	stdout, _ := command(t, t.TempDir(), exit.OK, "--sizes", "1M", "--collective", "all_reduce,all_gather", "--max-blocks", "2", "--duration", "6", "--format", "json")
	var r Report
	expect.NoError(t, json.Unmarshal([]byte(stdout), &r))
	expect.Equal(t, 2, len(r.Calls))
	for _, c := range r.Calls {
		if c.Default.Algo == "" || c.Default.Blocks != 2 || c.Table.Blocks > 2 || c.Variables.Blocks > 2 {
			t.Errorf("%s has %+v by default, %+v in the table and %+v under the variables", c.Collective, c.Default, c.Table, c.Variables)
		}
	}
}
