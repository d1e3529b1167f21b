package runs

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/results"
)

// A Set is runs as every format shows them.
type Set struct {
	// Header states what all the runs have in common, and has all their warnings
	// but no rows. It is complete if every run is.
	Header *results.Run
	Setups []*Setup
	Rows   []*Row
	By     *Comparison // nil unless the set is from MergeBy
	// Normal has the lines for people on what is normal, and Held each verdict. Both are nil unless the set was held against it.
	Normal []Remark
	Held   []Held
}

// A Remark is a line on whether some rows are normal for their hardware.
type Remark struct {
	Text  string
	Below bool
}

// Held is the verdict on whether one collective of one set-up is normal.
type Held struct {
	Collective string   `json:"collective"`
	Setup      string   `json:"setup,omitempty"`
	Verdict    string   `json:"verdict"`          // ok, below_normal or no_reference
	Change     *float64 `json:"change,omitempty"` // how much longer than normal it takes: 0.1 is 10%
	Message    string   `json:"message"`
}

// Single returns the set of one run, with its rows as they were measured.
func Single(run *results.Run) *Set {
	runs, header := Of(run), *run
	header.Results = nil
	setup := &Setup{Runs: runs, Header: &header, Rows: Rows(runs...)}
	return &Set{Header: &header, Setups: []*Setup{setup}, Rows: setup.Rows}
}

// InTurn is Single for the runs that one launch has measured in turn, each under its label.
func InTurn(runs []*Run) *Set {
	if runs[0].Label == "" {
		return Single(runs[0].Run)
	}
	set := &Set{Header: header(runs), Rows: Rows(runs...)}
	set.Header.Warnings, set.Header.Config.Split, set.Header.Environment.Ranks = Warnings(runs), "", unsplit(runs[0].Environment.Ranks)
	for _, run := range runs {
		own := []*Run{run}
		set.Setups = append(set.Setups, &Setup{Runs: own, Header: header(own), Rows: Rows(run), Label: run.Label})
	}
	return set
}

// Merge returns the set of one or more runs, with the rows ordered by case and
// size. It leaves the runs as they are, but may share their memory.
//
// A run that is given twice counts once. Runs with the same set-up form one
// sweep, in which rows that repeat are pooled. Different set-ups are never
// blended: a warning describes each, and their rows have labels.
func Merge(runs []*Run) *Set { return merge(withoutPooled(runs), Traits(runs)) }

func merge(runs []*Run, traits []Trait) *Set {
	runs = distinct(withWholeSizes(runs, runs), traits)
	set := &Set{Header: header(runs), Setups: setupsOf(runs, traits)}
	warnings := make([][]string, len(set.Setups))
	for i, s := range set.Setups {
		if s.Header = set.Header; len(set.Setups) > 1 {
			s.Header = header(s.Runs)
		}
		s.Rows, warnings[i] = PoolRepeats(Rows(s.Runs...))
	}
	describe(set.Setups, traits)
	if needLabels(set.Setups, traits) {
		label(set.Setups, traits)
	}
	var all []string
	having := lists.Index(lists.FlatMap(set.Setups, func(s *Setup) []string { return Warnings(s.Runs) }), func(warning string) string { return warning })
	everywhere := func(warning string) bool { return len(having[warning]) == len(set.Setups) }
	for i, s := range set.Setups {
		for _, row := range s.Rows {
			row.Label = s.Label
		}
		set.Rows, all = append(set.Rows, s.Rows...), append(all, s.warnings(len(set.Setups) > 1, warnings[i], everywhere)...)
	}
	set.Header.Warnings, set.Rows = lists.Distinct(all), sorted(set.Rows)
	return set
}

// warnings returns what there is to say of the set-up and its runs, with its label
// unless it holds everywhere.
func (s *Setup) warnings(amongOthers bool, pooled []string, everywhere func(string) bool) []string {
	var all, own []string
	if s.Runs[0].Label == "" && amongOthers {
		all = append(all, fmt.Sprintf("%s: measured in a separate set-up (%s)",
			Labelled(cmp.Or(strings.Join(s.algos(), ", "), "no rows"), s.Label), cmp.Or(s.Description, "which states less than the others")))
	}
	for _, run := range s.Runs {
		if run.Label != "" { // a merged file has labelled its own
			all = append(all, run.Warnings...)
		} else {
			own = append(own, run.Warnings...)
		}
	}
	if len(s.hosts) > 1 {
		own = append(own, "the rows were measured on different nodes of one kind, and are joined: "+strings.Join(s.hosts, ", "))
	}
	for _, warning := range lists.Distinct(append(own, pooled...)) {
		if s.Label != "" && !everywhere(warning) {
			warning = Labelled(warning, s.Label)
		}
		all = append(all, warning)
	}
	return all
}

// Run returns the set as one result, as files hold it: a label becomes part of
// the algorithm's name, which readers take apart again.
func (s *Set) Run() *results.Run {
	run := *s.Header
	run.Results = make([]results.Row, len(s.Rows))
	for i, row := range s.Rows {
		run.Results[i] = *row.Row
		run.Results[i].Algo, run.Results[i].Setup = row.Name(), ""
	}
	run.Setups = map[string]results.Setup{}
	for _, setup := range s.Setups {
		if h := setup.Header; setup.Label != "" {
			run.Setups[setup.Label] = results.Setup{Complete: h.Complete, Started: h.Started, Labels: h.Labels, Config: h.Config, Environment: h.Environment}
		}
	}
	if len(run.Setups) == 0 {
		run.Setups = nil
	}
	return &run
}

// header returns what runs have in common, with no rows, warnings or verdict.
func header(runs []*Run) *results.Run {
	merged := *runs[0].Run
	merged.Results, merged.Warnings, merged.Notes, merged.Gate, merged.Phases = nil, nil, nil, nil, maps.Clone(merged.Phases)
	if len(runs) > 1 {
		merged.Failures = failuresOf(runs)
	}
	for _, run := range runs[1:] {
		merged.Schema, merged.Complete = max(merged.Schema, run.Schema), merged.Complete && run.Complete
		if earlier(run.Started, merged.Started) {
			merged.Started = run.Started
		}
		for phase, seconds := range run.Phases {
			if merged.Phases == nil {
				merged.Phases = map[string]float64{}
			}
			merged.Phases[phase] += seconds
		}
		merged.Tool, merged.Labels = common(merged.Tool, run.Tool), commonEntries(merged.Labels, run.Labels)
		c, own := &merged.Config, run.Config
		least, most := min(c.MinBytes, own.MinBytes), max(c.MaxBytes, own.MaxBytes)
		*c = common(*c, own)
		c.MinBytes, c.MaxBytes = least, most
		merged.Environment = mergeEnvironment(merged.Environment, run.Environment)
	}
	for i, list := range listsOf(&merged.Config) {
		*list = lists.Distinct(lists.FlatMap(runs, func(run *Run) []string { return *listsOf(&run.Config)[i] }))
	}
	merged.Tool.Name = strings.Join(lists.DistinctOf(runs, func(r *Run) string { return r.Tool.Name }), " + ")
	return &merged
}

// failuresOf returns those of the runs, each with what only its run could say of it.
func failuresOf(runs []*Run) (all []results.Failure) {
	for _, run := range runs {
		for _, f := range run.Failures {
			if f.Message = lists.Joined(": ", run.Source, f.Message); f.Hosts == nil {
				f.Hosts = run.Hosts()
			}
			all = append(all, f)
		}
	}
	return all
}

// earlier puts an unknown time last.
func earlier(a, b time.Time) bool { return !a.IsZero() && (b.IsZero() || a.Before(b)) }

// listsOf returns the settings of which a merged run has every run's values.
func listsOf(c *results.Config) [5]*[]string {
	return [...]*[]string{&c.Collectives, &c.Algos, &c.Datatypes, &c.Ops, &c.Placements}
}

func mergeEnvironment(a, b results.Environment) results.Environment {
	env := common(a, b)
	env.Variables = commonEntries(a.Variables, b.Variables)
	// Two readings of a machine always differ, if only in its temperature.
	if slices.EqualFunc(a.Machines, b.Machines, func(a, b results.Machine) bool { return a.Host == b.Host }) {
		env.Machines = b.Machines
	}
	if len(a.Ranks) == len(b.Ranks) && Split(&a) == Split(&b) {
		env.Ranks = slices.Clone(a.Ranks)
		for i := range env.Ranks {
			env.Ranks[i] = common(a.Ranks[i], b.Ranks[i])
		}
	}
	return env
}

func unsplit(ranks []results.Rank) []results.Rank {
	return lists.Map(ranks, func(r results.Rank) results.Rank {
		r.Part = nil
		return r
	})
}

// common returns the struct a with every field zeroed in which b differs.
func common[T any](a, b T) T {
	kept, other := reflect.ValueOf(&a).Elem(), reflect.ValueOf(b)
	for i := range kept.NumField() {
		if !reflect.DeepEqual(kept.Field(i).Interface(), other.Field(i).Interface()) {
			kept.Field(i).SetZero()
		}
	}
	return a
}

func commonEntries(a, b map[string]string) map[string]string {
	a = maps.Clone(a)
	maps.DeleteFunc(a, func(key, value string) bool {
		other, set := b[key]
		return !set || other != value
	})
	return a
}

// sorted orders rows as a sweep does: by collective, type, operator and root as they
// first appear, then by size, then out of place before in place.
func sorted(rows []*Row) []*Row {
	sweeps := lists.GroupBy(slices.Concat(ByCollective(rows)...), func(r *Row) Point {
		return Point{Collective: r.Collective, Datatype: r.Datatype, Op: r.Op, Root: RootOf(r.Row)}
	})
	for _, sweep := range sweeps {
		slices.SortStableFunc(sweep, func(a, b *Row) int {
			return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(b.Placement, a.Placement))
		})
	}
	return slices.Concat(sweeps...)
}
