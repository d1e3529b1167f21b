package runs

import (
	"cmp"
	"slices"

	"yali-bench/internal/stats"
)

// Limit is the algorithm name of the rows that measure the hardware's limit.
const Limit = "copy"

// IsBaseline reports whether algo is another library's all-reduce.
func IsBaseline(algo string) bool { return algo == "nccl" || algo == "rccl" || algo == "mpi" }

// IsOurs reports whether algo is neither a baseline nor the limit.
func IsOurs(algo string) bool { return algo != Limit && !IsBaseline(algo) }

// A Group is the algorithms that were measured together at one point.
type Group struct {
	Point
	Label string // of the set-up
	Rows  []*Row // at most one for each algorithm
	other *Group // the same measurement in the other placement
}

// Groups gathers the rows by point, in order of first appearance. Where a sweep
// was repeated, each repeat has its own groups, and so has each label.
func Groups(rows []*Row) []*Group {
	type place struct {
		Point
		label  string
		repeat int
	}
	var groups []*Group
	seen := make(map[Key]int, len(rows))
	at := make(map[place]*Group, len(rows))
	for _, row := range rows {
		key := row.Key()
		here := place{key.Point, key.Label, seen[key]}
		seen[key]++
		g := at[here]
		if g == nil {
			g = &Group{Point: key.Point, Label: key.Label}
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
func (g *Group) Find(algo string) *Row {
	for _, r := range g.Rows {
		if r.Algo == algo {
			return r
		}
	}
	if algo == Limit && g.other != nil {
		return (&Group{Rows: g.other.Rows}).Find(algo)
	}
	return nil
}

// Sound reports whether the row's time says how fast something is: it has data,
// and none of that is wrong. A nil row is not sound.
func (r *Row) Sound() bool { return r != nil && r.Bytes > 0 && r.TimeUS > 0 && stats.Wrong(r.Row) == 0 }

// Subjects returns the rows that a run's headline figures come from: the sound
// ones of our own algorithms or, if it has none of ours, of the baselines.
func Subjects(rows []*Row) []*Row {
	wanted := IsBaseline
	if slices.ContainsFunc(rows, func(r *Row) bool { return IsOurs(r.Algo) }) {
		wanted = IsOurs
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r *Row) bool { return !wanted(r.Algo) || !r.Sound() })
}

// Peak returns the row with the highest bus bandwidth among one or more.
func Peak(rows []*Row) *Row {
	return slices.MaxFunc(rows, func(a, b *Row) int { return cmp.Compare(stats.BusBW(a.Row), stats.BusBW(b.Row)) })
}

// MeanBusBW returns the rows' mean bus bandwidth, or 0 for no rows.
func MeanBusBW(rows []*Row) float64 {
	mean := 0.0
	for _, r := range rows {
		mean += stats.BusBW(r.Row) / float64(len(rows))
	}
	return mean
}
