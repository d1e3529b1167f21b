// Package gate decides whether runs are slower than their baseline. It fails
// wherever it cannot tell, and says why.
package gate

import (
	"slices"

	"yali-bench/internal/exit"
	"yali-bench/results"
)

// DefaultTolerance is the slowdown that passes unless the user names another.
const DefaultTolerance = 0.05

// Options are the gate's settings. Nothing overrides wrong data, or a baseline
// that has no row in common with the new runs.
type Options struct {
	Tolerance  float64 // the slowdown that passes, as a fraction of the old time
	RelativeTo string  // compare ratios to this algorithm's time; "" compares times

	MinBusBW     float64 // floor on the peak bus bandwidth in GB/s; 0 is none
	MinMeanBusBW float64 // floor on the mean bus bandwidth in GB/s; 0 is none

	AllowMissing    bool // --allow-missing: skip baseline rows that have no partner
	AllowIncomplete bool // --allow-incomplete: accept runs that ended early
	AllowMismatch   bool // --allow-mismatch: accept another device, rank count or timing mode
}

// Compare judges the new runs against the old ones and against the floors. With
// no old runs it checks only the floors and that the new runs are sound. Rows
// that repeat, within a run or across runs, show the noise between runs. Time
// and memory are linear in the number of rows.
func Compare(old, new []*results.Run, o Options) *Verdict {
	v := &Verdict{Tolerance: o.Tolerance, RelativeTo: o.RelativeTo, Rows: []Row{}, Problems: []Problem{}, Notes: []string{}}
	v.checkSound("the new run", new, exit.Regression, o)
	v.checkFloors(new, o)
	if len(old) > 0 {
		v.checkSound("the baseline", old, exit.Usage, o)
		v.checkTraits(old, new, o)
		v.Rows = compareRows(old, new, o)
		v.checkRows(o)
		v.noteThinBaseline()
	}
	v.Passed = len(v.Problems) == 0
	return v
}

// allRows returns the rows of all the runs. The caller must not change them.
func allRows(runs []*results.Run) []results.Row {
	if len(runs) == 1 {
		return runs[0].Results
	}
	parts := make([][]results.Row, len(runs))
	for i, run := range runs {
		parts[i] = run.Results
	}
	return slices.Concat(parts...)
}
