package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/units"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/output"
	"yali-bench/internal/view"
	"yali-bench/results"
)

// Advice puts the report into words, and into the two files.
func (r *Report) Advice() *output.Advice {
	about := func(p Plan, usage ...string) []string {
		return slices.Concat([]string{"Measured on: " + r.machine(), "For: " + r.work(), "Expected: " + r.gain(p)},
			lists.Map(r.Warnings, func(w string) string { return mark.Warning + ": " + w }), usage)
	}
	return &output.Advice{
		Document: r.document(), JSON: r, Variables: r.Variables.Set, Rows: lists.Map(r.Table.Rows, Row.String),
		AboutVariables: about(r.Variables, "Source this file where each rank starts, and on such a machine only: it holds for every group of the job."),
		AboutRows: about(r.Table,
			"Use with: "+lists.Joined(" ", "NCCL_TUNER_PLUGIN=libnccl-tuner-example.so NCCL_TUNER_CONFIG_FILE=THIS_FILE", r.Table.spelt()),
			"NCCL_ALGO and NCCL_PROTO override it, so do not source the file of variables too.",
			"Keep all rows: the plugin gives one channel to a call that none matches. The measured sizes come first, then NCCL's own choice "+
				"for such groups, then an unmeasured ring for any other group.",
			"collective,min bytes,max bytes,algorithm,protocol,channels (0 is NCCL's choice),hosts,ranks"),
	}
}

// spelt returns the plan's variables as a shell takes them.
func (p Plan) spelt() string {
	return strings.Join(lists.Map(lists.Pairs(p.Set), func(pair string) string {
		if name, value, _ := strings.Cut(pair, "="); strings.Contains(value, ";") {
			return name + "='" + value + "'"
		}
		return pair
	}), " ")
}

func (r *Report) machine() string {
	env := r.Environment
	gpus := lists.DistinctOf(env.Ranks, func(rank results.Rank) string { return rank.GPU })
	hosts := lists.DistinctOf(env.Ranks, func(rank results.Rank) string { return rank.Host })
	return lists.Joined(", ", units.Count(len(env.Ranks), "rank")+lists.If(env.Sharing == topology.Distinct, " on ")+
		lists.If(env.Sharing != topology.Distinct, " sharing ")+strings.Join(gpus, " and "), env.Link,
		fmt.Sprintf("%s (%s%s)", units.Count(env.Hosts, "host"), strings.Join(hosts[:min(len(hosts), 4)], " "), lists.If(len(hosts) > 4, " …")),
		lists.Prefixed("NCCL ", env.NCCL), lists.Prefixed("driver ", env.Driver))
}

// work says which calls the figures add up.
func (r *Report) work() string {
	calls := "one call of each of " + units.Count(len(r.Calls), "case")
	if r.From != nil {
		calls = fmt.Sprintf("%.0f of the %.0f calls in %s", lists.Sum(r.Calls, func(c Call) float64 { return c.Count }), r.From.Calls, r.From.Trace) +
			lists.If(len(r.From.Unmeasured) > 0, " (the others may gain or lose)")
	}
	return lists.Joined(", ", calls, lists.If(r.Beside != "", "each timed together with a matrix product"), lists.If(r.Graph > 0, "in CUDA graphs"),
		lists.If(r.MaxBlocks > 0, "with at most "+units.Count(r.MaxBlocks, "block")))
}

func (r *Report) gain(p Plan) string {
	switch {
	case p.TimeUS == p.DefaultUS && r.Complete:
		return "no gain: the defaults are best"
	case p.TimeUS == p.DefaultUS:
		return "no gain was found before time ran out"
	case p.TimeUS > p.DefaultUS:
		return fmt.Sprintf("a loss (%s): keep the defaults", units.Change(p.TimeUS/p.DefaultUS-1))
	}
	text := fmt.Sprintf("%s in place of %s (%s)", span(p.TimeUS), span(p.DefaultUS), units.Change(p.TimeUS/p.DefaultUS-1))
	if savedUS := p.DefaultUS - p.TimeUS; r.From != nil {
		text += ", so the traced job would save up to " + span(savedUS) + lists.If(r.From.TimeUS > savedUS, " of its "+span(r.From.TimeUS)+" in collectives")
	}
	return text
}

func span(us float64) string {
	switch {
	case us >= 1e6:
		return units.Figure(us/1e6) + " s"
	case us >= 1e3:
		return units.Figure(us/1e3) + " ms"
	}
	return units.Figure(us) + " µs"
}

var bufferCalls = map[string]string{"registered": "ncclCommRegister", "symmetric": "ncclCommWindowRegister"}

func (r *Report) document() view.Document {
	answers := []view.Item{
		{Name: "Variables", Text: lists.Joined(": ", r.Variables.spelt(), r.gain(r.Variables))},
		{Name: "Table by size", Text: r.gain(r.Table) + lists.Prefixed(", with ", r.Table.spelt())},
	}
	for _, p := range r.Buffers {
		answers = append(answers, view.Item{Name: "With " + p.Buffers + " buffers", Text: r.gain(p) + "; the job must call ncclMemAlloc and " + bufferCalls[p.Buffers]})
	}
	if len(r.Buffers) == 0 && len(r.Calls[0].Buffers) > 0 {
		answers = append(answers, view.Item{Name: "Buffers", Text: "registering them gains nothing in all"})
	}
	searched := fmt.Sprintf("%s in %v, all checked", units.Count(len(r.Tried), "setting"), time.Duration(r.Seconds)*time.Second)
	answers = append(answers, view.Item{Name: "For", Text: r.work()}, view.Item{Name: "On", Text: r.machine()},
		view.Item{Name: "Searched", Text: searched + lists.If(!r.Complete, "; time ran out, and a longer --duration may find more")})
	return view.Document{
		view.Title{Text: "NCCL's best settings"}, view.Facts{{Title: "Answer", Colons: true, Items: answers}}, r.byCall(),
		view.Text{Paragraphs: []string{"×N is the blocks that NCCL launches, each of which takes a multiprocessor from the job. Changes are against the default, " +
			"but that for half the blocks is against the table. " +
			"The table gives groups of other sizes a plain ring, which may be slower than their default."}},
		view.Notes{Kind: "Left out", Texts: r.omissions()},
	}
}

func (r *Report) byCall() view.Table {
	t := view.Table{Columns: slices.Concat(view.Left("call"), view.Right("size", "calls"), view.Left("default"), view.Right("µs"), view.Left("table"),
		view.Right("µs", "change", "half the blocks", "variables", "registered", "symmetric"))}
	kind := func(c Call) string {
		return lists.Joined(" ", c.Collective, c.Datatype, lists.If(c.Op != "none" && c.Op != "sum", c.Op), lists.If(c.Ranks != len(r.Environment.Ranks), "among "+fmt.Sprint(c.Ranks)))
	}
	for _, c := range r.Calls {
		way := func(t *Timing) string { return lists.Joined(" ", t.Algo, t.Proto, fmt.Sprint("×", t.Blocks)) }
		change := func(t *Timing) string {
			if t == nil || t == c.Default {
				return ""
			}
			return units.Change(t.TimeUS/c.Default.TimeUS - 1)
		}
		tuned := c.Table != c.Default
		t.AddTexts(kind(c), units.Exact(c.Bytes), lists.If(r.From != nil, fmt.Sprintf("%.0f", c.Count)), way(c.Default), units.Figure(c.Default.TimeUS),
			cmp.Or(lists.If(tuned, way(c.Table)), "the same"), lists.If(tuned, units.Figure(c.Table.TimeUS)), change(c.Table), view.Change(c.HalfBlocks).Text,
			change(c.Variables), change(c.Buffers["registered"]), change(c.Buffers["symmetric"]))
	}
	return t
}

// omissions names the settings that were left out, and the job's calls that were.
func (r *Report) omissions() []string {
	texts := lists.Map(lists.GroupBy(r.LeftOut, func(l LeftOut) string { return l.Why }), func(same []LeftOut) string {
		return strings.Join(lists.Map(same, func(l LeftOut) string { return l.Setting.String() }), ", ") + ": " + same[0].Why
	})
	if r.From != nil {
		for _, u := range r.From.Unmeasured {
			texts = append(texts, fmt.Sprintf("%s, %.0f of the job's calls: %s", u.What, u.Calls, u.Why))
		}
	}
	return texts
}
