package fleet

import (
	"slices"
	"strings"

	"yali-bench/internal/findings"
	"yali-bench/internal/runs"
	"yali-bench/internal/units"
)

// gather returns the groups that are judged apart, the largest first, and every node.
func gather(files []*runs.File, names *namer) (groups []*group, all []*node) {
	of := map[*runs.Run]*node{}
	var measured []*runs.Run
	for _, f := range files {
		if f.Err != nil && !f.Other {
			all = append(all, withoutResult(f, findings.Unreadable, names))
		}
		for _, run := range f.Runs {
			n := &node{file: f.Path, runs: []*runs.Run{run}}
			if n.name, n.hosts = names.of(run); len(run.Results) == 0 && len(runs.Rows(f.Runs...)) == 0 {
				all = append(all, n)
			} else {
				of[run], measured = n, append(measured, run)
			}
		}
	}
	nameOf := func(r *runs.Run) string { return of[r].name }
	byNode := units.GroupBy(measured, nameOf)
	// A setting that most nodes were run with in several ways makes several tests.
	varied := func(t runs.Trait) bool {
		return 2*len(slices.DeleteFunc(slices.Clone(byNode), func(own []*runs.Run) bool { return len(own) < 2 || !t.Differs(own) })) > len(byNode)
	}
	for _, kind := range runs.Kinds(measured, varied) {
		g := &group{name: kind.Name}
		for _, own := range units.GroupBy(kind.Runs, nameOf) {
			n := of[own[0]]
			n.runs, n.rows = own, runs.Speeds(own...)
			g.nodes = append(g.nodes, n)
		}
		slices.SortStableFunc(g.nodes, byName)
		groups, all = append(groups, g), append(all, g.nodes...)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return len(b.nodes) - len(a.nodes) })
	slices.SortStableFunc(all, byName)
	tellApart(groups, all)
	return groups, all
}

func withoutResult(f *runs.File, kind findings.Kind, names *namer) *node {
	n := &node{file: f.Path, faults: []fault{{kind: kind, what: "has no result: " + f.Fault(), source: f.Path}}}
	n.name, n.hosts = names.ofUnread(f)
	return n
}

// withOthers adds the nodes that have only files of other collectives, as one has
// whose job died before the one that is asked for.
func withOthers(r *findings.Report, nodes []*node, files []*runs.File, names *namer) []*node {
	seen := map[string]bool{"": true} // a file of unknown hosts may be any node's
	for _, n := range nodes {
		seen[strings.Join(n.hosts, "+")] = true
	}
	var undecided []string
	for _, f := range files {
		if !f.Other {
			continue
		}
		if n := withoutResult(f, findings.Incomplete, names); !seen[strings.Join(n.hosts, "+")] {
			nodes, seen[strings.Join(n.hosts, "+")] = append(nodes, n), true
		} else if f.Undecided() {
			undecided = append(undecided, f.Fault())
		}
	}
	if undecided != nil {
		r.Note("left out %s, first %s", units.Count(len(undecided), "file"), undecided[0])
	}
	slices.SortStableFunc(nodes, byName)
	return nodes
}

func byName(a, b *node) int { return units.CompareNames(a.name, b.name) }

// tellApart adds its group or its file to a name that several nodes have.
func tellApart(groups []*group, all []*node) {
	label := map[*node]string{}
	for _, g := range groups {
		for _, n := range g.nodes {
			label[n] = g.name
		}
	}
	for _, same := range units.GroupBy(all, func(n *node) string { return n.name }) {
		for _, n := range same {
			if own, grouped := label[n]; len(same) > 1 && grouped {
				n.name = runs.Labelled(n.name, own)
			} else if len(same) > 1 {
				n.name = runs.Labelled(n.name, n.file)
			}
		}
	}
}
