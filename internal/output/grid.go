package output

import (
	"bytes"
	"regexp"
	"strings"
)

var colorCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// writeGrid aligns cells, which must fit their columns, with gap spaces before each.
func writeGrid(w *bytes.Buffer, columns []column, gap int, cells [][]string) {
	var line []byte
	for _, row := range cells {
		line = line[:0]
		for i, cell := range row {
			shown := cell
			if strings.HasPrefix(cell, "\x1b") {
				shown = colorCode.ReplaceAllString(cell, "")
			}
			before, after := gap+max(columns[i].width-width(shown), 0), 0
			if columns[i].left {
				before, after = gap, before-gap
			}
			line = append(append(append(line, strings.Repeat(" ", before)...), cell...), strings.Repeat(" ", after)...)
		}
		w.Write(bytes.TrimRight(line, " "))
		w.WriteByte('\n')
	}
}
