package stats

import (
	"cmp"
	"slices"
	"strings"

	"yali-bench/results"
)

// Limit is the algorithm name of the rows that measure the hardware's limit.
const Limit = "copy"

// Labelled returns a name such as "ring [8 ranks]", by which a merged run tells its
// set-ups apart. An empty label leaves the name as it is.
func Labelled(name, label string) string {
	if label == "" {
		return name
	}
	return name + " [" + label + "]"
}

// CutLabel undoes Labelled.
func CutLabel(labelled string) (name, label string) {
	name, label, _ = strings.Cut(labelled, " [")
	return name, strings.TrimSuffix(label, "]")
}

// IsBaseline reports whether algo is another library's all-reduce.
func IsBaseline(algo string) bool {
	name, _ := CutLabel(algo)
	return name == "nccl" || name == "mpi"
}

// IsOurs reports whether algo is neither a baseline nor the limit.
func IsOurs(algo string) bool {
	name, _ := CutLabel(algo)
	return name != Limit && !IsBaseline(name)
}

// A Point is a place in a sweep: all that identifies a row but its algorithm.
type Point struct {
	Collective string `json:"collective"`
	Datatype   string `json:"datatype"`
	Op         string `json:"op"`
	Placement  string `json:"placement"`
	Bytes      int64  `json:"bytes"`
}

// A Key identifies a row.
type Key struct {
	Algo string `json:"algo"`
	Point
}

// KeyOf returns the row's key.
func KeyOf(r *results.Row) Key {
	return Key{r.Algo, Point{r.Collective, r.Datatype, r.Op, r.Placement, r.Bytes}}
}

// A Group is the algorithms that were measured together at one point.
type Group struct {
	Point
	Label string         // of the set-up in a merged run, such as "8 ranks"
	Rows  []*results.Row // at most one for each algorithm, named without Label
	other *Group         // the same measurement in the other placement
}

// Groups gathers the rows by point, in order of first appearance. Where a sweep
// was repeated, each repeat has its own groups, and so has each set-up of a
// merged run. The groups may point into rows.
func Groups(rows []results.Row) []*Group {
	type place struct {
		Point
		label  string
		repeat int
	}
	var groups []*Group
	seen := make(map[Key]int, len(rows))
	at := make(map[place]*Group, len(rows))
	for i := range rows {
		row, key := &rows[i], KeyOf(&rows[i])
		name, label := CutLabel(row.Algo)
		if label != "" {
			row = new(*row)
			row.Algo = name
		}
		here := place{key.Point, label, seen[key]}
		seen[key]++
		g := at[here]
		if g == nil {
			g = &Group{Point: key.Point, Label: label}
			groups, at[here] = append(groups, g), g
			here.Placement = otherPlacement[here.Placement]
			if g.other = at[here]; g.other != nil {
				g.other.other = g
			}
		}
		g.Rows = append(g.Rows, row)
	}
	return groups
}

var otherPlacement = map[string]string{"out": "in", "in": "out"}

// Other returns the same measurement in the other placement, which may be empty.
func (g *Group) Other() *Group { return cmp.Or(g.other, &Group{}) }

// Find returns the algorithm's row, or nil. A copy has no placement of its own,
// so Limit is also looked for in the other placement.
func (g *Group) Find(algo string) *results.Row {
	rows := g.Rows
	if algo == Limit {
		rows = slices.Concat(rows, g.Other().Rows)
	}
	for _, r := range rows {
		if r.Algo == algo {
			return r
		}
	}
	return nil
}

// Subjects returns the rows that a run's headline figures come from: those of
// our own algorithms or, if there are none, of the baselines. It leaves out the
// limit and rows with wrong data.
func Subjects(rows []results.Row) []*results.Row {
	wanted := IsBaseline
	if slices.ContainsFunc(rows, func(r results.Row) bool { return IsOurs(r.Algo) }) {
		wanted = IsOurs
	}
	var subjects []*results.Row
	for i := range rows {
		if r := &rows[i]; wanted(r.Algo) && Wrong(r) == 0 {
			subjects = append(subjects, r)
		}
	}
	return subjects
}

// Wrong returns the row's wrong elements, which is 0 if it was not checked.
func Wrong(r *results.Row) int64 {
	if r.Wrong == nil {
		return 0
	}
	return *r.Wrong
}
