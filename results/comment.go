package results

import (
	"bytes"
	"regexp"
	"strings"
)

// commentMark is what a script, a source file or a test harness puts before the
// lines of a log that it quotes.
var commentMark = regexp.MustCompile(`^\s*(#|//|;|%)`)

var fence = regexp.MustCompile("(?m)^```\\w*\\r?$")

// withoutFences blanks the lines that enclose a block of code in Markdown.
func withoutFences(text []byte) []byte {
	if !bytes.Contains(text, []byte("```")) {
		return text
	}
	return fence.ReplaceAll(text, nil)
}

// commentedTwice reports whether a line is a comment of a log inside a comment.
func commentedTwice(text string) bool {
	rest, commented := strings.CutPrefix(strings.TrimSpace(text), "#")
	return commented && strings.HasPrefix(strings.TrimSpace(rest), "#")
}

// uncomment takes a log out of a comment. If the table's header has a mark too
// many, every line loses one; otherwise only rows do. It returns nil if that
// changes nothing.
func uncomment(log []byte) []byte {
	whole := false
	for l := range lines(log) {
		if mark := commentMark.FindString(l.text); mark != "" && isTableHeader(l.text[len(mark):]) {
			whole = true
			break
		}
	}
	var bare []byte
	for raw := range bytes.Lines(log) {
		_, text := cutPrefixes(string(raw))
		if m := commentMark.FindStringSubmatch(text); m != nil && (whole || rowLike.MatchString(text[len(m[0]):])) {
			before, after, _ := bytes.Cut(raw, []byte(m[1]))
			bare, raw = append(bare, before...), bytes.TrimPrefix(after, []byte(" "))
		}
		bare = append(bare, raw...)
	}
	if len(bare) == len(log) {
		return nil
	}
	return bare
}
