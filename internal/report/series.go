package report

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
)

// A series is one algorithm's right rows in a section, by ascending size.
type series struct {
	name        string
	algo, label string // the parts of the name
	style       string // CSS classes
	rows        []*runs.Row
}

func (s *series) isLimit() bool    { return s.algo == runs.Limit }
func (s *series) isBaseline() bool { return runs.IsBaseline(s.algo) }

// nameFor names another series, without the label if it is this one's.
func (s *series) nameFor(other *series) string {
	if other.label == s.label {
		return other.algo
	}
	return other.name
}

// at returns the row of one size. A nil series has none.
func (s *series) at(bytes int64) *runs.Row {
	if s == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(s.rows, bytes, func(r *runs.Row, bytes int64) int { return cmp.Compare(r.Bytes, bytes) })
	if !found {
		return nil
	}
	return s.rows[i]
}

// lead returns how many times as fast as this series a row is.
func (s *series) lead(r *runs.Row) (float64, bool) {
	if other := s.at(r.Bytes); other != nil && other != r && stats.Wrong(r.Row) == 0 {
		return other.TimeUS / r.TimeUS, true
	}
	return 0, false
}

// styles gives each algorithm one look for the whole page.
type styles map[string]string

// As many as page.css has.
const colours, dashes = 8, 3

func stylesOf(rows []*runs.Row) styles {
	all, next := styles{}, 0
	colourOf := map[string]int{} // of each set-up's last algorithm
	series := runs.GroupBy(rows, (*runs.Row).Name)
	for _, same := range series {
		if r := same[0]; r.Algo != runs.Limit {
			all[r.Name()], colourOf[r.Label] = fmt.Sprintf("c%d d%d", next%colours, next/colours%dashes), next%colours
			next++
		}
	}
	for _, same := range series {
		switch r := same[0]; {
		case r.Algo == runs.Limit && r.Label == "":
			all[r.Name()] = "limit"
		case r.Algo == runs.Limit:
			all[r.Name()] = fmt.Sprintf("limit c%d", colourOf[r.Label])
		}
	}
	return all
}

// A lineup is the series of a section, and which are compared with which.
type lineup struct {
	all       []*series
	byName    map[string]*series
	baselines []*series
}

// newLineup takes rows that are sorted by size.
func newLineup(rows []*runs.Row, look styles) *lineup {
	l := &lineup{byName: map[string]*series{}}
	for _, same := range runs.GroupBy(rows, (*runs.Row).Name) {
		s := &series{name: same[0].Name(), algo: same[0].Algo, label: same[0].Label, style: look[same[0].Name()]}
		s.rows = slices.DeleteFunc(same, func(r *runs.Row) bool { return stats.Wrong(r.Row) > 0 || r.TimeUS <= 0 })
		l.all, l.byName[s.name] = append(l.all, s), s
		if s.isBaseline() {
			l.baselines = append(l.baselines, s)
		}
	}
	return l
}

// limit returns the limit of a series' own set-up, or nil.
func (l *lineup) limit(s *series) *series { return l.byName[runs.Labelled(runs.Limit, s.label)] }

// reference returns what a series' speed-up is over, or nil: the baseline of its
// own set-up, NCCL before MPI; else the section's only baseline; else, where set-ups
// differ, the same algorithm in the first of them.
func (l *lineup) reference(s *series) *series {
	if s.isLimit() {
		return nil
	}
	ref := cmp.Or(l.byName[runs.Labelled("nccl", s.label)], l.byName[runs.Labelled("mpi", s.label)])
	if ref == nil && len(l.baselines) == 1 {
		ref = l.baselines[0]
	}
	if ref == nil || ref == s {
		ref = l.byName[runs.Labelled(s.algo, l.all[0].label)]
	}
	if ref == s {
		return nil
	}
	return ref
}

// subjects returns the series that headline figures come from: ours or, if there
// are none, the baselines.
func (l *lineup) subjects() []*series {
	ours := slices.DeleteFunc(slices.Clone(l.all), func(s *series) bool { return s.isLimit() || s.isBaseline() })
	if len(ours) == 0 {
		return l.baselines
	}
	return ours
}
