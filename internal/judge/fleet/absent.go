package fleet

import (
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
)

// Absent returns the part of a report that says which expected hosts are not among those of a job.
func Absent(present, expected []string) *findings.Report {
	r, names := new(findings.Report), newNamer([]*runs.File{{Hosts: present}}, expected)
	checkExpected(r, []*node{{hosts: names.spelt(lists.Distinct(present))}}, names, expected, "the job has no rank on it")
	r.Close(nil, expected)
	return r
}
