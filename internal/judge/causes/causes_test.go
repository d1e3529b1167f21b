package causes

import (
	"strings"
	"testing"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/testkit/expect"
	"yali-bench/results"
)

// healthy has what only looks amiss: a power cap, unconnected links, a slower card for storage, and a port with no cable.
func healthy(host string) results.Machine {
	link := results.PCIe{Generation: 5, MaxGeneration: 5, Width: 16, MaxWidth: 16}
	return results.Machine{
		Host: host,
		GPUs: []results.GPU{{
			Name: "H800", PCI: "18", NVLinks: &results.NVLinks{Up: 8, Down: 10, GBs: 25, Switched: true}, PCIe: link, Loaded: true,
			SMMHz: 1500, MaxSMMHz: 1980, MemoryMHz: 2619, MaxMemoryMHz: 2619, Throttles: []string{"power_cap"},
		}},
		Cards: []results.Card{
			{Name: "a", Kind: results.InfiniBand, State: results.Active, Gbits: 400, PCIe: link},
			{Name: "b", Kind: results.InfiniBand, State: results.Active, Gbits: 400, PCIe: link},
			{Name: "storage", Kind: results.RoCE, State: results.Active, Gbits: 100, Unused: results.UnusedSpare},
			{Name: "uncabled", Kind: results.InfiniBand, State: results.Down, Unused: results.UnusedDown},
		},
	}
}

var everything = Scope{Cards: true, NCCL: true, Network: true}

func texts(found []Cause) string {
	return strings.Join(lists.Map(found, func(c Cause) string { return c.Text }), "\n")
}

func TestEachFaultOfAMachineIsOneCauseOnItsHost(t *testing.T) {
	type machine = results.Machine
	down := func(c *results.Card) *results.Card {
		c.State, c.Gbits, c.Unused = results.Down, 0, results.UnusedDown
		return c
	}
	for want, spoil := range map[string]func(*machine){
		"GPU 18 on n2 has 6 active NVLinks to the switches, where others have 8": func(m *machine) { m.GPUs[0].NVLinks.Up = 6 },
		"has 0 active NVLinks":                            func(m *machine) { m.GPUs[0].NVLinks = nil },
		"has an NVLink at 12.5 GB/s":                      func(m *machine) { m.GPUs[0].NVLinks.GBs = 12.5 },
		"GPU 18 on n2 has 8 of its 16 PCIe lanes":         func(m *machine) { m.GPUs[0].PCIe.Width = 8 },
		"GPU 18 on n2 runs at PCIe generation 3, of 5":    func(m *machine) { m.GPUs[0].PCIe.Generation = 3 },
		"(SM clock 345 of 1980 MHz":                       func(m *machine) { m.GPUs[0].SMMHz = 345 },
		"memory clock 405 of 2619":                        func(m *machine) { m.GPUs[0].MemoryMHz = 405 },
		"throttled by heat (hardware)":                    func(m *machine) { m.GPUs[0].Throttles = []string{"hardware_heat"} },
		"card a on n2 has 4 of its 16 PCIe lanes":         func(m *machine) { m.Cards[0].PCIe.Width = 4 },
		"card b on n2 runs at 200 Gbit/s, where others":   func(m *machine) { m.Cards[1].Gbits = 200 },
		"card b on n2 runs at 100 Gbit/s":                 func(m *machine) { m.Cards[1].Gbits, m.Cards[1].Unused = 100, results.UnusedSpare },
		"card b on n2 is down, and other hosts use their": func(m *machine) { down(&m.Cards[1]) },
		"is down, and has had a link before":              func(m *machine) { m.Cards[3].Downed = 1 },
		"is down, and NCCL_IB_HCA names it":               func(m *machine) { m.Cards[3].Named = true },
		"has a link, but is in the state init":            func(m *machine) { m.Cards[3].State = "init" },
		"nccl.conf on n2: NCCL_IB_DISABLE=1":              func(m *machine) { m.Configured = map[string]string{"NCCL_IB_DISABLE": "1"} },
		"/dev/infiniband, so it takes sockets and not a, b": func(m *machine) {
			m.Cards[0].Unused, m.Cards[1].Unused = results.UnusedNoDevice, results.UnusedNoDevice
		},
	} {
		machines := []machine{healthy("n1"), healthy("n2"), healthy("n3")}
		spoil(&machines[1])
		found := OfMachines(machines, everything)
		if expect.Text(t, texts(found), want); len(found) != 1 || found[0].Host != "n2" || found[0].Fix == "" || (found[0].Variable != "") != strings.Contains(want, "nccl.conf") {
			t.Errorf("for %q: %+v", want, found)
		}
	}
}

func TestWhatIsIdleUnknownOrNotReliedOnIsNoCause(t *testing.T) {
	idle, untold, unused := healthy("n2"), healthy("n3"), healthy("n4")
	g := &idle.GPUs[0]
	g.Loaded, g.SMMHz, g.PCIe.Generation = false, 345, 1
	untold.GPUs[0] = results.GPU{Name: "H800"}
	expect.Equal(t, "", texts(OfMachines([]results.Machine{healthy("n1"), idle, untold}, everything)))
	unused.Cards[0].Gbits, unused.Configured = 100, map[string]string{"NCCL_IB_DISABLE": "1"}
	expect.Equal(t, "", texts(OfMachines([]results.Machine{unused}, Scope{NCCL: true})))
	expect.Equal(t, "GPU 18 on n4 has 10 of its 18 NVLinks down", texts(OfMachines([]results.Machine{unused}, Scope{Wired: true})))
}

func TestOnlyValuesThatSlowNCCLAreCauses(t *testing.T) {
	for want, pairs := range []string{
		"NCCL_P2P_DISABLE=0 NCCL_P2P_LEVEL=NVL NCCL_MAX_NCHANNELS=32 NCCL_MAX_CTAS=-1 NCCL_ALGO=ring,tree NCCL_ALGO=^NVLS NCCL_ALGO= " +
			"NCCL_PROTO=Simple NCCL_PROTO=^LL128 NCCL_PROTO=^LL128;allreduce:Simple NCCL_BUFFSIZE=8388608 NCCL_NET=IB NCCL_DEBUG=INFO NCCL_NVLS_ENABLE=0",
		"NCCL_P2P_DISABLE=1 NCCL_P2P_LEVEL=loc NCCL_MAX_NCHANNELS=2 NCCL_MAX_CTAS=0x4 NCCL_ALGO=Tree NCCL_ALGO=^Ring NCCL_ALGO=allreduce:tree " +
			"NCCL_PROTO=LL NCCL_PROTO=^Simple NCCL_BUFFSIZE=65536 NCCL_NET=Socket NCCL_IB_DISABLE=1 NCCL_NET_GDR_LEVEL=LOC",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			name, value, _ := strings.Cut(pair, "=")
			set := map[string]string{name: value}
			if found := OfVariables(set, everything); len(found) != want || OfVariables(set, Scope{Network: true}) != nil {
				t.Errorf("%s gives %+v", pair, found)
			}
		}
	}
}

func TestAVariableIsACauseOnlyForTheCallsThatItActsOn(t *testing.T) {
	for pair, want := range map[string]string{
		"NCCL_MAX_P2P_NCHANNELS=4":      "alltoall",
		"NCCL_PROTO=LL":                 "all_reduce all_gather",
		"NCCL_ALGO=allreduce:tree":      "all_reduce",
		"NCCL_ALGO=Tree;AllGather:Ring": "all_reduce",
		"NCCL_MAX_NCHANNELS=16":         "all_reduce all_gather alltoall",
	} {
		name, value, _ := strings.Cut(pair, "=")
		slowed := lists.Where([]string{"all_reduce", "all_gather", "alltoall"}, func(c string) bool {
			return OfVariables(map[string]string{name: value}, Scope{NCCL: true, Collective: collective.Find(c)}) != nil
		})
		expect.Equal(t, pair+" "+want, pair+" "+strings.Join(slowed, " "))
	}
	expect.Equal(t, "", texts(OfVariables(map[string]string{"NCCL_MAX_NCHANNELS": "16"}, everything)))
}
