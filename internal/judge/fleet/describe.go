package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fvbommel/sortorder"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/view"
)

// A makeUp is what nodes have, as far as their newest runs say.
type makeUp struct {
	compared    bool
	gpu, driver string
	gpus, hosts int
}

var checkedColumns = []view.Column{
	{Name: "nodes"}, {Name: "hosts"}, {Name: "compared"}, {Name: "gpu"}, {Name: "gpus"}, {Name: "driver"}, {Name: "first"}, {Name: "last"},
}

// describe says which nodes have no finding, what they have and when they ran.
func describe(r *findings.Report, nodes []*node) {
	const most = 20
	makeUpOf := func(n *node) makeUp {
		run := n.newest()
		for _, other := range n.measured() { // of its tests, the best equipped
			if !n.past[other] && findings.Lacks(run, other) != nil {
				run = other
			}
		}
		m := makeUp{n.compared(), runs.GPUs(run.Run), run.Environment.Driver, findings.Devices(run), n.width()}
		if onHost(run) {
			m.gpus = 0
		}
		return m
	}
	table := view.Table{Name: "checked", Columns: checkedColumns}
	groups := lists.GroupBy(slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return len(n.faults) > 0 }), makeUpOf)
	for i, same := range groups {
		m, names, hosts := makeUpOf(same[0]), lists.DistinctOf(same, func(n *node) string { return n.name }), hostsOf(same)
		slices.SortFunc(hosts, sortorder.NaturalCompare)
		first, last := dates(same)
		values := []any{names, hosts, m.compared, known(m.gpu), known(m.gpus), known(m.driver), known(first), known(last)}
		table.Add(false, lists.Map(values, func(value any) view.Cell { return view.Cell{Value: value} })...)

		who, verb, has, when := listHosts(names), "Passed", "unknown hardware", "no date recorded"
		if m.hosts > 1 && len(hosts) > 0 {
			who = fmt.Sprintf("%s of %d hosts among %s", units.Count(len(same), "run"), m.hosts, listHosts(hosts))
		}
		if !m.compared {
			verb = "Whole and right, but not compared"
		}
		if run := same[0].newest(); onHost(run) && m.gpus == 0 {
			has = lists.Joined(", ", "the host device", run.Environment.CPU)
		} else if m.gpus > 0 {
			has = fmt.Sprintf("%d × %s, driver %s", m.gpus, cmp.Or(m.gpu, "GPU"), cmp.Or(m.driver, "not recorded"))
		}
		if !first.IsZero() {
			when = "run on " + lists.Joined(" to ", lists.Distinct([]string{day(first), day(last)})...)
		}
		if i < most {
			r.Facts = append(r.Facts, fmt.Sprintf("%s: %s; %s; %s.", verb, who, has, when))
		}
	}
	if len(groups) > most {
		r.Facts = append(r.Facts, view.LeftOut(len(groups), most, "such line"))
	}
	r.Tables = append(r.Tables, table)
}

// dates returns those of the nodes' first and last present runs, or zeros.
func dates(nodes []*node) (first, last time.Time) {
	all := slices.DeleteFunc(lists.Map(lists.FlatMap(nodes, (*node).readings), (*reading).date), time.Time.IsZero)
	if len(all) == 0 {
		return first, last
	}
	return slices.MinFunc(all, time.Time.Compare).UTC(), slices.MaxFunc(all, time.Time.Compare).UTC()
}

// known returns nil for a zero, which JSON shows as null.
func known[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}
