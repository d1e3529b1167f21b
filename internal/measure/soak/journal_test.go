package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/measure/health"
	"yali-bench/internal/testkit/expect"
	"yali-bench/ranks"
)

const ms = time.Millisecond

// A story plays made rounds to a journal: of hosts a, b, c and d, with two ranks each.
type story struct {
	*journal
	call    time.Duration // a batch is one call, and its check takes as long
	changes map[int]reading
	due     int // the reading that the next notes have
	said    []string
}

func newStory(duration time.Duration) *story {
	s := &story{call: 20 * ms, journal: &journal{duration: duration, maxStall: MaxStall, hosts: strings.Split("aabbccdd", ""), ranks: lists.UpTo(8)}}
	s.describe(setup{Case: bench.Case{Shape: collective.Shape{Collective: collective.AllReduce, Bytes: 1 << 20, Ranks: 8}}, algo: "nccl", gpu: true, lapCalls: 1, tolerance: 0.1})
	s.last = time.Hour // ahead of the clock, so that no leg is overdue
	for range warmRounds + 2 {
		s.round(calling, 0, nil)
	}
	return s
}

// round lengthens one leg, and lets edit change the notes, given the delay's span.
func (s *story) round(longer activity, by time.Duration, edit func(notes []note, at span)) (at span) {
	notes := make([]note, len(s.ranks))
	for _, a := range []activity{trading, calling, checking} {
		l := leg{span: span{s.last, s.last + s.call}, activity: a}
		if a == longer {
			at, l.To = span{l.From, l.From + by}, l.To+by
		}
		if a == calling {
			notes[5].Laps = [][]float64{{float64(l.length().Microseconds())}}
		}
		s.legs, s.last = append(s.legs, l), l.To
	}
	next := s.orders()
	for rank := 0; s.due > 0 && rank < len(notes); rank++ {
		r := s.changes[rank]
		r.Number, r.Addresses = s.due, []string{s.hosts[rank] + ".net"}
		notes[rank].Readings = []reading{r}
		delete(s.changes, rank)
	}
	if s.due = next.Read; edit != nil {
		edit(notes, at)
	}
	lines, _ := s.hear(notes)
	s.said = append(s.said, lines...)
	return at
}

func (s *story) rest(d time.Duration) {
	for until := s.last + d; s.last < until; {
		s.round(calling, 0, nil)
	}
}

func (s *story) finish() *findings.Report {
	s.rest(time.Second)
	s.stop()
	return s.end(nil)
}

func blamed(r *findings.Report) string {
	return strings.Join(lists.Map(r.Findings, func(f findings.Finding) string { return fmt.Sprint(f.Kind, f.Hosts, f.Ranks, f.Between) }), " ")
}

// still has ranks stand still for a share of the delay.
func still(share float64, ranks ...int) func([]note, span) {
	return func(notes []note, at span) {
		for _, rank := range ranks {
			notes[rank].Still = []span{{at.From, at.From + time.Duration(share*float64(at.length()))}}
		}
	}
}

func TestAStallInAnyLegIsToldOnceWithItsTimeAndLength(t *testing.T) {
	for a := range activities {
		s := newStory(time.Minute)
		at := s.round(a, 200*ms, nil)
		s.rest(300 * ms)
		if told := lists.Where(s.said, func(line string) bool { return strings.HasPrefix(line, "stall: ") }); len(told) != 1 {
			t.Errorf("in leg %d, it has said %q", a, s.said)
		}
		r := s.finish()
		if f := r.Findings; blamed(r) != "stall[] [] []" || f[0].Seconds != 0.2 || f[0].At.Sub(timeOfDay(at.From)).Abs() > 10*ms {
			t.Errorf("in leg %d: %+v", a, f)
		}
		if worst := r.Tables[0].Lines[0].Cells[10].Value.(float64); worst < 200_000 {
			t.Errorf("in leg %d, the worst call took %v µs", a, worst)
		}
	}
}

func TestOurOwnPausesAreNoStallsAndHideNone(t *testing.T) {
	working := func(notes []note, _ span) { notes[3].Own, notes[3].Chores = 100*ms, 200*ms }
	for name, c := range map[string]struct {
		longer activity
		by     time.Duration
		edit   func([]note, span)
		want   string
	}{
		"a delay that passes":   {calling, 99 * ms, nil, ""},
		"a check twice as long": {checking, 119 * ms, nil, ""},
		"output or garbage":     {calling, 300 * ms, working, ""},
		"a stall beside those":  {calling, 500 * ms, working, "stall[] [] []"},
		"a freeze within those": {trading, 300 * ms, func(n []note, at span) { working(n, at); still(0.6, 3)(n, at) }, "stall[b] [3] []"},
	} {
		s := newStory(time.Minute)
		s.round(c.longer, c.by, c.edit)
		if got := blamed(s.finish()); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyEvidenceBlames(t *testing.T) {
	flap := reading{Changes: []health.Change{{Device: "mlx5_0:1", Counter: "link_downed", Unit: health.Errors, From: 3, To: 4}}}
	resent := reading{Changes: []health.Change{{Device: "mlx5_0:1", Counter: "packet_seq_err", Unit: health.Errors, To: 9}}}
	silent := func(host string) reading { return reading{Unanswered: []string{host + ".net"}} }
	for name, c := range map[string]struct {
		edit          func([]note, span)
		changes       map[int]reading
		want, message string
	}{
		"a frozen rank":        {still(1, 3), nil, "[b] [3] []", "rank 3 (b) stood still"},
		"rank 0's host":        {still(0.9, 0, 1), nil, "[a] [0 1] []", ""},
		"a short hitch":        {still(0.4, 3), nil, "[] [] []", "cannot be told"},
		"a suspended job":      {func(n []note, at span) { still(0.7, lists.UpTo(8)...)(n, at); still(1, 2)(n, at) }, nil, "[] [] []", "all ranks"},
		"a link that flaps":    {nil, map[int]reading{4: flap, 0: resent, 2: silent("a")}, "[c] [] []", "c mlx5_0:1 link_downed +1"},
		"both ends of a cable": {nil, map[int]reading{4: flap, 2: flap}, "[] [] [[b] [c]]", ""},
		"a switch":             {nil, map[int]reading{0: flap, 2: flap, 4: flap}, "[] [] []", "switch"},
		"a sender who retries": {nil, map[int]reading{0: resent}, "[] [] []", "a mlx5_0:1 packet_seq_err +9"},
		"one silent link":      {nil, map[int]reading{2: silent("c"), 4: silent("b")}, "[] [] [[b] [c]]", ""},
		"a silent host":        {nil, map[int]reading{2: silent("c"), 4: silent("d")}, "[c] [] []", ""},
		"two silent links":     {nil, map[int]reading{0: silent("b"), 4: silent("d")}, "[] [] []", "a and b, c and d"},
		"a silent stranger":    {nil, map[int]reading{0: silent("launcher")}, "[] [] []", "cannot be told"},
	} {
		s := newStory(time.Minute)
		s.round(calling, 200*ms, c.edit)
		s.changes = c.changes
		s.rest(time.Second)
		s.round(calling, 150*ms, nil) // which none of that explains
		if r := s.finish(); blamed(r) != "stall"+c.want+" stall[] [] []" || !strings.Contains(r.Findings[0].Message, c.message) {
			t.Errorf("%s: %+v, want %s", name, r.Findings, c.want)
		}
	}
}

func TestADriftIsALastingSlowdown(t *testing.T) {
	for name, c := range map[string]struct {
		slower func(share float64) float64
		found  bool
	}{
		"none":           {func(float64) float64 { return 0 }, false},
		"a slight one":   {func(x float64) float64 { return 0.1 * x }, false},
		"a steady one":   {func(x float64) float64 { return 0.2 * x }, true},
		"one that heals": {func(x float64) float64 { return 0.3 * math.Sin(math.Pi*x*x) }, true},
		"a speed-up":     {func(x float64) float64 { return -0.3 * x }, false},
		"a bad moment":   {func(x float64) float64 { return max(0, 1-30*math.Abs(x-0.5)) }, false},
	} {
		s := newStory(time.Minute)
		for s.elapsed() < time.Minute {
			s.call = time.Duration(float64(20*ms) * (1 + c.slower(s.elapsed().Minutes())))
			s.round(calling, 0, func(n []note, _ span) { n[2].Readings = []reading{{Celsius: 40 + int(s.elapsed()/time.Second/2)}} })
		}
		r := s.finish()
		if blamed(r) != lists.If(c.found, "slow[] [] []") || r.Unjudged != nil || c.found && !strings.Contains(r.Findings[0].Message, "rank 2 (b), went from 40 to 70 °C") {
			t.Errorf("%s: %+v, and %v is not judged", name, r.Findings, r.Unjudged)
		}
	}
}

// driftsOnTheHost judges calls whose µs are given for each quarter of a second.
func driftsOnTheHost(duration time.Duration, us func(at time.Duration) float64) bool {
	j := &journal{duration: duration, hosts: []string{"a"}, ranks: []int{0}}
	j.describe(setup{tolerance: hostTolerance})
	for at := time.Duration(0); at < duration; at += 250 * ms {
		j.drift.add(at, []float64{us(at)})
	}
	j.drift.close()
	return j.drifted(new(findings.Report)) != nil
}

func TestAHostThatWandersHasNotDriftedAndOneThatHeatsHas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noisy := func(us float64) float64 { return us * (0.85 + 0.3*random.Float64()) }
	for _, duration := range []time.Duration{30 * time.Second, 10 * time.Minute} {
		for _, stay := range []time.Duration{time.Second, 10 * time.Second, time.Minute, 5 * time.Minute} {
			for range 50 {
				var level float64
				var until time.Duration
				if driftsOnTheHost(duration, func(at time.Duration) float64 {
					if at >= until {
						level, until = []float64{60, 96, 240}[random.IntN(3)], at+time.Duration(random.ExpFloat64()*float64(stay))
					}
					return noisy(level)
				}) {
					t.Errorf("in %v, levels that last about %v are a drift", duration, stay)
				}
			}
		}
		for name, slower := range map[string]func(share float64) float64{
			"a steady rise":       func(x float64) float64 { return 0.7 * x },
			"one that levels off": func(x float64) float64 { return 0.9 * (1 - math.Exp(-3*x)) },
			"a collapse":          func(x float64) float64 { return 9 * math.Round(x) },
		} {
			if !driftsOnTheHost(duration, func(at time.Duration) float64 { return noisy(60 * (1 + slower(float64(at)/float64(duration)))) }) {
				t.Errorf("in %v, %s is no drift", duration, name)
			}
		}
	}
}

func TestDelaysThatKeepComingAreToldMeanwhile(t *testing.T) {
	s := newStory(time.Hour)
	for s.elapsed() < 3*longestChain {
		s.round(calling, 200*ms, still(1, 7))
	}
	if s.stalls.count < 2 || len(s.stalls.still[7]) > int(2*longestChain/(200*ms)) {
		t.Errorf("%d stalls were told, and %d spans are kept", s.stalls.count, len(s.stalls.still[7]))
	}
}

func TestOnlyASoakThatRanItsCoursePasses(t *testing.T) {
	s := newStory(time.Minute)
	if r := s.draft(); blamed(r) != "incomplete[] [] []" || s.draft() != nil {
		t.Errorf("a draft has %+v", r.Findings)
	}
	s.round(calling, 200*ms, still(1, 7))
	if r := s.end(&ranks.TimeoutError{Missing: []ranks.Member{{Rank: 3, Host: "b"}}, Died: true}); blamed(r) != "stall[d] [7] [] incomplete[] [3] []" {
		t.Errorf("after a death: %+v", r.Findings)
	}
	s.round(calling, 0, func(n []note, _ span) { n[5].Wrong = "wrong data" })
	if r := s.end(nil); s.orders().Batches != 0 || !strings.HasPrefix(blamed(r), "wrong[] [] [] ") {
		t.Errorf("after wrong data: %+v", r.Findings)
	}
}

func TestALostRankBlamesItsHostOnlyWhereNothingElseExplainsIt(t *testing.T) {
	for name, c := range map[string]struct {
		hosts string
		died  bool
		slept time.Duration
		want  string
	}{
		"frozen on a lone host":   {"bbbbbbbb", false, time.Second, "[b] [3]"},
		"killed":                  {"bbbbbbbb", true, 0, "[] [3]"},
		"frozen, or cut off":      {"aabbccdd", false, 0, "[] [3]"},
		"a job that is suspended": {"bbbbbbbb", false, time.Minute, "[] []"},
	} {
		s := newStory(time.Hour)
		s.hosts = strings.Split(c.hosts, "")
		s.leave([]span{{s.last, s.last + c.slept}})
		r := s.end(&ranks.TimeoutError{Limit: time.Minute, Missing: []ranks.Member{{Rank: 3, Host: "b"}}, Died: c.died})
		if got := blamed(r); got != "incomplete"+c.want+" []" {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAJournalStopsGrowingAndLosesNoBlame(t *testing.T) {
	s := newStory(time.Hour)
	s.round(calling, 150*ms, still(1, 2))
	heapAfter := func(stalls int) uint64 {
		for range stalls {
			s.rest(200 * ms)
			s.round(calling, 200*ms, still(1, 7))
			s.said = nil
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if full, later := heapAfter(mostStalls+10), heapAfter(mostStalls); later > full+32<<10 {
		t.Errorf("the heap grew from %d to %d bytes", full, later)
	}
	r := s.finish()
	if got := slices.Sorted(slices.Values(r.Blamed())); len(r.Findings) != mostStalls+1 || !slices.Equal(got, []string{"b", "d"}) {
		t.Errorf("%d findings blame %v", len(r.Findings), got)
	}
}

func TestQuantilesAreWithinAThousandth(t *testing.T) {
	h := new(histogram)
	for us := range 10_000 {
		h.add(float64(us + 1))
	}
	for _, share := range []float64{0.5, 0.99, 0.999, 1} {
		if got := h.quantile(share); math.Abs(got/(share*10_000)-1) > binWidth {
			t.Errorf("the quantile %v is %v", share, got)
		}
	}
}

func TestAReportIsDrawnAgainAfterJSON(t *testing.T) {
	r, copied := newStory(time.Minute).finish(), new(findings.Report)
	want, err := r.Sections[0].Charts[1].HTML()
	expect.NoError(t, err)
	r.Sections = nil
	text, err := json.Marshal(r)
	expect.NoError(t, errors.Join(err, json.Unmarshal(text, copied)))
	Draw(copied)
	if got, _ := copied.Sections[0].Charts[1].HTML(); got != want || !copied.Passed() {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheSlowestRankKeepsTheTime(t *testing.T) {
	s := newStory(time.Minute)
	for _, slowest := range []int{6, 2} {
		s.round(calling, 0, func(n []note, _ span) { n[0].Calling, n[slowest].Calling, n[7].Calling = ms, 9*ms, 3*ms })
		if got := s.orders().Keeper; got != slowest {
			t.Errorf("rank %d keeps it, want %d", got, slowest)
		}
	}
}
