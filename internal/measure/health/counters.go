package health

import (
	"fmt"
	"path"
	"strconv"

	"yali-bench/internal/driver/nvml"
	"yali-bench/results"
)

// A Meter reads the counters of some devices, which it finds once. Any goroutine may use it.
type Meter struct {
	system
	gpus  []string
	ports []*port
}

// NewMeter takes the PCI addresses of GPUs. With cards it also reads the host's RDMA
// ports and the interfaces of NCCL's sockets, which one rank of each host should do.
func NewMeter(gpus []string, cards bool) *Meter { return thisSystem().newMeter(gpus, cards) }

func (s system) newMeter(gpus []string, cards bool) *Meter {
	m := &Meter{system: s, gpus: gpus}
	if cards {
		m.ports = append(s.rdmaPorts(), s.socketPorts()...)
	}
	return m
}

// A Reading is the counters at one moment. It has only those that could be read.
type Reading []counter

type counter struct {
	device, name, unit string
	value              int64
}

// The units of a Change.
const (
	Errors       = "errors"
	Milliseconds = "ms"      // for which the clocks were held down
	Celsius      = "celsius" // the temperature
	Up           = "up"      // 1 while a GPU answers or a port is active, else 0
)

// The files that count errors, in the folders of an RDMA port and of an interface. Those of
// hw_counters are mlx5's and EFA's, and rise when packets are lost and sent again.
var (
	rdmaCounters = []string{
		"counters/link_downed", "counters/link_error_recovery", "counters/symbol_error", "counters/port_rcv_errors",
		"counters/port_rcv_remote_physical_errors", "counters/port_xmit_discards", "counters/local_link_integrity_errors",
		"counters/excessive_buffer_overrun_errors", "hw_counters/local_ack_timeout_err", "hw_counters/packet_seq_err",
		"hw_counters/out_of_sequence", "hw_counters/rx_drops",
	}
	interfaceCounters = []string{"carrier_changes", "statistics/rx_errors", "statistics/rx_crc_errors", "statistics/tx_errors", "statistics/tx_dropped"}
)

// Read asks the driver and the cards' firmware, which takes milliseconds or more: keep it off a timed path.
func (m *Meter) Read() (r Reading) {
	up := map[bool]int64{true: 1}
	for _, pci := range m.gpus {
		device := "GPU " + pci
		counters, celsius, _ := nvml.ReadCounters(pci)
		r = append(r, counter{device, "state", Up, up[len(counters) > 0 || celsius > 0]})
		for _, c := range counters {
			r = append(r, counter{device, c.Name, map[bool]string{false: Errors, true: Milliseconds}[c.Time], c.Value})
		}
		if celsius > 0 {
			r = append(r, counter{device, "temperature", Celsius, int64(celsius)})
		}
	}
	for _, p := range m.ports {
		add := func(dir string, files []string) {
			for _, file := range files {
				if n, err := strconv.ParseInt(m.text(dir+"/"+file), 10, 64); err == nil {
					r = append(r, counter{p.Name, path.Base(file), Errors, n})
				}
			}
		}
		if p.Kind == results.Socket {
			state := m.text(p.dir + "/operstate")
			r = append(r, counter{p.Name, "state", Up, up[state == "up" || state == "unknown"]})
		} else {
			r = append(r, counter{p.Name, "state", Up, up[m.text(p.dir+"/state") == "4: ACTIVE"]})
			add(p.dir, rdmaCounters)
		}
		if p.netdev != "" {
			add(interfaces+p.netdev, interfaceCounters)
		}
	}
	return r
}

// Celsius returns the temperature of the hottest GPU, or 0 if none tells.
func (r Reading) Celsius() (hottest int) {
	for _, c := range r {
		if c.unit == Celsius {
			hottest = max(hottest, int(c.value))
		}
	}
	return hottest
}

// A Change is a counter that moved.
type Change struct {
	Device  string `json:"device"`  // such as GPU 0000:18:00.0, mlx5_0:1 or eth0
	Counter string `json:"counter"` // a card's has the name of its file in sysfs
	Unit    string `json:"unit"`
	From    int64  `json:"from"`
	To      int64  `json:"to"`
}

// leastDegrees keeps a temperature's wavering out of the changes.
const leastDegrees = 5

// Changes compares two readings of one Meter. A counter that either lacks has not
// changed, and one that fell was reset, so it counts from zero.
func Changes(before, after Reading) (changes []Change) {
	was := map[[2]string]int64{}
	for _, c := range before {
		was[[2]string{c.device, c.name}] = c.value
	}
	for _, c := range after {
		from, known := was[[2]string{c.device, c.name}]
		if c.value < from && (c.unit == Errors || c.unit == Milliseconds) {
			from = 0
		}
		if by := max(c.value-from, from-c.value); known && by > 0 && (c.unit != Celsius || by >= leastDegrees) {
			changes = append(changes, Change{c.device, c.name, c.unit, from, c.value})
		}
	}
	return changes
}

func (c Change) String() string {
	switch c.Unit {
	case Up:
		return c.Device + map[bool]string{false: " went down", true: " came up"}[c.To > 0]
	case Celsius:
		return fmt.Sprintf("%s went from %d to %d °C", c.Device, c.From, c.To)
	case Milliseconds:
		return fmt.Sprintf("%s %s +%d ms", c.Device, c.Counter, c.To-c.From)
	}
	return fmt.Sprintf("%s %s +%d", c.Device, c.Counter, c.To-c.From)
}
