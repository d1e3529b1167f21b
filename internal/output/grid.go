package output

import (
	"bytes"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

// writeGrid aligns cells, which must fit their columns, with gap spaces before
// each and no borders. It changes cells.
func writeGrid(w *bytes.Buffer, columns []column, gap int, cells [][]string) error {
	if len(cells) == 0 {
		return nil
	}
	widths := tw.NewMapper[int, int]()
	alignments := make([]tw.Align, len(columns))
	for i, c := range columns {
		widths.Set(i, gap+c.width)
		if alignments[i] = tw.AlignRight; c.left {
			alignments[i] = tw.AlignLeft
		}
		for _, row := range cells { // tablewriter misplaces padding of more than one space
			row[i] = strings.Repeat(" ", gap-1) + row[i]
		}
	}
	var text bytes.Buffer
	grid := tablewriter.NewTable(&text,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithColumnWidths(widths),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: alignments}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithPadding(tw.Padding{Left: " ", Overwrite: true}),
		tablewriter.WithEastAsian(tw.Off),
	)
	if err := grid.Bulk(cells); err != nil {
		return err
	}
	if err := grid.Render(); err != nil {
		return err
	}
	for line := range bytes.Lines(text.Bytes()) {
		w.Write(bytes.TrimRight(line, " \n"))
		w.WriteByte('\n')
	}
	return nil
}
