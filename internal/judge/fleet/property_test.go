package fleet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/testkit/resultstest"
	"yali-bench/results"
)

// A healthySet is the files of a fleet with nothing wrong, and those of them that are of the present.
type healthySet struct {
	hosts          []string
	files, present []*runs.File
}

// drawHealthy draws one or two models, each with at least so many nodes. All are run in one or two
// ways, on up to three days, with a file for each run or for each of its collectives or sizes.
func drawHealthy(t *rapid.T, fewest int) (set healthySet) {
	noise := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	days, samples := rapid.IntRange(1, 3).Draw(t, "days"), rapid.SampledFrom([]int{1, 3}).Draw(t, "samples")
	ways := []func(*results.Run){func(*results.Run) {}, rapid.SampledFrom([]func(*results.Run){
		pin,
		func(r *results.Run) { r.Config.Graph = 100 },
		func(r *results.Run) { r.Environment.Ranks = r.Environment.Ranks[:2] },
		func(r *results.Run) { r.Environment.Variables = map[string]string{"NCCL_ALGO": "Tree"} },
	}).Draw(t, "way")}[:rapid.IntRange(1, 2).Draw(t, "ways")]
	fileKey := rapid.SampledFrom([]func(results.Row) string{
		func(results.Row) string { return "" },
		func(r results.Row) string { return r.Collective },
		func(r results.Row) string { return fmt.Sprint(r.Bytes) },
	}).Draw(t, "files")
	for m, count := range rapid.SliceOfN(rapid.IntRange(fewest, 6), 1, 2).Draw(t, "models") {
		for range count {
			host, late := fmt.Sprintf("n%d.hall", len(set.hosts)+1), float64(noise.IntN(4))
			set.hosts = append(set.hosts, host)
			for i := range days * len(ways) {
				day, way := i/len(ways), i%len(ways)
				for part, own := range lists.GroupBy(sweep(noise, samples, float64((1+m)*(1+way))), fileKey) {
					run := resultstest.On(resultstest.Run(own...), host)
					model(fmt.Sprint("GPU ", m))(run)
					ways[way](run)
					file := dated(late+float64(day)+float64(way)/10+float64(part)/100, []*runs.File{fileOf(run)})
					if set.files = append(set.files, file...); day == days-1 {
						set.present = append(set.present, file...)
					}
				}
			}
		}
	}
	set.files = rapid.Permutation(set.files).Draw(t, "order")
	return set
}

// sweep returns two sizes of two collectives, by us and by NCCL, each within 1% of its usual time.
func sweep(noise *rand.Rand, samples int, factor float64) (rows []results.Row) {
	for i := range 8 {
		us := float64(1+i) * factor * (0.99 + noise.Float64()/50)
		row := resultstest.Row([]string{"auto", "nccl"}[i%2], 1024<<(i/2%2), slices.Repeat([]float64{us}, samples)...)
		row.Collective = []string{"all_reduce", "reduce_scatter"}[i/4]
		rows = append(rows, row)
	}
	return rows
}

func TestHealthySetsPass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := drawHealthy(t, 1)
		if r := Judge(set.files, expecting(set.hosts...)); !r.Passed() {
			t.Fatal(r.Findings)
		}
	})
}

func TestNoChangeToAHealthySetGoesUnmentionedOrBlamesAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := drawHealthy(t, 4)
		file := rapid.SampledFrom(set.present).Draw(t, "file")
		run, files := file.Runs[0], set.files
		host, at := run.Hosts()[0], rapid.IntRange(0, len(run.Results)-1).Draw(t, "row")
		drop := func(gone func(*runs.File) bool) { files = slices.DeleteFunc(files, gone) }
		slow := func(rows ...*runs.Row) {
			for _, row := range rows {
				*row.Row = *row.Scaled(3).Row
			}
		}
		// These must fail, and the rest may pass with a word.
		failing := map[string]func(){
			"wrong data":     func() { corrupt(run.Run) },
			"an early end":   func() { cut(run.Run) },
			"a crash":        func() { records(results.FailedRun)(run.Run) },
			"a bad link":     func() { records(results.FailedLink, host)(run.Run) },
			"no time":        func() { run.Results[at].TimeUS, run.Results[at].SamplesUS = 0, nil },
			"no node":        func() { drop(func(f *runs.File) bool { return f.Runs[0].Hosts()[0] == host }) },
			"a damaged file": func() { *file = *unreadable(file.Path) },
			"a stress run": func() {
				files = append(files, &runs.File{Path: host, Failures: []results.Failure{{Kind: results.FailedData}}})
			},
			"a lost GPU": func() { loseGPU(run.Run) },
			"the host":   func() { useHost(run.Run) },
			"a slow run": func() { slow(runs.Rows(run)...) },
		}
		changes := map[string]func(){
			"a slow row":    func() { slow(runs.Rows(run)[at]) },
			"a row less":    func() { run.Results = slices.Delete(run.Results, at, at+1) },
			"a row more":    func() { run.Results = append(run.Results, row("direct", 8, 1)) },
			"another model": func() { model("odd")(run.Run) },
			"a stray file":  func() { files = append(files, &runs.File{Path: host, NoResult: "it is prose"}) },
		}
		maps.Copy(changes, failing)
		if slices.ContainsFunc(set.present, func(f *runs.File) bool {
			later := f.Runs[0]
			return later.Hosts()[0] == host && later.Started.After(run.Started) && len(later.Environment.Ranks) >= len(run.Environment.Ranks)
		}) {
			delete(failing, "a lost GPU") // the present counts, in which it is back
		}
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(changes))).Draw(t, "change")
		before := Judge(files, expecting(set.hosts...))
		changes[name]()

		r := Judge(files, expecting(set.hosts...))
		if others := lists.Without(r.Blamed(), []string{host}); len(others) > 0 {
			t.Fatalf("blames %v: %v", others, r.Findings)
		}
		said := lists.Without(append(r.NotJudged(), r.Notes...), append(before.NotJudged(), before.Notes...))
		if r.Passed() && (failing[name] != nil || !strings.Contains(strings.Join(said, "\n"), host)) {
			t.Fatalf("%s on %s passes with only %q", name, host, said)
		}
	})
}

func TestBadLinksNeverBlameAHealthyHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.IntRange(6, 9).Draw(t, "hosts")
		badHost := rapid.IntRange(0, hosts).Draw(t, "bad host") // 0 is none
		side := rapid.SampledFrom([]int{0, 3}).Draw(t, "hosts on the other switch")
		links := rapid.SliceOfN(rapid.IntRange(0, hosts*hosts), 0, 2).Draw(t, "bad links")
		if side > 0 {
			links = nil
		}
		anyBad := false
		r := Judge(slowPairs(hosts, func(a, b int) bool {
			bad := a == badHost || b == badHost || a <= side && b > side || slices.Contains(links, a*hosts+b)
			anyBad = anyBad || bad
			return bad
		}), standard)
		var want []string
		if badHost > 0 {
			want = []string{fmt.Sprint("n", badHost)}
		}
		if !slices.Equal(r.Blamed(), want) || r.Passed() == anyBad {
			t.Fatalf("blames %v, want %v: %v", r.Blamed(), want, r.Findings)
		}
	})
}
