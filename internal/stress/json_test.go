package stress

import (
	"encoding/json"
	"strings"
	"testing"

	"yali-bench/internal/exit"
)

func TestJSONTellsAPassAndAFailure(t *testing.T) {
	type result struct {
		Schema, Ranks, Calls, Seed int
		Passed                     bool
		Device                     string
		CallsByAlgo                map[string]int `json:"calls_by_algo"`
		Failure                    *struct {
			Message, Repeat string
			ExitCode        int `json:"exit_code"`
		}
	}
	run := func(fault string, code int) (r result) {
		stdout := command(t, stressCommand(t, "--device host --calls 200 --seed 7 -e 9k --algo ring --format json 2>/dev/null"), fault, code)
		if err := json.Unmarshal([]byte(stdout), &r); err != nil || r.Schema != 1 || r.Ranks != 2 || r.Seed != 7 || r.Device != "host" {
			t.Fatalf("%v in:\n%s", err, stdout)
		}
		return r
	}
	if r := run("", exit.OK); !r.Passed || r.Failure != nil || r.Calls < 200 || r.CallsByAlgo["ring"] != r.Calls || len(r.CallsByAlgo) != 3 {
		t.Errorf("a pass gave %+v", r)
	}
	r := run("flip-bit@1", exit.WrongData)
	if f := r.Failure; r.Passed || f == nil || f.ExitCode != exit.WrongData || !strings.Contains(f.Message, "wrong data") || !strings.Contains(f.Repeat, "--seed 7") {
		t.Errorf("wrong data gave %+v, %+v", r, f)
	}
}
