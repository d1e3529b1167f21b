package mpitest

import (
	"os"
	"testing"
)

// NeedGPU skips the test on a machine with no NVIDIA device; a broken driver is
// for the test to fail on. With $YALI_TEST_NEED_GPU set it never skips.
func NeedGPU(t testing.TB) {
	t.Helper()
	if os.Getenv("YALI_TEST_NEED_GPU") != "" {
		return
	}
	if _, err := os.Stat("/dev/nvidiactl"); err != nil {
		t.Skipf("no NVIDIA GPU: %v", err)
	}
}
