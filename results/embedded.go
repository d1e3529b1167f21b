package results

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

var jsonOpening = regexp.MustCompile(`^\s*(?:\[\s*)?\{\s*["}]`)

// onlyJSON reports whether text is JSON from end to end, as opposed to a log with
// some JSON in it.
func onlyJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	hasComment := bytes.IndexByte(text, '#') >= 0 && bytes.Contains(text, []byte("\n#")) // the first test is far quicker
	return jsonOpening.Match(text) && bytes.ContainsAny(text[len(text)-1:], "}]") && !hasComment
}

func namesResults(json []byte) bool {
	return slices.ContainsFunc(resultKeys, func(key string) bool { return bytes.Contains(json, []byte(`"`+key+`"`)) })
}

func mayOpenResults(text string) bool {
	return strings.TrimSpace(text) == "{" || jsonOpening.MatchString(text) && namesResults([]byte(text))
}

// embeddedJSON returns the result documents in a log without their prefixes, each
// on the line where it was, and nothing else.
func embeddedJSON(log []byte) []byte {
	if !namesResults(log) {
		return nil
	}
	var kept relined
	var object []line // the open one
	keep := func() {
		if slices.ContainsFunc(object, func(l line) bool { return namesResults([]byte(l.text)) }) {
			kept.add(object...)
		}
		object = nil
	}
	depth := 0
	for l := range lines(log) {
		if object == nil && !mayOpenResults(l.text) {
			continue
		}
		if object, depth = append(object, l), depth+nesting(l.text); depth <= 0 {
			keep()
			depth = 0
		}
	}
	keep()
	return kept.text
}

// nesting returns how many more objects a line of JSON opens than it closes.
func nesting(json string) int {
	depth, quoted := 0, false
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == '{' && !quoted:
			depth++
		case c == '}' && !quoted:
			depth--
		}
	}
	return depth
}
