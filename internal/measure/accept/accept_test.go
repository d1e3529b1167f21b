package accept

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/doctor"
	"yali-bench/internal/measure/pairs"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/view"
	"yali-bench/internal/view/documents"
	"yali-bench/results"
)

func fails(code int) func(*result) {
	return func(r *result) { r.outcome = outcome{Failure: &Failure{Code: code, Text: "it broke"}} }
}

func slower(factor float64) func(*result) { return func(r *result) { slowDown(r, factor) } }

func finds(f findings.Finding) func(*result) {
	return func(r *result) { r.Report.Add(f) }
}

func TestEachFaultIsFoundByItsStepAndLeavesTheRestToGoOn(t *testing.T) {
	all, notRun := lists.UpTo(5), "unexamined []"
	for name, c := range map[string]struct {
		change func(order, int, *result)
		want   string
		soaked []int
		passed int
	}{
		"healthy": {in("none", nil), "", all, 5},
		"a link loses data": {in(doctorStep, func(r *result) {
			r.Doctor.Findings, r.Doctor.Failures = []doctor.Finding{{Severity: doctor.Error}}, []results.Failure{{Kind: results.FailedLink, Message: "lost"}}
		}, 0), "doctor link [node0000]", all[1:], 4},
		"seven GPUs": {in(doctorStep, func(r *result) { r.Machine.GPUs = r.Machine.GPUs[1:] }, 4), "doctor missing [node0004]", all[:4], 4},
		"a GPU has no rank": {in(doctorStep, func(r *result) { r.Doctor.Ranks[0].GPU = r.Doctor.Ranks[1].GPU }, 4),
			"doctor unexamined []", all[:4], 4},
		"a host is 8% slow": {in(hostsStep, slower(1.08), 4), "hosts slow [node0004]", all[:4], 4},
		"a host is slow twice": {func(o order, try int, r *result) {
			if try < attempts {
				in(hostsStep, slower(2), 4)(o, try, r)
			}
		}, "", all, 5},
		"wrong data": {in(hostsStep, fails(exit.WrongData), 4), "hosts wrong [node0004]", all[:4], 4},
		"all are slow": {in(hostsStep, slower(1.5)), "hosts below_normal [node0000], hosts below_normal [node0001], hosts below_normal [node0002], " +
			"hosts below_normal [node0003], hosts below_normal [node0004], pairs " + notRun, nil, 0},
		"none has NCCL": {in(hostsStep, fails(exit.Failure)), "hosts failed [], pairs " + notRun, nil, 0},
		"one is left":   {in(hostsStep, fails(exit.Failure), 1, 2, 3, 4), "hosts failed [node0001], hosts failed [node0002], hosts failed [node0003], hosts failed [node0004], job " + notRun, all[:1], 0},
		"a host freezes": {in(hostsStep, func(r *result) { *r = result{silent: []int{32, 33, 34, 35, 36, 37, 38, 39}, frozen: []int{4}} }, 4),
			"hosts timeout [node0004]", all[:4], 4},
		"a host goes silent with no witness": {in(hostsStep, func(r *result) { *r = result{silent: []int{32, 33, 34, 35, 36, 37, 38, 39}} }, 4),
			"hosts timeout []", all[:4], 4},
		"a link is slow": {in(pairsStep, finds(findings.Finding{Kind: findings.Slow, Between: [][]string{{"node0004"}, {"node0000", "node0001"}}})),
			"pairs slow []", all[:4], 2},
		"a rank freezes in the job":   {in(jobStep, func(r *result) { fails(exit.Timeout)(r); r.silent = []int{33} }, 4), "job timeout [node0004]", all[:4], 4},
		"the job has wrong data":      {in(jobStep, fails(exit.WrongData)), "job wrong []", all, 0},
		"the network is slow":         {in(jobStep, slower(2)), "job below_normal []", all, 0},
		"a rail is slow":              {in(railsStep, slower(2)), "rails below_normal [], rails slow []", all, 0},
		"a host stalls":               {in(soakStep, finds(findings.Finding{Kind: findings.Stall, Hosts: []string{"node0002"}})), "soak stall [node0002]", all, 4},
		"a rank fails after the soak": {in(soakStep, func(r *result) { r.Failure = &Failure{Code: exit.Failure} }), "soak failed []", all, 0},
		"a host has no GPU": {in(hostsStep, func(r *result) {
			r.Run.Environment = results.Environment{Device: "host", Ranks: []results.Rank{{Host: "node0004"}}}
		}, 4),
			"hosts different [node0004]", all[:4], 4},
		"the soak cannot start": {in(soakStep, fails(exit.Failure)), "soak failed []", all, 0},
	} {
		t.Run(name, func(t *testing.T) {
			sim := newCluster(5)
			sim.change = c.change
			r := sim.run()
			expect.Equal(t, c.want, summary(r))
			expect.Equal(t, c.soaked, sim.took[soakStep])
			expect.Equal(t, c.passed, passed(r))
			for _, f := range r.Findings {
				if t.Log(f.Message, " $ ", f.Repeat); f.Repeat == "" && !strings.Contains(f.Message, "could not run") {
					t.Errorf("no command repeats %q", f.Message)
				}
			}
		})
	}
}

func TestTheFirstLineNamesTheStepsThatCouldNotRun(t *testing.T) {
	sim := newCluster(2)
	sim.Expect, sim.change = []string{"node0000.example.org", "node0001.example.org", "spare"}, in(hostsStep, fails(exit.WrongData), 1)
	r := sim.run()
	expect.Text(t, r.Outcome(), "FAILED: 3 findings in 2 hosts (3 expected), not tested by job, rails; 0 passed")
	expect.Equal(t, []string{"node0001", "spare"}, r.Blamed())
	expect.Equal(t, exit.WrongData, exit.Code(r.Err()))
}

func TestASlowRankIsNamedAsInTheJob(t *testing.T) {
	sim := newCluster(4)
	sim.change = in(hostsStep, func(r *result) { slowDown(r, 1.08); r.Run.Environment.Ranks[1].Slow = "its copy is slow" }, 2)
	expect.Equal(t, []int{17}, sim.run().Findings[0].Ranks)
}

func TestExpectedGPUsMayBeFewerThanAHostHasButNotMore(t *testing.T) {
	for gpus, want := range map[int]string{4: "", 9: "doctor missing [node0000], hosts unexamined []"} {
		sim := newCluster(1)
		sim.ExpectGPUs = gpus
		expect.Equal(t, want, summary(sim.run()))
	}
}

func TestNoReportPassesBeforeTheLast(t *testing.T) {
	sim, saved := newCluster(3), 0
	sim.Save = func(r *findings.Report) {
		saved++
		expect.Equal(t, []any{findings.Incomplete, 0}, []any{r.Findings[0].Kind, passed(r)})
	}
	expect.Equal(t, true, sim.run().Passed())
	expect.Equal(t, 6, saved)
}

func TestRailsFollowThePlacement(t *testing.T) {
	for want, ranks := range map[string][][]int{"MOD 2": {{0, 1}, {4, 5}, {6, 7}}, "DIV 3": {{0, 4}, {2, 6}, {3, 7}}, "": {{0, 1}, {2, 3, 4}}} {
		expect.Equal(t, want, railsOf(lists.Map(ranks, func(own []int) *host { return &host{Host: Host{Ranks: own}} })).String())
	}
}

func TestSlowBlocksOfALargeJobAreNamedAndGoOn(t *testing.T) {
	sim := newCluster(35)
	sim.change = in(blocksStep, slower(2), 30)
	r := sim.run()
	expect.Equal(t, "blocks below_normal []", summary(r))
	expect.Text(t, r.Findings[0].Message, "the block from node0024 to node0034 is below normal")
	expect.Equal(t, 24, passed(r))

	sim = newCluster(35)
	sim.change = in(blocksStep, slower(2))
	r = sim.run()
	expect.Equal(t, []any{"blocks below_normal []", 0, 35}, []any{summary(r), passed(r), len(sim.took[soakStep])})
}

func page(t testing.TB, r *findings.Report) []byte {
	var html bytes.Buffer
	expect.NoError(t, view.HTML(&html, documents.Findings(r)))
	return html.Bytes()
}

func TestThePageHasTheVerdictThenCommandsThenEveryHost(t *testing.T) {
	sim := newCluster(4)
	sim.hosts[3].Name, sim.change = "<b>", in(hostsStep, fails(exit.Failure), 2)
	rest := string(page(t, sim.run()))
	for _, next := range []string{
		time.Now().UTC().Format("2006-"), `class="verdict failed"`, "node0002: --collective all_reduce,all_gather,reduce_scatter,alltoall --algo nccl,auto --sizes 128M,256M,512M",
		"<h3>node0002</h3>", "GPU-00000017-1111-2222-3333-444455556666", "580.178.04", "mlx5_7:1", "2.27.3", "<h3>&lt;b&gt;</h3>",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, next); !found {
			t.Fatalf("the page lacks %q in its place", next)
		}
	}
}

// BenchmarkAThousandHosts fails unless 1,024 hosts of 8 GPUs reach the soak within 15 minutes, by the estimates
// that progress shows and with rank 0's own time, and have a page of under 5 MB. Run it with -benchtime 1x.
func BenchmarkAThousandHosts(b *testing.B) {
	const hosts, followUps = 1024, 2 * attempts // rounds in which pairs gives suspects good partners, and measures them again
	for name, change := range map[string]func(order, int, *result){
		"healthy": in("none", nil),
		"some of each step are slow": func(o order, _ int, r *result) {
			if r.Run != nil && (o.Step != hostsStep || o.Hosts[0]%2 == 1 && o.Hosts[0] < 20) {
				slowDown(r, 2)
			}
			if o.Step == pairsStep {
				r.Report.Add(findings.Finding{Kind: pairs.TimedOut, Hosts: []string{"node1000"}})
			}
		},
		"every host is slow": in(hostsStep, slower(2)),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				sim, start := newCluster(hosts), time.Now()
				sim.change, sim.Save = change, func(r *findings.Report) { page(b, r) }
				r := sim.run()
				took, size := sim.onTime+time.Since(start), len(page(b, r))
				if sim.took[pairsStep] != nil && !r.Passed() {
					took += followUps * gpuPace.round()
				}
				b.ReportMetric(took.Minutes(), "minutes")
				b.ReportMetric(float64(size)/1e6, "MB")
				if took > 15*time.Minute || size > 5e6 || r.Passed() != (name == "healthy") {
					b.Errorf("%v and %d bytes: %s", took, size, r.Outcome())
				}
			}
		})
	}
}
