package accept

import (
	"fmt"
	"slices"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/fleet"
	"yali-bench/internal/measure/doctor"
	"yali-bench/internal/view"
	"yali-bench/results"
)

// A test is what the lead knows, and decides what to run next. It talks to the ranks only through play.
type test struct {
	Options
	play func([]order) []result

	started time.Time
	gpu     bool // some host has GPUs
	hosts   []*host
	steps   []*step
	current *step
	found   findings.Report // the findings, notes, tables and charts so far
	noted   map[string]bool
	absent  []findings.Subject
	figures view.Table

	soFar       *findings.Report // as the current step began
	soFarRepeat string           // the command of that step
	lastSaid    time.Time
}

// A host is in the test until it has a verdict.
type host struct {
	Host
	index, turn int
	verdict     findings.Kind
	leftAt      string // the step
	doubted     string // a step that it was in, and whose failure is nobody's

	machine       *results.Machine
	doctor        *doctor.Report
	cpu           string
	change, busBW *float64
}

// A team is the hosts that do a step on one communicator.
type team []*host

// A step is one of those that the job's shape calls for.
type step struct {
	name     string
	estimate time.Duration
	began    time.Time // zero until then
	took     time.Duration
	hosts    int
	scope    string // what it looked at
	rule     string // what its judge held that to
	ran      bool   // to its end
	unfit    string // why it did not begin
}

func newTest(o Options, hosts []Host, turns []int, gpu bool) *test {
	t := &test{Options: o, started: time.Now(), gpu: gpu, noted: map[string]bool{}, figures: newFigures()}
	for i, h := range hosts {
		t.hosts = append(t.hosts, &host{Host: h, index: i, turn: turns[i]})
	}
	for _, name := range stepsFor(hosts) {
		s := &step{name: name, estimate: estimate(name, hosts, gpu, o.Duration)}
		if name == hostsStep {
			s.estimate *= time.Duration(slices.Max(turns) + 1)
		}
		t.steps = append(t.steps, s)
	}
	return t
}

// run takes every step, with the hosts that have passed those before.
func (t *test) run() *findings.Report {
	t.checkExpected()
	for _, t.current = range t.steps {
		t.current.began = time.Now()
		// A step that some host has broken off is taken again without it, unless that would double a soak.
		for try := 1; t.take() && !t.current.ran && t.current.name != soakStep && try < attempts; try++ {
		}
		t.current.took = time.Since(t.current.began)
	}
	return t.report(nil)
}

// take runs the current step, and reports whether that has left out some hosts, but not all.
func (t *test) take() bool {
	s, in := t.current, t.in()
	if s.hosts, s.unfit = len(in), t.unfit(in); s.unfit != "" {
		return false
	}
	t.soFar, t.lastSaid = t.report(t.cutShort()), time.Time{}
	t.soFarRepeat = t.repeat(in, nil, "")
	t.Save(t.soFar)
	t.progress(time.Time{})
	switch s.ran = true; s.name {
	case doctorStep:
		t.examine(in)
	case hostsStep:
		t.measure(each(in), "")
	case pairsStep, soakStep:
		t.delegate(in)
	case blocksStep:
		t.measure(blocksOf(in), "")
	case jobStep:
		t.measure([]team{in}, "")
	case railsStep:
		t.measure([]team{in}, railsOf(in).String())
	}
	left := team(lists.Without(in, t.in()))
	if len(left) > 0 && s.name != soakStep {
		t.Say("left out from here on: " + findings.Few(left.names()))
	}
	return len(left) > 0 && len(left) < len(in)
}

func (t *test) in() team { return lists.Where(t.hosts, func(h *host) bool { return h.verdict == "" }) }

func each(hosts team) []team { return lists.Map(hosts, func(h *host) team { return team{h} }) }

func (m team) names() []string { return lists.Map(m, func(h *host) string { return h.Name }) }
func (m team) plain() []Host   { return lists.Map(m, func(h *host) Host { return h.Host }) }
func (m team) size() int       { return lists.Sum(m, func(h *host) int { return len(h.Ranks) }) }

// unfit says why the hosts that are left cannot take the step, if they cannot.
func (t *test) unfit(in team) string {
	step := t.current.name
	switch alone, between := step == doctorStep || step == hostsStep, step == blocksStep || step == jobStep || step == railsStep; {
	case len(in) == 0:
		return "no host is left"
	case len(in) == 1 && (between || in.size() == 1 && !alone):
		return "only " + in[0].Name + " is left"
	case len(in) > 1 && !alone && !t.gpu && !t.Launcher.OffersMPI():
		return "between hosts that takes GPUs or MPI, and the job has neither"
	case step == railsStep && railsOf(in).String() == "":
		return "it takes the same number of ranks on each host, placed in blocks or in turn"
	}
	return ""
}

func (t *test) cutShort() *findings.Finding {
	return &findings.Finding{Kind: findings.Incomplete, Step: t.current.name, Message: fmt.Sprintf(
		"The job ended during the step %s. If a rank died or stalled, standard error names it.", t.current.name)}
}

// saveWith saves the report so far, with what the last step has found until now. It changes nothing, so any goroutine may call it.
func (t *test) saveWith(draft *findings.Report) {
	r := *t.soFar
	r.Findings, r.Tables, r.Sections = slices.Clone(r.Findings), slices.Concat(r.Tables, draft.Tables), slices.Concat(r.Sections, draft.Sections)
	r.Add(lists.Map(lists.Where(draft.Findings, func(f findings.Finding) bool { return f.Kind != findings.Incomplete }), func(f findings.Finding) findings.Finding {
		f.Step, f.Repeat = soakStep, t.soFarRepeat
		return f
	})...)
	t.Save(&r)
}

// progress says now and then which step this is, and returns about how long the rest will take.
// What is running is due to end at some time, which is zero if that is unknown.
func (t *test) progress(due time.Time) (left time.Duration) {
	const every = 30 * time.Second
	at := slices.Index(t.steps, t.current)
	left = max(t.current.estimate-time.Since(t.current.began), time.Until(due), 0)
	for _, s := range t.steps[at+1:] {
		left += s.estimate
	}
	if time.Since(t.lastSaid) >= every {
		t.lastSaid = time.Now()
		t.Say(fmt.Sprintf("step %d of %d, %s, on %s; about %s left", at+1, len(t.steps), t.current.name, units.Count(t.current.hosts, "host"), roughly(left)))
	}
	return left
}

func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", max(d.Seconds(), 1))
	case d < 3*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f h", d.Hours())
}

func (t *test) checkExpected() {
	r := fleet.Absent(team(t.hosts).names(), t.Expect)
	for i := range r.Findings {
		f := &r.Findings[i]
		if f.Step = doctorStep; f.Hosts != nil {
			f.Repeat = t.Command([]Host{{f.Hosts[0], t.hosts[0].Ranks}}, doctorStep)
		}
	}
	t.found.Add(r.Findings...)
	t.found.Notes, t.absent = r.Notes, r.Subjects
}

// order has teams take the step at the same time, but for the turns of hosts that are timed alone.
func (t *test) order(teams []team, rule string) []result {
	all := make([]result, len(teams))
	for _, turn := range lists.GroupIndexes(len(teams), func(i int) int {
		if t.current.name == hostsStep {
			return teams[i][0].turn
		}
		return 0
	}) {
		for i, r := range t.play(lists.Map(lists.Pick(teams, turn), func(m team) order {
			return order{t.current.name, lists.Map(m, func(h *host) int { return h.index }), rule}
		})) {
			all[turn[i]] = r
		}
	}
	return all
}
