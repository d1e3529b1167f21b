package pairs

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/driver/nvml"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
	"yali-bench/transport"
)

const simulatedBytes = 64 << 20

// A simulation says what comes of an attempt at a pair.
type simulation func(a, b int) outcome

func took(us float64) outcome { return outcome{Figures: []Figure{{"ring", simulatedBytes, us, us}}} }

func failed(code int) outcome {
	return outcome{Failure: &Failure{Code: code, Text: "it broke", Stuck: code == exit.Timeout}}
}

// where gives the pairs that are bad that outcome, and the others 100 µs.
func where(bad func(a, b int) bool, o outcome) simulation {
	return func(a, b int) outcome {
		if bad(a, b) {
			return o
		}
		return took(100)
	}
}

func has(ranks ...int) func(a, b int) bool {
	return func(a, b int) bool { return slices.Contains(ranks, a) || slices.Contains(ranks, b) }
}

func is(pairs ...[2]int) func(a, b int) bool {
	return func(a, b int) bool { return slices.Contains(pairs, [2]int{a, b}) }
}

// run plays a survey, and panics if a round has a rank twice.
func (sim simulation) run(c *Cluster, quick bool) (*Survey, error) {
	s := newSurvey(c, Config{Sizes: []int64{simulatedBytes}, Quick: quick, Tolerance: DefaultTolerance, Latency: true, Transport: transport.Options{Timeout: 30 * time.Second}})
	return s, s.take(func(round [][2]int, _ int) {
		busy := map[int]bool{}
		for _, p := range round {
			if busy[p[0]] || busy[p[1]] {
				panic(fmt.Sprint("a rank is twice in ", round))
			}
			busy[p[0]], busy[p[1]] = true, true
			s.record(p, sim(p[0], p[1]))
		}
	})
}

// blamed gives each finding as "kind [hosts] [ranks] who".
func blamed(s *Survey) string {
	var all []string
	for _, f := range s.Report().Findings {
		who, _, _ := strings.Cut(f.Message, ": ")
		who, _, _ = strings.Cut(who, ", in ")
		all = append(all, strings.Replace(fmt.Sprint(f.Kind, " ", f.Hosts, f.Ranks, " ", who), "[] []", fmt.Sprint(f.Between), 1))
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

func TestBlameFallsOnWhatExplainsTheBadPairs(t *testing.T) {
	slow, rails := took(400), hosts(6, 4)
	across := func(bad func(a, b int) bool) func(a, b int) bool {
		return func(a, b int) bool { return a/4 != b/4 && bad(a, b) }
	}
	for _, c := range []struct {
		name    string
		cluster *Cluster
		sim     simulation
		want    string
	}{
		{"nothing", rails, where(has(), slow), ""},
		{"within the tolerance", hosts(8, 1), where(has(2), took(120)), ""},
		{"a host", hosts(8, 1), where(has(2), slow), "slow [h2] [2] h2"},
		{"one of three", hosts(3, 1), where(has(0), slow), "slow [h0] [0] h0"},
		{"two hosts", hosts(7, 1), where(has(0, 6), slow), "slow [h0] [0] h0; slow [h6] [6] h6"},
		{"a link", hosts(8, 1), where(is([2]int{0, 7}), slow), "slow [[h0] [h7]] the link between h0 and h7"},
		{"a rail", rails, where(across(has(9)), slow), "slow [h2] [9] h2, rail 1 (rank 9)"},
		{"all rails", rails, where(across(has(8, 9, 10, 11)), slow), "slow [h2] [8 9 10 11] h2"},
		{"a link's rails", rails, where(is([2]int{0, 20}, [2]int{2, 22}), slow), "slow [[h0] [h5]] the link between h0 and h5 on rail 0, 2"},
		{"a rail of two hosts", hosts(2, 4), where(is([2]int{1, 5}), slow), "slow [[h0] [h1]] the link between h0 and h1 on rail 1, or either end"},
		{"a GPU", rails, where(func(a, b int) bool { return a/4 == b/4 && has(9)(a, b) }, slow), "slow [h2] [9] h2, rank 9"},
		{"a link in a host", hosts(1, 8), where(is([2]int{0, 7}), slow), "slow [h0] [0 7] h0, the link between rank 0 and rank 7"},
		{"a host's switch", rails, where(func(a, b int) bool { return a/4 == 1 && b/4 == 1 }, slow), "slow [h1] [4 5 6 7] h1, between its own ranks"},
		{"wrong data", hosts(1, 8), where(has(3), failed(exit.WrongData)), "wrong [h0] [3] h0, rank 3"},
		{"a dead link", hosts(8, 1), where(is([2]int{1, 6}), failed(exit.Timeout)), "timeout [[h1] [h6]] the link between h1 and h6"},
		{"a host that cannot run", hosts(8, 1), where(has(4), failed(exit.Failure)), "failed [h4] [4] h4"},
		{"rails that share a card", clusterOf(2, 2, 1, 1, 1), func(a, b int) outcome {
			return took(map[bool]float64{true: 200, false: 100}[b < 4 && a/2 != b/2])
		}, ""},
	} {
		for _, quick := range []bool{false, true} {
			s, err := c.sim.run(c.cluster, quick)
			expect.NoError(t, err)
			if got := blamed(s); got != c.want {
				t.Errorf("%s, quick %v: blames %q, want %q", c.name, quick, got, c.want)
			}
		}
	}
}

func TestTheReferenceIsTheBestCredibleLevel(t *testing.T) {
	allBut := func(pairs ...[2]int) func(a, b int) bool { return func(a, b int) bool { return !is(pairs...)(a, b) } }
	for _, c := range []struct {
		name    string
		cluster *Cluster
		sim     simulation
		want    string
	}{
		{"five hosts of eight", hosts(8, 1), where(has(0, 2, 3, 5, 7), took(150)), "[h0] [0] [h2] [2] [h3] [3] [h5] [5] [h7] [7]"},
		{"three of five", hosts(5, 1), where(has(0, 1, 4), took(400)), "[h0] [0] [h1] [1] [h4] [4]"},
		{"five GPUs of eight", hosts(1, 8), where(has(0, 1, 2, 3, 4), took(150)), "[h0] [0] [h0] [1] [h0] [2] [h0] [3] [h0] [4]"},
		{"two switches", hosts(8, 1), where(func(a, b int) bool { return a/5 != b/5 }, took(400)), "[[h0 h1 h2 h3 h4] [h5 h6 h7]]"},
		{"one lucky pair", hosts(8, 1), where(allBut([2]int{1, 2}), took(150)), ""},
		{"cards that share a PCIe switch", hosts(1, 8), where(func(a, b int) bool { return a^1 != b }, took(150)), ""},
	} {
		s, _ := c.sim.run(c.cluster, false)
		if got := who(s.Report()); got != c.want {
			t.Errorf("%s: blames %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTheQuickModeNamesJustTheSlowHosts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(4, 40).Draw(t, "hosts")
		bad := slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.IntRange(0, n-1), 0, n/4, rapid.ID).Draw(t, "bad")))
		s, _ := where(has(bad...), took(400)).run(hosts(n, 1), true)
		var got []int
		for _, f := range s.Findings() {
			got = append(got, f.Ranks...)
		}
		if slices.Sort(got); !slices.Equal(got, bad) {
			t.Fatalf("blames %v", got)
		}
	})
}

func TestTheFirstLineCountsWhatWasNotMeasured(t *testing.T) {
	s, _ := where(has(), took(0)).run(hosts(8, 1), true)
	expect.Equal(t, "Pairs passed: no findings in 8 of 28 pairs (8 ranks on 8 hosts, 2 rounds); 8 passed, 20 not judged (20 pairs)", s.Report().Outcome())
	expect.Equal(t, findings.LeftOutByFlag, s.Report().Unjudged[0].Reason)

	s, _ = where(has(), took(0)).run(hosts(2, 1), false)
	expect.Equal(t, "Pairs passed: no findings in 1 pair (2 ranks on 2 hosts, 1 round); 0 passed, 1 not judged (1 pair)", s.Report().Outcome())
}

func TestARunThatIsCutShortBlamesNoHostForATime(t *testing.T) {
	s, _ := where(has(2), took(400)).run(hosts(8, 1), false)
	r := (&Runner{survey: s, exchange: new(exchange)}).Interrupted()
	expect.Equal(t, "2 []", fmt.Sprint(len(r.Findings), r.Blamed()))
}

func TestOneFailedPairBlamesNeitherEnd(t *testing.T) {
	s := newSurvey(hosts(3, 1), Config{Sizes: []int64{simulatedBytes}})
	s.record([2]int{0, 1}, failed(exit.Timeout))
	s.record([2]int{1, 2}, took(100))
	expect.Equal(t, "timeout [[h0] [h1]] the link between h0 and h1, or either end", blamed(s))
}

func TestLatencyAndDisturbedSamplesPredictNoTimeOut(t *testing.T) {
	s, _ := simulation(func(int, int) outcome {
		return outcome{Figures: []Figure{{"ring", LatencyBytes, 9e4, 2e4}, {"ring", probeBytes, 1e5, 2.1e4}}}
	}).run(hosts(3, 1), false)
	expect.Equal(t, "", blamed(s))
	expect.Text(t, s.Report().Outcome(), "3 not judged (3 figures)")
}

func TestRoundsAreFew(t *testing.T) {
	for _, c := range []struct {
		hosts, rounds int
		quick         bool
		sim           simulation
	}{
		{64, 63, false, where(has(5), took(400))},
		{1024, quickRounds, true, where(has(), took(400))},
		{1024, quickRounds + 1, true, where(has(5, 300, 301), took(400))},
	} {
		s, _ := c.sim.run(hosts(c.hosts, 1), c.quick)
		expect.Equal(t, c.rounds, s.Rounds)
	}
}

func TestAPairThatWasOnlyDisturbedPasses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		disturbed := map[[2]int]int{}
		s, _ := simulation(func(a, b int) outcome {
			if pair := [2]int{a, b}; random.IntN(8) == 0 && disturbed[pair] < maxAttempts-1 {
				disturbed[pair]++
				return took(500)
			}
			return took(100 + 5*random.Float64())
		}).run(hosts(8, 1), false)
		expect.Equal(t, "", blamed(s))
	}
}

func TestAHostThatWasDisturbedBesideASlowOneIsMeasuredAgain(t *testing.T) {
	seen := map[[2]int]bool{}
	s, _ := simulation(func(a, b int) outcome {
		disturbed := a == 0 && !seen[[2]int{a, b}]
		seen[[2]int{a, b}] = true
		return where(func(a, b int) bool { return disturbed || has(2)(a, b) }, took(400))(a, b)
	}).run(hosts(4, 1), false)
	expect.Equal(t, "slow [h2] [2] h2", blamed(s))
}

func TestOnSharedCPUsTheFastestSampleMustBeSlowToo(t *testing.T) {
	disturbed, c := outcome{Figures: []Figure{{"ring", simulatedBytes, 180, 100}}}, hosts(8, 1)
	c.crowded = true
	for want, sim := range map[string]simulation{
		"": where(has(2), disturbed),
		// One pair is surely slow, and the host's others do not show that it is the link.
		"slow [h2] [2] h2": func(a, b int) outcome {
			if a == 2 && b == 5 {
				return took(400)
			}
			return where(has(2), disturbed)(a, b)
		},
	} {
		s, _ := sim.run(c, false)
		expect.Equal(t, want, blamed(s))
	}
	c = hosts(1, 8)
	c.crowded = true
	s, _ := where(has(2), outcome{Figures: []Figure{{"ring", simulatedBytes, 400, 100}}}).run(c, false)
	expect.Equal(t, "", blamed(s))
}

func TestOnSharedCPUsRailsThatHadTheirCardToThemselvesSetNoLevel(t *testing.T) {
	c := hosts(5, 2)
	c.crowded = true
	s, _ := simulation(func(a, b int) outcome {
		if a/2 != b/2 && (a/2+b/2)%3 == 0 {
			return took(100)
		}
		return took(215)
	}).run(c, false)
	expect.Equal(t, "", blamed(s))
}

func TestOnlyTheRailsBetweenTheSameTwoHostsKeepAbreast(t *testing.T) {
	s, _ := simulation(func(int, int) outcome { return took(100) }).run(hosts(3, 3), false)
	var rails [][]int
	for _, o := range s.orders([][2]int{{0, 3}, {1, 4}, {2, 8}, {6, 7}}, 0) {
		rails = append(rails, o.Rails)
	}
	expect.Equal(t, [][]int{{1}, {0}, nil, {4}, {3}, nil, nil, nil, nil}, rails)
}

func TestAPairIsLateOnlyIfItStaysSoOnCPUsOfItsOwn(t *testing.T) {
	for _, c := range []struct {
		lateAttempts  int
		crowded, want bool
	}{{maxAttempts, false, true}, {maxAttempts - 1, false, false}, {maxAttempts, true, false}} {
		cluster, attempts := hosts(1, 4), 0
		cluster.crowded = c.crowded
		s, _ := simulation(func(a, b int) outcome {
			us := 1.0
			if a == 0 && b == 1 && attempts < c.lateAttempts {
				us, attempts = 3, attempts+1
			}
			return outcome{Figures: append([]Figure{{"ring", LatencyBytes, us, us}}, took(100).Figures...)}
		}).run(cluster, false)
		expect.Equal(t, "", blamed(s))
		for _, p := range s.Pairs {
			if p.Late != (c.want && p.Ranks == [2]int{0, 1}) {
				t.Errorf("%+v: Late of the pair %v is %v", c, p.Ranks, p.Late)
			}
		}
	}
}

func TestARankWithWhichNothingWorksIsSparedFurtherTimeOuts(t *testing.T) {
	s, _ := where(has(2), failed(exit.Timeout)).run(hosts(16, 1), false)
	expect.Equal(t, 15*14/2+enoughPartners, len(s.Pairs))
	expect.Text(t, strings.Join(s.Report().Notes, ""), "not passed: 12 pairs")
}

func TestAnErrorOfAllPairsBlamesNobody(t *testing.T) {
	for _, code := range []int{exit.Usage, exit.Failure} {
		_, err := simulation(func(int, int) outcome { return failed(code) }).run(hosts(8, 1), false)
		expect.Equal(t, code, exit.Code(err))
	}
}

func TestAPairThatStopsEarlyIsAFindingOnlyIfItWouldTimeOut(t *testing.T) {
	for us, want := range map[float64]findings.Kind{1e6: findings.Unjudged, 3e6: TimedOut} {
		s, _ := simulation(func(int, int) outcome {
			return outcome{Figures: []Figure{{"ring", simulatedBytes / growth, us, us}}}
		}).run(hosts(2, 1), false)
		pair := s.Report().Subjects[0]
		expect.Equal(t, want, pair.Verdict)
		expect.Text(t, pair.Remark, "stopped at 4 MiB")
	}
}

func TestCardsAreHeldAgainstThoseLinkedAlike(t *testing.T) {
	// Bridges join GPUs 0 and 1, 2 and 3, and 4 and 5, whose bridge has lost half its links.
	c, links := hosts(1, 6), []int{12, 12, 6}
	for rank := range c.GPUs {
		c.GPUs[rank].PCI, c.GPUs[rank].Ports = fmt.Sprint(rank), nvml.Ports{ToGPU: map[string]int{fmt.Sprint(rank ^ 1): links[rank/2]}}
	}
	s, _ := simulation(func(a, b int) outcome {
		if a^1 == b {
			return took(1200 / float64(links[a/2]))
		}
		return took(1000)
	}).run(c, false)
	expect.Equal(t, "slow [h0] [4 5] h0, the link between rank 4 and rank 5", blamed(s))
}

func BenchmarkReportOf1024Hosts(b *testing.B) {
	for b.Loop() {
		s, _ := where(has(5), took(400)).run(hosts(1024, 1), false)
		expect.Equal(b, []string{"h5"}, s.Report().Blamed())
	}
}
