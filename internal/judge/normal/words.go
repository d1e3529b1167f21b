package normal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
)

// usual returns the figure that Typical is told against: that with NVLS, unless it is healthy without.
func (v Verdict) usual() (gbs float64, remark string) {
	switch f := v.Figure; {
	case f.NVLS == 0:
		return f.GBs, ""
	case v.Below || *v.Typical.BusBW > (f.GBs+f.NVLS)/2:
		return f.NVLS, fmt.Sprintf(" (%.0f without NVLS)", f.GBs)
	default:
		return f.GBs, fmt.Sprintf(" without NVLS (%.0f with it)", f.NVLS)
	}
}

// Change is how much longer than normal Typical takes: 0.1 is 10%.
func (v Verdict) Change() float64 {
	gbs, _ := v.usual()
	return gbs / *v.Typical.BusBW - 1
}

// Figures words a verdict that has a reference.
func (v Verdict) Figures() string {
	gbs, remark := v.usual()
	row := v.Typical
	return fmt.Sprintf("%s %s reaches %s GB/s at %s, %.0f%% of the %s that is normal for %s%s",
		row.Algo, v.Collective, units.Figure(*row.BusBW), units.Bytes(row.Bytes), 100/(1+v.Change()), units.Figure(gbs), v.Figure.Of, remark)
}

// Evidence says where the loss is, and what the machine reports that would explain it.
func (v Verdict) Evidence() []string {
	const most = 6
	texts := lists.DistinctOf(v.Causes, func(c causes.Cause) string { return c.Text })
	if len(texts) > most {
		texts = append(texts[:most-1], fmt.Sprintf("%d more such", len(texts)-most+1))
	}
	return lists.Distinct(append([]string{v.Loss.Text}, texts...))
}

// Remarks holds each set-up of a set. It returns a line for each loss, one for all that is normal and one
// for each lack of a reference, and then every verdict.
func (r *Reference) Remarks(set *runs.Set) (_ []runs.Remark, all []runs.Held) {
	var below, others []string
	var normal []Verdict
	figures := func(v Verdict) string { return runs.Labelled(v.Figures(), v.Typical.Label) }
	for _, setup := range set.Setups {
		rows, _ := runs.PoolRepeats(setup.Rows)
		verdicts := r.Hold(rows)
		for _, same := range lists.GroupBy(verdicts, func(v Verdict) string { return v.NoReference }) {
			if why := same[0].NoReference; why != "" {
				names := strings.Join(lists.Map(same, func(v Verdict) string { return v.Collective }), ", ")
				others = append(others, lists.If(len(same) < len(verdicts), names+": ")+"no reference for "+why)
			}
		}
		for _, v := range verdicts {
			h := runs.Held{Collective: v.Collective, Setup: setup.Label, Verdict: "no_reference", Message: "no reference for " + v.NoReference}
			if v.Below {
				h.Verdict, h.Change, h.Message = string(findings.BelowNormal), new(v.Change()), strings.Join(append([]string{figures(v)}, v.Evidence()...), "; ")
				below = append(below, h.Message)
			} else if v.NoReference == "" {
				h.Verdict, h.Change, h.Message = string(findings.OK), new(v.Change()), figures(v)
				normal = append(normal, v)
			}
			all = append(all, h)
		}
	}
	if normal != nil {
		lowest := slices.MaxFunc(normal, func(a, b Verdict) int { return cmp.Compare(a.Change(), b.Change()) })
		others = slices.Insert(others, 0, figures(lowest)+lists.If(len(normal) > 1, fmt.Sprintf(", the lowest of %d that are normal", len(normal))))
	}
	return append(few(below, true), few(lists.Distinct(others), false)...), all
}

func few(texts []string, below bool) []runs.Remark {
	const most = 12
	if len(texts) > most {
		texts = append(texts[:most-1], fmt.Sprintf("%d more, which yali-bench fleet lists", len(texts)-most+1))
	}
	return lists.Map(texts, func(text string) runs.Remark { return runs.Remark{Text: text, Below: below} })
}
