package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/normal"
	"yali-bench/internal/judge/runs"
)

// checkNormal holds the nodes' present against what such hardware is known to reach, and says which it could not hold.
func checkNormal(r *findings.Report, nodes []*node, reference *normal.Reference) {
	var unheld remarks
	for _, n := range lists.Where(nodes, func(n *node) bool { return !n.aside() }) {
		verdicts := lists.FlatMap(n.entries, func(e *entry) []normal.Verdict {
			return reference.Hold(lists.Map(e.readings, func(r *reading) *runs.Row { return r.row }))
		})
		n.held = lists.Where(verdicts, func(v normal.Verdict) bool { return v.NoReference == "" && !tried(v, verdicts) })
		slices.SortStableFunc(n.held, func(a, b normal.Verdict) int { return cmp.Compare(b.Change(), a.Change()) })
		if n.held == nil && verdicts != nil {
			unheld.add(n, verdicts[0].NoReference)
		}
	}
	held := lists.Where(nodes, func(n *node) bool { return n.held != nil })
	for _, like := range lists.GroupBy(held, (*node).width) {
		noneNormal := !slices.ContainsFunc(like, func(n *node) bool { return !slices.ContainsFunc(n.held, isBelow) })
		for _, n := range like {
			n.checkHeld(noneNormal)
		}
	}
	if good := lists.Where(held, func(n *node) bool { return !n.has(findings.BelowNormal) }); good != nil {
		lowest := slices.MaxFunc(good, func(a, b *node) int { return cmp.Compare(a.held[0].Change(), b.held[0].Change()) })
		r.Facts = append(r.Facts, fmt.Sprintf("Normal: %s; the lowest is %s, where %s.", units.Count(len(good), "node"), lowest.name, lowest.held[0].Figures()))
	}
	const most = 5
	reasons := largestFirst(lists.GroupBy(unheld, func(r remark) string { return r.text }))
	for _, same := range reasons[:min(len(reasons), most)] {
		text := fmt.Sprintf("%s: no reference for %s", findings.Few(lists.Map(same, func(r remark) string { return r.node })), same[0].text)
		if held == nil && reference.Given() {
			r.Add(findings.Finding{Kind: findings.Unexamined, Message: text + ", so --reference held no node to anything"})
		} else {
			r.Note("%s", text)
		}
	}
}

// tried reports whether a verdict is on a variable that was tried on purpose: the node is normal without it.
func tried(v normal.Verdict, all []normal.Verdict) bool {
	return byVariable(v) && slices.ContainsFunc(all, func(other normal.Verdict) bool {
		return other.Collective == v.Collective && other.NoReference == "" && !other.Below
	})
}

// byVariable reports whether a variable of the job would explain a loss, and nothing speaks against a host.
func byVariable(v normal.Verdict) bool {
	return !v.Loss.Hardware && causes.OnlyVariables(v.Causes)
}

// ownVariables returns the variables that would explain why a reading is slow: nothing else would, and no fast peer has them.
func (r *reading) ownVariables() []string {
	found := causes.OfRow(r.row, false)
	if !causes.OnlyVariables(found) {
		return nil
	}
	fast := lists.Where(r.size.readings, func(peer *reading) bool { return !peer.slow })
	return lists.Without(causes.Variables(found), causes.Variables(lists.FlatMap(fast, func(peer *reading) []causes.Cause { return causes.OfRow(peer.row, false) })))
}

func causeHosts(v normal.Verdict) []string {
	return lists.DistinctOf(v.Causes, func(c causes.Cause) string { return lists.If(c.Variable == "", c.Host) })
}

func explainedBy(variables []string) string { return findings.Few(variables) + " would explain it" }

func isBelow(v normal.Verdict) bool { return v.Below }

// checkHeld finds one fault for all that is below normal. Where no node of its width is normal, a
// loss in the fabric or in NCCL lies with no host in particular.
func (n *node) checkHeld(noneNormal bool) {
	below := lists.Where(n.held, isBelow)
	if below == nil {
		return
	}
	worst := below[0]
	others := lists.Without(lists.DistinctOf(below, func(v normal.Verdict) string { return v.Collective }), []string{worst.Collective})
	text := worst.Figures() + lists.Prefixed(", and likewise ", strings.Join(others, ", "))
	f := n.fail(findings.BelowNormal, worst.Typical.From.Source, "is below normal: %s", strings.Join(append([]string{text}, worst.Evidence()...), "; "))
	f.change, f.Rows = new(worst.Change()), runs.DescribeAll(lists.FlatMap(below, func(v normal.Verdict) []*runs.Row { return v.Rows }))
	switch {
	case byVariable(worst):
		f.unblamed = explainedBy(causes.Variables(worst.Causes))
	case causeHosts(worst) != nil:
		if n.width() > 1 {
			f.Hosts = causeHosts(worst)
		}
	case noneNormal && (n.width() > 1 || worst.Loss.Software):
		f.unblamed = "no run on as many hosts is normal"
	case len(f.Rows) == 1 && len(worst.Typical.SamplesUS) < 2:
		f.unblamed = "that is its only time at a large size, so run it again"
	}
}

// isHeld reports whether a row was held against what is normal.
func (n *node) isHeld(row *runs.Row) bool {
	return slices.ContainsFunc(n.held, func(v normal.Verdict) bool { return slices.Contains(v.Rows, row) })
}
