package topology

import (
	"fmt"

	"yali-bench/internal/nvml"
)

// An End is one rank's end of its links.
type End struct {
	UUID, PCI string // empty on the host
	Ports     nvml.Ports
}

// End returns this rank's end. It starts NVML only if its host uses several GPUs.
func (p *Placement) End() End {
	mine := p.job.gpus[p.rank]
	end := End{UUID: mine.UUID, PCI: mine.PCI}
	node := p.job.surveys[p.rank].Node
	if len(p.job.ranks(func(r int) bool { return p.job.surveys[r].Node == node && p.job.gpus[r].UUID != mine.UUID })) > 0 {
		end.Ports, _ = nvml.ReadPorts(mine.PCI) // without NVML the link is unknown
	}
	return end
}

// NVLinks counts the links that carry traffic from a to b, directly or through switches.
func NVLinks(a, b End) int { return a.Ports.ToGPU[b.PCI] + min(a.Ports.ToSwitch, b.Ports.ToSwitch) }

// Link names the connection between two ranks of one host, or is "" if unknown.
func Link(a, b End) string {
	nvlinks := NVLinks(a, b)
	rate := min(a.Ports.NVLinkMBps, b.Ports.NVLinkMBps)
	generation, width := min(a.Ports.Generation, b.Ports.Generation), min(a.Ports.Width, b.Ports.Width)
	switch {
	case a.UUID == "":
		return "shared memory"
	case a.PCI == b.PCI:
		return "one GPU's memory"
	case nvlinks > 0 && rate > 0:
		return fmt.Sprintf("NVLink %d x %.1f GB/s", nvlinks, float64(rate)/1e3)
	case nvlinks > 0:
		return fmt.Sprintf("NVLink x%d", nvlinks)
	case generation > 0 && width > 0:
		return fmt.Sprintf("PCIe gen %d x%d", generation, width)
	}
	return ""
}
