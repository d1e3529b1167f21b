package health

import (
	"errors"
	"strings"
	"testing"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/ranks"
	"yali-bench/results"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// described returns the one host of a job, and its causes.
func described(t *testing.T, world ranks.Comm, load func() error) (results.Machine, string) {
	place, err := topology.Place(world, topology.Request{GroupSize: 1})
	expect.NoError(t, err)
	machines, err := Describe(world, place, load)
	expect.NoError(t, err)
	expect.Equal(t, 1, len(machines))
	found := lists.Map(causes.OfMachines(machines, causes.Scope{}), func(c causes.Cause) string { return c.Text })
	return machines[0], strings.Join(found, "\n")
}

func TestEachGPUIsDescribedOnceAndItsFaultsShowUnderLoad(t *testing.T) {
	mockgpu.Install(t, "GPUS=12", "MPS=1", "NVLINKS=18", "SWITCH=1", "GEN=1", "THROTTLE=4")
	mpitest.Run(t, 3, func(t *testing.T, world ranks.Comm) {
		m, found := described(t, world, func() error { return nil })
		expect.Equal(t, 2, len(m.GPUs))
		g := m.GPUs[1]
		expect.Equal(t, results.GPU{
			UUID: g.UUID, Name: "Mock GPU", PCI: "0000:a2:00.0", NVLinks: &results.NVLinks{Up: 17, Down: 1, GBs: 25, Switched: true},
			PCIe: results.PCIe{Generation: 1, MaxGeneration: 4, Width: 16, MaxWidth: 16}, Loaded: true, Celsius: g.Celsius,
			SMMHz: 345, MaxSMMHz: 1980, MemoryMHz: 2619, MaxMemoryMHz: 2619, Throttles: []string{"power_cap"},
		}, g)
		expect.Text(t, found, "has 17 active NVLinks", "runs at PCIe generation 1, of 4", "SM clock 345 of 1980 MHz", "throttled by the power cap")

		if _, found = described(t, world, nil); strings.Contains(found, "generation") || strings.Contains(found, "clock") {
			t.Errorf("without a load: %s", found)
		}
		place, _ := topology.Place(world, topology.Request{GroupSize: 1})
		_, err := Describe(world, place, func() error { return errors.New("the copy failed") })
		expect.Error(t, err, "the copy failed")
	})
}

func TestAGPUThatStaysIdleOrHasNoNVMLHasNoFault(t *testing.T) {
	for _, setting := range []string{"THROTTLE=1", "NVML=9"} {
		t.Run(setting, func(t *testing.T) {
			mockgpu.Install(t, "GEN=1", setting)
			mpitest.Run(t, 2, func(t *testing.T, world ranks.Comm) {
				m, found := described(t, world, func() error { return nil })
				if len(m.GPUs) != 2 || m.GPUs[0].Loaded || found != "" {
					t.Errorf("%+v has %q", m, found)
				}
			})
		})
	}
}
