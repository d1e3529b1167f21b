// Package documents builds what people read of a sweep, a gate's verdict and a report of
// findings: one [view.Document] each, for the terminal, Markdown and the page alike.
package documents

import (
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/view"
)

// mostLines keeps a table of findings to about a megabyte of the page.
const mostLines = 5000

// Findings returns the document of any command that answers with findings.
func Findings(r *findings.Report) view.Document {
	v := view.Verdict{Passed: r.Passed(), Outcome: r.Outcome(), Facts: r.Facts, Unjudged: r.NotJudged(), Notes: r.Notes, Rule: r.Rule}
	for _, f := range r.Findings {
		sides := strings.Join(lists.DistinctOf(f.Between, findings.Few), " and ")
		v.Problems = append(v.Problems, view.Item{Name: string(f.Kind), Text: f.Message, Command: f.Repeat, Aside: lists.Prefixed("Neither side is to blame: ", sides)})
	}
	d := view.Document{view.Detail(func() view.Document { return r.Head }), v, view.Detail(func() (d view.Document) {
		for _, s := range r.Sections {
			d = append(d, s)
		}
		return append(d, shortened(subjects(r))...)
	})}
	for _, t := range r.Tables {
		if t.Detail {
			d = append(d, view.Detail(func() view.Document { return shortened(t) }))
		} else if t.Title != "" {
			d = append(d, t)
		}
	}
	return append(d, view.Detail(func() view.Document { return r.Appendix }), footer("A change is in the time of a call, so +100% is half the speed. busbw is nccl-tests' bus bandwidth, and a GB is 10⁹ bytes."))
}

func shortened(t view.Table) view.Document {
	leftOut := view.LeftOut(len(t.Lines), mostLines, "line")
	t.Lines = t.Lines[:min(len(t.Lines), mostLines)]
	return view.Document{t, paragraphs(leftOut)}
}

// subjects lists those that did not pass first.
func subjects(r *findings.Report) view.Table {
	t := view.Table{Title: "Each " + r.Noun, Columns: slices.Concat(view.Left(r.Noun, "verdict"), view.Right("change", "busbw GB/s"), view.Left("remark", "file"))}
	for _, passed := range []bool{false, true} {
		for _, s := range r.Subjects {
			if passed == (s.Verdict == findings.OK) {
				t.Add(s.Failed(), view.Words(s.Name), view.Status(string(s.Verdict), s.Failed()), view.Change(s.Change), view.Figure(s.BusBW),
					view.Words(lists.Joined("; ", s.Why(), s.Remark)), view.Words(s.Source))
			}
		}
	}
	return t
}

func paragraphs(texts ...string) view.Text { return view.Text{Paragraphs: lists.Distinct(texts)} }

// footer tells how to read a page.
func footer(texts ...string) view.Detail {
	return func() view.Document { return view.Document{paragraphs(texts...)} }
}
