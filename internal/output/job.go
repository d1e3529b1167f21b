package output

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/view"
	"yali-bench/internal/view/documents"
	"yali-bench/results"
)

// What a run with --from says of the traced job, in the formats for programs.

// jobText returns the job's table and its cause, as lines for a format that has no fields for them.
func jobText(set *runs.Set) (lines []string) {
	for line := range bytes.Lines(new(view.Terminal).Render(documents.Jobs(set))) {
		lines = append(lines, string(bytes.TrimRight(line, "\n")))
	}
	return lines
}

// jobFields are the CSV columns of a row's call in the job, and of the time that all those calls take as the row does.
func jobFields(r *runs.Row) []field {
	w := cmp.Or(r.Job, new(results.Weight))
	known := func(x float64) string { return lists.If(x > 0, units.Decimal(x)) }
	return []field{
		{"job_calls", known(w.Calls)}, {"job_time_us", known(w.TimeUS)}, {"job_wait_us", lists.Optional(w.WaitUS, units.Decimal, "")},
		{"job_alone_us", known(w.Calls * r.TimeUS)},
	}
}

func jobCases(set *runs.Set) (cases []junitCase) {
	for _, j := range set.Jobs() {
		for _, u := range j.Unmeasured {
			cases = append(cases, junitCase{Class: "yali-bench.job", Name: fmt.Sprint("not measured ", len(cases)+1),
				Skipped: &junitMessage{printable.Line(documents.DescribeUnmeasured(j, u))}})
		}
	}
	if text := jobText(set); text != nil {
		cases = append(cases, junitCase{Class: "yali-bench.job", Name: "the job's calls", Output: lists.Joined("\n", text...)})
	}
	return cases
}

func writeJobGauges(w *bytes.Buffer, set *runs.Set) {
	var cause, calls, inJob, waiting, alone, unmeasured []series
	for _, j := range set.Jobs() {
		job := knownFields(field{"trace", j.Trace}, field{"launch", j.Launch})
		cause = append(cause, series{labels(job, []field{{"cause", string(j.Cause)}}), 1})
		unmeasured = append(unmeasured, series{labels(job), lists.Sum(j.Unmeasured, func(u results.Unmeasured) float64 { return u.Calls })})
		for _, l := range j.Lines {
			call := slices.Concat(job, knownFields(field{"collective", l.Collective}, field{"datatype", l.Datatype}, field{"op", l.Op},
				field{"bytes", integer(l.Bytes)}, field{"ranks", units.Nonzero(l.Ranks)}, field{"split", l.Split}))
			if calls = append(calls, series{labels(call), l.Calls}); l.TimeUS > 0 {
				inJob = append(inJob, series{labels(call), 1e-6 * l.TimeUS})
			}
			if l.WaitUS != nil {
				waiting = append(waiting, series{labels(call), 1e-6 * *l.WaitUS})
			}
			for _, algo := range j.Algos {
				if us := l.AloneUS[algo]; us > 0 {
					alone = append(alone, series{labels(call, []field{{"algo", algo}}), 1e-6 * us})
				}
			}
		}
	}
	writeGauge(w, "job_info", "What most of the traced job's time in its calls goes to.", cause...)
	writeGauge(w, "job_calls", "How often the traced job's average rank made a call.", calls...)
	writeGauge(w, "job_unmeasured_calls", "Its calls that have no row.", unmeasured...)
	writeGauge(w, "job_time_seconds", "Time of all those calls in the job.", inJob...)
	writeGauge(w, "job_wait_seconds", "The part of it that was spent waiting for the last rank.", waiting...)
	writeGauge(w, "job_alone_seconds", "Time of all those calls here, alone.", alone...)
}
