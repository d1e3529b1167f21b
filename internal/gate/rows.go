package gate

import (
	"maps"
	"slices"

	"yali-bench/internal/runs"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
)

// A side is the gated rows of the old runs or of the new ones.
type side struct {
	keys    []runs.Key // in order of first appearance
	entries map[runs.Key]*entry
	algos   map[string]bool
	foreign bool // another tool measured all of it
}

// An entry is all that one side knows about one row.
type entry struct {
	measured        []measurement
	wrong, unusable bool
}

// gather collects the rows of one collective that the gate judges: all but the
// limit, the reference and those of 0 bytes, which measure nothing.
func gather(rows []*runs.Row, collective, reference string) *side {
	s := &side{entries: map[runs.Key]*entry{}, algos: map[string]bool{}, foreign: true}
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *runs.Row) bool { return r.Collective != collective })
	for _, ofRun := range units.GroupBy(rows, func(r *runs.Row) *runs.Run { return r.From }) {
		s.foreign = s.foreign && ofRun[0].From.Foreign()
		for _, g := range runs.Groups(ofRun) {
			for _, r := range g.Rows {
				if r.Algo == runs.Limit || r.Algo == reference || r.Bytes == 0 {
					continue
				}
				e, ref := s.entries[r.Key()], g.Find(reference)
				if e == nil {
					e = new(entry)
					s.keys, s.entries[r.Key()], s.algos[r.Algo] = append(s.keys, r.Key()), e, true
				}
				m := measure(r, ref)
				e.measured, e.wrong = append(e.measured, m), e.wrong || stats.Wrong(r.Row) != 0
				e.unusable = e.unusable || reference != "" && ref == nil || !positive(m.TimeUS) || !positive(m.high)
			}
		}
	}
	return s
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

// compareRows takes one collective at a time, since each has its own algorithms.
func (v *Verdict) compareRows(oldRuns, newRuns []*runs.Run, o Options) {
	old, new := runs.Rows(oldRuns...), runs.Rows(newRuns...)
	for _, same := range runs.ByCollective(slices.Concat(old, new)) {
		name, first := same[0].Collective, len(v.Rows)
		was := gather(old, name, o.RelativeTo)
		if v.compareSides(was, gather(new, name, o.RelativeTo), o); was.foreign && !runs.Implied(name) && bothHaveImplied(old, new) {
			v.noteMissing(first)
		}
	}
}

// compareSides judges each row of the baseline, then lists those that only the
// new runs have.
func (v *Verdict) compareSides(old, new *side, o Options) {
	var partners []string // the new algorithms for every old row; nil pairs by name
	if old.standIn(new) != "" {
		partners = slices.Sorted(maps.Keys(new.algos))
	} else if algo := new.standIn(old); algo != "" {
		partners = []string{algo}
	}
	paired := make(map[*entry]bool, len(new.keys))
	for _, oldKey := range old.keys {
		algos := partners
		if algos == nil {
			algos = []string{oldKey.Algo}
		}
		for _, algo := range algos {
			key := oldKey
			key.Algo = algo
			row := judge(key, old.entries[oldKey], new.entries[key], o)
			if algo != oldKey.Algo {
				row.OldAlgo = oldKey.Algo
			}
			v.Rows, paired[new.entries[key]] = append(v.Rows, row), true
		}
	}
	for _, key := range new.keys {
		if e := new.entries[key]; !paired[e] {
			v.Rows = append(v.Rows, judge(key, nil, e, o))
		}
	}
}

// slack keeps a change of exactly the tolerance from failing by rounding.
const slack = 1e-9

// judge compares two entries, of which one may be nil.
func judge(key runs.Key, old, new *entry, o Options) Row {
	row := Row{Key: key}
	if old != nil && !old.unusable {
		row.Old = estimate(withoutWild(old.measured, o))
		row.wild = len(old.measured) - row.Old.Runs
	}
	if new != nil && !new.unusable {
		row.New = estimate(new.measured)
	}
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
	case change > row.Noise()+slack:
		row.Status, row.Failed = Slower, true
	case change > o.Tolerance+o.MaxNoise+slack:
		row.Status, row.Failed = Noisy, true
	default:
		row.Status = Noise
	}
	return row
}
