package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/resultstest"
	"yali-bench/results"
)

var standard = Options{Tolerance: 0.05}

// fileOf names the file after the run's hosts.
func fileOf(run *results.Run) *runs.File {
	return fileAt("runs/"+strings.Join((&runs.Run{Run: run}).Hosts(), "_")+".json", run)
}

func fileAt(path string, run *results.Run) *runs.File {
	return &runs.File{Path: path, Runs: []*runs.Run{{Run: run, Source: path}}}
}

func unreadable(path string) *runs.File {
	return &runs.File{Path: path, Err: errors.New(path + ": line 3: damaged")}
}

// on returns a run that peaks at 150 GB/s over the factor.
func on(factor float64, hosts ...string) *results.Run {
	return resultstest.On(resultstest.Run(row("ring", 1e3, 2*factor), row("ring", 1e6, 10*factor), row("copy", 1e6, 5)), hosts...)
}

// row has three samples.
func row(algo string, bytes int64, us float64) results.Row {
	return resultstest.Row(algo, bytes, us*0.999, us, us*1.001)
}

// change applies something to the runs of the files at some indexes, or of all.
func change(files []*runs.File, how func(*results.Run), at ...int) []*runs.File {
	for i, f := range files {
		if at == nil || slices.Contains(at, i) {
			how(f.Runs[0].Run)
		}
	}
	return files
}

// dated starts the runs so many days into 2026, and moves them to a folder of that day.
func dated(day float64, files []*runs.File) []*runs.File {
	for _, f := range files {
		f.Path = fmt.Sprint("day", day, "/", f.Path)
		f.Runs[0].Source, f.Runs[0].Started = f.Path, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(day*24*float64(time.Hour)))
	}
	return files
}

func expecting(hosts ...string) Options { return Options{Tolerance: 0.05, Expect: hosts} }

func loseGPU(r *results.Run) { r.Environment.Ranks = r.Environment.Ranks[:len(r.Environment.Ranks)-1] }
func pin(r *results.Run)     { r.Environment.Via = "pinned" }
func corrupt(r *results.Run) { r.Results[0].Wrong = new(int64(7)) }
func cut(r *results.Run)     { r.Complete = false }

func useHost(r *results.Run) {
	r.Environment.Device, r.Environment.Sharing = "host", "host"
	model("")(r)
}

func model(gpu string) func(*results.Run) {
	return func(r *results.Run) {
		for i := range r.Environment.Ranks {
			r.Environment.Ranks[i].GPU = gpu
		}
	}
}

func records(kind string, hosts ...string) func(*results.Run) {
	return func(r *results.Run) { r.Failures = []results.Failure{{Kind: kind, Message: "bang", Hosts: hosts}} }
}

func withNCCL(us float64) func(*results.Run) {
	return func(r *results.Run) { r.Results = append(r.Results, row("nccl", 1e3, us), row("nccl", 1e6, 5*us)) }
}

// fleetOf returns n1, n2 and so on, each slower by its factor.
func fleetOf(factors ...float64) (files []*runs.File) {
	for i, factor := range factors {
		files = append(files, fileOf(on(factor, fmt.Sprint("n", i+1))))
	}
	return files
}

// pairsOf returns a run for each two of so many hosts.
func pairsOf(hosts int, factor func(a, b int) float64) (files []*runs.File) {
	for a := 1; a <= hosts; a++ {
		for b := a + 1; b <= hosts; b++ {
			files = append(files, fileOf(on(factor(a, b), fmt.Sprint("n", a), fmt.Sprint("n", b))))
		}
	}
	return files
}

// wantFindings takes each as its kind and hosts.
func wantFindings(t *testing.T, r *findings.Report, want ...string) {
	t.Helper()
	var got []string
	for _, f := range r.Findings {
		text := strings.Join(append([]string{string(f.Kind)}, f.Hosts...), " ")
		if f.Between != nil {
			text += fmt.Sprint(" between ", f.Between)
		}
		got = append(got, text)
	}
	if !slices.Equal(want, got) {
		t.Errorf("finds %q, want %q: %v", got, want, r.Findings)
	}
}

func notes(r *findings.Report) string { return strings.Join(r.Notes, "\n") }

func TestSlowNodesComeWorstFirstWithHowMuch(t *testing.T) {
	files := fleetOf(1, 1, 1.1, 0.999, 2, 1, 1.04, 1)
	files[0].Runs[0].Results[0].TimeUS *= 1.5
	r := Judge(files, standard)
	wantFindings(t, r, "slow n5", "slow n1", "slow n3")
	expect.Text(t, r.Findings[1].Message, "n1 is 50.0% slower", "1000 B", "1 of 2 rows")
	expect.Equal(t, []any{1.0, "runs/n5.json"}, []any{*r.Findings[0].Change, r.Findings[0].Source})
}

func TestANodeWithinAWideSpreadPassesWithANote(t *testing.T) {
	r := Judge(fleetOf(0.9, 0.95, 1, 1.03, 1.12), standard)
	wantFindings(t, r)
	expect.Text(t, notes(r), "n5: over the tolerance")
}

func TestTheReferenceIsTheBestCredibleLevel(t *testing.T) {
	for _, c := range []struct {
		factors []float64
		slow    string
	}{
		{[]float64{1, 1.004, 0.998, 3, 3.01, 3, 2.99, 3}, "n4 n5 n6 n7 n8"},
		{[]float64{1, 1.004, 1.1, 1.101, 1.1, 1.102, 1.099, 1.1}, "n3 n4 n5 n6 n7 n8"},
		{[]float64{1, 1.004, 0.998, 1.2, 1.5, 2, 3, 5}, "n4 n5 n6 n7 n8"},
		{[]float64{1, 1.01, 1.5, 2, 3, 4, 5, 6}, "n3 n4 n5 n6 n7 n8"},
		{[]float64{0.8, 1, 1.003, 3, 3, 3, 3, 3}, "n4 n5 n6 n7 n8"},
		{[]float64{0.5, 1, 1, 1.01, 1, 1, 0.99, 1}, ""},
		{[]float64{0.6, 0.8, 1, 1.01, 1, 1, 0.99, 1}, ""},
		{[]float64{0.97, 0.97, 1, 1.01, 1, 1, 1.02, 1}, ""},
		{append(slices.Repeat([]float64{1}, 60), 0.9, 0.9), ""},
	} {
		expect.Equal(t, c.slow, strings.Join(slices.Sorted(slices.Values(Judge(fleetOf(c.factors...), standard).Blamed())), " "))
	}
	expect.Text(t, notes(Judge(fleetOf(2, 2, 2, 1), standard)), "n4: far faster")
}

func TestEarlierRunsConfirmALoneFastNode(t *testing.T) {
	after := func(before ...float64) *findings.Report {
		return Judge(append(dated(0, fleetOf(before...)), dated(1, fleetOf(1, 2, 2, 2))...), standard)
	}
	wantFindings(t, after(1, 1, 1, 1), "slow n2", "slow n3", "slow n4")
	wantFindings(t, after(1, 2, 2, 2))
	expect.Text(t, notes(Judge(append(dated(0, fleetOf(1, 1, 1)), dated(1, fleetOf(2, 2, 2))...), standard)), "n1, n2, n3: slower than in an earlier run")
}

func TestAFloorHoldsNCCLAndThePresent(t *testing.T) {
	floor := Options{Tolerance: 0.05, MinBusBW: 100}
	wantFindings(t, Judge(change(fleetOf(1, 1), withNCCL(20)), floor), "floor n1", "floor n2")
	wantFindings(t, Judge(append(dated(0, fleetOf(1, 2)), dated(1, fleetOf(2, 1))...), floor), "floor n1")
}

func TestNCCLsRowsAreComparedAndMustBeThere(t *testing.T) {
	wantFindings(t, Judge(change(change(fleetOf(1, 1, 1, 1), withNCCL(4), 0, 1, 2), withNCCL(9), 3), standard), "slow n4")
	wantFindings(t, Judge(change(fleetOf(1, 1, 1, 1), withNCCL(4), 0, 1, 2), standard), "incomplete n4")
	wantFindings(t, Judge(change(fleetOf(1, 1, 1, 1, 1), withNCCL(4), 0, 1), standard), "incomplete n3", "incomplete n4", "incomplete n5")
	wantFindings(t, Judge(change(fleetOf(1, 1), withNCCL(4), 0), standard), "incomplete n2")
	before := dated(0, change(fleetOf(1, 1, 1), withNCCL(4)))
	wantFindings(t, Judge(append(before, dated(1, change(fleetOf(1, 1, 1), withNCCL(4), 0, 1))...), standard), "incomplete n3")

	r := Judge(change(fleetOf(1, 1, 1, 1), withNCCL(4), 0), standard)
	expect.Text(t, r.Outcome(), "passed", "2 not judged (2 rows)")
}

func TestAFloorHoldsEveryNodeHoweverFew(t *testing.T) {
	wantFindings(t, Judge(fleetOf(1, 2), Options{Tolerance: 0.05, MinBusBW: 100}), "floor n2")
	wantFindings(t, Judge(fleetOf(2, 2, 2), Options{Tolerance: 0.05, MinBusBW: 100}), "floor n1", "floor n2", "floor n3")
}

func TestTooFewNodesAreSaidNotToBeJudged(t *testing.T) {
	r := Judge(fleetOf(1, 2), standard)
	wantFindings(t, r)
	expect.Text(t, r.Outcome()+notes(r)+fmt.Sprint(r.NotJudged()), "2 not judged", "too few", "n2: slower than the one other node")
}

func TestNoBadFileHidesAnother(t *testing.T) {
	files := fleetOf(1, 1, 1, 1.2, 1, 1, 1)
	files[0].Runs[0].Results[1].Wrong = new(int64(7))
	files[1].Runs[0].Complete = false
	files[2].Runs[0].Results = files[2].Runs[0].Results[:1]
	r := Judge(append(files, unreadable("runs/n8.json")), expecting(strings.Fields("n1 n2 n3 n4 n5 n6 n7 n8 n9")...))
	wantFindings(t, r, "wrong n1", "unreadable", "incomplete n2", "incomplete n3", "missing n8", "missing n9", "slow n4")
	expect.Equal(t, exit.WrongData, exit.Code(r.Err()))
}

func TestWhatDiffersIsSaidBesideItsNode(t *testing.T) {
	files := fleetOf(1, 1, 1, 1, 3, 1)
	for _, f := range files {
		f.Runs[0].Environment.Link, f.Runs[0].Labels = "NVLink", map[string]string{"serial": f.Path}
	}
	slow := &files[4].Runs[0].Environment
	slow.Variables, slow.Ranks[2].Slow = map[string]string{"NCCL_P2P_DISABLE": "1"}, "its copy is 40% slower"
	files[5].Runs[0].Environment.Driver = "550.54"
	r := Judge(files, standard)
	wantFindings(t, r, "slow n5")
	expect.Text(t, r.Findings[0].Message, "NCCL_P2P_DISABLE is 1 where 5 others have unset", "rank 2 on n5: its copy is 40% slower")
	expect.Equal(t, []int{2}, r.Findings[0].Ranks)
	expect.Equal(t, []string{"n1, n2, n3, n4, n5, n6: no reference for a run without NCCL", "n6: the driver is 550.54 where 5 others have 580.65"}, r.Notes)
}

func TestOtherHardwareIsJudgedApart(t *testing.T) {
	files := fleetOf(1, 1, 1, 1, 1, 2, 2, 2.4, 9)
	for i, gpu := range []string{"A100", "A100", "A100", "T4"} {
		for rank := range 4 {
			files[5+i].Runs[0].Environment.Ranks[rank].GPU = gpu
		}
	}
	r := Judge(files, standard)
	wantFindings(t, r, "slow n8")
	expect.Text(t, notes(r)+fmt.Sprint(r.NotJudged()), "3 nodes with A100", "n9: hardware of another model")
}

func TestASettingThatEachNodeVariesMakesSeveralTests(t *testing.T) {
	files := slices.Concat(fleetOf(1, 1, 1), fleetOf(5, 5.5, 5))
	for i, f := range files {
		f.Runs[0].Environment.Variables = map[string]string{"NCCL_ALGO": []string{"Ring", "Tree"}[i/3]}
	}
	r := Judge(files, standard)
	wantFindings(t, r, "slow n2")
	expect.Text(t, r.Findings[0].Message, "n2 is 10.0% slower", "[NCCL_ALGO=Tree]")
}

func TestCollectivesAndRootsAreNotBlended(t *testing.T) {
	files := fleetOf(1, 1, 1)
	for i, f := range files {
		for root, us := range []float64{10, 30 + 6*float64(i/2)} {
			row := row("ring", 1e6, us)
			row.Collective, row.Op, row.Root = "broadcast", "none", new(root)
			f.Runs[0].Results = append(f.Runs[0].Results, row)
		}
	}
	expect.Equal(t, []string{"ring broadcast float32 root 1 out 1000000 B"}, Judge(files, standard).Findings[0].Rows)
}

func TestARowThatCannotBeCheckedDrawsNoNote(t *testing.T) {
	files := fleetOf(1, 1, 1)
	for i, placement := range []string{"in", "out"} {
		row := &files[i].Runs[0].Results[0]
		row.Collective, row.Op, row.Placement, row.Wrong = "sendrecv", "none", placement, nil
	}
	expect.Equal(t, []string{"n1, n2, n3: no reference for a run without NCCL", "n2: some rows' data was not checked"}, Judge(files, standard).Notes)
}

func TestHavingLessThanAPeerIsAFindingHoweverManyDo(t *testing.T) {
	narrow := func(r *results.Run) { r.Environment.Link = "NVLink x12" }
	share := func(r *results.Run) { r.Environment.Sharing = "time-sliced" }
	fresh := func() []*runs.File {
		return change(fleetOf(1, 1, 1, 1), func(r *results.Run) { r.Environment.Link = "NVLink x18" })
	}
	for _, lose := range []func(*results.Run){loseGPU, pin, useHost, narrow, share} {
		wantFindings(t, Judge(change(fresh(), lose, 1), standard), "different n2")
		wantFindings(t, Judge(change(fresh(), lose, 0, 1, 3), standard), "different n1", "different n2", "different n4")
		for _, later := range []float64{0.1, 1} {
			wantFindings(t, Judge(append(dated(0, fresh()), dated(later, change(fresh(), lose, 0, 1, 3))...), standard), "different n1", "different n2", "different n4")
			wantFindings(t, Judge(append(dated(0, change(fresh(), lose, 1)), dated(later, fresh())...), standard))
		}
	}
	wantFindings(t, Judge(append(dated(0, fleetOf(1, 1)), dated(1, change(fleetOf(1, 1), useHost))...), standard), "different n1", "different n2")
}

func TestALogThatNamesAGPUTwiceHasFewer(t *testing.T) {
	files := change(fleetOf(1, 1, 1), func(r *results.Run) {
		r.Environment.Sharing = ""
		for i := range r.Environment.Ranks {
			r.Environment.Ranks[i].PCI, r.Environment.Ranks[i].Ordinal = fmt.Sprint("bus", i), new(i)
		}
	})
	ranks := files[2].Runs[0].Environment.Ranks
	ranks[3].PCI, ranks[3].Ordinal = ranks[0].PCI, ranks[0].Ordinal
	wantFindings(t, Judge(files, standard), "different n3")
}

func TestAWorseSetupThatEveryNodeWasAlsoRunInIsATestOfItsOwn(t *testing.T) {
	for _, vary := range []func(*results.Run){loseGPU, pin, useHost} {
		both := func(factors ...float64) []*runs.File {
			return append(dated(0, fleetOf(1, 1, 1, 1)), dated(0.1, change(fleetOf(factors...), vary))...)
		}
		wantFindings(t, Judge(both(3, 3, 3, 3), standard))
		wantFindings(t, Judge(both(3, 4, 3, 3), standard), "slow n2")
		wantFindings(t, Judge(both(3, 3, 3), standard), "incomplete n4")
		wantFindings(t, Judge(change(both(3, 3, 3, 3), func(r *results.Run) { r.Environment.Ranks = r.Environment.Ranks[:2] }, 2), standard), "different n3")
	}
}

func TestFallingBackToTheHostIsFoundInEitherOfTwoTests(t *testing.T) {
	for _, vary := range []func(*results.Run){pin, func(r *results.Run) { r.Config.Graph = 100 }} {
		for _, at := range []int{0, 4} {
			both := append(dated(0, fleetOf(1, 1, 1, 1)), dated(0.1, change(fleetOf(2, 2, 2, 2), vary))...)
			wantFindings(t, Judge(change(both, useHost, at), standard), "different n1")
		}
	}
}

func TestANodeIsAsGoodAsItsNewestRun(t *testing.T) {
	nights := func(driver string, all ...[]*runs.File) (files []*runs.File) {
		for day, night := range slices.Backward(all) {
			files = append(files, change(dated(float64(day), night), func(r *results.Run) {
				r.Environment.Driver, r.Labels = strings.Repeat(driver, day+1), map[string]string{"night": fmt.Sprint(day)}
			})...)
		}
		return files
	}
	for _, driver := range []string{"", "5"} {
		wantFindings(t, Judge(nights(driver, fleetOf(1, 1, 1), fleetOf(1, 1, 1), fleetOf(1, 9, 1)), standard), "slow n2")
		r := Judge(nights(driver, fleetOf(1, 9, 1), fleetOf(1, 9, 1), fleetOf(1, 1, 1)), standard)
		wantFindings(t, r)
		expect.Text(t, notes(r), "n2: slow in 2 rows of day1/runs/n2.json, but not in its newest run")
	}
	r := Judge(append(fleetOf(1, 1, 1), fileAt("again.log", on(2, "n2"))), standard)
	wantFindings(t, r, "slow n2")
	expect.Text(t, notes(r), "n2: runs with no date")
}

func TestAShorterRunLacksOnlyWhatTheOthersMeasuredAgain(t *testing.T) {
	shorten := func(r *results.Run) { r.Results = r.Results[:1] }
	wantFindings(t, Judge(append(dated(0, fleetOf(1, 1, 1)), dated(1, change(fleetOf(1), shorten))...), standard))
	wantFindings(t, Judge(append(dated(0, fleetOf(1, 1, 1)), dated(1, change(fleetOf(1, 1, 1), shorten, 0))...), standard), "incomplete n1")
}

func TestANewNodeNeedNotHaveATestThatWasGivenUp(t *testing.T) {
	graphs := func(r *results.Run) { r.Config.Graph = 100 }
	wantFindings(t, Judge(append(dated(0, change(fleetOf(1, 1, 1), graphs)), dated(30, fleetOf(1, 1, 1, 1))...), standard))
}

func TestARunOnOtherGPUsOfTheNodeReplacesNothing(t *testing.T) {
	at := func(bus string) func(*results.Run) {
		return func(r *results.Run) {
			for i := range r.Environment.Ranks {
				r.Environment.Ranks[i].PCI = fmt.Sprint(bus, i)
			}
		}
	}
	wantFindings(t, Judge(append(dated(0, change(fleetOf(1, 2, 1), at("a"))), dated(1, change(fleetOf(1, 1, 1), at("b")))...), standard), "slow n2")
}

func TestAnOldFailureStillFailsButOnlyWrongDataStillBlames(t *testing.T) {
	gated := func(r *results.Run) { r.Gate = []byte(`{"passed": false}`) }
	hung := func(r *results.Run) { r.Complete, r.Results = false, nil }
	for _, c := range []struct {
		spoil     func(*results.Run)
		now, then string
	}{
		{corrupt, "wrong n2", "wrong n2"},
		{records(results.FailedData), "wrong n2", "wrong n2"},
		{records(results.FailedRun), "failed n2", "failed"},
		{records(results.FailedLink, "n2"), "link n2", "link"},
		{gated, "failed n2", "failed"},
		{cut, "incomplete n2", "incomplete"},
		{hung, "incomplete n2", "incomplete"},
	} {
		for at, want := range map[int]string{1: c.then, 4: c.now} {
			wantFindings(t, Judge(change(append(dated(0, fleetOf(1, 1, 1)), dated(1, fleetOf(1, 1, 1))...), c.spoil, at), standard), want)
		}
	}
}

func TestANodeFarOlderThanACredibleFewIsStale(t *testing.T) {
	on := func(days ...float64) *findings.Report {
		files := fleetOf(slices.Repeat([]float64{1}, len(days))...)
		for i, day := range days {
			dated(day, files[i:i+1])
		}
		return Judge(files, standard)
	}
	wantFindings(t, on(0, 3, 7, 10))
	wantFindings(t, on(0, 0, 0, 90))
	wantFindings(t, on(90, 0, 90, 90), "stale n2")
	wantFindings(t, on(0, 0, 0, 90, 90), "stale n1", "stale n2", "stale n3")

	gather := func(r *results.Run) { r.Results[0].Collective, r.Results[1].Collective = "gather", "gather" }
	others := change(fleetOf(1, 1, 1), gather)
	wantFindings(t, Judge(slices.Concat(dated(90, fleetOf(1, 1, 1)), dated(0, others[:1]), dated(90, others[1:])), standard), "stale n1")
}

func TestOneSlowTimeNeedsBacking(t *testing.T) {
	const twin, neighbour, far = 31, 32, 50
	slowAt := func(samples int, rows ...int) (files []*runs.File) {
		s := resultstest.NewSimulator("normal", 0.005, 1, 1)
		for n := range 8 {
			run := s.Run(samples, func(row int) float64 {
				return map[bool]float64{true: 1.15, false: 1}[n == 2 && slices.Contains(rows, row)]
			})
			files = append(files, fileOf(resultstest.On(run, fmt.Sprint("n", n+1))))
		}
		return files
	}
	for _, rows := range [][]int{{30}, {30, far}} {
		r := Judge(slowAt(1, rows...), standard)
		wantFindings(t, r)
		expect.Text(t, notes(r), "n3: "+units.Count(len(rows), "slow time")+" that nothing else bears out")
	}
	wantFindings(t, Judge(slowAt(5, 30), standard), "slow n3")
	wantFindings(t, Judge(slowAt(1, 30, twin), standard), "slow n3")
	wantFindings(t, Judge(slowAt(1, 30, neighbour), standard), "slow n3")
	wantFindings(t, Judge(append(dated(0, slowAt(1, 30)), dated(1, slowAt(1, 30))...), standard), "slow n3")

	wantFindings(t, Judge(slowAt(1, 2, 4), standard))
	wantFindings(t, Judge(slowAt(1, 2, 4, 6), standard), "slow n3")
	wantFindings(t, Judge(slowAt(1, 30, neighbour), Options{Tolerance: 0.1}))

	scattered := slowAt(5, 30)
	samples := scattered[2].Runs[0].Results[30].SamplesUS
	samples[0], samples[1] = samples[0]/1.15, samples[1]/1.15
	wantFindings(t, Judge(scattered, standard))

	only := func(r *results.Run) { r.Results, r.Results[0].SamplesUS = r.Results[:1], nil }
	wantFindings(t, Judge(change(fleetOf(1, 9, 1), only), standard), "slow")
}

func TestAPassSaysWhatPassed(t *testing.T) {
	files := fleetOf(slices.Repeat([]float64{1}, 21)...)
	dated(2, files[:1])
	dated(0, files[1:])
	r := Judge(change(files, model("T4"), 4), standard)
	expect.Equal(t, []string{
		"Passed: n[1-4], n[6-21]; 4 × NVIDIA H200, driver 580.65; run on 2026-01-01 to 2026-01-03.",
		"Whole and right, but not compared: n5; 4 × T4, driver 580.65; run on 2026-01-01.",
	}, r.Facts)
}
