package output

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/results"
)

// rowGauges are the metrics of a row, in base units. nil is not measured.
var rowGauges = []struct {
	name, help string
	scale      float64
	of         func(*runs.Row) *float64
}{
	{"time_seconds", "Median time of one call.", 1e-6, func(r *runs.Row) *float64 { return &r.TimeUS }},
	{"time_p99_seconds", "99th percentile of the time of one call.", 1e-6, func(r *runs.Row) *float64 { return r.P99US }},
	{"algbw_bytes_per_second", "Message size over time.", 1e9, func(r *runs.Row) *float64 { return &r.AlgBW }},
	{"busbw_bytes_per_second", "Bus bandwidth.", 1e9, func(r *runs.Row) *float64 { return r.BusBW }},
	{"wrong_elements", "Wrong elements over all ranks.", 1, func(r *runs.Row) *float64 {
		if r.Wrong == nil {
			return nil
		}
		return new(float64(*r.Wrong))
	}},
}

const completeHelp, passedHelp = "Whether the run reached its last row.", "Whether the verdict is a pass."

// A series is one line of a metric.
type series struct {
	labels string
	value  float64
}

// writePrometheus writes the text format that node_exporter's textfile
// collector takes.
func writePrometheus(w *bytes.Buffer, all content) error {
	if all.set != nil {
		writeRunGauges(w, all.set)
	}
	if all.verdict != nil {
		writeGateGauges(w, all.verdict)
	}
	return nil
}

func writeRunGauges(w *bytes.Buffer, set *runs.Set) {
	run, env := set.Header, &set.Header.Environment
	shared := knownFields(field{"device", env.Device}, field{"ranks", units.Nonzero(len(env.Ranks))}, field{"split", runs.Split(env)})
	info := knownFields(
		field{"version", run.Tool.Version}, field{"sharing", env.Sharing}, field{"timing", run.Config.Timing},
		field{"graph", strconv.Itoa(run.Config.Graph)}, field{"host", runs.FirstRank(env).Host}, field{"gpu", runs.FirstRank(env).GPU},
		field{"link", env.Link}, field{"driver", env.Driver}, field{"mpi", env.MPI}, field{"nccl", env.NCCL},
		field{"via", env.Via}, field{"exchange", env.Exchange})
	writeGauge(w, "info", "What the run ran on.", series{labels(shared, info), 1})
	var own []series
	for _, key := range slices.Sorted(maps.Keys(run.Labels)) {
		own = append(own, series{labels(shared, []field{{"key", key}, {"value", run.Labels[key]}}), 1})
	}
	writeGauge(w, "label_info", "A label of the run.", own...)
	writeGauge(w, "complete", completeHelp, series{labels(shared), oneIf(run.Complete)})
	writeGauge(w, "failures", "How many failures the run records that no row shows.", series{labels(shared), float64(len(run.Failures))})
	if !run.Started.IsZero() {
		writeGauge(w, "start_time_seconds", "When the run started.", series{labels(shared), float64(run.Started.Unix())})
	}
	names := lists.Map(set.Rows, func(r *runs.Row) string { return labels(keyLabels(r.Key()), shared) })
	for _, gauge := range rowGauges {
		var all []series
		for i := range set.Rows {
			if value := gauge.of(set.Rows[i]); value != nil {
				all = append(all, series{names[i], gauge.scale * *value})
			}
		}
		writeGauge(w, gauge.name, gauge.help, all...)
	}
	writePartGauges(w, set.Rows, shared)
	writeRankGauges(w, env.Ranks, shared)
	writeJobGauges(w, set)
}

func writePartGauges(w *bytes.Buffer, rows []*runs.Row, shared []field) {
	var all []series
	for _, r := range rows {
		for part, us := range r.PartsUS {
			all = append(all, series{labels(keyLabels(r.Key()), shared, []field{{"part", strconv.Itoa(part)}}), 1e-6 * us})
		}
	}
	writeGauge(w, "part_time_seconds", "Time of one call in one part of a split job.", all...)
}

// writeRankGauges leaves out each rank's time in each row, which would be too many series.
func writeRankGauges(w *bytes.Buffer, ranks []results.Rank, shared []field) {
	var copies, slow []series
	for _, r := range ranks {
		if r.CopyGBs > 0 {
			name := labels(shared, []field{{"rank", strconv.Itoa(r.Rank)}, {"host", r.Host}})
			copies, slow = append(copies, series{name, 1e9 * r.CopyGBs}), append(slow, series{name, oneIf(r.Slow != "")})
		}
	}
	writeGauge(w, "rank_copy_bytes_per_second", "Rate of a copy in one rank's own memory.", copies...)
	writeGauge(w, "rank_slow", "1 if that copy is much slower than the other ranks'.", slow...)
}

func writeGateGauges(w *bytes.Buffer, v *gate.Verdict) {
	writeGauge(w, "gate_passed", passedHelp, series{"", oneIf(v.Passed)})
	writeUnjudgedGauge(w, "gate", v.Unjudged)
	var changes []series
	for _, r := range v.Rows {
		if r.Change != nil {
			changes = append(changes, series{labels(keyLabels(r.Key), knownFields(field{"old_algo", r.OldAlgo})), *r.Change})
		}
	}
	writeGauge(w, "gate_change_ratio", "Change against the baseline; 0.1 is 10% slower.", changes...)
}

// keyLabels tell a row from the others of its run. The implied collective has no
// label, so that its series stay the same whatever is measured beside it.
func keyLabels(k runs.Key) []field {
	return append(knownFields(field{"collective", lists.If(!runs.Implied(k.Collective), k.Collective)}), keyFields(k)...)
}

// writeGauge writes one metric. A repeated series would make the whole file
// invalid, so only its last value is written.
func writeGauge(w *bytes.Buffer, name, help string, all ...series) {
	if len(all) == 0 {
		return
	}
	fmt.Fprintf(w, "# HELP yali_bench_%s %s\n# TYPE yali_bench_%[1]s gauge\n", name, help)
	last := make(map[string]int, len(all))
	for i, s := range all {
		last[s.labels] = i
	}
	for i, s := range all {
		if last[s.labels] == i {
			fmt.Fprintf(w, "yali_bench_%s%s %.12g\n", name, s.labels, s.value)
		}
	}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func labels(sets ...[]field) string {
	pairs := lists.Map(slices.Concat(sets...), func(f field) string {
		return f.name + `="` + labelEscapes.Replace(printable.Line(f.value)) + `"`
	})
	return lists.If(pairs != nil, "{"+strings.Join(pairs, ",")+"}")
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
