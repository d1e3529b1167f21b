package report

import (
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/units"
	"yali-bench/results"
)

// A trait is one thing that makes runs incomparable when it differs.
type trait struct {
	name  string
	form  string // how a label shows its value
	major bool   // figures cannot be set side by side unlabelled if it differs
	of    func(*results.Run) any
}

// traits are in the order in which labels prefer them. A zero value is unknown,
// or the default.
var traits = []trait{
	{"tool", "%v", false, func(r *results.Run) any { return r.Tool.Name }},
	{"ranks", "%v ranks", true, func(r *results.Run) any { return len(r.Environment.Ranks) }},
	{"device", "%v", true, func(r *results.Run) any { return r.Environment.Device }},
	{"GPU", "%v", true, func(r *results.Run) any { return ofRanks(r, func(k results.Rank) string { return k.GPU }) }},
	{"sharing", "%v", true, func(r *results.Run) any { return strings.TrimPrefix(r.Environment.Sharing, "host") }},
	{"timing", "%v", true, func(r *results.Run) any { return r.Config.Timing }},
	{"launches", "%v", true, launches},
	{"average", "%v over ranks", false, func(r *results.Run) any { return r.Config.Average }},
	{"blocking", "blocking %v", false, func(r *results.Run) any { return r.Config.Blocking }},
	{"aggregation", "aggregated by %v", false, func(r *results.Run) any { return max(r.Config.AggIters, 1) }},
	{"unalign", "unalign %v", false, func(r *results.Run) any { return r.Config.Unalign }},
	{"lanes", "%v lanes", false, func(r *results.Run) any { return r.Config.Lanes }},
	{"slots", "%v slots", false, func(r *results.Run) any { return r.Config.Slots }},
	{"slot size", "%v B slots", false, func(r *results.Run) any { return r.Config.SlotBytes }},
	{"delivery", "%v", false, func(r *results.Run) any { return r.Config.Delivery }},
	{"groups", "%v groups", false, func(r *results.Run) any { return r.Environment.Groups }},
	{"version", "%v", false, func(r *results.Run) any { return r.Tool.Version }},
	{"commit", "%.12v", false, func(r *results.Run) any { return r.Tool.Commit }},
	{"NCCL", "NCCL %v", false, func(r *results.Run) any { return r.Environment.NCCL }},
	{"MPI", "%v", false, func(r *results.Run) any { return r.Environment.MPI }},
	{"driver", "driver %v", false, func(r *results.Run) any { return r.Environment.Driver }},
	{"link", "%v", false, func(r *results.Run) any { return r.Environment.Link }},
	{"hosts", "%v", false, func(r *results.Run) any { return ofRanks(r, func(k results.Rank) string { return k.Host }) }},
	{"CPU", "%v", false, func(r *results.Run) any { return r.Environment.CPU }},
	{"GPU address", "%v", false, func(r *results.Run) any { return ofRanks(r, func(k results.Rank) string { return k.PCI }) }},
	{"variables", "%v", false, func(r *results.Run) any { return strings.Join(tuning(r.Environment.Variables), " ") }},
}

func launches(run *results.Run) any {
	switch {
	case run.Config.Graph > 0:
		return fmt.Sprint("-G ", run.Config.Graph)
	case run.Environment.Device == "cuda":
		return "stream"
	}
	return ""
}

// ofRanks lists the different values that the ranks have.
func ofRanks(run *results.Run, value func(results.Rank) string) string {
	return strings.Join(slices.Sorted(slices.Values(units.DistinctOf(run.Environment.Ranks, value))), "+")
}

// tuning returns the variables that steer a library, as sorted NAME=value. Those
// that name the job or its folders differ from run to run and do not count.
func tuning(variables map[string]string) []string {
	var set []string
	for name, value := range variables {
		if strings.HasPrefix(name, "NCCL_") && !strings.HasPrefix(name, "NCCL_DEBUG") || strings.HasPrefix(name, "UCX_") {
			set = append(set, name+"="+value)
		}
	}
	slices.Sort(set)
	return set
}

// text returns the trait as a label shows it, or "" for a zero value.
func (t trait) text(run *results.Run) string {
	switch value := t.of(run); value {
	case "", 0, int64(0), false:
		return ""
	default:
		return fmt.Sprintf(t.form, value)
	}
}
