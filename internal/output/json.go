package output

import (
	"bytes"

	"yali-bench/internal/gate"
	"yali-bench/internal/show"
	"yali-bench/results"
)

// writeJSON writes schema 1, with the verdict under "gate". A verdict alone is
// the top-level object.
func writeJSON(w *bytes.Buffer, d document) error {
	if d.run == nil {
		return show.JSON(w, struct {
			Schema int `json:"schema"`
			*gate.Verdict
		}{results.Schema, d.verdict})
	}
	run := *d.run
	run.Schema = results.Schema
	run.Warnings, run.Results, run.Environment.Ranks = list(run.Warnings), list(run.Results), list(run.Environment.Ranks)
	return show.JSON(w, struct {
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
