package output

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/view/documents"
)

// writeGoBench writes the Go benchmark format, a line for each sample.
func writeGoBench(w *bytes.Buffer, all content) error {
	run, env := all.set.Header, &all.set.Header.Environment
	// benchstat compares only files whose configuration is the same, so what
	// changes from run to run stays out of it, and so does the peer path, which files
	// did not always name.
	for _, f := range knownFields(
		field{"device", env.Device}, field{"sharing", env.Sharing}, field{"gpu", runs.FirstRank(env).GPU},
		field{"via", strings.TrimPrefix(env.Via, "peer")}, field{"ranks", units.Nonzero(len(env.Ranks))}, field{"split", runs.Split(env)},
		field{"timing", run.Config.Timing}, field{"graph", strconv.Itoa(run.Config.Graph)},
	) {
		fmt.Fprintf(w, "%s: %s\n", f.name, printable.Line(f.value))
	}
	fmt.Fprintln(w, "Unit busbw-GB/s better=higher")
	for _, f := range knownFields(field{"path", documents.Path(env)}, field{"labels", strings.Join(lists.Pairs(run.Labels), ", ")}) {
		fmt.Fprintf(w, "# %s: %s\n", f.name, printable.Line(f.value))
	}
	for _, r := range all.set.Rows {
		writeBenchmark(w, r)
	}
	for _, line := range jobText(all.set) {
		fmt.Fprintln(w, strings.TrimSpace("# "+line))
	}
	for _, f := range run.Failures {
		fmt.Fprintln(w, "# failed:", printable.Line(f.Message))
	}
	if !run.Complete {
		fmt.Fprintln(w, "# incomplete:", documents.Incomplete)
	}
	return nil
}

var unsafeInName = regexp.MustCompile(`[^\w.]`)

func writeBenchmark(w *bytes.Buffer, r *runs.Row) {
	name := "Benchmark_" + unsafeInName.ReplaceAllString(r.Collective, "_")
	if c := collective.Find(r.Collective); c != nil {
		name = "Benchmark" + c.Camel
	}
	for _, f := range keyFields(r.Key()) {
		name += "/" + f.name + "=" + unsafeInName.ReplaceAllString(f.value, "_")
	}
	if stats.Wrong(r.Row) != 0 { // as in go test, a failed benchmark has no time
		fmt.Fprintf(w, "--- FAIL: %s (%s)\n", name, units.Count(*r.Wrong, mark.WrongElement))
		return
	}
	for _, us := range runs.SamplesOf(r.Row) {
		fmt.Fprintf(w, "%s\t%d\t%.10g ns/op", name, max(r.Iters, 1), 1e3*us)
		if us > 0 && r.BusBW != nil {
			fmt.Fprintf(w, "\t%.6g busbw-GB/s", *r.BusBW*r.TimeUS/us)
		}
		w.WriteByte('\n')
	}
}

// keyFields tell a row from the others of its collective.
func keyFields(k runs.Key) []field {
	return slices.Concat(
		[]field{{"algo", k.Name()}, {"datatype", k.Datatype}, {"op", k.Op}}, knownFields(field{"root", string(k.Root)}),
		[]field{{"placement", k.Placement}, {"bytes", integer(k.Bytes)}})
}
