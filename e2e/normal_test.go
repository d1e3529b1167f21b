package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
)

func TestASweepRecordsItsCardsAndKeepsItsExitCodeBelowNormal(t *testing.T) {
	t.Parallel()
	root, flags := t.TempDir(), "--device host --algo ring --sizes 1M -n 2 --samples 3 -J "+resultFile
	port := filepath.Join(root, "sys/class/infiniband/mlx5_0/ports/1")
	expect.NoError(t, os.MkdirAll(port, 0o755))
	for name, text := range map[string]string{"state": "4: ACTIVE", "rate": "200 Gb/sec (4X HDR)", "link_layer": "InfiniBand"} {
		expect.NoError(t, os.WriteFile(filepath.Join(port, name), []byte(text), 0o644))
	}
	first := start(t, mpitest.Default(t).Command(2, command(t, flags)...), faults("sysfs="+root))
	first.expect(exit.OK)
	expect.Text(t, first.log("stdout"), "no reference for the host device")
	good := first.result()
	expect.Equal(t, 200.0, good.Environment.Machines[0].Cards[0].Gbits)

	for i := range good.Results {
		good.Results[i].BusBW = new(1e6)
	}
	text, _ := json.Marshal(good)
	path := filepath.Join(root, "good.json")
	expect.NoError(t, os.WriteFile(path, text, 0o644))
	second := start(t, mpitest.Default(t).Command(2, command(t, flags+" --reference "+path)...))
	second.expect(exit.OK)
	expect.Text(t, second.log("stdout"), "Below normal:", "ring all_reduce reaches")
}
