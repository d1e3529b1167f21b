package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/findings"
	"yali-bench/internal/runs"
	"yali-bench/internal/units"
)

// drift is the kind of a slowdown that no step explains.
const drift findings.Kind = "drift"

// An event is the steps that rows took together, or the drift of a timeline's rows.
type event struct {
	*timeline
	at      int     // the first night at the new level
	steps   []*step // the greatest first, but before those the ones that fail
	isDrift bool
}

func (s *step) fails() bool { return s.blamed && !s.retired }

func worstFirst(a, b *step) int {
	if a.fails() != b.fails() {
		return map[bool]int{true: -1, false: 1}[a.fails()]
	}
	return cmp.Compare(math.Abs(b.after-b.before), math.Abs(a.after-a.before))
}

// events returns the timeline's, in order.
func (t *timeline) events() (all []*event) {
	var steps, drifts []*step
	for _, s := range t.series {
		steps = append(steps, s.steps...)
	}
	for _, oneWay := range units.GroupBy(steps, func(s *step) bool { return s.after > s.before }) {
		all = append(all, t.together(oneWay)...)
	}
	for _, e := range all {
		e.takeDrifts()
	}
	for _, s := range t.series {
		if s.drift != nil {
			drifts = append(drifts, s.drift)
		}
	}
	if slices.SortStableFunc(drifts, worstFirst); drifts != nil {
		all = append(all, &event{t, drifts[0].night(), drifts, true})
	}
	slices.SortStableFunc(all, func(a, b *event) int { return a.at - b.at })
	return all
}

// together gathers steps around the nights on which most were found. A step joins the
// first such night that it may really lie on.
func (t *timeline) together(steps []*step) (all []*event) {
	votes := units.GroupBy(steps, (*step).night)
	slices.SortStableFunc(votes, func(a, b []*step) int { return len(b) - len(a) })
	taken := map[*step]bool{}
	for _, same := range votes {
		if !slices.ContainsFunc(same, func(s *step) bool { return !taken[s] }) {
			continue
		}
		e, rows := &event{timeline: t, at: same[0].night()}, map[*series]bool{}
		for _, s := range slices.Concat(same, steps) {
			if !taken[s] && !rows[s.series] && s.mayBeAt(e.at) {
				e.steps, taken[s], rows[s.series] = append(e.steps, s), true, true
			}
		}
		slices.SortStableFunc(e.steps, worstFirst)
		all = append(all, e)
	}
	return all
}

// takeDrifts blames an event that fails for a row's drift too, if its step is a third of that.
func (e *event) takeDrifts() {
	for _, s := range e.steps {
		if e.steps[0].fails() && s.drift != nil && s.repaired == nil && 3*s.change() >= s.drift.change() {
			s.blamed, s.drift = true, nil
		}
	}
}

// mayBeAt allows for one odd run beside the step, and for the nights that lack the row.
func (s *step) mayBeAt(night int) bool {
	return s.nights[s.earliest-1] <= night && night <= s.nights[s.latest]+1
}

// tell makes findings of the events that fail, and notes of the latest others.
func tell(r *findings.Report, events []*event) {
	const mostNotes = 10
	var found []findings.Finding
	var notes []string
	for _, e := range events {
		if e.steps[0].fails() {
			found = append(found, e.finding())
		} else if !e.steps[0].repairs() { // the other step's note tells of it
			notes = append(notes, e.sentence(e.steps, e.whyPassed()))
		}
	}
	if r.Add(found...); len(notes) > mostNotes {
		r.Note("%s more came before these; the page and JSON have them all", units.Count(len(notes)-mostNotes, "step"))
	}
	for _, note := range notes[max(len(notes)-mostNotes, 0):] {
		r.Note("%s", note)
	}
}

func (e *event) finding() findings.Finding {
	failing := slices.DeleteFunc(slices.Clone(e.steps), func(s *step) bool { return !s.fails() })
	f := e.nights[e.at].finding(findings.Slow, "")
	f.Change, f.Differences, f.Message = new(failing[0].change()), e.differences(), e.sentence(failing, "")
	f.Rows = units.DistinctOf(failing, func(s *step) string { return e.describe(s.series) })
	if e.isDrift {
		f.Kind = drift
	}
	if f.Hosts = e.culprits(f.Hosts); len(e.steps) == 1 && !e.isDrift {
		if s := failing[0]; s.earliest < s.latest {
			f.Message += fmt.Sprintf("; noise leaves the step anywhere from %s to %s", e.nights[s.nights[s.earliest]].name, e.nights[s.nights[s.latest]].name)
		}
	}
	return f
}

// sentence says when some of the event's steps were taken, how large the first is, and what else changed.
func (e *event) sentence(steps []*step, whyPassed string) string {
	worst, way := steps[0], "slower"
	if worst.after < worst.before {
		way = "faster"
	}
	row, size := e.describe(worst.series), fmt.Sprintf("%s %s (%s to %s µs)", findings.Percent(worst.change()), way, units.Figure(math.Exp(worst.before)), units.Figure(math.Exp(worst.after)))
	text := fmt.Sprintf("%s: %s became %s", e.nights[e.at], row, size)
	if e.isDrift {
		text = fmt.Sprintf("%s: %s drifted past the tolerance, and is now %s than at %s", e.nights[e.at], row, size, e.nights[e.before()].name)
	}
	if len(steps) > 1 {
		text += ", along with " + units.Count(len(steps)-1, "more row")
	}
	changed := e.differences()
	if changed == nil && steps[0].fails() {
		changed = []string{"nothing that the runs record has changed"}
	}
	return units.Joined("; ", text, whyPassed, findings.Few(changed))
}

// whyPassed says why an event fails nothing.
func (e *event) whyPassed() string {
	switch worst := e.steps[0]; {
	case worst.after < worst.before:
		return ""
	case worst.repaired != nil:
		return "repaired in " + e.nights[worst.nights[worst.repaired.from]].String()
	case worst.retired:
		return "no longer measured"
	case worst.slow:
		return "not the cause by itself"
	}
	return "within the tolerance or the noise of the best level"
}

// before returns the night to hold the event's against: the one before a step, or the
// last before a drift.
func (e *event) before() int {
	if s := e.steps[0]; e.isDrift {
		return s.nights[s.levels[s.best].to-1]
	}
	return e.at - 1
}

// differences lists what changed in the set-up and the environment.
func (e *event) differences() (changed []string) {
	both := []*runs.Run{e.nights[e.before()].first(), e.nights[e.at].first()}
	for _, t := range e.traits {
		if t.Rule >= runs.Place && t.Differs(both) {
			changed = append(changed, fmt.Sprintf("%s went from %s to %s", t.Title, abridged(t.Value(both[0])), abridged(t.Value(both[1]))))
		}
	}
	return changed
}

// abridged shortens a trait that has a value for each of many hosts.
func abridged(value string) string {
	if parts := strings.Split(value, "+"); len(parts) > 4 {
		return fmt.Sprintf("%s+… (%d)", parts[0], len(parts))
	}
	return value
}

// culprits returns the hosts that came with the event, or else the only one, as far as
// every run has had them since.
func (e *event) culprits(only []string) []string {
	old := e.nights[e.before()].first().Hosts()
	hosts := slices.DeleteFunc(e.nights[e.at].first().Hosts(), func(host string) bool { return old == nil || slices.Contains(old, host) })
	if len(hosts) == 0 {
		hosts = only
	}
	for _, n := range e.nights[e.at:] {
		there := n.first().Hosts()
		hosts = slices.DeleteFunc(hosts, func(host string) bool { return !slices.Contains(there, host) })
	}
	return hosts
}
