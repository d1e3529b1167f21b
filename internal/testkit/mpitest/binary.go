package mpitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var binaries struct {
	sync.Mutex
	dir string // where this process builds; "" until it does
}

// Binary returns the path of yali-bench built with tags. It builds each once,
// unless $YALI_TEST_BIN_DIR holds them as yali-bench and yali-bench-TAG.
func Binary(t testing.TB, tags ...string) string {
	t.Helper()
	name := strings.Join(append([]string{"yali-bench"}, tags...), "-")
	if dir := os.Getenv("YALI_TEST_BIN_DIR"); dir != "" {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			t.Fatalf("YALI_TEST_BIN_DIR: %v", err)
		}
		return path
	}

	binaries.Lock()
	defer binaries.Unlock()
	if binaries.dir == "" {
		dir, err := os.MkdirTemp("", "yali-bench-test-")
		if err != nil {
			t.Fatal(err)
		}
		binaries.dir = dir
	}
	path := filepath.Join(binaries.dir, name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	build := exec.Command("go", "build", "-tags", strings.Join(tags, ","), "-o", path, "yali-bench/cmd/yali-bench")
	build.Dir = packageDir
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, output)
	}
	return path
}

// packageDir is inside the module, wherever a test has moved since.
var packageDir, _ = os.Getwd()

func removeBinaries() {
	if binaries.dir != "" {
		os.RemoveAll(binaries.dir)
	}
}
