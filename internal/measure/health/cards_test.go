package health

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/testkit/expect"
	"yali-bench/results"
)

// A tree is a made root file system, with its links where Linux has them.
type tree fstest.MapFS

func (t tree) put(dir string, namesAndTexts ...string) {
	for i := 0; i < len(namesAndTexts); i += 2 {
		t[dir+"/"+namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1] + "\n")}
	}
}

func (t tree) link(name, to string) {
	t[name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(strings.Repeat("../", strings.Count(name, "/")) + to)}
}

// device puts one under a root port, and returns its folder.
func (t tree) device(root int, pci string) string {
	port := fmt.Sprintf("0000:00:%02x.0", root)
	dir := "sys/devices/pci0000:00/" + port
	for name, dir := range map[string]string{port: dir, pci: dir + "/" + pci} {
		t.link(pciDevices+name, dir)
		t.put(dir, "class", "0x020700", "current_link_speed", "32.0 GT/s PCIe", "max_link_speed", "32.0 GT/s PCIe", "current_link_width", "16", "max_link_width", "16")
	}
	return dir + "/" + pci
}

func (t tree) card(name string, root int, model, layer string, gbits int) (device, port string) {
	device, port = t.device(root, fmt.Sprintf("0000:%02x:00.0", 0x80+root)), rdmaDevices+name+"/ports/1"
	t.link(rdmaDevices+name+"/device", device)
	t.put(device, "device", model, "infiniband_verbs/uverbs"+name+"/dev", "231:192")
	t.put("dev/infiniband", "uverbs"+name, "")
	t.put(rdmaDevices+name, "fw_ver", "28.39.1002")
	t.put(port, "link_layer", layer, "state", "4: ACTIVE", "rate", fmt.Sprint(gbits, " Gb/sec (4X NDR)"), "counters/link_downed", "0")
	return device, port
}

var gpus = []string{"0000:11:00.0", "0000:12:00.0"}

// node has two GPUs, each with a card on its switch, a third such card for storage, and Ethernet.
func node() tree {
	t := tree{}
	for i := range 3 {
		t.card(fmt.Sprint("mlx5_", i), 1+i, "0x1021", "InfiniBand", 400)
	}
	t.card("mlx5_10", 9, "0x101d", "Ethernet", 100)
	for i, pci := range gpus {
		t.device(1+i, pci)
	}
	t.put("lib", "libibverbs.so.1", "")
	for _, name := range []string{"lo", "docker0", "eth0"} {
		t.put(interfaces+name, "operstate", "up", "speed", "25000")
	}
	return t
}

func (t tree) system(variables string) system {
	return madeSystem(fstest.MapFS(t), func(name string) (string, bool) {
		for pair := range strings.FieldsSeq(variables) {
			if value, found := strings.CutPrefix(pair, name+"="); found {
				return value, true
			}
		}
		return "", false
	})
}

func TestACardIsReadAsSysfsShowsIt(t *testing.T) {
	files := tree{}
	device, port := files.card("mlx5_0", 1, "0x1021", "InfiniBand", 200)
	files.put("lib", "libibverbs.so.1", "")
	files.put(device, "current_link_width", "8", "current_link_speed", "8.0 GT/s PCIe")
	files.put(device[:strings.LastIndex(device, "/")], "max_link_speed", "16.0 GT/s PCIe")
	files.put(port, "counters/link_downed", "3")
	expect.Equal(t, []results.Card{{
		Name: "mlx5_0:1", Kind: results.InfiniBand, State: results.Active, Gbits: 200, PCI: "0000:81:00.0", Firmware: "28.39.1002",
		PCIe: results.PCIe{Generation: 3, MaxGeneration: 4, Width: 8, MaxWidth: 16}, Downed: 3, Named: true,
	}}, files.system("NCCL_IB_HCA=mlx5_0").cards(nil))

	files.put(device, "current_link_width", "255", "max_link_width", "255", "current_link_speed", "Unknown")
	expect.Equal(t, results.PCIe{}, files.system("").cards(nil)[0].PCIe)
	expect.Equal(t, 0, len(tree{}.system("").cards(gpus)))
}

func TestTheCardsThatNCCLWouldUseAreToldFromTheRest(t *testing.T) {
	const all = "mlx5_0:1=%[1]s mlx5_1:1=%[1]s mlx5_10:1=%[1]s mlx5_2:1=%[1]s "
	for _, c := range []struct {
		variables string
		change    func(tree)
		want      string
	}{
		{"", nil, "mlx5_0:1 mlx5_1:1 mlx5_10:1=spare mlx5_2:1=spare"},
		{"", func(t tree) { t.put(rdmaDevices+"mlx5_1/ports/1", "state", "1: DOWN") }, "mlx5_0:1 mlx5_1:1=down mlx5_10:1=spare mlx5_2:1=spare"},
		{"", func(t tree) { t.put(rdmaDevices+"mlx5_2/ports/1", "state", "1: DOWN") }, "mlx5_0:1 mlx5_1:1 mlx5_10:1=spare mlx5_2:1=spare"},
		{"", func(t tree) { t.put(rdmaDevices+"mlx5_1/ports/1", "rate", "100 Gb/sec (1X NDR)") }, "mlx5_0:1 mlx5_1:1 mlx5_10:1=spare mlx5_2:1=spare"},
		{"", func(t tree) { delete(t, pciDevices+gpus[0]); delete(t, pciDevices+gpus[1]) }, "mlx5_0:1 mlx5_1:1 mlx5_10:1=spare mlx5_2:1"},
		{"NCCL_IB_HCA=mlx5_1", nil, "mlx5_0:1=excluded mlx5_1:1 mlx5_10:1=spare mlx5_2:1=excluded"},
		{"NCCL_IB_HCA==mlx5_1:1", nil, "mlx5_0:1=excluded mlx5_1:1 mlx5_10:1=excluded mlx5_2:1=excluded"},
		{"NCCL_IB_HCA=^=mlx5_0,mlx5_1", nil, "mlx5_0:1=excluded mlx5_1:1=excluded mlx5_10:1=spare mlx5_2:1"},
		{"NCCL_IB_HCA=mlx5:2", nil, fmt.Sprintf(all, "excluded") + "eth0"},
		{"NCCL_IB_DISABLE=1 NCCL_SOCKET_IFNAME==lo", nil, fmt.Sprintf(all, "disabled") + "lo"},
		{"", func(t tree) { t.put("etc", "nccl.conf", "NCCL_NET=Socket") }, fmt.Sprintf(all, "disabled") + "eth0"},
		{"", func(t tree) { delete(t, "lib/libibverbs.so.1") }, fmt.Sprintf(all, "no_verbs") + "eth0"},
		{"", func(t tree) { delete(t, "dev/infiniband/uverbsmlx5_0") }, "mlx5_0:1=no_device mlx5_1:1 mlx5_10:1=spare mlx5_2:1=spare"},
	} {
		files := node()
		if c.change != nil {
			c.change(files)
		}
		expect.Equal(t, c.want, strings.Join(lists.Map(files.system(c.variables).cards(gpus), func(c results.Card) string {
			return lists.Joined("=", c.Name, c.Unused)
		}), " "))
	}
}

func TestNCCLsFilesGiveWayToTheEnvironmentAndKeepTheirSecrets(t *testing.T) {
	files := tree{}
	files.put("etc", "nccl.conf", "# site\r\nNCCL_ALGO=Tree\r\nNCCL_PROTO=LL\r\nNCCL_P2P_DISABLE=1\r\nNCCL_PLUGIN_TOKEN=hunter2\r\nOTHER=1")
	files.put("home/me", ".nccl.conf", "NCCL_ALGO=Ring")
	expect.Equal(t, map[string]string{"NCCL_ALGO": "Ring", "NCCL_PROTO": "LL"}, files.system("HOME=/home/me NCCL_P2P_DISABLE=0").configured())
}
