package mpi_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/mpi"
)

func TestConstantsMatchTheHeaders(t *testing.T) {
	forEachMPI(t, func(t *testing.T, l mpitest.Launcher) {
		compiler, err := exec.LookPath(filepath.Join(filepath.Dir(l.Path), "mpicc."+l.Name)) // Debian's name
		if err != nil {
			compiler = filepath.Join(filepath.Dir(l.Path), "mpicc")
		}
		t.Setenv("OMPI_CC", "cc") // conda's wrappers want a compiler of their own
		t.Setenv("MPICH_CC", "cc")
		dir := t.TempDir()
		compile := func(body string) ([]byte, error) {
			source := "#include <mpi.h>\n#include <stddef.h>\n#include <stdint.h>\n#include <stdio.h>\n" +
				"int main(void) {\n" + body + "}\n"
			expect.NoError(t, os.WriteFile(filepath.Join(dir, "abi.c"), []byte(source), 0o644))
			return exec.Command(compiler, "-o", filepath.Join(dir, "abi"), filepath.Join(dir, "abi.c")).CombinedOutput()
		}
		if output, err := compile(""); err != nil {
			t.Skipf("cannot compile against this MPI's header: %v\n%s", err, output)
		}
		var body strings.Builder
		for _, claim := range mpi.HeaderClaims(l.Name == "openmpi") {
			fmt.Fprintf(&body, "if (!(%s)) puts(%[1]q);\n", claim)
		}
		if output, err := compile(body.String()); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		if output, err := exec.Command(filepath.Join(dir, "abi")).Output(); err != nil || len(output) > 0 {
			t.Errorf("exit: %v; mpi.h denies:\n%s", err, output)
		}
	})
}
