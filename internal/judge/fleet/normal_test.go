package fleet

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/normal"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/resultstest"
	"yali-bench/results"
)

// atShare returns a run on four H200 with that share of NCCL's normal speed. Each of several hosts has two cards of 400 Gbit/s.
func atShare(share float64, hosts ...string) *runs.File {
	gbs := map[int]float64{1: 348, 2: 96}[len(hosts)] * share
	run := resultstest.On(resultstest.Run(row("nccl", 1e3, 9), row("nccl", 1e9, 1.5e6/gbs), row("nccl", 2e9, 3e6/gbs)), hosts...)
	for _, host := range hosts {
		card := func(name string) results.Card {
			return results.Card{Name: name, Kind: results.InfiniBand, State: results.Active, Gbits: 400}
		}
		run.Environment.Machines = append(run.Environment.Machines, results.Machine{Host: host, Cards: []results.Card{card("a"), card("b")}})
	}
	return fileOf(run)
}

func allAt(share float64, nodes int) (files []*runs.File) {
	for i := range nodes {
		files = append(files, atShare(share, fmt.Sprint("n", i+1)))
	}
	return files
}

func TestAFleetAtHalfSpeedIsBelowNormal(t *testing.T) {
	r := Judge(allAt(0.5, 3), standard)
	wantFindings(t, r, "below_normal n1", "below_normal n2", "below_normal n3")
	expect.Text(t, r.Findings[0].Message, "n1 is below normal: nccl all_reduce reaches 174.0 GB/s", "50% of the 348.0 that is normal for 4 × NVIDIA H200")
	expect.Equal(t, exit.Regression, exit.Code(r.Err()))
	expect.Equal(t, "1.00", fmt.Sprintf("%.2f", *r.Findings[0].Change))

	off, _ := normal.Load(normal.None)
	wantFindings(t, Judge(allAt(0.5, 3), Options{Tolerance: 0.05, Reference: off}))
	wantFindings(t, Judge(append(dated(1, allAt(0.5, 3)), dated(2, allAt(1, 3))...), standard))
}

func TestOneNodeIsJudgedByWhatIsNormal(t *testing.T) {
	r := Judge(allAt(0.95, 1), standard)
	expect.Text(t, r.Outcome(), "no findings in 1 node; 1 passed, 1 not judged (1 row)")
	expect.Text(t, strings.Join(r.Facts, "\n"), "the lowest is n1, where nccl all_reduce reaches 330.6 GB/s")

	r = Judge(change(allAt(0.5, 1), model("NVIDIA H800")), standard)
	expect.Text(t, r.Outcome(), "0 passed, 1 not judged (1 node)")
	expect.Equal(t, []string{"n1: no reference for NVIDIA H800"}, r.Notes)
}

func unblamed(t *testing.T, files []*runs.File, why string) {
	t.Helper()
	r := Judge(files, standard)
	if r.Passed() || r.Blamed() != nil || r.Findings[0].Kind != findings.BelowNormal {
		t.Fatalf("got %+v", r.Findings)
	}
	expect.Text(t, r.Findings[0].Message, "no host is blamed: "+why)
}

func TestNoHostIsDrainedForAVariableOrForOneTime(t *testing.T) {
	limit := func(r *results.Run) { r.Environment.Variables = map[string]string{"NCCL_MAX_NCHANNELS": "2"} }
	unblamed(t, change(allAt(0.2, 3), limit), "NCCL_MAX_NCHANNELS=2 would explain it")
	unblamed(t, change(allAt(0.2, 3), func(r *results.Run) {
		r.Environment.Machines[0].Configured = map[string]string{"NCCL_P2P_DISABLE": "1"} // from a home that all hosts mount
	}), "NCCL_P2P_DISABLE=1")
	among := Judge(append(allAt(1, 4), change([]*runs.File{atShare(0.2, "n9")}, limit)...), standard)
	expect.Equal(t, "2 []", fmt.Sprint(len(among.Findings), among.Blamed()))
	expect.Equal(t, []string{"n9"}, Judge(change(append(allAt(1, 4), atShare(0.2, "n9")), limit), standard).Blamed())
	wantFindings(t, Judge(append(allAt(1, 3), dated(0, change(allAt(0.2, 3), limit))...), standard))
	unblamed(t, change(allAt(0.5, 1), func(r *results.Run) { r.Results, r.Results[1].SamplesUS = r.Results[:2], nil }), "that is its only time")
}

func TestNoHostIsDrainedForAnNCCLThatIsSlowEverywhere(t *testing.T) {
	fastKernels := func(r *results.Run) { r.Results = append(r.Results, row("auto", 1e9, 4300), row("auto", 2e9, 8600)) }
	unblamed(t, change(allAt(0.5, 3), fastKernels), "no run on as many hosts is normal")
	expect.Equal(t, []string{"n9"}, Judge(change(append(allAt(1, 1), atShare(0.5, "n9")), fastKernels), standard).Blamed())
}

func TestBetweenHostsBlameTakesACauseOrANormalPartner(t *testing.T) {
	unblamed(t, []*runs.File{atShare(0.3, "a", "b"), atShare(0.3, "a", "c"), atShare(0.3, "b", "c")}, "no run on as many hosts is normal")

	pair := atShare(0.3, "a", "b")
	pair.Runs[0].Environment.Machines[1].Cards[0].Gbits = 200
	wantFindings(t, Judge([]*runs.File{pair}, standard), "below_normal b")

	r := Judge([]*runs.File{atShare(0.3, "a", "b"), atShare(0.3, "a", "c"), atShare(1, "b", "c"), atShare(1, "b", "d"), atShare(1, "c", "d")}, standard)
	expect.Equal(t, []string{"a"}, r.Blamed())
	expect.Text(t, fmt.Sprint(r.Findings), "a is below normal in 2 of its 2 runs")
}

func TestAReferenceThatFitsNoNodeFails(t *testing.T) {
	text, _ := json.Marshal(change(allAt(1, 1), model("NVIDIA H800"))[0].Runs[0].Run)
	path := filepath.Join(t.TempDir(), "good.json")
	expect.NoError(t, os.WriteFile(path, text, 0o644))
	good, err := normal.Load(path)
	expect.NoError(t, err)
	expect.Error(t, Judge(allAt(1, 3), Options{Tolerance: 0.05, Reference: good}).Err(), "the GPU is NVIDIA H200", "held no node to anything")
}
