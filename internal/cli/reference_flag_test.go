package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/resultstest"
	"yali-bench/results"
)

func TestReportAndFleetSayWhatIsBelowNormal(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, us := range map[string]float64{"half.json": 9250, "usual.json": 4630} {
		both := resultstest.Run(resultstest.Row("nccl", 1<<30, us), resultstest.Row("nccl", 1<<30, us))
		both.Results[1].Placement = "in"
		text, _ := json.Marshal(both)
		expect.NoError(t, os.WriteFile(name, text, 0o644))
	}
	_, log, warning := run(t, "yali-bench report half.json --format nccl")
	expect.NoError(t, os.WriteFile("half.log", []byte(log+warning), 0o644)) // as 2>&1 saves it
	_, table, _ := run(t, "yali-bench report half.json --format csv")
	expect.NoError(t, os.WriteFile("half.csv", []byte(table), 0o644))
	const loss = "nccl all_reduce reaches 174.1 GB/s at 1 GiB, 50% of the"
	for _, c := range []struct {
		line           string
		code           int
		stdout, stderr string
	}{
		{"report usual.json", exit.OK, "Normal: nccl all_reduce reaches 347.9 GB/s", ""},
		{"report half.json", exit.OK, "Below normal: " + loss, ""},
		{"report half.log --format markdown", exit.OK, "174.1 GB/s at 1 GiB, 50%", ""},
		{"report half.json --format html", exit.OK, loss, ""},
		{"report half.json --format csv", exit.OK, "", "warning: below normal: " + loss},
		{"report half.json --format csv --reference none", exit.OK, "", ""},
		{"fleet half.json --format json", exit.Regression, `"kind": "below_normal"`, "lynx1 is below normal"},
		{"fleet half.csv", exit.Regression, "lynx1 is below normal", loss},
		{"report half.json --format json", exit.OK, `"normal": [ { "collective": "all_reduce", "verdict": "below_normal", "change": 0.99`, loss},
		{"report usual.json --format json", exit.OK, `"verdict": "ok"`, ""},
		{"fleet half.json --reference none", exit.OK, "0 passed", ""},
		{"fleet half.json --reference half.json", exit.OK, "1 passed", ""},
		{"fleet half.log --reference usual.json", exit.Regression, "normal for the good runs", loss},
		{"fleet half.json --reference absent.json", exit.Usage, "", "--reference: "},
		{"fleet half.json --reference usual.json -J usual.json", exit.Usage, "", "is also an input"},
		{"report half.json --reference usual.json -J usual.json", exit.Usage, "", "is also an input"},
	} {
		code, stdout, stderr := run(t, "yali-bench "+c.line)
		expect.Equal(t, fmt.Sprint(c.line, c.code, c.stderr == ""), fmt.Sprint(c.line, code, stderr == ""))
		expect.Text(t, strings.Join(strings.Fields(stdout), " "), c.stdout)
		expect.Text(t, stderr, c.stderr)
	}
}

func TestOurLogKeepsWhatLimitedItsRun(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, limit := range map[string]func(*results.Run){
		"no reference for a run with --max-blocks": func(r *results.Run) { r.Config.MaxBlocks = 4 },
		"no reference for a run with --beside":     func(r *results.Run) { r.Config.Beside = "gemm" },
		"no reference for a run with -u":           func(r *results.Run) { r.Config.Unalign = 1 },
		"no host is blamed: NCCL_PROTO=LL":         func(r *results.Run) { r.Environment.Variables = map[string]string{"NCCL_PROTO": "LL"} },
	} {
		slow := resultstest.Run(resultstest.Row("nccl", 1<<30, 9250), resultstest.Row("nccl", 1<<30, 9250))
		slow.Results[1].Placement = "in"
		limit(slow)
		text, _ := json.Marshal(slow)
		expect.NoError(t, os.WriteFile("slow.json", text, 0o644))
		_, log, _ := run(t, "yali-bench report slow.json --format nccl")
		expect.NoError(t, os.WriteFile("slow.log", []byte(log), 0o644))
		_, stdout, _ := run(t, "yali-bench fleet slow.log --format json")
		expect.Text(t, stdout, want)
	}
}
