package results

import (
	"fmt"
	"testing"

	"yali-bench/internal/testkit/expect"
)

func TestEachRunOfALogHasTheVariablesThatNCCLToldOf(t *testing.T) {
	told := func(name, value string) string {
		return "lynx1:7100:7133 [0] NCCL INFO " + name + " set by environment to " + value + "\r\n"
	}
	plain := fixture(t, "nccl-2025.log")
	limited := told("NCCL_MAX_NCHANNELS", "2.") + edit(t, plain,
		"#       size", told("NCCL_COMM_ID", "10.0.0.1:99")+told("NCCL_NET_PLUGIN", "https://me:hunter2@x")+"#       size",
		"    13.07", told("NCCL_ALGO", "^Ring")+"    13.07")
	var got []any
	for _, run := range mustParse(t, plain+limited+plain) {
		got = append(got, run.Environment.Variables, len(run.Results))
	}
	expect.Equal(t, "[map[] 8 map[NCCL_ALGO:^Ring NCCL_MAX_NCHANNELS:2 NCCL_NET_PLUGIN:(withheld)] 8 map[] 8]", fmt.Sprint(got))
}

func TestOfNCCLTestsJSONOnlyTheVariablesThatTuneNCCLAreKept(t *testing.T) {
	run := onlyRun(t, fixture(t, "nccl.json", `"env":[`, `"env":["NCCL_PROTO=LL","NCCL_DEBUG=INFO","NCCL_API_TOKEN=hunter2","UCX_TLS=rc",`))
	expect.Equal(t, map[string]string{"NCCL_PROTO": "LL"}, run.Environment.Variables)
}
