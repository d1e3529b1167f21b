package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
)

// blame turns the nodes' faults into findings, one for each sort. A fault of several hosts goes to the
// one that it has in common with others of its kind, if the runs single one out.
func blame(r *findings.Report, nodes []*node, names *namer) {
	var found, named []findings.Finding
	joint := map[findings.Kind]map[*node]findings.Finding{}
	for _, n := range nodes {
		slices.SortStableFunc(n.faults, worstFirst)
		for _, same := range lists.GroupBy(n.faults, func(f fault) string { return fmt.Sprint(f.Kind, f.Hosts, f.unblamed == "") }) {
			switch f := n.finding(same); {
			case same[0].unblamed != "":
				f.Message += "; no host is blamed: " + same[0].unblamed
				found = append(found, f)
			case len(same[0].Hosts) > 0:
				f.Hosts = names.spelt(same[0].Hosts)
				if who := findings.Few(f.Hosts); who != n.name {
					f.Message = who + ": " + f.Message
				}
				named = append(named, f)
			case len(n.hosts) > 1:
				if joint[f.Kind] == nil {
					joint[f.Kind] = map[*node]findings.Finding{}
				}
				joint[f.Kind][n] = f
			default:
				f.Hosts = n.hosts
				found = append(found, f)
			}
		}
	}
	for _, same := range lists.GroupBy(named, func(f findings.Finding) string { return fmt.Sprint(f.Kind, f.Hosts) }) {
		f := same[0]
		f.Message += likewise(lists.DistinctOf(same, func(f findings.Finding) string { return f.Source }))
		found = append(found, f)
	}
	for _, kind := range slices.Sorted(maps.Keys(joint)) {
		found = append(found, share(kind, nodes, joint[kind])...)
	}
	r.Add(found...)
}

// worstFirst puts wrong data first, then what is of the present, and there the greatest change.
func worstFirst(a, b fault) int {
	badness := func(f fault) float64 {
		if f.unblamed != "" && f.Kind != findings.Wrong {
			return math.Inf(-1)
		}
		return findings.Finding{Kind: f.Kind, Change: f.change}.Badness()
	}
	return cmp.Compare(badness(b), badness(a))
}

// finding words the first of some like faults, and blames nobody yet.
func (n *node) finding(same []fault) findings.Finding {
	f := same[0]
	found := findings.Finding{Kind: f.Kind, Source: f.Source, Change: f.change, Rows: f.Rows, Differences: n.differences, Message: n.name + " " + f.What}
	found.Message += likewise(lists.DistinctOf(same, func(f fault) string { return f.Source }))
	if f.Kind != findings.Different {
		found.Message = strings.Join(append([]string{found.Message}, n.differences...), "; ")
	}
	if i := slices.IndexFunc(n.runs, func(r *runs.Run) bool { return r.Source == f.Source }); i >= 0 {
		found.Labels = n.runs[i].Labels
		for _, rank := range n.runs[i].Environment.Ranks {
			if rank.Slow != "" && f.change != nil && len(n.hosts) == 1 {
				found.Ranks = append(found.Ranks, rank.Rank)
			}
		}
	}
	return found
}

// likewise names the files after the first.
func likewise(sources []string) string {
	return lists.Prefixed("; likewise in ", findings.Few(sources[min(len(sources), 1):]))
}

// share explains the findings of one kind on nodes of several hosts.
func share(kind findings.Kind, nodes []*node, bad map[*node]findings.Finding) (found []findings.Finding) {
	tried := lists.Where(nodes, func(n *node) bool {
		couldShow := !n.broken() && !n.has(kind) && (kind != findings.Slow || n.change != nil) && (kind != findings.BelowNormal || n.held != nil)
		return len(n.hosts) > 1 && (couldShow || bad[n].Kind == kind)
	})
	trials := lists.Map(tried, func(n *node) findings.Trial[string] {
		return findings.Trial[string]{Hosts: n.hosts, Bad: bad[n].Kind == kind}
	})
	state := cmp.Or(map[findings.Kind]string{findings.Floor: "below the floor", findings.BelowNormal: "below normal", findings.Unreadable: "without a result", findings.Failed: "failing"}[kind], string(kind))
	for _, cause := range findings.Blame(trials) {
		own := lists.Pick(tried, cause.Trials)
		f := bad[slices.MaxFunc(own, func(a, b *node) int { return cmp.Compare(bad[a].Badness(), bad[b].Badness()) })]
		switch all := cause.Bad + cause.Good; {
		case cause.Sides != nil:
			f.Between = findings.InOrder(cause.Sides)
			f.Message = fmt.Sprintf("(%s) are %s between the groups in %s, and do well within each, so look at the switches; in the worst, %s",
				strings.Join(lists.DistinctOf(f.Between, listHosts), ") and ("), state, units.Count(len(own), "run"), f.Message)
		case cause.Link:
			f.Between = slices.Collect(slices.Chunk(cause.Parts, 1))
			f.Message = fmt.Sprintf("%s are %s together, but each does well with others, so try them again or look at the link: %s", findings.Few(cause.Parts), state, f.Message)
		case len(cause.Parts) > 1 || cause.Bad < 2:
			f.Message = fmt.Sprintf("%s are %s together, and no run tells whether one of them or their link is to blame; try each with a good partner: %s",
				findings.Few(hostsOf(own)), state, f.Message)
		case f.Change != nil && 5*cause.Bad < 4*all: // a slow host is slow with anyone, while one that fails may do so now and then
			f.Between = [][]string{cause.Parts, lists.Without(hostsOf(own), cause.Parts)}
			f.Message = fmt.Sprintf("%s is %s with %s, but does well with others, so look at those links; in the worst, %s", cause.Parts[0], state, findings.Few(f.Between[1]), f.Message)
		default:
			f.Hosts = cause.Parts
			f.Message = fmt.Sprintf("%s is %s in %d of its %s; in the worst, %s", cause.Parts[0], state, cause.Bad, units.Count(all, "run"), f.Message)
		}
		found = append(found, f)
	}
	return found
}
