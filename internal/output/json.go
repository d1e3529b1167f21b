package output

import (
	"bytes"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/results"
)

// writeJSON writes a result file, with the verdict under "gate", a comparison under "by",
// a traced job's table under "jobs" and what is normal under "normal". A verdict alone is the top-level object.
func writeJSON(w *bytes.Buffer, all content) error {
	if all.set == nil {
		return WriteJSON(w, struct {
			Schema int `json:"schema"`
			*gate.Verdict
		}{results.Schema, withNames(all.verdict)})
	}
	run := all.set.Run()
	run.Schema, run.Config.Args = results.Schema, variables.Args(run.Config.Args) // which may be another tool's
	run.Warnings, run.Environment.Ranks = list(run.Warnings), list(run.Environment.Ranks)
	// Encoding in one pass, into room made beforehand, takes half the memory.
	size := 0
	for i := range run.Results {
		row := &run.Results[i]
		row.RanksUS, row.PartsUS = brief(row.RanksUS), brief(row.PartsUS)
		size += 600 + 30*len(row.SamplesUS) + 16*(len(row.RanksUS)+len(row.PartsUS))
	}
	w.Grow(size)
	err := json.MarshalWrite(w, struct {
		*results.Run
		Gate   *gate.Verdict   `json:"gate,omitempty"`
		By     *comparisonJSON `json:"by,omitempty"`
		Jobs   []*runs.Job     `json:"jobs,omitempty"`
		Normal []runs.Held     `json:"normal,omitempty"`
	}{run, withNames(all.verdict), newComparisonJSON(all.set.By), all.set.Jobs(), all.set.Held}, jsonv1.DefaultOptionsV1(), jsontext.WithIndent("  "))
	unindent(w, "ranks_us")
	unindent(w, "parts_us")
	w.WriteByte('\n')
	return err
}

// unindent puts each list of numbers with that name on one line. No string can look
// like the start of one, since it would have its line break escaped.
func unindent(w *bytes.Buffer, name string) {
	start, rest := []byte(`"`+name+`": [`+"\n"), w.Bytes()
	kept := rest[:0]
	for {
		at := bytes.Index(rest, start)
		if at < 0 {
			w.Truncate(len(append(kept, rest...)))
			return
		}
		kept, rest = append(kept, rest[:at+len(start)-1]...), rest[at+len(start):]
		for ; len(rest) > 0 && rest[0] != ']'; rest = rest[1:] {
			if rest[0] > ' ' {
				kept = append(kept, rest[0])
			}
		}
	}
}

// withNames returns the verdict as files hold it, with labels in the algorithms' names.
func withNames(v *gate.Verdict) *gate.Verdict {
	if v == nil {
		return nil
	}
	named := *v
	named.Rows = slices.Clone(v.Rows)
	for i, row := range v.Rows {
		named.Rows[i].Algo = row.Name()
	}
	return &named
}

// list keeps an empty list from becoming null, which scripts cannot loop over.
func list[T any](items []T) []T { return append([]T{}, items...) }

// brief rounds the times of ranks or parts to five digits, since a job can have thousands.
func brief(times []float64) []float64 {
	return lists.Map(times, func(us float64) float64 {
		us, _ = strconv.ParseFloat(strconv.FormatFloat(us, 'e', 4, 64), 64)
		return us
	})
}

// WriteJSON writes value, indented and in one piece.
func WriteJSON(w io.Writer, value any) error {
	encoder := jsonv1.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
