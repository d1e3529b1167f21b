package results

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSamplesAreReadToTheLastBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spelt := rapid.SliceOf(rapid.StringMatching(`[1-9][0-9]{0,8}(\.[0-9]{1,9})?([eE]-?[0-3])?|0\.[0-9]{0,4}[1-9][0-9]{0,12}`)).Draw(t, "samples")
		runs, err := parse([]byte(`{"schema": 1, "complete": true, "results": [{"collective": "all_reduce", "algo": "ring", "datatype": "int8",
			"op": "sum", "placement": "in", "bytes": 8, "time_us": 2, "samples_us": [ ` + strings.Join(spelt, ",\n\t") + ` ]}]}`))
		if err != nil {
			t.Fatal(err)
		}
		got := runs[0].Results[0].SamplesUS
		if len(got) != len(spelt) {
			t.Fatalf("got %v", got)
		}
		for i, number := range spelt {
			if want, _ := strconv.ParseFloat(number, 64); got[i] != want {
				t.Fatalf("%s is read as %v", number, got[i])
			}
		}
	})
}

func TestDamagedSamplesAreRefused(t *testing.T) {
	bad := func(new, want string) refusal { return refusal{fixture(t, "schema-1.json", "2.03,", new), want} }
	wantRefusals(t, map[string]refusal{
		"two points": bad("2.0.3,", "bad JSON"),
		"a space":    bad("2. 03,", "bad JSON"),
		"infinity":   bad("inf,", "bad JSON"),
		"text":       bad(`"2.03",`, `"/results/0/samples_us/4" must be a finite number`),
		"negative":   bad("-2.03,", "one of samples_us is -2.03"),
	})
}
