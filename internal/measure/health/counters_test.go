package health

import (
	"testing"
	"testing/fstest"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/ranks"
)

func TestAMeterTellsWhichCountersMovedAndWhichOfThoseAreALostLink(t *testing.T) {
	const port, eth = rdmaDevices + "mlx5_0/ports/1/", interfaces + "eth0/"
	files := fstest.MapFS{}
	set := func(pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			files[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1] + "\n")}
		}
	}
	set(port+"link_layer", "InfiniBand", port+"state", "4: ACTIVE", port+"counters/link_downed", "2", port+"counters/symbol_error", "70",
		port+"counters/port_rcv_errors", "5", port+"hw_counters/packet_seq_err", "N/A", eth+"operstate", "up", eth+"carrier_changes", "1")
	m := madeSystem(files, func(string) (string, bool) { return "", false }).newMeter(nil, true)
	before := m.Read()
	set(port+"state", "1: DOWN", port+"counters/link_downed", "3", port+"counters/symbol_error", "4", // which was reset
		port+"hw_counters/packet_seq_err", "9", eth+"carrier_changes", "3")
	changes := Changes(before, m.Read())
	lost := []string{"mlx5_0:1 went down", "mlx5_0:1 link_downed +1", "eth0 carrier_changes +2"}
	expect.Equal(t, lost, lists.Map(lists.Where(changes, Change.LostLink), Change.String))
	expect.Equal(t, []string{"mlx5_0:1 symbol_error +4"}, lists.Without(lists.Map(changes, Change.String), lost))
}

func TestAMeterTellsWhichOfNVMLsCountersRose(t *testing.T) {
	mockgpu.Install(t, "NVLINKS=4", "ERRORS=5")
	mpitest.Run(t, 1, func(t *testing.T, _ ranks.Comm) {
		const gpu = "GPU 0000:a1:00.0 "
		m := NewMeter([]string{"0000:a1:00.0"}, false)
		before := m.Read()
		expect.Equal(t, []string{gpu + "PCIe replays +5", gpu + "time throttled by heat +5000 ms", gpu + "NVLink 3 CRC errors +5"},
			lists.Map(Changes(before, m.Read()), Change.String))
		expect.Equal(t, []string{"state", "PCIe replays", "time throttled by heat", "NVLink 0 CRC errors", "NVLink 1 CRC errors", "NVLink 2 CRC errors", "NVLink 3 CRC errors"},
			lists.Map(before, func(c counter) string { return c.name }))
	})
}
