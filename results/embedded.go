package results

import (
	"bytes"
	"regexp"
	"strings"
)

var jsonOpening = regexp.MustCompile(`^\s*(?:\[\s*)?\{\s*["}]`)

// onlyJSON reports whether text is JSON from end to end, as opposed to a log with
// some JSON in it.
func onlyJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return jsonOpening.Match(text) && bytes.ContainsAny(text[len(text)-1:], "}]") && !bytes.Contains(text, []byte("\n#"))
}

func namesResults(json []byte) bool {
	return bytes.Contains(json, []byte(`"schema"`)) || bytes.Contains(json, []byte(`"nccl_version"`))
}

// embeddedJSON returns the result documents in a log without their prefixes, each
// on the line where it was, and nothing else.
func embeddedJSON(log []byte) []byte {
	if !namesResults(log) {
		return nil
	}
	var kept []byte
	var start, depth int // of the open object in kept
	at := 1
	for l := range lines(log, 1) {
		text := strings.TrimSpace(l.text)
		if depth <= 0 {
			if text != "{" && !(jsonOpening.MatchString(text) && namesResults([]byte(text))) {
				continue
			}
			start, depth = len(kept), 0
		}
		kept = append(append(kept, strings.Repeat("\n", l.number-at)...), text...)
		at = l.number
		if depth += nesting(text); depth <= 0 && !namesResults(kept[start:]) {
			at -= bytes.Count(kept[start:], []byte("\n"))
			kept = kept[:start]
		}
	}
	if !namesResults(kept[start:]) {
		return kept[:start]
	}
	return kept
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
