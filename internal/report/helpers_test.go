package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/results"
)

// row returns a checked row of four ranks.
func row(algo string, bytes int64, samples ...float64) results.Row {
	r := results.Row{
		Collective: "all_reduce", Algo: algo, Datatype: "float32", Op: "sum", Placement: "out",
		Bytes: bytes, Count: bytes / 4, Wrong: new(int64(0)), SamplesUS: samples,
	}
	stats.Summarize(&r, 4)
	return r
}

func runOf(rows ...results.Row) *results.Run {
	run := &results.Run{
		Schema: results.Schema, Complete: true, Tool: results.Tool{Name: "yali-bench", Version: "1.0.0"}, Results: rows,
		Config:      results.Config{Timing: "throughput", Average: "max"},
		Environment: results.Environment{Device: "cuda", Sharing: "distinct", Hosts: 1, Driver: "580.65"},
	}
	for rank := range 4 {
		run.Environment.Ranks = append(run.Environment.Ranks, results.Rank{Rank: rank, Host: "lynx1", GPU: "NVIDIA H200"})
	}
	return run
}

func wantEqual(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.2000q", part, text)
		}
	}
}

// rowsOf takes algorithms with labels, such as "ring [old]".
func rowsOf(rows []results.Row) []*runs.Row {
	all := runs.Single(runOf(rows...)).Rows
	for _, r := range all {
		r.Algo, r.Label = runs.CutLabel(r.Algo)
	}
	return all
}
