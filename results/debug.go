package results

import (
	"regexp"
	"strings"
)

// nccl-tests prints a row in three pieces, and NCCL's debug lines land between
// them with no space before: "…sum      -1node7:41:41 [0] NCCL INFO …". This file
// finds where the row's piece ends.

var (
	// afterHost matches what follows the host's name in a debug line, and in
	// nccl-tests' own report of a failure.
	afterHost = regexp.MustCompile(`:\d+:\d+ \[-?\d+\] |: Test `)

	// closedValue matches the values that end a piece and that no further
	// character can extend, so they are safe to cut from an unknown host's name.
	closedValue = regexp.MustCompile(`^(?:-1|N/A|\de[-+]\d\d|0|sum|prod|min|max|avg)`)
)

// A hostSet holds the host names that a log gives beyond doubt.
type hostSet map[string]bool

// learn takes the host from a rank line, or from a debug line of its own.
func (h hostSet) learn(text string) {
	if rank, _, ok := parseRankLine(text); ok {
		h[rank.Host] = true
	} else if host := debugHost(text); host != "" {
		h[host] = true
	}
}

// debugHost returns the host if text starts like a debug line of NCCL's. Those
// can be most of a log, so it uses no pattern.
func debugHost(text string) string {
	word, message, _ := strings.Cut(strings.TrimPrefix(text, " "), " [")
	host, ids, _ := strings.Cut(word, ":")
	pid, tid, _ := strings.Cut(ids, ":")
	if !isDigits(pid) || !isDigits(tid) || isDigits(host) || strings.ContainsAny(host, " \t[") || !strings.Contains(message, " NCCL ") {
		return ""
	}
	return host
}

// maxHostName is the longest name that a host can have.
const maxHostName = 255

// cutDebug returns what precedes another program's message in a line. If the end
// of a value is in doubt, it leaves a word that is not a value.
func (h hostSet) cutDebug(text string) string {
	if h[debugHost(text)] {
		return ""
	}
	for _, start := range []string{"NCCL version", "libfabric:", " .. "} {
		text, _, _ = strings.Cut(text, start)
	}
	unbracketed, _, _ := strings.Cut(text, "[") // Open MPI and UCX start with a bracket
	if !strings.Contains(unbracketed, ":") {
		return unbracketed
	}
	at := afterHost.FindStringIndex(text)
	if at == nil || at[0] > len(unbracketed) {
		return unbracketed
	}
	start := strings.LastIndexAny(text[:at[0]], " \t") + 1
	before, word := text[:start], text[start:at[0]]
	for i := max(0, len(word)-maxHostName); i < len(word); i++ {
		if h[word[i:]] {
			return before + word[:i]
		}
	}
	if value := closedValue.FindString(word); value != "" && !strings.HasPrefix(word, "0.") {
		return before + value
	}
	return before + word + ":"
}
