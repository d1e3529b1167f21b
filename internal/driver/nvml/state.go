package nvml

import "unsafe"

// A Clock is in MHz.
type Clock struct{ Now, Max int }

// A State is what changes with a GPU's load. Zero is unknown.
type State struct {
	SM, Memory        Clock
	Idle              bool
	Throttles         []string // nil if unknown, and empty if there are none
	Generation, Width int      // of its PCIe link
	Celsius           int
}

// throttles names the bits of nvmlClocksEventReasons, from the second on. The first is being idle.
var throttles = []string{
	"application_clocks", "power_cap", "hardware_slowdown", "sync_boost", "software_heat", "hardware_heat", "power_brake", "display_clock",
}

// ReadState returns what is known of the GPU at a PCI address.
func ReadState(pci string) (State, error) {
	d, err := open(pci)
	if err != nil {
		return State{}, err
	}
	const sm, memory = 1, 2 // nvmlClockType_t
	clock := func(domain int) Clock {
		return Clock{d.numberOf("nvmlDeviceGetClockInfo", domain), d.numberOf("nvmlDeviceGetMaxClockInfo", domain)}
	}
	var s State
	var reasons uint64
	for _, name := range []string{"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"} {
		if s.Throttles == nil && d.call(name, d.handle, uintptr(unsafe.Pointer(&reasons))) == nil {
			s.Idle, s.Throttles = reasons&1 != 0, []string{}
		}
	}
	for bit, name := range throttles {
		if reasons>>(bit+1)&1 != 0 {
			s.Throttles = append(s.Throttles, name)
		}
	}
	s.SM, s.Memory, s.Celsius = clock(sm), clock(memory), d.celsius()
	s.Generation, s.Width = d.number("nvmlDeviceGetCurrPcieLinkGeneration"), d.number("nvmlDeviceGetCurrPcieLinkWidth")
	return s, nil
}

func (d device) celsius() int {
	const die = 0 // NVML_TEMPERATURE_GPU
	return d.numberOf("nvmlDeviceGetTemperature", die)
}
