package output

import (
	"bytes"
	"encoding/json"

	"yali-bench/internal/gate"
	"yali-bench/results"
)

// writeJSON writes schema 1, with the verdict under "gate". A verdict alone is
// the top-level object.
func writeJSON(w *bytes.Buffer, d document) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	if d.run == nil {
		return encoder.Encode(struct {
			Schema int `json:"schema"`
			*gate.Verdict
		}{results.Schema, d.verdict})
	}
	run := *d.run
	run.Schema = results.Schema
	run.Warnings, run.Results, run.Environment.Ranks = list(run.Warnings), list(run.Results), list(run.Environment.Ranks)
	return encoder.Encode(struct {
		results.Run
		Gate *gate.Verdict `json:"gate,omitempty"`
	}{run, d.verdict})
}

// list keeps an empty list from becoming null, which scripts cannot loop over.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
