package gate

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/exit"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// checkSound fails runs that are empty, ended early or have wrong data. The
// first two end the program with code.
func (v *Verdict) checkSound(who string, runs []*results.Run, code int, o Options) {
	rows := allRows(runs)
	if len(rows) == 0 {
		v.fail("empty", code, "%s has no rows", who)
	}
	if slices.ContainsFunc(runs, func(run *results.Run) bool { return !run.Complete }) {
		v.failUnless(o.AllowIncomplete, "incomplete", code, who+" is incomplete: it ended before its last row")
	}
	if i := slices.IndexFunc(rows, func(r results.Row) bool { return stats.Wrong(&r) != 0 }); i >= 0 {
		v.fail("wrong", exit.WrongData, "%s has wrong data, first in %s: %s",
			who, Describe(stats.KeyOf(&rows[i])), units.Count(*rows[i].Wrong, "wrong element"))
	}
	if slices.ContainsFunc(rows, func(r results.Row) bool { return r.Wrong == nil && r.Algo != stats.Limit }) {
		v.note("%s has rows whose data was not checked", who)
	}
}

// checkFloors holds the measured algorithms, never the limit, to the floors.
func (v *Verdict) checkFloors(runs []*results.Run, o Options) {
	if o.MinBusBW == 0 && o.MinMeanBusBW == 0 {
		return
	}
	subjects := stats.Subjects(allRows(runs))
	if len(subjects) == 0 {
		v.fail("floor", exit.Regression, "no all-reduce row has a bus bandwidth to hold against the floor")
		return
	}
	peak := stats.Peak(subjects)
	v.checkFloor(fmt.Sprintf("the peak bus bandwidth (%s)", Describe(stats.KeyOf(peak))), stats.BusBW(peak), o.MinBusBW)
	v.checkFloor("the mean bus bandwidth", stats.MeanBusBW(subjects), o.MinMeanBusBW)
}

func (v *Verdict) checkFloor(what string, got, floor float64) {
	switch {
	case floor == 0:
	case got >= floor:
		v.note("%s is %.6g GB/s, which meets the floor of %.6g GB/s", what, got, floor)
	default:
		v.fail("floor", exit.Regression, "%s is %.6g GB/s, below the floor of %.6g GB/s", what, got, floor)
	}
}

// checkRows turns the rows' statuses into problems and notes.
func (v *Verdict) checkRows(o Options) {
	if slower := v.having(Slower); len(slower) > 0 {
		worst := slices.MaxFunc(slower, func(a, b *Row) int { return cmp.Compare(*a.Change, *b.Change) })
		v.fail("slower", exit.Regression, "%s slower by more than %.4g%% and by more than noise; the worst is %s, by %.1f%%",
			units.Count(len(slower), "row"), 100*o.Tolerance, Describe(worst.Key), 100**worst.Change)
	}
	if rows := v.having(Unusable); len(rows) > 0 {
		lack := "no positive time"
		if o.RelativeTo != "" {
			lack = fmt.Sprintf("no time relative to %s, which both runs must measure", o.RelativeTo)
		}
		v.failUnless(o.AllowMissing, "missing", exit.Usage, listed(rows, "with "+lack))
	}
	if v.Compared() == 0 && v.Count(Wrong) == 0 {
		v.fail("disjoint", exit.Usage, "the runs have no rows in common to compare%s", v.firstOfEach())
		return
	}
	if rows := v.having(Missing); len(rows) > 0 {
		v.failUnless(o.AllowMissing, "missing", exit.Regression, listed(rows, "of the baseline missing from the new run"))
	}
	if rows := v.having(Added); len(rows) > 0 {
		v.note("%s; they are not gated", listed(rows, "not in the baseline"))
	}
	if rows := v.having(Noise); len(rows) > 0 {
		v.note("%s; more --samples or --relative-to narrow the noise", listed(rows, "over the tolerance but within noise"))
	}
}

// noteThinBaseline warns where a failure rests on one baseline run.
func (v *Verdict) noteThinBaseline() {
	if slices.ContainsFunc(v.having(Slower), func(r *Row) bool { return r.Old.Runs == 1 }) {
		v.note("one baseline run understates the noise between runs; a folder of several shows it")
	}
}

func (v *Verdict) having(status Status) []*Row {
	var rows []*Row
	for i := range v.Rows {
		if v.Rows[i].Status == status {
			rows = append(rows, &v.Rows[i])
		}
	}
	return rows
}

// firstOfEach shows how two sides with nothing in common differ.
func (v *Verdict) firstOfEach() string {
	old, new := v.having(Missing), v.having(Added)
	if len(old) == 0 || len(new) == 0 {
		return ""
	}
	return fmt.Sprintf(": the baseline starts with %s, the new run with %s", Describe(old[0].Key), Describe(new[0].Key))
}

// listed counts one or more rows and names the first.
func listed(rows []*Row, what string) string {
	return fmt.Sprintf("%s %s, first %s", units.Count(len(rows), "row"), what, Describe(rows[0].Key))
}
