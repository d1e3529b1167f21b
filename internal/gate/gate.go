// Package gate decides whether runs are slower than their baseline. It fails
// wherever it cannot tell, and says why.
package gate

import (
	"slices"

	"yali-bench/internal/exit"
	"yali-bench/internal/runs"
)

// Options are the gate's settings. Nothing overrides wrong data, or a baseline
// that has no row in common with the new runs.
type Options struct {
	Tolerance  float64 // the slowdown that passes, as a fraction of the old time
	MaxNoise   float64 // how far past the tolerance a noisy row may still pass
	RelativeTo string  // compare ratios to this algorithm's time; "" compares times

	MinBusBW     float64 // floor on the peak bus bandwidth in GB/s; 0 is none
	MinMeanBusBW float64 // floor on the mean bus bandwidth in GB/s; 0 is none

	AllowMissing    bool // --allow-missing: skip baseline rows that have no partner
	AllowIncomplete bool // --allow-incomplete: accept runs that ended early
	AllowMismatch   bool // --allow-mismatch: accept another device, rank count or timing mode
}

// Defaults are the options unless the user names others.
var Defaults = Options{Tolerance: 0.05, MaxNoise: 0.20}

// Compare judges the new runs against the old ones and against the floors. With
// no old runs it checks only the floors and that the new runs are sound. Rows
// that repeat, within a run or across runs, show the noise between runs. Time
// and memory are linear in the number of rows.
func Compare(old, new []*runs.Run, o Options) *Verdict {
	v := newVerdict(o)
	old, new = v.setAside(old, new)
	old, new, notes := runs.Apart(old, new)
	v.Notes = append(v.Notes, notes...)
	v.checkSound("the new run", new, exit.Regression, o)
	v.checkFloors(new, o)
	if len(old) > 0 {
		v.checkSound("the baseline", old, exit.Usage, o)
		v.checkTraits(old, new, o)
		v.compareRows(old, new, o)
		v.checkRows(o)
	}
	return v
}

// Precheck returns the failure that a run is bound for whatever its times, or nil.
// The planned run has every row that it may measure, each with some time.
func Precheck(old []*runs.Run, planned *runs.Run, o Options) *Verdict {
	o.MinBusBW, o.MinMeanBusBW = 0, 0
	v := Compare(old, []*runs.Run{planned}, o)
	v.Problems = slices.DeleteFunc(v.Problems, func(p Problem) bool { return p.Check == string(Slower) || p.Check == string(Noisy) })
	if len(v.Problems) == 0 {
		return nil
	}
	v.Rows, v.Notes = []Row{}, []string{"nothing was measured, since no times could pass"}
	return v
}
