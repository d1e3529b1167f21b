package gate

import (
	"maps"
	"slices"

	"yali-bench/internal/stats"
	"yali-bench/results"
)

// A side is the gated rows of the old runs or of the new ones.
type side struct {
	keys    []stats.Key // in order of first appearance
	entries map[stats.Key]*entry
	algos   map[string]bool
	foreign bool // another tool measured all of it
}

// An entry is all that one side knows about one row.
type entry struct {
	runs     []Estimate
	wrong    bool
	unusable bool
}

// gather collects the rows that the gate judges: all but the limit and the
// reference.
func gather(runs []*results.Run, reference string) *side {
	s := &side{entries: map[stats.Key]*entry{}, algos: map[string]bool{}, foreign: true}
	for _, run := range runs {
		s.foreign = s.foreign && isForeign(run)
		for _, g := range stats.Groups(run.Results) {
			for _, r := range g.Rows {
				if r.Algo != stats.Limit && (reference == "" || r.Algo != reference) {
					s.entry(stats.Key{Algo: stats.Labelled(r.Algo, g.Label), Point: g.Point}).add(r, g, reference)
				}
			}
		}
	}
	return s
}

func (s *side) entry(key stats.Key) *entry {
	e := s.entries[key]
	if e == nil {
		e = new(entry)
		s.keys, s.entries[key], s.algos[key.Algo] = append(s.keys, key), e, true
	}
	return e
}

func (e *entry) add(r *results.Row, g *stats.Group, reference string) {
	var seen Estimate
	if reference == "" {
		seen = observe(r)
	} else if ref := g.Find(reference); ref != nil {
		seen = observeRatio(r, ref)
	}
	e.wrong = e.wrong || stats.Wrong(r) != 0
	e.unusable = e.unusable || !seen.usable() || !positive(r.TimeUS)
	e.runs = append(e.runs, seen)
}

// estimate returns nil for an entry that is absent or unusable.
func (e *entry) estimate() *Estimate {
	if e == nil || e.unusable {
		return nil
	}
	return combine(e.runs)
}

// isForeign reports whether the run was read from another tool's output. Such a
// tool measures one library, and the reader names the rows after it.
func isForeign(run *results.Run) bool {
	return run.Tool.Name != "" && run.Tool.Name != "yali-bench"
}

// standIn returns the algorithm of s that is held against every algorithm of
// other, or "" if rows pair by name. That takes a log of another tool, whose
// one algorithm the other side did not measure.
func (s *side) standIn(other *side) string {
	algos := slices.Collect(maps.Keys(s.algos))
	if !s.foreign || len(algos) != 1 || other.algos[algos[0]] || len(other.algos) == 0 {
		return ""
	}
	return algos[0]
}

// compareRows judges each row of the baseline, then lists those that only the
// new runs have.
func compareRows(oldRuns, newRuns []*results.Run, o Options) []Row {
	old, new := gather(oldRuns, o.RelativeTo), gather(newRuns, o.RelativeTo)
	var partners []string // the new algorithms for every old row; nil pairs by name
	if old.standIn(new) != "" {
		partners = slices.Sorted(maps.Keys(new.algos))
	} else if algo := new.standIn(old); algo != "" {
		partners = []string{algo}
	}
	rows := make([]Row, 0, max(len(old.keys), len(new.keys)))
	paired := make(map[*entry]bool, len(new.keys))
	for _, oldKey := range old.keys {
		algos := partners
		if algos == nil {
			algos = []string{oldKey.Algo}
		}
		for _, algo := range algos {
			key := stats.Key{Algo: algo, Point: oldKey.Point}
			row := judge(key, old.entries[oldKey], new.entries[key], o)
			if algo != oldKey.Algo {
				row.OldAlgo = oldKey.Algo
			}
			rows, paired[new.entries[key]] = append(rows, row), true
		}
	}
	for _, key := range new.keys {
		if e := new.entries[key]; !paired[e] {
			rows = append(rows, judge(key, nil, e, o))
		}
	}
	return rows
}

// slack keeps a change of exactly the tolerance from failing by rounding.
const slack = 1e-9

// judge compares two entries, of which one may be nil.
func judge(key stats.Key, old, new *entry, o Options) Row {
	row := Row{Key: key, Old: old.estimate(), New: new.estimate()}
	var change float64
	if row.Old != nil && row.New != nil && positive(row.New.Value/row.Old.Value) {
		change = row.New.Value/row.Old.Value - 1
		row.Change = &change
	}
	switch {
	case new == nil:
		row.Status, row.Failed = Missing, !o.AllowMissing
	case new.wrong:
		row.Status, row.Failed = Wrong, true
	case old == nil:
		row.Status = Added
	case row.Change == nil:
		row.Status, row.Failed = Unusable, !o.AllowMissing
	case change < -o.Tolerance-slack && -change > row.Noise():
		row.Status = Faster
	case change <= o.Tolerance+slack:
		row.Status = Same
	case change <= row.Noise():
		row.Status = Noise
	default:
		row.Status, row.Failed = Slower, true
	}
	return row
}
