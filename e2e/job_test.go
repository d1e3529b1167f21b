package e2e

import (
	"fmt"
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

	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/results"
)

// resultFile is where jobs are told to write, in their own folder.
const resultFile = "run.json"

// A job is a running command with a working folder and a temporary folder of its own.
type job struct {
	t              testing.TB
	cmd            *exec.Cmd
	dir, tmp, logs string
	ended          chan struct{}
	shared         []string // files in /dev/shm that its ranks were seen to map
	pids           []int    // of the ranks that were seen
}

// start runs cmd with more environment variables.
func start(t testing.TB, cmd *exec.Cmd, env ...string) *job {
	t.Helper()
	tmp, err := os.MkdirTemp("", "e2e") // short, since launchers put sockets there
	expect.NoError(t, err)
	j := &job{t: t, cmd: cmd, dir: t.TempDir(), tmp: tmp, logs: t.TempDir(), ended: make(chan struct{})}
	cmd.Dir, cmd.Env = j.dir, append(append(cmd.Environ(), "TMPDIR="+tmp), env...)
	cmd.Stdout, cmd.Stderr = j.createLog("stdout"), j.createLog("stderr")
	expect.NoError(t, cmd.Start())
	go func() {
		cmd.Wait()
		close(j.ended)
	}()
	t.Cleanup(j.cleanUp)
	return j
}

func (j *job) createLog(name string) *os.File {
	file, err := os.Create(filepath.Join(j.logs, name))
	expect.NoError(j.t, err)
	j.t.Cleanup(func() { file.Close() })
	return file
}

func (j *job) log(name string) string {
	text, err := os.ReadFile(filepath.Join(j.logs, name))
	expect.NoError(j.t, err)
	return string(text)
}

// cleanUp ends what a failed test left running, gently first for the GPU's sake.
func (j *job) cleanUp() {
	const grace = 3 * time.Second
	start := time.Now()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for _, pid := range j.processes() {
			syscall.Kill(pid, sig)
		}
		mpitest.Eventually(func() bool {
			return len(j.processes()) == 0 || sig == syscall.SIGTERM && time.Since(start) > grace
		})
	}
	os.RemoveAll(j.tmp)
	if j.t.Failed() {
		j.t.Logf("%v\nstandard output:\n%s\nstandard error:\n%s", j.cmd, j.log("stdout"), j.log("stderr"))
	}
}

// await fails the test unless done becomes true while the job runs.
func (j *job) await(what string, done func() bool) {
	j.t.Helper()
	if !mpitest.Eventually(func() bool { return done() || j.hasEnded() }) || !done() {
		j.t.Fatalf("never saw %s", what)
	}
}

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// awaitLine returns the match of pattern in standard error, and of its groups.
func (j *job) awaitLine(pattern string) []string {
	j.t.Helper()
	line := regexp.MustCompile(pattern + `\n`)
	j.await(pattern, func() bool { return line.MatchString(j.log("stderr")) })
	return line.FindStringSubmatch(j.log("stderr"))
}

// awaitPause returns the process that YALI_FAULT=pause holds.
func (j *job) awaitPause() int {
	j.t.Helper()
	pid, err := strconv.Atoi(j.awaitLine(`paused (\d+)`)[1])
	expect.NoError(j.t, err)
	j.watch(pid)
	return pid
}

// announce is the fault that awaitSecondSize needs.
const announce = "announce@1"

// awaitSecondSize returns the ranks' processes once rank 1 has made a call of a
// size after the first, which is 8 bytes. The first is then in the result file.
func (j *job) awaitSecondSize() []int {
	j.t.Helper()
	j.awaitLine(`calling with \d\d+ bytes`)
	var pids []int
	for _, rank := range j.result().Environment.Ranks {
		pids = append(pids, rank.PID)
		j.watch(rank.PID)
	}
	return pids
}

func (j *job) signal(sig syscall.Signal, pids ...int) {
	j.t.Helper()
	for _, pid := range pids {
		expect.NoError(j.t, syscall.Kill(pid, sig))
	}
}

// freeze returns once every thread of the process has stopped.
func (j *job) freeze(pid int) {
	j.t.Helper()
	j.signal(syscall.SIGSTOP, pid)
	j.await("a rank stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			status, _ := os.ReadFile(path)
			return !strings.Contains(string(status), "State:\tT")
		})
	})
}

// wait returns the job's exit code, once it has ended and left nothing behind.
func (j *job) wait() int {
	j.t.Helper()
	j.await("the job end", j.hasEnded)
	j.checkLeftovers()
	return j.cmd.ProcessState.ExitCode()
}

// anyFailure stands for an exit code that is the launcher's to choose.
const anyFailure = -1

// expect waits for the job to end with code, and with each pattern on standard error.
func (j *job) expect(code int, patterns ...string) {
	j.t.Helper()
	if got := j.wait(); got != code && (code != anyFailure || got == 0) {
		j.t.Errorf("exit code %d, want %d", got, code)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(j.log("stderr")) {
			j.t.Errorf("standard error does not match %q", pattern)
		}
	}
}

func (j *job) result() *results.Run {
	j.t.Helper()
	runs, err := results.ReadFile(filepath.Join(j.dir, resultFile))
	expect.NoError(j.t, err)
	return runs[0]
}

// expectPartialResult checks that the result file is valid, incomplete, and has
// the checked rows of the first size.
func (j *job) expectPartialResult(firstSize int64) {
	j.t.Helper()
	run := j.result()
	if run.Complete || len(run.Results) == 0 {
		j.t.Fatalf("the result has complete=%v and %d rows, want an incomplete one with rows", run.Complete, len(run.Results))
	}
	if row := run.Results[0]; row.Bytes != firstSize || row.TimeUS <= 0 || row.Wrong == nil || *row.Wrong != 0 {
		j.t.Errorf("the first row is %+v, want a checked one of %d bytes", row, firstSize)
	}
}

// expectNoResult checks that a job with no row wrote no file.
func (j *job) expectNoResult() {
	j.t.Helper()
	if _, err := os.Stat(filepath.Join(j.dir, resultFile)); err == nil {
		j.t.Errorf("a job that measured nothing wrote %s", resultFile)
	}
}
