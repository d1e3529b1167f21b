package ptx

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"yali-bench/kernels"
)

var cudaKernels = []string{"ring", "ring_pair", "packet", "direct", "direct_bulk", "copy"}

func TestEveryHookHasABodyForEveryTypeAndOperator(t *testing.T) {
	for _, arch := range []int{70, 90} {
		seen := map[string]string{}
		for _, typ := range kernels.Types() {
			for _, op := range kernels.Ops() {
				ptx, err := Module("direct", typ, op, arch)
				if err != nil || strings.Contains(ptx, "hook ") || strings.Contains(ptx, "OPERAND") {
					t.Fatalf("%v %v on sm_%d is not filled in: %v", typ, op, arch, err)
				}
				// Integers of one width add and multiply alike, whatever their sign.
				if other, ok := seen[ptx]; ok && (op > kernels.Prod || other != op.String()) {
					t.Errorf("%v %v on sm_%d is the code of another %s", typ, op, arch, other)
				}
				seen[ptx] = op.String()
			}
		}
	}
}

func TestTheAssemblerAcceptsEveryKernelForOldAndNewGPUs(t *testing.T) {
	ptxas, err := exec.LookPath("ptxas")
	if err != nil {
		t.Skip("no ptxas on PATH: `make generate` installs it")
	}
	for _, arch := range []int{70, 90} {
		for i, typ := range kernels.Types() {
			kernel := cudaKernels[i%len(cudaKernels)]
			if kernel == "direct_bulk" && arch < 90 {
				kernel = "direct"
			}
			ptx, err := Module(kernel, typ, kernels.Ops()[i%len(kernels.Ops())], arch)
			if err != nil {
				t.Fatal(err)
			}
			file := filepath.Join(t.TempDir(), "kernel.ptx")
			if err := os.WriteFile(file, []byte(ptx), 0o600); err != nil {
				t.Fatal(err)
			}
			if out, err := exec.Command(ptxas, "-O0", "-arch=sm_"+strconv.Itoa(arch), "-o", os.DevNull, file).CombinedOutput(); err != nil {
				t.Errorf("%s for %v on sm_%d: %v\n%s", kernel, typ, arch, err, out)
			}
		}
	}
}

func TestAnUnknownKernelIsAnError(t *testing.T) {
	if _, err := Module("tree", kernels.Float32, kernels.Sum, 90); err == nil || !strings.Contains(err.Error(), `"tree"`) {
		t.Errorf("got %v", err)
	}
}
