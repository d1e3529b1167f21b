package nccl

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"yali-bench/internal/testkit/expect"
	"yali-bench/kernels"
)

// fake builds testdata/fake.c and returns the library's path.
func fake(t *testing.T, v Version) string {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skipf("no C compiler: %v", err)
	}
	path := filepath.Join(t.TempDir(), soname)
	if out, err := exec.Command("cc", "-shared", "-fPIC", fmt.Sprintf("-DVERSION=%d", v), "-o", path, "testdata/fake.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func TestArgumentsReachTheLibraryAsCPassesThem(t *testing.T) {
	t.Setenv(LibraryVariable, fake(t, 23007))
	t.Setenv("NCCL_MULTI_RANK_GPU_ENABLE", "0")
	lib, err := Load("")
	expect.NoError(t, err)
	expect.NoError(t, lib.AllowSharedGPU())
	id, err := lib.NewID()
	expect.NoError(t, err)
	comm, err := lib.Connect(id, 2, 3)
	expect.NoError(t, err)
	reduce := comm.Reducer(kernels.BFloat16, kernels.Min, 1<<33, 77)
	expect.Error(t, comm.Group(func() error { return reduce(20, 10) }),
		"ncclAllReduce: invalid argument: src 10 dst 20 count 8589934592 type 9 op 3 comm 302 stream 77 shared 1")

	comm.Abort()
	expect.Error(t, reduce(20, 10), "aborted")
	id.Bytes[127]++
	_, err = lib.Connect(id, 2, 3)
	expect.Error(t, err, "ncclCommInitRank: invalid argument")
}

func TestAnOldLibraryIsRefusedWhatItLacks(t *testing.T) {
	lib, err := Load(fake(t, 22105))
	expect.NoError(t, err)
	expect.Error(t, lib.AllowSharedGPU(), "allows from 2.30.3, but "+lib.Name+" is 2.21.5")
	expect.NoError(t, lib.Supports(kernels.BFloat16, 80))
	if err := lib.Supports(kernels.F8E4M3, 90); !errors.Is(err, errors.ErrUnsupported) || lib.HasWindows() {
		t.Errorf("f8e4m3 gives %v, and windows are %v", err, lib.HasWindows())
	}
	_, err = Load(fake(t, 2708))
	expect.Error(t, err, "is NCCL 2.7.8, but 2.10.0 or later is needed")
}

func TestAWrongPathIsNamedAndNotReplaced(t *testing.T) {
	_, err := Load("/no/libnccl.so")
	expect.Error(t, err, "/no/libnccl.so")
	_, err = Load("libm.so.6")
	expect.Error(t, err, "has no ncclGetVersion")
}

func TestPipsCopyIsAmongTheUsualPlaces(t *testing.T) {
	root := t.TempDir()
	t.Setenv("VIRTUAL_ENV", root)
	path := filepath.Join(root, "lib/python3.12/site-packages/nvidia/nccl/lib", soname)
	expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	expect.NoError(t, os.WriteFile(path, nil, 0o644))
	if places := usualPlaces(); places[0] != soname || !slices.Contains(places, path) {
		t.Errorf("the places are %q", places)
	}
}

func TestWhatTheLibraryPrintsGoesToStandardError(t *testing.T) {
	const inChild = "YALI_TEST_NCCL_CHILD"
	if path := os.Getenv(inChild); path != "" {
		_, err := Load(path)
		expect.NoError(t, err)
		return
	}
	var stdout, stderr strings.Builder
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), inChild+"="+fake(t, 23007)), &stdout, &stderr
	expect.NoError(t, child.Run())
	if strings.Contains(stdout.String(), "NCCL") || !strings.Contains(stdout.String(), "PASS") || !strings.Contains(stderr.String(), "NCCL version line") {
		t.Errorf("standard output is %q and standard error is %q", &stdout, &stderr)
	}
}
