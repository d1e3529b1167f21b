package runs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/job/split"
	"yali-bench/internal/job/variables"
	"yali-bench/results"
)

// A Trait is a property of a run that bears on its times.
type Trait struct {
	Name  string // for report --by
	Title string // in a sentence
	Rule  Rule
	form  string            // how a label shows its value
	unset string            // what an empty value means; empty if that is unknown
	of    func(*Run) string // its value
}

// A Rule says what follows when runs differ in a trait.
type Rule int

// The gate names a difference from Effort on.
const (
	Irrelevant Rule = iota // such as the job's number: nothing follows
	Place                  // which machine of a kind: separate set-ups, unless their sizes make one curve
	Effort                 // how the time was sampled: the rows are still pooled
	Setting                // separate set-ups, whose figures compare
	Major                  // separate set-ups, whose figures do not
	Required               // as Major, and the gate says so if it is unknown
)

// splits reports whether runs that differ in the trait are separate set-ups.
func (t Trait) splits() bool { return t.Rule == Place || t.Rule >= Setting }

// fixedTraits are in the order in which labels prefer them. Labels and variables
// come before the host.
var fixedTraits = []Trait{
	{"tool", "the tool", Setting, "%s", "", func(r *Run) string { return r.Tool.Name }},
	{"ranks", "the rank count", Required, "%s ranks", "", func(r *Run) string { return units.Nonzero(len(r.Environment.Ranks)) }},
	{"split", "the split into parts (--split)", Major, "split %s", "none", func(r *Run) string { return Split(&r.Environment) }},
	{"device", "the device", Required, "%s", "", func(r *Run) string { return r.Environment.Device }},
	{"gpu", "the GPU", Major, "%s", "", func(r *Run) string { return GPUs(r.Run) }},
	{"sharing", "the device sharing", Major, "%s", "", func(r *Run) string { return strings.TrimPrefix(r.Environment.Sharing, "host") }},
	{"timing", "the timing mode", Required, "%s", "", func(r *Run) string { return r.Config.Timing }},
	{"graph", "the launch mode", Major, "%s", "", launches},
	{"via", "the path between GPUs (--via)", Major, "via %s", "", Via},
	{averageTrait, "the average over ranks", Major, "%s over ranks", "", func(r *Run) string { return r.Config.Average }},
	{"blocking", "blocking (-z)", Major, "blocking %s", "false", func(r *Run) string { return lists.If(r.Config.Blocking, "true") }},
	{"agg_iters", "-m", Setting, "aggregated by %s", "", func(r *Run) string { return strconv.Itoa(max(r.Config.AggIters, 1)) }},
	{"unalign", "-u", Setting, "unalign %s", "0", func(r *Run) string { return units.Nonzero(r.Config.Unalign) }},
	{"max_blocks", "--max-blocks", Major, "at most %s blocks", "any", func(r *Run) string { return units.Nonzero(r.Config.MaxBlocks) }},
	{"beside", "--beside", Major, "beside %s", "nothing", func(r *Run) string { return r.Config.Beside }},
	{"pattern", "the pattern of alltoallv", Major, "%s", "", func(r *Run) string { return r.Config.Pattern }},
	{"from", "the trace (--from)", Setting, "from %s", "", traceOf},
	{"lanes", "--lanes", Setting, "%s lanes", byDefault, func(r *Run) string { return units.Nonzero(r.Config.Lanes) }},
	{"slots", "--slots", Setting, "%s slots", byDefault, func(r *Run) string { return units.Nonzero(r.Config.Slots) }},
	{"slot_bytes", "--slot-bytes", Setting, "%s B slots", byDefault, func(r *Run) string { return units.Nonzero(int(r.Config.SlotBytes)) }},
	{"delivery", "--delivery", Setting, "%s", byDefault, func(r *Run) string { return r.Config.Delivery }},
	{"nccl_setup", "the kind of NCCL's buffers (-R)", Major, "NCCL %s", "", ncclBuffers},
	{"cta_policy", "NCCL's CTA policy (-x)", Setting, "CTA policy %s", byDefault, func(r *Run) string { return units.Nonzero(r.Config.CTAPolicy) }},
	{"per_iter_timing", "-I", Setting, "-I %s", "0", func(r *Run) string { return lists.If(r.Config.PerIteration, "1") }},
	{"groups", "the group count", Major, "%s groups", "", func(r *Run) string { return units.Nonzero(r.Environment.Groups) }},
	{"hosts", "the host count", Major, "%s hosts", "", func(r *Run) string { return units.Nonzero(r.Environment.Hosts) }},
	{"group_size", "--group-size", Setting, "groups of %s", byDefault, func(r *Run) string { return units.Nonzero(r.Config.GroupSize) }},
	{"exchange", "the exchange between groups", Setting, "%s", "", func(r *Run) string { return r.Environment.Exchange }},
	{"version", "the tool's version", Setting, "%s", "", func(r *Run) string { return r.Tool.Version }},
	{"commit", "the tool's commit", Setting, "%.12s", "", func(r *Run) string { return r.Tool.Commit }},
	{"nccl", "the NCCL version", Setting, "NCCL %s", "", func(r *Run) string { return r.Environment.NCCL }},
	{"mpi", "the MPI library", Setting, "%s", "", func(r *Run) string { return r.Environment.MPI }},
	{"driver", "the driver", Setting, "driver %s", "", func(r *Run) string { return r.Environment.Driver }},
	{"link", "the link", Setting, "%s", "", func(r *Run) string { return r.Environment.Link }},
	{"host", "the host", Place, "%s", "", hostsOf},
	{"cpu", "the CPU", Setting, "%s", "", func(r *Run) string { return r.Environment.CPU }},
	{"pci", "the GPU's address", Place, "%s", "", func(r *Run) string { return ofRanks(r.Run, func(k results.Rank) string { return k.PCI }) }},
	{"iters", "-n", Effort, "-n %s", "", func(r *Run) string { return r.asked(r.Config.Iters, 0) }},
	{"warmup_iters", "-w", Effort, "-w %s", "", func(r *Run) string { return r.asked(r.Config.Warmup, -1) }},
	{"samples", "--samples", Effort, "%s samples", "", func(r *Run) string { return r.asked(r.Config.Samples, 0) }},
	{"affinity", "the CPU binding of rank 0", Effort, "CPUs %s", "", func(r *Run) string { return r.firstRank().Affinity }},
}

const (
	averageTrait = "average"
	byDefault    = "default"
	unsetEntry   = "unset" // of a label or a variable
)

// NotRecorded is the value of one of our settings in another tool's run.
const NotRecorded = "not recorded"

// mergedTrait keeps apart the set-ups of a merged file, which states only what
// they have in common.
var mergedTrait = Trait{"set-up", "the set-up", Setting, "%s", "none", func(r *Run) string { return r.Label }}

// mostEntries bounds the traits of labels and variables, since each costs a pass over all runs.
const mostEntries = 64

// Traits returns the table of traits, with one for each label and each variable
// that the runs have. Where those are very many, one stands for all but the commonest
// of those that tell runs apart, and but for the keys that are named.
func Traits(runs []*Run, named ...string) []Trait {
	own := slices.Concat(
		entryTraits(runs, named, "label", "the label ", func(r *Run) map[string]string { return r.Labels }, func(string) bool { return true }),
		entryTraits(runs, named, "variable", "", func(r *Run) map[string]string { return r.Environment.Variables }, variables.Tunes),
	)
	host := slices.IndexFunc(fixedTraits, func(t Trait) bool { return t.Rule == Place })
	return slices.Concat([]Trait{mergedTrait}, fixedTraits[:host], own, fixedTraits[host:])
}

func entryTraits(runs []*Run, named []string, noun, title string, entries func(*Run) map[string]string, counts func(key string) bool) (traits []Trait) {
	having, unlike := map[string]int{}, map[string]bool{}
	for _, run := range runs {
		for key, value := range entries(run) {
			having[key]++
			unlike[key] = unlike[key] || value != entries(runs[0])[key]
		}
	}
	keys, rest := slices.Sorted(maps.Keys(having)), map[string]bool{}
	if len(keys) > mostEntries {
		telling := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !unlike[key] && having[key] == len(runs) || !counts(key) })
		slices.SortStableFunc(telling, func(a, b string) int { return having[b] - having[a] })
		apart := map[string]bool{}
		for i, key := range telling {
			if len(telling) <= mostEntries || i < mostEntries && having[key] > 1 {
				apart[key] = true
			} else if !slices.Contains(named, key) {
				rest[key] = true
			}
		}
		keys = slices.DeleteFunc(keys, func(key string) bool { return !apart[key] && !slices.Contains(named, key) })
	}
	for _, key := range keys {
		t := entryTrait(key, title+key, entries)
		if !counts(key) {
			t.Rule = Irrelevant
		}
		traits = append(traits, t)
	}
	if len(rest) == 0 {
		return traits
	}
	return append(traits, Trait{noun + "s", "the set of rarer " + noun + "s", Setting, "%s", "none", func(r *Run) string {
		own := maps.Clone(entries(r))
		maps.DeleteFunc(own, func(key, _ string) bool { return !rest[key] })
		return strings.Join(lists.Pairs(own), " ")
	}})
}

func entryTrait(key, title string, entries func(*Run) map[string]string) Trait {
	return Trait{key, title, Setting, strings.ReplaceAll(key, "%", "%%") + "=%s", unsetEntry, func(r *Run) string {
		value, set := entries(r)[key]
		if set && slices.Contains(variables.OneHost, key+"="+value) { // which older files recorded
			return ""
		}
		return cmp.Or(value, lists.If(set, `""`))
	}}
}

// Value returns the run's value of the trait, or "" if that is unknown.
func (t Trait) Value(run *Run) string {
	if run.Foreign() && t.unset != "" && t.Rule < Major {
		return cmp.Or(t.of(run), NotRecorded)
	}
	return cmp.Or(t.of(run), t.unset)
}

// Values returns the known values that the runs have, sorted.
func (t Trait) Values(runs []*Run) []string {
	return slices.Sorted(slices.Values(lists.DistinctOf(runs, t.Value)))
}

// Differs reports whether the runs have several values, not all of them defaults.
func (t Trait) Differs(runs []*Run) bool {
	first := ""
	another := func(r *Run) bool {
		value := t.Value(r)
		first = cmp.Or(first, value)
		return differ(first, value)
	}
	return slices.ContainsFunc(runs, another) && slices.ContainsFunc(runs, func(r *Run) bool { return t.of(r) != "" })
}

// Conflicts reports whether the runs are known to differ in the trait so that
// their figures do not compare. Other tools average in their own ways, and
// holding that against them would refuse every comparison with one.
func (t Trait) Conflicts(runs []*Run) bool {
	if t.Name == averageTrait {
		runs = slices.DeleteFunc(slices.Clone(runs), (*Run).Foreign)
	}
	return t.Rule >= Major && t.Differs(runs)
}

// text returns the trait as a label shows it, or "" if it has no value.
func (t Trait) text(run *Run) string {
	if value := t.of(run); value != "" {
		return fmt.Sprintf(t.form, value)
	}
	return ""
}

func launches(r *Run) string {
	if r.Config.Graph > 0 {
		return fmt.Sprint("-G ", r.Config.Graph)
	}
	return lists.If(r.Environment.Device == "cuda" || r.Environment.Device == "" && r.Config.Timing != "", "stream")
}

// traceOf tells apart traces that were saved under one name.
func traceOf(r *Run) string {
	job := r.Config.From
	if job == nil {
		return ""
	}
	return fmt.Sprintf("%s (%.6g calls%s)", job.Trace, job.Calls, lists.If(job.TimeUS > 0, fmt.Sprintf(" in %.6g ms", job.TimeUS/1e3)))
}

// ncclBuffers is unknown for a log of nccl-tests, which does not say.
func ncclBuffers(r *Run) string {
	measured := !r.Foreign() && slices.ContainsFunc(r.Results, func(row results.Row) bool { return row.Algo == "nccl" })
	return lists.If(measured, cmp.Or(r.Config.NCCLSetup, "plain"))
}

// Split returns the rule that makes a job's parts, in one spelling for all rules that
// make the same. It is empty for a job that is whole.
func Split(env *results.Environment) string {
	parts := env.Parts()
	if parts == nil {
		return ""
	}
	return cmp.Or(split.Infer(parts).String(), units.Count(len(parts), "part"))
}

// Via returns the path between a run's GPUs. Our files name none if they are from
// before there was a second one.
func Via(r *Run) string {
	env := &r.Environment
	return cmp.Or(env.Via, lists.If(r.Tool.Name == "yali-bench" && env.Device == "cuda" && len(env.Ranks) > max(env.Groups, env.Hosts, 1), "peer"))
}

// asked returns a count that a flag sets. Our log shows what the program picked,
// and a zero is unknown in another tool's, or where it is not the default and the
// file lacks the configuration.
func (r *Run) asked(n, unset int) string {
	switch {
	case r.isOurLog(), n == 0 && (r.Foreign() || unset != 0 && r.Config.Algos == nil):
		return ""
	case n == unset:
		return byDefault
	}
	return strconv.Itoa(n)
}

// GPUs lists the models that a run's ranks have.
func GPUs(run *results.Run) string { return ofRanks(run, func(k results.Rank) string { return k.GPU }) }

func hostsOf(r *Run) string { return ofRanks(r.Run, func(k results.Rank) string { return k.Host }) }

// ofRanks lists the different values that the ranks have.
func ofRanks(run *results.Run, value func(results.Rank) string) string {
	return strings.Join(slices.Sorted(slices.Values(lists.DistinctOf(run.Environment.Ranks, value))), "+")
}
