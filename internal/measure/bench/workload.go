package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/job/split"
	"yali-bench/kernels"
	"yali-bench/results"
)

// A Workload is a job's calls as the cases of one launch.
type Workload struct {
	Stages []Stage // the heaviest first
	results.Job
	Notes []string
}

// A Stage is the cases whose groups one split of the launch makes. It takes a Bench of its own.
type Stage struct {
	Split split.Rule
	Cases []Case // by collective, type, operator and size
}

// In returns cfg with the stage's cases, of which it leaves out those that cannot run.
func (s Stage) In(cfg Config) Config {
	cfg.Split, cfg.Cases, cfg.ShrinkToFit = s.Split, s.Cases, true
	return cfg
}

// A stageJSON is a Stage on its way to the other ranks.
type stageJSON struct {
	Split string
	Calls []results.Call
}

// MarshalJSON writes the cases in the words of a trace.
func (s Stage) MarshalJSON() ([]byte, error) {
	return json.Marshal(stageJSON{s.Split.String(), lists.Map(s.Cases, func(c Case) results.Call {
		return results.Call{Collective: c.Name, Datatype: c.Type.String(), Op: c.Op.String(), Bytes: c.Bytes, Ranks: c.Ranks, Weight: c.Weight}
	})})
}

// UnmarshalJSON reads only what MarshalJSON writes.
func (s *Stage) UnmarshalJSON(text []byte) error {
	var sent stageJSON
	err := json.Unmarshal(text, &sent)
	if err == nil && sent.Split != "" {
		s.Split, err = split.Parse(sent.Split)
	}
	s.Cases = lists.Map(sent.Calls, func(call results.Call) Case {
		c, _ := caseOf(call)
		return c
	})
	return err
}

// A staged case is one with the split that it needs.
type staged struct {
	Case
	split split.Rule
}

// NewWorkload gives each call a case in a launch of so many ranks, or else the reason why it has none.
func NewWorkload(calls []results.Call, launch int) (w Workload) {
	var cases []staged
	w.Weight = results.Total(calls, func(c results.Call) results.Weight { return c.Weight })
	for _, group := range lists.GroupBy(calls, func(c results.Call) string { return fmt.Sprint(c.Ranks, c.Members) }) {
		rule, doubt, unfit := splitOf(group[0], launch)
		for _, call := range group {
			c, why := caseOf(call)
			if why = cmp.Or(why, unfit); why != "" {
				w.Unmeasured = append(w.Unmeasured, results.Unmeasured{What: describeCalls(call.Collective, call.Ranks), Why: why, Weight: call.Weight})
			} else {
				cases, w.Doubts = append(cases, staged{c, rule}), append(w.Doubts, doubt)
			}
		}
	}
	w.Doubts, w.Unmeasured = lists.Distinct(w.Doubts), summed(w.Unmeasured)
	cases, w.Notes = condense(cases)
	for _, same := range lists.GroupBy(cases, func(c staged) split.Rule { return c.split }) {
		stage := Stage{same[0].split, lists.Map(same, func(c staged) Case { return c.Case })}
		slices.SortFunc(stage.Cases, func(a, b Case) int {
			return cmp.Or(slices.Index(collective.Named, a.Collective)-slices.Index(collective.Named, b.Collective),
				cmp.Compare(a.Type, b.Type), cmp.Compare(a.Op, b.Op), cmp.Compare(a.Bytes, b.Bytes))
		})
		w.Stages = append(w.Stages, stage)
	}
	return w
}

func describeCalls(name string, ranks int) string {
	return cmp.Or(name, "calls") + lists.If(ranks > 0, " among "+units.Count(ranks, "rank"))
}

// summed joins the calls that have one name and reason, and puts the heaviest first.
func summed(all []results.Unmeasured) (sums []results.Unmeasured) {
	for _, same := range lists.GroupBy(all, func(u results.Unmeasured) [2]string { return [2]string{u.What, u.Why} }) {
		same[0].Weight = results.Total(same, func(u results.Unmeasured) results.Weight { return u.Weight })
		sums = append(sums, same[0])
	}
	slices.SortStableFunc(sums, func(a, b results.Unmeasured) int {
		return cmp.Or(cmp.Compare(b.TimeUS, a.TimeUS), cmp.Compare(b.Calls, a.Calls))
	})
	return sums
}

// caseOf returns the call's case, or why it can have none.
func caseOf(call results.Call) (c Case, why string) {
	of := collective.Find(call.Collective)
	t, badType := kernels.ParseType(call.Datatype)
	op, badOp := kernels.ParseOp(cmp.Or(call.Op, kernels.Sum.String()))
	switch {
	case call.Bytes <= 0 || call.Ranks <= 0:
		return c, "the trace has no size for them"
	case of == collective.AllToAllV:
		return c, "their parts are uneven, and the trace does not have every rank's"
	case !slices.Contains(collective.All, of):
		return c, "that is no collective of this benchmark"
	case of.Reduces && badType != nil:
		return c, fmt.Sprintf("the type %q cannot be reduced here", call.Datatype)
	case of.Reduces && badOp != nil:
		return c, fmt.Sprintf("there is no operator %q here", call.Op)
	case !of.Reduces:
		if op = kernels.Sum; badType != nil { // which is only moved
			t = kernels.Uint8
		}
	}
	c = Case{Shape: collective.Shape{Collective: of, Bytes: call.Bytes, Ranks: call.Ranks}, Type: t, Op: op, Weight: call.Weight}
	if c.Bytes%c.unit() != 0 {
		return c, "their size is no whole number of elements for each rank"
	}
	return c, ""
}

// unit is the size of the smallest call like c.
func (c Case) unit() int64 {
	if c.Parted {
		return c.element() * int64(c.Ranks)
	}
	return c.element()
}

// splitOf returns the rule that makes groups like the call's, or why there is none. Ranks that
// lie apart are on other links than neighbours, so a group keeps its distances or is in doubt.
func splitOf(call results.Call, launch int) (_ split.Rule, doubt, why string) {
	members, groups := call.Members, fmt.Sprintf("the job's groups of %d", call.Ranks)
	switch {
	case call.Ranks == 1 && launch > 1:
		return split.Rule{}, "", "one rank exchanges nothing"
	case call.Ranks < 1 || call.Ranks > launch:
		return split.Rule{}, "", fmt.Sprintf("this launch has only %s", units.Count(launch, "rank"))
	case len(members) != call.Ranks:
		members = lists.UpTo(call.Ranks)
		doubt = lists.If(call.Ranks < launch, "the trace does not say which ranks make "+groups+", so neighbours stand in for them")
	}
	rule, found := split.Like(members, launch)
	neighbours := members[len(members)-1]-members[0] < len(members)
	switch {
	case found:
		return rule, doubt, ""
	case call.Ranks == launch:
		return split.Rule{}, fmt.Sprintf("%s have ranks that lie %d apart, and this launch's neighbours stand in for them", groups, members[1]-members[0]), ""
	case neighbours:
		return rule, "", fmt.Sprintf("%d ranks do not divide into groups of %d", launch, call.Ranks)
	}
	return rule, "", fmt.Sprintf("their ranks lie %d apart, which no split of %d ranks matches, and neighbours would use other links", members[1]-members[0], launch)
}

// A workload has about mostCases, each of which takes some tenths of a second. Where it
// would have more, only the exactCases heaviest keep their sizes.
const mostCases, exactCases = 100, 40

// condense joins the cases that are alike, and if those are too many the lighter ones of
// nearly one size. It returns the heaviest first.
func condense(all []staged) (cases []staged, notes []string) {
	size := func(c staged) float64 { return float64(c.Bytes) }
	all = joinBy(all, size)
	slices.SortStableFunc(all, func(a, b staged) int {
		return cmp.Or(cmp.Compare(b.Weight.TimeUS, a.Weight.TimeUS), cmp.Compare(b.Weight.Calls*float64(b.Bytes), a.Weight.Calls*float64(a.Bytes)))
	})
	cases = all
	for _, ratio := range []float64{1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2} {
		if len(cases) <= mostCases {
			break
		}
		cases = slices.Concat(all[:exactCases], joinBy(all[exactCases:], func(c staged) float64 { return math.Floor(math.Log(size(c)) / math.Log(ratio)) }))
		cases = joinBy(cases, size) // a mean may be another's size
		notes = []string{fmt.Sprintf("the trace has %d different calls, of which %d cases are made: the %d heaviest as they are, and the others at the mean of "+
			"sizes that are within %.0f%% of each other", len(all), len(cases), exactCases, 100*(ratio-1))}
	}
	return cases, notes
}

// joinBy makes one case of those that differ only in sizes of one class. It has their mean
// size, since over a short range time is linear in size, and is aligned as all of them are.
func joinBy(all []staged, class func(staged) float64) (joined []staged) {
	type key struct {
		staged
		class   float64
		aligned bool
	}
	for _, same := range lists.GroupBy(all, func(c staged) key {
		k := key{c, class(c), c.Part()%collective.PartAlign == 0}
		k.Bytes, k.Weight = 0, results.Weight{}
		return k
	}) {
		c, units, bits := same[0], 0.0, int64(0)
		c.Weight = results.Total(same, func(c staged) results.Weight { return c.Weight })
		for _, one := range same {
			units, bits = units+float64(one.Bytes/c.unit())*one.Weight.Calls/c.Weight.Calls, bits|one.Bytes/c.unit()
		}
		align := bits & -bits
		c.Bytes = int64(math.Round(units/float64(align))) * align * c.unit()
		joined = append(joined, c)
	}
	return joined
}

// Unmeasured returns the Config's Cases that will have no row.
func (b *Bench) Unmeasured() (left []results.Unmeasured) {
	for _, c := range b.cfg.Cases {
		u := results.Unmeasured{What: describeCalls(c.Name, c.Ranks), Weight: c.Weight}
		switch {
		case !slices.Contains(b.cases, c):
			u.Why = "they do not fit in the free memory"
		case len(b.cfg.placementsOf(c.Collective)) == 0:
			u.Why = "they cannot run in place"
		case !slices.ContainsFunc(b.lineup, func(e contender) bool { return e.name != Copy && e.takes(c) }):
			u.Why = fmt.Sprintf("no algorithm of this run has %v %v", c.Type, c.Op)
		default:
			continue
		}
		left = append(left, u)
	}
	return summed(left)
}
