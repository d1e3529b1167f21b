package results

import (
	"fmt"
	"regexp"
	"testing"

	"yali-bench/internal/testkit/expect"
)

// split.json and split.csv are what one run of four ranks wrote, and are never edited.
func TestASplitRunOpensWhole(t *testing.T) {
	wantWhole(t, fixture(t, "split.json"))
	fromJSON, fromCSV := onlyRun(t, fixture(t, "split.json")), onlyRun(t, fixture(t, "split.csv"))
	expect.Equal(t, fromJSON.Results, fromCSV.Results)
	for _, run := range []*Run{fromJSON, fromCSV} {
		expect.Equal(t, "MOD 2 [[0 2] [1 3]] 2", fmt.Sprint(run.Config.Split, " ", run.Environment.Parts(), len(run.Environment.Parts()[0])))
	}
}

func TestTheBusBandwidthThatASplitRunLacksIsOneParts(t *testing.T) {
	bare := regexp.MustCompile(`"busbw_gbs": [\d.]+,`).ReplaceAllString(fixture(t, "split.json"), "")
	expect.Equal(t, onlyRun(t, fixture(t, "split.json")), onlyRun(t, bare))
}

func TestADamagedSplitRunIsRefused(t *testing.T) {
	wantRefusals(t, map[string]refusal{
		"a part's time": {fixture(t, "split.json", `"parts_us": [54`, `"parts_us": [-54`), "one of parts_us is -54"},
		"a rank's time": {fixture(t, "split.json", `"ranks_us": [54.188`, `"ranks_us": [null`), "one of ranks_us is missing"},
		"the rule":      {fixture(t, "split.csv", "MOD 2", "MOD two"), `line 2: the split "MOD two"`},
	})
}
