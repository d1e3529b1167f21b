package report

import (
	"html/template"
	"io"

	"yali-bench/results"
)

// HTML writes the run as one page that needs no network.
func HTML(w io.Writer, run *results.Run) error {
	return template.Must(template.New("").Parse(`<!doctype html><table>{{range .Results}}<tr><td>{{.Algo}}<td>{{.Bytes}}<td>{{.TimeUS}}{{end}}</table>`)).Execute(w, run)
}
