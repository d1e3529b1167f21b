package output

import (
	"bytes"
	"io"

	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/view"
	"yali-bench/internal/view/documents"
)

// The formats for people only hand a document to its renderer.

func (c content) document() view.Document {
	switch {
	case c.advice != nil:
		return c.advice.Document
	case c.found != nil:
		return documents.Findings(c.found)
	case c.set != nil:
		return documents.Sweep(c.set, c.verdict)
	}
	return documents.Gate(c.verdict)
}

func writeTable(w *bytes.Buffer, c content) error {
	w.Write((&view.Terminal{Color: c.color}).Render(c.document()))
	return nil
}

func writeMarkdown(w *bytes.Buffer, c content) error {
	w.Write(view.Markdown(c.document()))
	return nil
}

func writeHTML(w *bytes.Buffer, c content) error { return view.HTML(w, c.document()) }

// WriteVerdict writes a verdict alone, as a table.
func WriteVerdict(w io.Writer, v *gate.Verdict, color bool) error {
	return emit(w, (&view.Terminal{Color: color}).Render(documents.Gate(v)))
}

// A liveTable streams a sweep to the terminal.
type liveTable struct {
	view.Terminal
	live *documents.Live
}

func newLiveTable(color bool) stream { return &liveTable{Terminal: view.Terminal{Color: color}} }

func (t *liveTable) begin(w *bytes.Buffer, set *runs.Set) {
	t.live = documents.NewLive(set)
	w.Write(t.Render(t.live.Head()))
}

func (t *liveTable) rows(w *bytes.Buffer, rows []*runs.Row) error {
	w.Write(t.Render(t.live.Rows(rows)))
	return nil
}

func (t *liveTable) end(w *bytes.Buffer, c content) error {
	w.Write(t.Render(t.live.End(c.set, c.verdict)))
	return nil
}
