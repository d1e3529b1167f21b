package results

import (
	"cmp"
	"fmt"
	"strings"

	"yali-bench/internal/base/lists"
)

// A Machine is what one host reports of itself. Here and in its parts, zero is
// unknown and never a fault.
type Machine struct {
	Host   string `json:"host"`
	Kernel string `json:"kernel,omitempty"`
	Driver string `json:"driver,omitempty"`
	CUDA   string `json:"cuda,omitempty"`
	GPUs   []GPU  `json:"gpus,omitempty"` // those that the job took, in the order of their ranks
	Cards  []Card `json:"cards,omitempty"`
	// Configured has the variables that NCCL takes from its nccl.conf files, since the environment lacks them.
	Configured map[string]string `json:"nccl_conf,omitempty"`
}

// A GPU is one as NVML describes it.
type GPU struct {
	UUID    string   `json:"uuid"`
	Name    string   `json:"name"`
	PCI     string   `json:"pci"`
	VBIOS   string   `json:"vbios,omitempty"`
	NVLinks *NVLinks `json:"nvlinks,omitempty"` // nil if it has none, or does not say
	PCIe    PCIe     `json:"pcie,omitzero"`
	// Loaded says that it was at work. An idle GPU lowers its clocks and its PCIe generation.
	Loaded       bool `json:"loaded,omitempty"`
	SMMHz        int  `json:"sm_mhz,omitempty"`
	MaxSMMHz     int  `json:"max_sm_mhz,omitempty"`
	MemoryMHz    int  `json:"memory_mhz,omitempty"`
	MaxMemoryMHz int  `json:"max_memory_mhz,omitempty"`
	// Throttles are what holds its clocks down, such as power_cap. Nil is unknown, and empty is nothing.
	Throttles []string `json:"throttles,omitzero"`
	Celsius   int      `json:"celsius,omitempty"`
}

// NVLinks counts a GPU's links. Some that are down are normal: many boards connect only a part.
type NVLinks struct {
	Up       int     `json:"up"`
	Down     int     `json:"down,omitempty"`
	GBs      float64 `json:"gbs,omitempty"`      // of the slowest that is up, in one direction
	Switched bool    `json:"switched,omitempty"` // they lead to NVSwitches
}

// A PCIe is a link as it is, and the best that its two ends share.
type PCIe struct {
	Generation    int `json:"gen,omitempty"`
	MaxGeneration int `json:"max_gen,omitempty"`
	Width         int `json:"width,omitempty"`
	MaxWidth      int `json:"max_width,omitempty"`
}

// A Card is a port of an RDMA device, or an interface that NCCL's sockets would take.
type Card struct {
	Name  string  `json:"name"` // as NCCL_IB_HCA spells it, such as mlx5_0:1; or the interface's
	Kind  string  `json:"kind"` // InfiniBand, RoCE, EFA or Socket
	State string  `json:"state"`
	Gbits float64 `json:"gbits,omitempty"` // its rate, if it is Active
	// Unused says why NCCL would not send through it. It is empty if NCCL would.
	Unused   string `json:"unused,omitempty"`
	PCI      string `json:"pci,omitempty"`
	PCIe     PCIe   `json:"pcie,omitzero"`
	Firmware string `json:"firmware,omitempty"`
	// These tell a port that has failed from one that nobody cabled: how often it has
	// lost its link, and whether NCCL_IB_HCA asks for it by its whole name.
	Downed int64 `json:"downed,omitempty"`
	Named  bool  `json:"named,omitempty"`
}

// The kinds of Card.
const (
	InfiniBand = "infiniband"
	RoCE       = "roce"
	EFA        = "efa"
	Socket     = "socket"
)

// The states of a Card that matter. The others, such as init, are those of a port
// that has a link, and that no subnet manager has set up.
const (
	Active = "active"
	Down   = "down"
)

// The reasons for which a Card is unused.
const (
	UnusedDown     = "down"      // NCCL would use it if it were active
	UnusedSpare    = "spare"     // others are faster or nearer to the GPUs, as with a port for storage or management
	UnusedExcluded = "excluded"  // by NCCL_IB_HCA
	UnusedDisabled = "disabled"  // by NCCL_IB_DISABLE or NCCL_NET
	UnusedNoDevice = "no_device" // the process cannot open its file in /dev/infiniband
	UnusedNoVerbs  = "no_verbs"  // libibverbs does not load
)

// UsedCards returns the cards that NCCL would send through.
func (m Machine) UsedCards() []Card {
	return lists.Where(m.Cards, func(c Card) bool { return c.Unused == "" })
}

// String tells the link as it is, such as "PCIe gen 4 x16", or nothing if that is unknown.
func (p PCIe) String() string {
	return lists.Prefixed("PCIe ", lists.Joined(" ",
		lists.If(p.Generation > 0, fmt.Sprint("gen ", p.Generation)), lists.If(p.Width > 0, fmt.Sprint("x", p.Width))))
}

var throttleWords = map[string]string{
	"application_clocks": "its application clocks", "power_cap": "the power cap", "hardware_slowdown": "hardware slowdown",
	"sync_boost": "sync boost", "software_heat": "heat (software)", "hardware_heat": "heat (hardware)",
	"power_brake": "the power brake", "display_clock": "the display clock",
}

// Clocks tells what is known of the clocks and of what holds them down, which may be nothing.
func (g GPU) Clocks() string {
	clock := func(name string, now, most int) string {
		return lists.If(now > 0 && most > 0, fmt.Sprintf("%s clock %d of %d MHz", name, now, most))
	}
	reasons := lists.Map(g.Throttles, func(name string) string { return cmp.Or(throttleWords[name], name) })
	return lists.Joined("; ", clock("SM", g.SMMHz, g.MaxSMMHz), clock("memory", g.MemoryMHz, g.MaxMemoryMHz),
		lists.Prefixed("throttled by ", strings.Join(reasons, " and ")), lists.If(g.Throttles != nil && len(reasons) == 0, "not throttled"))
}
