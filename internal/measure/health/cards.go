package health

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/engine/topology"
	"yali-bench/results"
)

const (
	rdmaDevices = "sys/class/infiniband/"
	interfaces  = "sys/class/net/"
	pciDevices  = "sys/bus/pci/devices/"
)

// A port is a card, with what only the choice among cards needs.
type port struct {
	results.Card
	dir    string // its own, in sysfs
	netdev string // the interface of a RoCE port
	family string // its kind and its model
	root   string // the PCIe root port above it, which it shares with the GPUs on its switch
}

// cards returns every RDMA port, and the sockets' interfaces if NCCL would use none of those.
func (s system) cards(gpus []string) []results.Card {
	ports := s.rdmaPorts()
	choose(ports, lists.Map(gpus, s.rootPort))
	if !slices.ContainsFunc(ports, func(p *port) bool { return p.Unused == "" }) {
		ports = append(ports, s.socketPorts()...)
	}
	return lists.Map(ports, func(p *port) results.Card { return p.Card })
}

// rdmaPorts marks as unused only those that NCCL is kept from.
func (s system) rdmaPorts() (ports []*port) {
	devices := s.names(strings.TrimSuffix(rdmaDevices, "/"))
	if len(devices) == 0 {
		return nil
	}
	disable, _ := strconv.ParseInt(s.setting("NCCL_IB_DISABLE"), 0, 64)
	sockets, wanted, verbs := strings.EqualFold(s.setting("NCCL_NET"), "socket"), parseFilter(s.setting("NCCL_IB_HCA")), s.hasVerbs()
	for _, device := range devices {
		dir := rdmaDevices + device
		for _, number := range s.names(dir + "/ports") {
			p := s.rdmaPort(device, number)
			// NCCL reaches EFA through a plugin, which has its own settings.
			own := p.Kind != results.EFA
			switch p.Named = own && wanted.names(device, number); {
			case p.Kind == "":
				continue
			case sockets || own && disable != 0:
				p.Unused = results.UnusedDisabled
			case own && !wanted.admits(device, number):
				p.Unused = results.UnusedExcluded
			case !slices.ContainsFunc(s.names(dir+"/device/infiniband_verbs"), func(file string) bool { return s.opens("dev/infiniband/" + file) }):
				p.Unused = results.UnusedNoDevice
			case !verbs:
				p.Unused = results.UnusedNoVerbs
			}
			ports = append(ports, p)
		}
	}
	return ports
}

// rdmaPort has no kind if it is of none that NCCL can use.
func (s system) rdmaPort(device, number string) *port {
	dir := rdmaDevices + device
	p := &port{dir: dir + "/ports/" + number}
	p.Name, p.Firmware, p.Downed = device+":"+number, s.text(dir+"/fw_ver"), int64(s.number(p.dir+"/counters/link_downed"))
	switch layer := s.text(p.dir + "/link_layer"); {
	case s.target(dir+"/device/driver") == "efa":
		p.Kind = results.EFA
	case layer == "InfiniBand":
		p.Kind = results.InfiniBand
	case layer == "Ethernet":
		p.Kind, p.netdev = results.RoCE, s.text(p.dir+"/gid_attrs/ndevs/0")
	}
	_, state, _ := strings.Cut(s.text(p.dir+"/state"), ": ") // as in "4: ACTIVE"
	// A port that is down still shows a rate.
	if p.State = strings.ToLower(state); p.State == results.Active {
		p.Gbits = s.number(p.dir + "/rate")
	}
	s.addPCI(p, dir+"/device")
	return p
}

// generations has PCIe's rates in GT/s, as sysfs gives them.
var generations = []float64{2.5, 5, 8, 16, 32, 64}

func (s system) addPCI(p *port, device string) {
	p.family = p.Kind + " " + s.text(device+"/device")
	if s.text(pciDevices+s.target(device)+"/class") == "" {
		return
	}
	p.PCI = s.target(device)
	p.root = s.rootPort(p.PCI)
	link := func(pci, which string) (generation, width int) {
		const unknownWidth = 63 // or more: what a virtual function shows
		if width = int(s.number(pciDevices + pci + "/" + which + "_link_width")); width == 0 || width >= unknownWidth {
			return 0, 0
		}
		return 1 + slices.Index(generations, s.number(pciDevices+pci+"/"+which+"_link_speed")), width
	}
	p.PCIe.Generation, p.PCIe.Width = link(p.PCI, "current")
	if bridges := topology.Bridges(s.files, p.PCI); len(bridges) > 0 {
		ownGeneration, ownWidth := link(p.PCI, "max")
		slotGeneration, slotWidth := link(bridges[len(bridges)-1], "max")
		p.PCIe.MaxGeneration, p.PCIe.MaxWidth = min(ownGeneration, slotGeneration), min(ownWidth, slotWidth)
	}
}

func (s system) rootPort(pci string) string { return append(topology.Bridges(s.files, pci), "")[0] }

// choose marks the ports that NCCL could use and would not. NCCL gives each GPU the fastest and then
// nearest. Here the family with the most bandwidth is taken for the compute network, and a GPU
// gets the fastest of that family on its own PCIe switch, or with none there, in the host.
func choose(ports []*port, gpuRoots []string) {
	open := lists.Where(ports, func(p *port) bool { return p.Unused == "" })
	if len(open) == 0 {
		return
	}
	gbits := func(p *port) float64 { return p.Gbits }
	compute := slices.MaxFunc(lists.GroupBy(open, func(p *port) string { return p.family }), func(a, b []*port) int {
		return cmp.Or(cmp.Compare(lists.Sum(a, gbits), lists.Sum(b, gbits)), len(a)-len(b))
	})
	for _, p := range open {
		p.Unused = results.UnusedSpare
	}
	for _, root := range lists.Or(gpuRoots, "") {
		near := lists.Where(compute, func(p *port) bool { return root != "" && p.root == root })
		for _, p := range lists.Or(near, compute...) {
			if p.State != results.Active && p.State != "" {
				p.Unused = results.UnusedDown
			}
		}
		isActive := func(p *port) bool { return p.State == results.Active }
		active := lists.Or(lists.Where(near, isActive), lists.Where(compute, isActive)...)
		// A GPU whose own card is down borrows that of another GPU, sooner than one that is far from all.
		if borrowed := lists.Where(active, func(p *port) bool { return p.root != "" && slices.Contains(gpuRoots, p.root) }); len(borrowed) > 0 {
			active = borrowed
		}
		for _, p := range active {
			if p.Gbits == slices.Max(lists.Map(active, gbits)) {
				p.Unused = ""
			}
		}
	}
}

// socketPorts returns the interfaces that NCCL's sockets would take: those of the first filter that admits any.
func (s system) socketPorts() (ports []*port) {
	filters := []string{"ib", "^docker,lo,virbr", "docker", "lo", "virbr"}
	if asked := s.setting("NCCL_SOCKET_IFNAME"); len(asked) > 1 {
		filters = []string{asked}
	}
	running := lists.Where(s.names(strings.TrimSuffix(interfaces, "/")), func(name string) bool {
		state := s.text(interfaces + name + "/operstate")
		return (state == "up" || state == "unknown") && s.addressed(name, s.text(interfaces+name+"/address"))
	})
	const most = 16 // NCCL's MAX_IFS
	for i := 0; i < len(filters) && len(ports) == 0; i++ {
		for _, name := range lists.Where(running, func(name string) bool { return parseFilter(filters[i]).admits(name, "") }) {
			p := &port{dir: interfaces + name, netdev: name}
			p.Card = results.Card{Name: name, Kind: results.Socket, State: results.Active, Gbits: s.number(p.dir+"/speed") / 1e3}
			s.addPCI(p, p.dir+"/device")
			ports = append(ports, p)
		}
	}
	return ports[:min(len(ports), most)]
}

// A filter is the value of NCCL_IB_HCA or NCCL_SOCKET_IFNAME: [^][=]name[:port[:...]],...
type filter struct {
	negated, exact bool
	entries        [][]string // a name or its start, and a port or ""
}

func parseFilter(text string) (f filter) {
	text, f.negated = strings.CutPrefix(text, "^")
	text, f.exact = strings.CutPrefix(text, "=")
	for entry := range strings.SplitSeq(text, ",") {
		if parts := strings.Split(entry+":", ":"); parts[0] != "" {
			f.entries = append(f.entries, parts)
		}
	}
	return f
}

func (f filter) lists(name, port string, exact bool) bool {
	return slices.ContainsFunc(f.entries, func(e []string) bool {
		return (name == e[0] || !exact && strings.HasPrefix(name, e[0])) && (port == "" || e[1] == "" || e[1] == port)
	})
}

func (f filter) admits(name, port string) bool {
	return (len(f.entries) == 0 || f.lists(name, port, f.exact)) != f.negated
}

// names reports whether the filter asks for a port by its device's whole name.
func (f filter) names(name, port string) bool { return !f.negated && f.lists(name, port, true) }
