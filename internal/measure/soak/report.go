package soak

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/view"
	"yali-bench/ranks"
	"yali-bench/results"
)

var errUnfinished = errors.New("it was still running when this was written")

// draft returns the report of a soak that goes on, or nil if the last draft is still good.
func (j *journal) draft() *findings.Report {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.unsaved {
		return nil
	}
	j.unsaved = false
	return j.report(errUnfinished)
}

// end returns the last report. Of an unfinished round it has the stalls, but not the calls.
func (j *journal) end(cause error) *findings.Report {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.judge(nil, j.lastOwn, false)
	return j.report(cause)
}

func (j *journal) name() string {
	if j.algo == "" {
		return "the calls"
	}
	return fmt.Sprintf("%s %s of %s", j.algo+lists.If(j.chosen != "", " ("+j.chosen+")"), j.Title, units.Exact(j.Size()))
}

func (j *journal) where() string {
	hosts := lists.Distinct(j.hosts)
	return units.Count(len(j.ranks), "rank") + " of " + cmp.Or(lists.If(len(hosts) == 1, hosts[0]), units.Count(len(hosts), "host"))
}

func (j *journal) elapsed() time.Duration {
	if j.start == 0 {
		return 0
	}
	return j.last - j.start
}

// worstUS counts a stall as a call's, also where it fell between two.
func (j *journal) worstUS() float64 {
	if len(j.stalls.found) == 0 {
		return j.times.worst
	}
	return max(j.times.worst, 1e6*j.stalls.found[0].Seconds)
}

func (j *journal) tail() string {
	at := func(share float64) string { return units.Figure(j.times.quantile(share)) }
	return fmt.Sprintf("median %s µs, 99%% %s, 99.9%% %s, worst %s", at(0.5), at(0.99), at(0.999), units.Figure(j.worstUS()))
}

func (j *journal) report(cause error) *findings.Report {
	r := &findings.Report{
		Command: "soak", Noun: "row", Tolerance: j.tolerance, Notes: slices.Clone(j.notes),
		Scope: fmt.Sprintf("%v on %s", j.elapsed().Round(time.Second/10), j.where()),
		Rule: fmt.Sprintf("A delay of over %v is a stall, and calls that stay over %.4g%% slower than at the start have drifted.",
			j.maxStall, 100*j.tolerance),
	}
	stalls := j.stallsSoFar()
	r.Add(slices.Concat(j.wrongData(), j.broken(), stalls, j.drifted(r), j.unfinished(cause))...)
	row := findings.Subject{Name: j.name(), Verdict: findings.OK, Hosts: lists.Distinct(j.hosts)}
	if !r.Passed() {
		row.Verdict = r.Findings[0].Kind
	}
	if j.times.count > 0 {
		row.Change, row.BusBW = j.drift.change(), j.BusBW(collective.AlgBW(j.Size(), j.times.quantile(0.5)), len(j.ranks))
		j.addFigures(r, row, stalls)
	}
	r.Subjects = []findings.Subject{row}
	r.Close(nil, j.hosts)
	return r
}

// stallsSoFar has those that still lack evidence too, and one that has not ended. The longest come first.
func (j *journal) stallsSoFar() []findings.Finding {
	found := slices.Concat(j.stalls.found, lists.Map(j.stalls.open, j.explain))
	if at, delay := j.waiting(); delay > 0 {
		found = append(found, j.explain(&stall{span: at, delay: delay, unended: true}))
	}
	slices.SortStableFunc(found, func(a, b findings.Finding) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return found
}

// wrongData blames only a host that ran alone, since a collective carries wrong data to healthy ones.
func (j *journal) wrongData() []findings.Finding {
	ranks := slices.Sorted(maps.Keys(j.wrong))
	if len(ranks) == 0 {
		return nil
	}
	return []findings.Finding{{Kind: findings.Wrong, Hosts: j.loneHost(), Message: fmt.Sprintf("%s had %s", j.who(ranks), j.wrong[ranks[0]])}}
}

// loneHost is empty if several hosts take part.
func (j *journal) loneHost() []string {
	if hosts := lists.Distinct(j.hosts); len(hosts) == 1 {
		return hosts
	}
	return nil
}

func (j *journal) broken() []findings.Finding {
	found := lists.Map(j.failures, func(f results.Failure) findings.Finding {
		return findings.Finding{Kind: findings.BadLink, Hosts: f.Hosts, Message: "the calls went round a link between GPUs that loses data: " + f.Message}
	})
	if more := j.stalls.count - len(j.stalls.found); more > 0 {
		found = append(found, findings.Finding{
			Kind: findings.Failed, Hosts: slices.Sorted(maps.Keys(j.stalls.dropped)),
			Message: fmt.Sprintf("there were %d stalls, of which only the %d longest are listed", j.stalls.count, mostStalls),
		})
	}
	return found
}

func (j *journal) drifted(r *findings.Report) []findings.Finding {
	if j.drift == nil {
		return nil
	}
	d, change := j.drift, j.drift.change()
	if change == nil {
		r.Unjudged = append(r.Unjudged, findings.Omission{Noun: "drift", Count: 1, Reason: findings.TooFew,
			Message: fmt.Sprintf("a drift takes over %v to tell", 2*heldFor*d.width)})
	}
	if change == nil || *change <= j.tolerance {
		return nil
	}
	if !j.gpu && (1+*change)/d.wander() <= 1+j.tolerance {
		r.Note("the calls were %s slower for a while, which is no drift: the host's speed leapt or came back by a factor of %.1f", findings.Percent(*change), d.wander())
		return nil
	}
	return []findings.Finding{{Kind: findings.Slow, Change: change, Message: fmt.Sprintf("%s: the calls had drifted, and stayed %s slower than at the start for %v or more: %s µs after %s%s%s",
		timeOfDay(j.start+d.slowest.from).Format(dated), findings.Percent(*change), heldFor*d.width, units.Figure(d.slowest.medianUS), units.Figure(d.firstUS),
		lists.Prefixed("; ", j.heat()), lists.Prefixed("; counters: ", findings.Few(lists.Map(j.totals.moved(), hostChange.String))))}}
}

func (j *journal) heat() string {
	rank, celsius := j.totals.hottest()
	return lists.If(celsius[1] > 0, fmt.Sprintf("the hottest GPU, that of %s, went from %d to %d °C", j.who([]int{rank}), celsius[0], celsius[1]))
}

// unfinished passes only a soak that has run its course, or that wrong data has ended.
func (j *journal) unfinished(cause error) []findings.Finding {
	if cause == nil && j.stopped {
		return nil
	}
	f := findings.Finding{Kind: findings.Incomplete}
	if exit.Code(cause) == exit.WrongData {
		f.Kind = findings.Wrong
	}
	problem, _ := exit.Explain(cmp.Or(cause, errUnfinished))
	if late, ok := errors.AsType[*ranks.TimeoutError](cause); ok && !late.Died && j.slept > late.Limit/2 {
		problem += fmt.Sprintf("; but %s stood still itself, as when a job is suspended", j.who([]int{0}))
	} else if ok {
		f.Ranks = lists.Map(late.Missing, func(m ranks.Member) int { return m.Rank })
		// A rank that froze counts against its host, as for a moment. A kill does not, and between hosts a dead link reads the same.
		if len(f.Ranks) > 0 && !late.Died && j.start > 0 {
			f.Hosts = j.loneHost()
		}
	}
	f.Message = fmt.Sprintf("the soak has %v of its %v: %s", j.elapsed().Round(time.Second/10), j.duration, problem)
	return []findings.Finding{f}
}

func (j *journal) addFigures(r *findings.Report, row findings.Subject, stalls []findings.Finding) {
	figure := func(us float64) view.Cell { return view.Figure(&us) }
	column := func(title, name string) view.Column { return view.Column{Title: title, Name: name} }
	worst := j.worstUS()
	if len(stalls) > 0 {
		worst = max(worst, 1e6*stalls[0].Seconds)
	}
	figures := view.Table{Title: "The time of a call", Name: "figures", Columns: []view.Column{
		{Name: "algo"}, {Name: "collective"}, {Name: "bytes"}, {Name: "device"}, {Name: "started"}, {Name: "seconds"}, column("calls", "calls"),
		column("median µs", "median_us"), column("99%", "p99_us"), column("99.9%", "p999_us"), column("worst", "worst_us"),
		column("busbw GB/s", "busbw_gbs"), column("drift", "drift"),
	}}
	device := map[bool]string{true: "cuda", false: "host"}[j.gpu]
	figures.Add(false, view.Words(j.algo), view.Words(j.Name), view.Size(j.Size()), view.Words(device), view.Cell{Value: timeOfDay(j.start)},
		figure(j.elapsed().Seconds()), view.Count(int(j.calls)), figure(j.times.quantile(0.5)), figure(j.times.quantile(0.99)),
		figure(j.times.quantile(0.999)), figure(worst), view.Figure(row.BusBW), view.Change(row.Change))

	r.Facts = append(r.Facts, fmt.Sprintf("%s on %s: every call was checked, and calls took %.0f%% of the time.",
		j.name(), map[bool]string{true: "GPUs", false: "host memory"}[j.gpu], 100*j.inCalls.Seconds()/j.elapsed().Seconds()))
	if heat := j.heat(); heat != "" {
		r.Note("%s", heat)
	}
	if j.lapCalls > 1 {
		r.Note("calls this short are timed %d at once, so the tail is of their means", j.lapCalls)
	}
	counters := view.Table{Title: "Counters that rose", Name: "counters", Columns: []view.Column{
		{Title: "host", Name: "host", Left: true}, {Title: "device", Name: "device", Left: true}, {Title: "counter", Name: "counter", Left: true},
		column("by", "by"), {Title: "unit", Name: "unit", Left: true},
	}}
	for _, c := range j.totals.moved() {
		counters.Add(false, view.Words(c.host), view.Words(c.Device), view.Words(c.Counter), view.Count(int(c.To)), view.Words(c.Unit))
	}
	r.Tables = append([]view.Table{figures, counters}, j.overTime(stalls)...)
	Draw(r)
}
