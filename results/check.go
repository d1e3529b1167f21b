package results

import (
	"cmp"
	"fmt"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/job/split"
	"yali-bench/kernels"
)

const (
	noOp = "none" // the operator of a collective that takes none

	// Times outside these bounds, a picosecond and 30 years, are nonsense. Within
	// them no ratio of times or bandwidths overflows.
	leastUS, mostUS = 1e-6, 1e15
)

// settle gives the row's names their canonical spelling, and refuses values that
// no measurement has. Types and operators that we do not know are kept as they
// are: a later release may have written them.
func (r *Row) settle() error {
	r.tidyNames()
	c := collective.Find(r.Collective)
	if t, err := kernels.ParseType(r.Datatype); err == nil {
		if r.Datatype = t.String(); c == nil || !c.Parted {
			r.Count = cmp.Or(r.Count, r.Bytes/int64(t.Size()))
		}
	}
	if c != nil {
		if !c.Reduces {
			r.Op = noOp
		}
		if !c.Rooted {
			r.Root = nil
		} else if r.Root == nil {
			r.Root = new(0)
		}
	}
	if r.Placement != "out" && r.Placement != "in" {
		return fmt.Errorf("placement is %.40q, not out or in", r.Placement)
	}
	err := cmp.Or(
		named("collective", r.Collective), named("algo", r.Algo), named("datatype", r.Datatype), named("op", r.Op),
		notNegative("bytes", &r.Bytes), notNegative("count", &r.Count), notNegative("wrong", r.Wrong), notNegative("root", r.Root),
		isTime("time_us", &r.TimeUS), isTime("low_us", r.LowUS), isTime("high_us", r.HighUS),
		isTime("p50_us", r.P50US), isTime("p99_us", r.P99US), isTime("max_us", r.MaxUS), isTime("min_us", r.MinUS), notNegative("cv_percent", r.CVPercent),
		isTime("alone_us", r.AloneUS), isTime("compute_us", r.ComputeUS), isTime("together_us", r.TogetherUS),
		notNegative("algbw_gbs", &r.AlgBW), notNegative("busbw_gbs", r.BusBW),
		areTimes("one of samples_us", r.SamplesUS), areTimes("one of ranks_us", r.RanksUS), areTimes("one of parts_us", r.PartsUS), r.Job.check(),
	)
	if err == nil && r.LowUS != nil && r.HighUS != nil && *r.LowUS > *r.HighUS {
		return fmt.Errorf("low_us %v is above high_us %v", *r.LowUS, *r.HighUS)
	}
	return err
}

func named(name, value string) error {
	if value == "" {
		return fmt.Errorf("%s is missing", name)
	}
	return nil
}

func notNegative[T int | int64 | float64](name string, value *T) error {
	if value != nil && *value < 0 {
		return fmt.Errorf("%s is negative: %v", name, *value)
	}
	return nil
}

func isTime(name string, us *float64) error {
	switch {
	case us == nil || leastUS <= *us && *us <= mostUS:
		return nil
	case *us == 0:
		return fmt.Errorf("%s is missing or zero", name)
	}
	return fmt.Errorf("%s is %v, which is not a possible time", name, *us)
}

func areTimes(name string, us []float64) (err error) {
	for i := 0; err == nil && i < len(us); i++ {
		err = isTime(name, &us[i])
	}
	return err
}

// deriveBandwidths fills in the bandwidths that rows of known collectives lack.
func (r *Run) deriveBandwidths() {
	callRanks := split.CallRanks(r.Environment.Parts(), len(r.Environment.Ranks))
	for i := range r.Results {
		row := &r.Results[i]
		if c := collective.Find(row.Collective); c != nil {
			ranks := callRanks
			if !needsRanks(c) {
				ranks = 1
			}
			row.AlgBW = cmp.Or(row.AlgBW, collective.AlgBW(row.Bytes, row.TimeUS))
			row.BusBW = cmp.Or(row.BusBW, c.BusBW(row.AlgBW, ranks))
		}
	}
}

// needsRanks reports whether a collective's bus factor depends on their number.
func needsRanks(c *collective.Collective) bool { return c.BusFactor(1) != c.BusFactor(2) }

// numberedRanks returns n ranks of which only the numbers are known.
func numberedRanks(n int) []Rank {
	return lists.Map(lists.UpTo(n), func(i int) Rank { return Rank{Rank: i} })
}
