package documents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/view"
	"yali-bench/results"
)

// mostJobLines is how many of a job's calls have a line of their own.
const mostJobLines = 15

// Jobs returns, for each launch that measured a trace, the job's times beside its own and what follows from them.
func Jobs(set *runs.Set) (d view.Document) {
	all := set.Jobs()
	for _, j := range all {
		title := "The calls of " + j.Trace + ", in ms for each rank: in the job, and alone " + cmp.Or(lists.If(len(all) > 1, j.Launch), "here")
		d = append(d, jobTable(title, j), view.Facts{{Title: "The job", Colons: true, Items: jobFacts(j)}})
	}
	return d
}

func jobTable(title string, j *runs.Job) view.Table {
	t := view.Table{Title: title, Columns: slices.Concat(view.Left("call"), view.Right("size", "ranks", "calls", "in the job", "waiting"), view.Right(j.Algos...))}
	add := func(call, size, ranks string, lines ...runs.JobLine) *view.Line {
		sum := runs.SumLines(lines)
		texts := []string{call, size, ranks, callCount(sum.Calls), lists.If(sum.TimeUS > 0, ms(sum.TimeUS)), lists.Optional(sum.WaitUS, ms, "")}
		for _, algo := range j.Algos {
			partial := slices.ContainsFunc(lines, func(l runs.JobLine) bool { return l.AloneUS[algo] == 0 })
			texts = append(texts, lists.If(sum.AloneUS[algo] > 0, lists.If(partial, ">")+ms(sum.AloneUS[algo])))
		}
		return t.AddTexts(texts...)
	}
	for i, l := range j.Lines {
		if i == mostJobLines && len(j.Lines) > mostJobLines+1 {
			add(fmt.Sprint(len(j.Lines)-i, " more"), "", "", j.Lines[i:]...)
			break
		}
		add(strings.TrimSuffix(l.Call(true), " root 0"), sizeLabel(l.Bytes), lists.Joined(", ", units.Nonzero(l.Ranks), l.Split), l)
	}
	if len(j.Lines) > 1 {
		total := add("all", "", "", j.Lines...)
		total.Total, total.Ruled = true, true
	}
	return t
}

func ms(us float64) string { return units.Figure(us / 1e3) }

// callCount prints a number of calls, which as a mean over ranks need not be whole.
func callCount(calls float64) string {
	if calls < 1 {
		return fmt.Sprintf("%.2g", calls)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", calls), ".0")
}

func shareOf(part, whole float64) string { return fmt.Sprintf("%.0f%%", 100*part/whole) }

// jobFacts says what a job's time goes to, and what casts doubt on that.
func jobFacts(j *runs.Job) []view.Item {
	items := []view.Item{fact("Cause", describeCause(j))}
	if both := j.Compared(); both.TimeUS > 0 && both.TimeUS < 0.995*j.TimeUS {
		items[0].Text += fmt.Sprintf(" NCCL's figures cover %s of its time in collectives.", shareOf(both.TimeUS, j.TimeUS))
	}
	for _, algo := range j.Algos {
		if lines := j.With("nccl", algo); lines != nil && algo != "nccl" && algo != runs.Limit {
			sum := runs.SumLines(lines)
			items = append(items, fact("With "+algo, fmt.Sprintf("%s ms where nccl takes %s ms, a speed-up of %s%s", ms(sum.AloneUS[algo]), ms(sum.AloneUS["nccl"]),
				lead{ratio: sum.AloneUS["nccl"] / sum.AloneUS[algo]}.factor(), lists.If(len(lines) < len(j.Lines), ", in the calls that both have"))))
		}
	}
	for _, u := range j.Unmeasured {
		items = append(items, fact("Not measured", DescribeUnmeasured(j, u)))
	}
	for _, doubt := range j.Doubts {
		items = append(items, fact("Doubt", doubt))
	}
	return items
}

// DescribeUnmeasured says which calls of a job have no row, how much of it they are, and why.
func DescribeUnmeasured(j *runs.Job, u results.Unmeasured) string {
	share := shareOf(u.Calls, j.Calls) + " of the calls"
	if u.TimeUS > 0 {
		share = fmt.Sprintf("%s ms, %s of the time", ms(u.TimeUS), shareOf(u.TimeUS, j.TimeUS))
	}
	return fmt.Sprintf("%s (%s): %s", u.What, share, u.Why)
}

func describeCause(j *runs.Job) string {
	both := j.Compared()
	alone := both.AloneUS["nccl"]
	figures := fmt.Sprintf("The job spends %s ms in calls that NCCL makes in %s ms alone", ms(both.TimeUS), ms(alone))
	if both.WaitUS != nil {
		figures += fmt.Sprintf("; %s of its time in them is waiting for the last rank", shareOf(*both.WaitUS, both.TimeUS))
	}
	switch j.Cause {
	case runs.Network:
		return "the network. " + figures + ". Only a faster network, better settings or fewer bytes shorten that: try yali-bench tune."
	case runs.Waiting:
		return "the job waits. " + figures + ". yali-bench trace says for whom."
	case runs.Disturbed:
		return "the transfers are slower in the job. " + figures + ". Other kernels or traffic get in their way, or the job had slower links."
	case runs.NotNetwork:
		return "not the network as it is here. " + figures + ". It waits for a late rank, or its transfers are slowed: except for sends, the traces of all ranks tell which."
	case runs.SlowerHere:
		return "not known, since the calls are slower here. " + figures + ". Measure where the job ran, and with -G 10 if they are small."
	case runs.NoTimes:
		return "not known, since the trace has no times. Those of a PyTorch profiler have."
	}
	return "not known, since a job runs NCCL, and too little of that was measured."
}
