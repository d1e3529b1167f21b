// Package mockgpu stands in for the NVIDIA driver in tests, so that they can meet
// machines with many GPUs and with faults. Its GPUs answer questions and share memory,
// and of all kernels run only the probe of package ipc.
package mockgpu

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"yali-bench/internal/cuda"
)

//go:embed testdata/driver.c
var driver string

// installedVariable keeps the ranks of a test job from building the library again.
const installedVariable = "YALI_MOCK_INSTALLED"

// Install makes the processes that the test starts load the mock as libcuda and
// NVML. Settings are NAME=value; testdata/driver.c lists them.
func Install(t *testing.T, settings ...string) {
	t.Helper()
	if os.Getenv(installedVariable) != "" {
		return
	}
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skipf("cannot build the mock driver: %v", err)
	}
	dir := t.TempDir()
	build := exec.Command("gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-x", "c", "-o", filepath.Join(dir, "libcuda.so.1"), "-")
	build.Stdin = strings.NewReader(driver + otherCalls())
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the mock driver: %v\n%s", err, output)
	}
	if err := os.Symlink("libcuda.so.1", filepath.Join(dir, "libnvidia-ml.so.1")); err != nil {
		t.Fatal(err)
	}
	t.Setenv(installedVariable, dir)
	t.Setenv("LD_LIBRARY_PATH", strings.TrimSuffix(dir+":"+os.Getenv("LD_LIBRARY_PATH"), ":"))
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv("MOCK_"+name, value)
	}
}

// otherCalls defines, as successes that do nothing, the rest of the functions that
// the binding looks up.
func otherCalls() string {
	var code strings.Builder
	for _, name := range cuda.Symbols() {
		if !strings.Contains(driver, " "+name+"(") {
			fmt.Fprintf(&code, "int %s(void) { return 0; }\n", name)
		}
	}
	return code.String()
}
