package e2e

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"yali-bench/internal/testkit/mpitest"
)

// TestScriptsUnderEachMPI runs testdata/each/*.txtar under every installed MPI.
func TestScriptsUnderEachMPI(t *testing.T) {
	eachLauncher(t, func(t *testing.T, l mpitest.Launcher) { runScripts(t, l, "testdata/each") })
}

// TestScripts runs testdata/*.txtar, which do not depend on the kind of MPI.
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, mpitest.Default(t), "testdata")
}

func runScripts(t *testing.T, l mpitest.Launcher, dir string) {
	vars := append(shellEnvironment(t, l, mpitest.Binary(t, "faults")), "SCRIPTS="+inRepository(t, "scripts"), mpitest.NoKillDelay)
	vars = append(vars, "TRACES="+inRepository(t, "internal/judge/trace/testdata"))
	testscript.Run(t, testscript.Params{
		Dir:  dir,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, vars...)
			return nil
		},
	})
}

// exits is "exits CODE PROGRAM [ARGUMENT...]": exec, for a program that must fail with that code.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARGUMENT...]")
	}
	err := ts.Exec(args[1], args[2:]...)
	if failure, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
