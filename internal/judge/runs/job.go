package runs

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/results"
)

// A Job sets a traced job's time in its calls beside the time that they took in one launch, alone.
// All times are those of every call together, on the job's average rank.
type Job struct {
	results.Job
	Launch string    `json:"launch,omitempty"` // tells it from the others of a set, if it has several
	Cause  Cause     `json:"cause"`
	Algos  []string  `json:"algos"` // NCCL first
	Lines  []JobLine `json:"lines"` // the heaviest first
}

// A JobLine is calls that were measured, of one kind and size or added up.
type JobLine struct {
	Point
	Ranks int    `json:"ranks,omitempty"`
	Split string `json:"split,omitempty"`
	results.Weight
	AloneUS map[string]float64 `json:"alone_us"` // by algorithm
}

// A Cause is what most of a job's time in its calls goes to.
type Cause string

// Jobs run NCCL, so it alone decides the cause.
const (
	Network    Cause = "network"         // the calls take that long alone too
	Waiting    Cause = "waiting"         // for the last rank
	Disturbed  Cause = "disturbed"       // the transfers themselves are slower in the job
	NotNetwork Cause = "not_network"     // Waiting or Disturbed: the traces do not tell which
	SlowerHere Cause = "slower_here"     // than in the job, so this launch does not stand for it
	NoTimes    Cause = "no_times"        // in the trace
	NoNCCL     Cause = "nccl_unmeasured" // on the calls that take most of the job's time
)

// slowerHere is the ratio to the job's time from which a launch is unlike the job.
const slowerHere = 1.25

// Jobs returns one for each launch in the set that measured a trace's calls.
func (s *Set) Jobs() []*Job {
	rows, _ := PoolRepeats(lists.Where(s.Rows, func(r *Row) bool { return r.Job != nil && r.From.Config.From != nil }))
	launch := func(r *Row) string {
		return fmt.Sprint(traceOf(r.From), r.From.Started.Unix(), r.From.host(), r.From.pid(), r.From.Labels, r.From.Environment.Variables)
	}
	launches := lists.GroupBy(rows, launch)
	return lists.Map(launches, func(own []*Row) *Job {
		j := newJob(own)
		j.Launch = lists.If(len(launches) > 1, Labelled(lists.Prefixed("on ", own[0].From.host()), own[0].Label))
		return j
	})
}

func newJob(rows []*Row) *Job {
	from := rows[len(rows)-1].From
	j := &Job{Job: *from.Config.From, Lines: []JobLine{}}
	call := func(r *Row) Key {
		key := r.Key()
		key.Algo, key.Placement = "", ""
		return key
	}
	for _, same := range lists.GroupBy(rows, call) { // in the placement that was measured first
		first := same[0]
		same = lists.Where(same, func(r *Row) bool { return r.Sound() && r.Placement == first.Placement })
		if !slices.ContainsFunc(same, func(r *Row) bool { return r.Algo != Limit }) {
			continue
		}
		line := JobLine{first.Key().Point, first.From.ranks(), Split(&first.From.Environment), *first.Job, map[string]float64{}}
		for _, r := range same {
			line.AloneUS[r.Algo], j.Algos = r.TimeUS*line.Calls, append(j.Algos, r.Algo)
		}
		j.Lines = append(j.Lines, line)
	}
	j.Algos = lists.Distinct(j.Algos)
	j.Algos = slices.Concat(lists.Where(j.Algos, IsBaseline), lists.Where(j.Algos, IsOurs), lists.Where(j.Algos, func(algo string) bool { return algo == Limit }))
	slices.SortStableFunc(j.Lines, func(a, b JobLine) int {
		return cmp.Or(cmp.Compare(b.TimeUS, a.TimeUS), cmp.Compare(b.AloneUS[j.Algos[0]], a.AloneUS[j.Algos[0]]))
	})
	j.noteMissing()
	if sharing := from.Environment.Sharing; sharing == "mps" || sharing == "time-sliced" {
		j.Doubts = append(slices.Clip(j.Doubts), "ranks share a GPU here, so the times alone hold only for a job whose ranks did too")
	}
	j.Cause = j.cause()
	return j
}

// noteMissing accounts for the calls that have neither a line nor a reason.
func (j *Job) noteMissing() {
	measured, left := SumLines(j.Lines), results.Total(j.Unmeasured, func(u results.Unmeasured) results.Weight { return u.Weight })
	rest := results.Weight{Calls: j.Calls - measured.Calls - left.Calls, TimeUS: max(0, j.TimeUS-measured.TimeUS-left.TimeUS)}
	if rest.Calls > 1e-9*j.Calls {
		j.Unmeasured = append(slices.Clip(j.Unmeasured), results.Unmeasured{What: "the other calls", Why: "these results have no sound row for them", Weight: rest})
	}
}

func (j *Job) cause() Cause {
	both := j.Compared()
	alone, wait := both.AloneUS["nccl"], lists.Sum(j.With("nccl"), func(l JobLine) float64 { return *cmp.Or(l.WaitUS, new(0.0)) })
	network := min(alone, both.TimeUS-wait)
	switch rest := both.TimeUS - wait - network; {
	case j.TimeUS == 0:
		return NoTimes
	case 2*both.TimeUS < j.TimeUS:
		return NoNCCL
	case alone > slowerHere*both.TimeUS:
		return SlowerHere
	case network >= max(wait, rest):
		return Network
	case wait >= rest:
		return Waiting
	case both.WaitUS == nil:
		return NotNetwork
	}
	return Disturbed
}

// Compared adds up the lines that have both a time in the job and NCCL's.
func (j *Job) Compared() JobLine {
	return SumLines(lists.Where(j.With("nccl"), func(l JobLine) bool { return l.TimeUS > 0 }))
}

// With returns the lines that all those algorithms have measured.
func (j *Job) With(algos ...string) []JobLine {
	return lists.Where(j.Lines, func(l JobLine) bool {
		return !slices.ContainsFunc(algos, func(algo string) bool { return l.AloneUS[algo] == 0 })
	})
}

// SumLines adds up lines, and each algorithm over those that have it.
func SumLines(lines []JobLine) JobLine {
	sum := JobLine{Weight: results.Total(lines, func(l JobLine) results.Weight { return l.Weight }), AloneUS: map[string]float64{}}
	for _, l := range lines {
		for algo, us := range l.AloneUS {
			sum.AloneUS[algo] += us
		}
	}
	return sum
}
