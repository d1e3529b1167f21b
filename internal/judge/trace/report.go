package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
)

const command = "trace"

// Late is the kind of finding for a rank that the others keep waiting for.
const Late findings.Kind = "late"

// DefaultTolerance is the lateness that passes, as a fraction of a step. Healthy GPUs differ by a percent or two.
const DefaultTolerance = 0.025

// Judge reads a job's traces or logs, and the folders of them. It fails if they have no calls, or are of several jobs.
func Judge(paths []string, tolerance float64) (*findings.Report, error) {
	j, err := read(paths)
	if err != nil {
		return nil, err
	} else if j.ranks == nil {
		return nil, j.nothingRead()
	}
	r := &findings.Report{Command: command, Noun: "rank", Scope: units.Count(len(j.ranks), "rank"), Tolerance: tolerance}
	j.accountForFiles(r)
	totals, late := tally(j.ranks), j.latenesses(tolerance)
	if j.ranks[0].timed {
		j.describeTime(r, totals)
	}
	r.Facts = append(r.Facts, describeHeaviest(totals))
	j.judgeRanks(r, late)
	r.Tables = slices.Concat(ranksTables(j.ranks, late), callsTables(totals))
	for _, note := range slices.Concat(j.lacks(totals), j.notes) {
		r.Note("%s", note)
	}
	r.Close(nil, lists.Map(j.ranks, func(own *rank) string { return own.host }))
	return r, nil
}

func (j *job) accountForFiles(r *findings.Report) {
	for _, f := range j.files {
		switch {
		case f.skipped():
			r.Unjudged = append(r.Unjudged, findings.Omission{Noun: "file", Count: 1, Source: f.path, Reason: findings.NoResult, Message: f.String()})
		case errors.Is(f.err, errNoCollectives) || f.err != nil && f.ranks != nil:
			r.Add(findings.Finding{Kind: findings.Unexamined, Source: f.path, Message: f.String()})
		case f.err != nil:
			r.Add(findings.Finding{Kind: findings.Unreadable, Source: f.path, Message: f.String()})
		}
	}
}

func ms(us float64) string { return units.Figure(us/1e3) + " ms" }

func share(part, whole float64) string { return findings.Percent(part / cmp.Or(whole, 1)) }

func (j *job) describeTime(r *findings.Report, totals []*total) {
	mean := func(of func(*rank) float64) float64 { return lists.Sum(j.ranks, of) / float64(len(j.ranks)) }
	span, exposed := mean(func(r *rank) float64 { return r.span }), mean(func(r *rank) float64 { return r.exposed })
	r.Scope += fmt.Sprintf(", with %s of the time in exposed communication", share(exposed, span))
	r.Facts = append(r.Facts, fmt.Sprintf("Of %s%s, %s is communication, and no other kernel hides %s of it.",
		ms(span), lists.If(len(j.ranks) > 1, " on the average rank"), ms(mean(func(r *rank) float64 { return r.communication })), ms(exposed)))
	known := lists.Where(totals, func(t *total) bool { return t.WaitUS != nil })
	if time := lists.Sum(known, func(t *total) float64 { return t.TimeUS }); known != nil {
		r.Facts[0] += fmt.Sprintf(" Waiting for the last rank is %s of the time in calls%s.",
			share(lists.Sum(known, func(t *total) float64 { return *t.WaitUS }), time), lists.If(len(known) < len(totals), " whose wait is known"))
	}
	if len(known) < len(totals) {
		r.Note("a call's time includes the wait for the last rank. Where its wait is unknown, the bandwidth of its transfer is higher than shown")
	}
	if len(j.ranks) < j.world {
		r.Note("these are the traces of %d of the job's %d ranks: give those of all, to tell waiting from transfer and to find a late rank", len(j.ranks), j.world)
	}
	r.Rule = fmt.Sprintf("A rank is late if the others of a group keep waiting for it, by over %s of a step and beyond chance. That takes their traces of %d steps or more.",
		findings.Percent(r.Tolerance), fewestSteps)
}

func describeHeaviest(totals []*total) string {
	t := totals[0]
	what := lists.Joined(" ", t.Collective, t.Datatype, lists.If(t.Bytes > 0, "of "+units.Bytes(t.Bytes)), lists.If(t.Ranks > 0, "among "+units.Count(t.Ranks, "rank")))
	if t.TimeUS == 0 {
		return fmt.Sprintf("The most bytes are in %s: %s.", what, units.Count(t.count, "call"))
	}
	return fmt.Sprintf("The most time goes to %s: %s of that in calls.", what, share(t.TimeUS, lists.Sum(totals, func(t *total) float64 { return t.TimeUS })))
}

// judgeRanks makes each a subject, which passes only if it was held against a whole group.
func (j *job) judgeRanks(r *findings.Report, late map[*rank]lateness) {
	var doubts []string
	for _, own := range j.ranks {
		l, met := late[own]
		s := findings.Subject{Name: own.name, Hosts: lists.Distinct([]string{own.host}), Source: own.source, Figures: own.figures()}
		if own.number >= 0 {
			s.Ranks = []int{own.number}
		}
		who := own.name + lists.Prefixed(" on ", own.host)
		switch {
		case !l.judged():
			s.Verdict, s.Reason, s.Lacks = findings.Unjudged, findings.TooFew, "no group's collectives are timed on all its ranks"
			if l.whole {
				s.Lacks = "too few steps"
			}
		case l.habitual:
			s.Verdict, s.Change = Late, new(l.share())
			f := findings.Finding{Kind: Late, Hosts: s.Hosts, Ranks: s.Ranks, Source: s.Source, Change: s.Change, Message: who + " is late: " + l.String()}
			if own.streams[apart] != nil {
				f.Hosts, f.Message = nil, f.Message+". It also sends or receives, as does a pipeline's stage, which may differ in work: its host is not blamed"
			}
			r.Add(f)
		default:
			s.Verdict, s.Change = findings.OK, new(l.share())
		}
		if met && s.Verdict != Late && l.mean > r.Tolerance*l.step {
			doubts = append(doubts, fmt.Sprintf("%s (%s, in %d of %s)", who, share(l.mean, l.step), l.behind, units.Count(l.of, "step")))
		}
		r.Subjects = append(r.Subjects, s)
	}
	if doubts != nil {
		r.Note("behind the others on average, but in too few steps, or among too few traced ranks, to call it late: %s", findings.Few(doubts))
	} else if len(j.ranks) >= j.world && !slices.ContainsFunc(r.Subjects, func(s findings.Subject) bool { return s.Verdict != findings.OK }) {
		r.Facts = append(r.Facts, "No rank keeps the others waiting.")
	}
}

func (l lateness) String() string {
	cause := "Its GPU is idle for that time, so look at its data loader and its CPU"
	if l.computing {
		cause = "Its other kernels take longer, so it has more work or a slower GPU"
	}
	return fmt.Sprintf("the others wait %s for it, or %s of a step, in %d of %d steps. %s", ms(l.usual), findings.Percent(l.share()), l.behind, l.of, cause)
}

// figures are what JSON has of a rank, as far as they are known.
func (r *rank) figures() map[string]any {
	all := map[string]any{"count": r.calls()}
	if r.number >= 0 {
		all["rank"] = r.number
	}
	if r.timed {
		all["span_us"], all["communication_us"], all["exposed_us"] = rounded(r.span), rounded(r.communication), rounded(r.exposed)
	}
	return all
}
