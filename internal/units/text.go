package units

import (
	"fmt"
	"strings"
	"unicode"
)

// Count prints a number with its noun: "1 row", "2 rows".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Printable makes text from a file safe to print within one line. It replaces
// whatever could move a cursor, end the line or reorder it.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsPrint(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return unicode.ReplacementChar
	}, text)
}
