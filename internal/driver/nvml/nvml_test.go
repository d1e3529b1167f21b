package nvml

import (
	"os"
	"slices"
	"testing"

	"yali-bench/internal/driver/cuda"
	"yali-bench/internal/testkit/mpitest"
)

// The tests of topology and doctor cover links and faults, on a mock library.
func TestGPUAnswersTheRealLibrary(t *testing.T) {
	mpitest.NeedGPU(t)
	version, err := DriverVersion()
	if err != nil || version == "" {
		t.Fatalf("driver version %q: %v", version, err)
	}
	devices, err := cuda.Devices()
	if err != nil {
		t.Fatal(err)
	}
	gpu := devices[0]
	ports, err := ReadPorts(gpu.PCI)
	t.Logf("driver %s, %s: %+v", version, gpu.PCI, ports)
	if err != nil || ports.Generation < 1 || ports.Width < 1 || ports.Width > ports.MaxWidth || ports.ToSwitch+len(ports.ToGPU) > 0 && ports.NVLinkMBps < 10_000 {
		t.Errorf("implausible ports: %v", err)
	}
	if _, err := gpu.Open(); err != nil {
		t.Fatal(err)
	}
	if state, err := ReadState(gpu.PCI); err != nil || state.SM.Now > state.SM.Max || state.SM.Max < 500 || state.Throttles == nil {
		t.Errorf("implausible state: %+v, %v", state, err)
	}
	processes, err := Processes(gpu.PCI)
	t.Logf("PID %d among %+v", os.Getpid(), processes)
	if err != nil || slices.ContainsFunc(processes, func(p Process) bool { return p.Bytes < -1 || p.Bytes > 1<<41 }) {
		t.Errorf("implausible processes: %v", err)
	}
}
