package output

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/results"
)

// A field is a named value. Its text is not yet escaped for any format, unless
// the function that returns it says so.
type field struct{ name, value string }

// knownFields drops the fields that have no value.
func knownFields(fields ...field) []field {
	return slices.DeleteFunc(fields, func(f field) bool { return f.value == "" })
}

func integer(n int64) string { return strconv.FormatInt(n, 10) }

// rowFields are the leading CSV columns. They are named as in JSON, and an
// empty cell is JSON's null.
func rowFields(r *runs.Row) []field {
	return []field{
		{"collective", inert(r.Collective)},
		{"algo", inert(r.Name())},
		{"chosen", inert(r.Chosen)},
		{"datatype", inert(r.Datatype)},
		{"op", inert(r.Op)},
		{"placement", inert(r.Placement)},
		{"bytes", integer(r.Bytes)},
		{"count", integer(r.Count)},
		{"time_us", units.Decimal(r.TimeUS)},
		{"algbw_gbs", units.Decimal(r.AlgBW)},
		{"busbw_gbs", lists.Optional(r.BusBW, units.Decimal, "")},
		{"wrong", lists.Optional(r.Wrong, integer, "")},
		{"low_us", lists.Optional(r.LowUS, units.Decimal, "")},
		{"high_us", lists.Optional(r.HighUS, units.Decimal, "")},
		{"p50_us", lists.Optional(r.P50US, units.Decimal, "")},
		{"p99_us", lists.Optional(r.P99US, units.Decimal, "")},
		{"max_us", lists.Optional(r.MaxUS, units.Decimal, "")},
		{"samples_us", decimals(r.SamplesUS)},
		{"iters", units.Nonzero(r.Iters)},
		{"cache_warm", strconv.FormatBool(r.CacheWarm)},
		{"lanes", units.Nonzero(r.Lanes)},
		{"delivery", inert(r.Delivery)},
		{"link_bytes", lists.Optional(r.LinkBytes, integer, "")},
		{"repeats", units.Nonzero(r.Repeats)},
	}
}

func decimals(values []float64) string { return strings.Join(lists.Map(values, units.Decimal), " ") }

// runFields are the columns that every line of a run repeats, so that any one
// line tells the gate what it may be compared with.
func runFields(run *results.Run, complete bool) []field {
	env := &run.Environment
	return []field{
		{"device", inert(env.Device)},
		{"sharing", inert(env.Sharing)},
		{"ranks", units.Nonzero(len(env.Ranks))},
		{"hosts", units.Nonzero(env.Hosts)},
		{"groups", units.Nonzero(env.Groups)},
		{"timing", inert(run.Config.Timing)},
		{"graph", strconv.Itoa(run.Config.Graph)},
		{"blocking", strconv.FormatBool(run.Config.Blocking)},
		{"average", inert(run.Config.Average)},
		{"complete", strconv.FormatBool(complete)},
		{"started", lists.If(!run.Started.IsZero(), run.Started.Format(time.RFC3339Nano))},
		{"tool", inert(run.Tool.Name)},
		{"version", inert(run.Tool.Version)},
		{"host", inert(runs.FirstRank(env).Host)},
		{"gpu", inert(runs.FirstRank(env).GPU)},
		{"cpu", inert(env.CPU)},
		{"link", inert(env.Link)},
		{"driver", inert(env.Driver)},
		{"mpi", inert(env.MPI)},
		{"nccl", inert(env.NCCL)},
		{"via", inert(env.Via)},
		{"exchange", inert(env.Exchange)},
		{"commit", inert(run.Tool.Commit)},
		{"settings", object(settings(&run.Config))},
		{"variables", object(env.Variables)},
		{"labels", object(run.Labels)},
	}
}

// settings returns those that bear on the times and have no column, where they
// are not the default.
func settings(c *results.Config) map[string]any {
	all := map[string]any{
		"iters": c.Iters, "agg_iters": c.AggIters, "samples": c.Samples, "unalign": c.Unalign, "lanes": c.Lanes, "slots": c.Slots,
		"slot_bytes": int(c.SlotBytes), "delivery": c.Delivery, "group_size": c.GroupSize, "warmup_iters": c.Warmup, "nccl_setup": c.NCCLSetup,
		"split": c.Split, "pattern": c.Pattern, "max_blocks": c.MaxBlocks, "beside": c.Beside,
	}
	all["cta_policy"], all["per_iter_timing"], all["per_iter_skip"] = c.CTAPolicy, c.PerIteration, c.Skipped
	if c.From != nil {
		all["from"] = c.From
	}
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == 0 || value == "" || value == false })
	return all
}

// object fills a cell with JSON, or with nothing if there are no entries.
func object[T any](entries map[string]T) string {
	if len(entries) == 0 {
		return ""
	}
	text, _ := json.Marshal(entries) // strings and finite numbers cannot fail
	return inert(string(text))
}

// verdictFields are the columns of a comparison.
func verdictFields(r *gate.Row, v *gate.Verdict) []field {
	value := func(e gate.Estimate) string { return units.Decimal(e.Value) }
	return []field{
		{"collective", inert(r.Collective)},
		{"algo", inert(r.Name())},
		{"old_algo", inert(r.OldAlgo)},
		{"datatype", inert(r.Datatype)},
		{"op", inert(r.Op)},
		{"placement", inert(r.Placement)},
		{"bytes", integer(r.Bytes)},
		{"relative_to", inert(v.RelativeTo)},
		{"old", lists.Optional(r.Old, value, "")},
		{"new", lists.Optional(r.New, value, "")},
		{"change", lists.Optional(r.Change, units.Decimal, "")},
		{"verdict", inert(string(r.Status))},
		{"gate_passed", strconv.FormatBool(v.Passed)},
	}
}

func writeCSV(w *bytes.Buffer, all content) error {
	switch {
	case all.set == nil:
		onlyAllReduce := all.verdict.OnlyAllReduce()
		return writeLines(w, all.verdict.Rows, gate.Row{}, func(r gate.Row) []field { return withRoot(onlyAllReduce, verdictFields(&r, all.verdict), r.Root) })
	case all.set.By != nil:
		return writeComparisonCSV(w, all.set.By, all.set.OnlyAllReduce())
	}
	shared, onlyAllReduce := map[*runs.Run][]field{}, all.set.OnlyAllReduce()
	beside := slices.ContainsFunc(all.set.Rows, (*runs.Row).RanBeside)
	traced := slices.ContainsFunc(all.set.Rows, func(r *runs.Row) bool { return r.Job != nil })
	blank := &runs.Row{Row: new(results.Row), From: &runs.Run{Run: all.set.Header}}
	return writeLines(w, all.set.Rows, blank, func(r *runs.Row) []field {
		if shared[r.From] == nil {
			shared[r.From] = runFields(r.From.Run, all.set.Header.Complete && all.set.Header.Failures == nil)
		}
		own := []field{{"ranks_us", decimals(brief(r.RanksUS))}, {"parts_us", decimals(brief(r.PartsUS))}} // after the run's, which keep their places
		fields := withRoot(onlyAllReduce, slices.Concat(rowFields(r), shared[r.From], own), runs.RootOf(r.Row))
		if beside {
			fields = append(fields, field{"alone_us", lists.Optional(r.AloneUS, units.Decimal, "")}, field{"compute_us", lists.Optional(r.ComputeUS, units.Decimal, "")},
				field{"together_us", lists.Optional(r.TogetherUS, units.Decimal, "")}, field{"product", inert(r.Product)})
		}
		if traced {
			fields = append(fields, jobFields(r)...)
		}
		return fields
	})
}

// withRoot adds a last column unless the file has only all-reduce, so that the others keep their places.
func withRoot(onlyAllReduce bool, fields []field, root runs.Root) []field {
	if onlyAllReduce {
		return fields
	}
	return append(fields, field{"root", string(root)})
}

// writeLines writes a header line with the names of a blank row, then one line for each row.
func writeLines[R any](w *bytes.Buffer, rows []R, blank R, fields func(R) []field) error {
	cells := lists.Map(fields(blank), func(f field) string { return f.name })
	table := csv.NewWriter(w)
	table.Write(cells) // a failure is kept for table.Error
	for i := range rows {
		for column, f := range fields(rows[i]) {
			cells[column] = f.value
		}
		table.Write(cells)
	}
	table.Flush()
	return table.Error()
}

// inert puts an apostrophe before text that a spreadsheet would run as a
// formula. Text that starts with an apostrophe gets one too, so a reader always
// removes exactly one.
func inert(text string) string {
	text = printable.Line(text)
	if start := strings.TrimLeft(text, " "); start != "" && strings.ContainsRune("=+-@'", rune(start[0])) {
		return "'" + text
	}
	return text
}
