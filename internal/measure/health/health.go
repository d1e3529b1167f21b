// Package health reads what a machine reports of itself: its GPUs from NVML, its
// network cards from sysfs, and the error counters of both. It changes nothing and
// judges nothing: package causes says what is wrong. What a device does not tell is unknown.
package health

import (
	"os"
	"runtime"
	"slices"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/driver/cuda"
	"yali-bench/internal/driver/nvml"
	"yali-bench/internal/engine/topology"
	"yali-bench/ranks"
	"yali-bench/results"
)

// Describe is collective over the ranks that were placed, and returns each of their
// hosts, the same on every rank. load is as for ReadGPU, and its error is agreed.
func Describe(world ranks.Comm, p *topology.Placement, load func() error) ([]results.Machine, error) {
	const what = "describe the machines"
	var (
		mine results.Machine
		err  error
	)
	byHost := lists.GroupIndexes(world.Size(), func(rank int) string { return world.Member(rank).Host })
	here := byHost[slices.IndexFunc(byHost, func(host []int) bool { return slices.Contains(host, world.Rank()) })]
	gpus := lists.Where(lists.Pick(p.GPUs(), here), func(g topology.GPU) bool { return g.UUID != "" })
	if here[0] == world.Rank() {
		mine = ReadHost(lists.Map(gpus, func(g topology.GPU) string { return g.PCI }))
	}
	// Of the ranks that share a GPU, the first speaks for it.
	if p.GPU != nil && here[slices.IndexFunc(here, func(rank int) bool { return p.GPUs()[rank].UUID == p.GPU.UUID })] == world.Rank() {
		mine.GPUs = make([]results.GPU, 1)
		mine.GPUs[0], err = ReadGPU(*p.GPU, load)
	}
	if err := ranks.Agree(world, what, err); err != nil {
		return nil, err
	}
	all, err := ranks.Gather(world, what, mine)
	if err != nil {
		return nil, err
	}
	return lists.Map(byHost, func(host []int) results.Machine {
		m := all[host[0]]
		m.Host, m.GPUs = world.Member(host[0]).Host, lists.FlatMap(host, func(rank int) []results.GPU { return all[rank].GPUs })
		return m
	}), nil
}

// ReadHost describes this host, but for its GPUs. It takes the PCI addresses of
// those that the job uses there, since NCCL picks the cards that are near them.
func ReadHost(gpus []string) results.Machine {
	s := thisSystem()
	m := results.Machine{Kernel: s.text("proc/sys/kernel/osrelease"), Cards: s.cards(gpus), Configured: s.configured()}
	if m.Host, _ = os.Hostname(); len(gpus) > 0 {
		m.Driver, m.CUDA = topology.DriverVersion(), cuda.VersionString()
	}
	return m
}

// A GPU that has been idle gets this long to raise its clocks and its link.
const wakeLimit = 250 * time.Millisecond

// ReadGPU describes a GPU while the calling goroutine calls load again and again,
// which keeps the GPU at work for a moment each time. With a nil load it reads
// the GPU as it is. The error is load's.
func ReadGPU(d cuda.Device, load func() error) (results.GPU, error) {
	g := results.GPU{UUID: d.UUID, Name: d.Name, PCI: d.PCI}
	ports, err := nvml.ReadPorts(d.PCI)
	if err != nil {
		return g, nil
	}
	g.VBIOS, _ = nvml.VBIOS(d.PCI)
	up := ports.ToSwitch
	for _, links := range ports.ToGPU {
		up += links
	}
	if up+ports.Inactive > 0 {
		g.NVLinks = &results.NVLinks{Up: up, Down: ports.Inactive, GBs: float64(ports.NVLinkMBps) / 1e3, Switched: ports.ToSwitch > 0}
	}
	var state nvml.State
	for start := time.Now(); ; {
		if err := during(load, func() { state, _ = nvml.ReadState(d.PCI) }); err != nil {
			return g, err
		}
		awake := !state.Idle && (state.Generation == 0 || state.Generation >= ports.Generation) && (state.Width == 0 || state.Width >= ports.MaxWidth)
		if load == nil || awake || time.Since(start) > wakeLimit {
			break
		}
	}
	g.PCIe = results.PCIe{Generation: state.Generation, MaxGeneration: ports.Generation, Width: state.Width, MaxWidth: ports.MaxWidth}
	g.SMMHz, g.MaxSMMHz, g.MemoryMHz, g.MaxMemoryMHz = state.SM.Now, state.SM.Max, state.Memory.Now, state.Memory.Max
	g.Loaded, g.Throttles, g.Celsius = load != nil && !state.Idle, state.Throttles, state.Celsius
	return g, nil
}

// during repeats load from before read begins until it has ended. load stays on
// the calling goroutine, whose thread has the GPU's context.
func during(load func() error, read func()) error {
	if load == nil {
		read()
		return nil
	}
	err, done := load(), make(chan struct{})
	go func() {
		defer close(done)
		read()
	}()
	for err == nil {
		select {
		case <-done:
			return nil
		default:
			runtime.Gosched() // the process may have one core
			err = load()
		}
	}
	<-done
	return err
}
