package fleet

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/findings"
	"yali-bench/internal/units"
)

// blame turns the nodes' faults into findings. One on several hosts goes to the host
// that it has in common with others of its kind.
func blame(r *findings.Report, nodes []*node) {
	var found []findings.Finding
	for _, kind := range []findings.Kind{findings.Wrong, findings.Unreadable, findings.Incomplete, findings.Slow, findings.Floor} {
		var trials []findings.Trial[string]
		var tried []*node
		for _, n := range nodes {
			switch bad := n.fault(kind) != nil; {
			case len(n.hosts) > 1 && (bad || n.clears(kind)):
				trials, tried = append(trials, findings.Trial[string]{Parts: n.hosts, Bad: bad}), append(tried, n)
			case bad:
				found = append(found, n.finding(kind))
			}
		}
		for _, cause := range findings.Blame(trials) {
			found = append(found, shared(kind, cause, tried))
		}
	}
	r.Add(found...)
}

func (n *node) fault(kind findings.Kind) *fault {
	if i := slices.IndexFunc(n.faults, func(f fault) bool { return f.kind == kind }); i >= 0 {
		return &n.faults[i]
	}
	return nil
}

// clears reports whether a node with no such fault could have shown one.
func (n *node) clears(kind findings.Kind) bool {
	return !n.broken() && (kind != findings.Slow || n.change != nil)
}

// broken reports whether the node lacks a whole, right result.
func (n *node) broken() bool {
	return cmp.Or(n.fault(findings.Wrong), n.fault(findings.Unreadable), n.fault(findings.Incomplete)) != nil
}

func (n *node) finding(kind findings.Kind) findings.Finding {
	f := n.fault(kind)
	found := findings.Finding{
		Kind: kind, Hosts: n.hosts, Source: f.source, Change: f.change, Rows: f.rows, Differences: n.differences,
		Message: strings.Join(append([]string{n.name + " " + f.what}, n.differences...), "; "),
	}
	for _, run := range n.runs {
		if run.Source == f.source {
			found.Labels = run.Labels
			for _, rank := range run.Environment.Ranks {
				if rank.Slow != "" && f.change != nil && len(n.hosts) == 1 {
					found.Ranks = append(found.Ranks, rank.Rank)
				}
			}
			break
		}
	}
	return found
}

// shared returns the finding of the worst run that a cause explains, blamed on that cause.
func shared(kind findings.Kind, cause findings.Cause[string], tried []*node) findings.Finding {
	change := func(i int) float64 { return *cmp.Or(tried[i].fault(kind).change, new(math.Inf(1))) }
	worst := tried[slices.MaxFunc(cause.Trials, func(a, b int) int { return cmp.Compare(change(a), change(b)) })]
	f, who := worst.finding(kind), findings.Few(cause.Parts)
	own := slices.DeleteFunc(slices.Clone(tried), func(n *node) bool { return !slices.Contains(n.hosts, cause.Parts[0]) })
	bad := slices.DeleteFunc(slices.Clone(own), func(n *node) bool { return n.fault(kind) == nil })
	state := map[findings.Kind]string{findings.Floor: "below the floor", findings.Unreadable: "without a result"}[kind]
	switch f.Hosts, state = cause.Parts, cmp.Or(state, string(kind)); {
	case cause.Link:
		f.Message = fmt.Sprintf("%s are %s together, but each does well with others, so try them again or look at the link: %s", who, state, f.Message)
	case len(cause.Parts) > 1:
		f.Message = fmt.Sprintf("%s are %s together, and no run tells which is to blame; try each with a good partner: %s", who, state, f.Message)
	default:
		f.Message = fmt.Sprintf("%s is %s in %d of its %s; in the worst, %s", who, state, len(bad), units.Count(len(own), "run"), f.Message)
	}
	return f
}
