package results

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// failures are words that a benchmark, MPI, a launcher or the system prints as a
// job fails.
var failures = []string{
	"Test NCCL failure", "Test CUDA failure", "Test HIP failure", "Test failure", "Test timeout", "Benchmark unsuccessful",
	"MPI_ABORT", "called MPI_Abort", "An error occurred in MPI_", "Fatal error in ", "BAD TERMINATION",
	"exited on signal", "exited with non-zero status", "srun: error:", "CANCELLED AT", "oom-kill", "oom_kill",
	"received signal", "Caught signal", "Segmentation fault", "core dumped",
	underFloor,
}

// underFloor is a failure only where NCCL_TESTS_MIN_BW made it end in FAILED.
const underFloor = "Avg bus bandwidth"

// mention matches a line that only speaks of failures: a script's search for one,
// or a string in a result file.
var mention = regexp.MustCompile(`\b[ef]?grep\b|^\s*"|"(?:schema|nccl_version)"`)

// failureLines returns the lines of a log that report a failure, in order.
func failureLines(log []byte) []line {
	occur := slices.DeleteFunc(slices.Clone(failures), func(words string) bool { return !bytes.Contains(log, []byte(words)) })
	var found []line
	number := 0
	for raw := range bytes.Lines(log) {
		number++
		reports := func(words string) bool {
			return bytes.Contains(raw, []byte(words)) && (words != underFloor || bytes.Contains(raw, []byte("FAILED")))
		}
		if slices.ContainsFunc(occur, reports) {
			if source, text := cutPrefixes(string(raw)); !mention.MatchString(text) {
				found = append(found, line{number: number, source: source, text: strings.TrimSpace(text)})
			}
		}
	}
	return found
}

// markFailures makes each failure in a log the end of some run, wherever it
// stands: a job whose table is whole can still die in its last barrier. It ends
// the nearest all-reduce too, which a gate may be alone in judging.
func (h *fileRuns) markFailures(log []byte) {
	failed := map[*Run]bool{}
	allReduces := slices.DeleteFunc(slices.Clone(h.runs), func(r *Run) bool { return !r.mayBeAllReduce() })
	for _, l := range failureLines(log) {
		for _, run := range []*Run{h.runAt(l, h.runs), h.runAt(l, allReduces)} {
			if run != nil && !failed[run] {
				failed[run] = true
				run.fail(l.number, l.text)
			}
		}
	}
}

// runAt returns the run that a line most likely belongs to: the last to start
// before it, or else the first. Runs with the line's own prefix go before others.
func (h *fileRuns) runAt(l line, runs []*Run) *Run {
	var best *Run
	bestScore := -1
	for _, run := range runs {
		score := 0
		start, known := h.starts[run]
		if start.source != "" && strings.HasPrefix(l.source, start.source) {
			score += 2
		}
		before := known && start.number <= l.number
		if before {
			score++
		}
		if score > bestScore || score == bestScore && before && start.number > h.starts[best].number {
			best, bestScore = run, score
		}
	}
	return best
}

const takenAsComplete = "taken as complete"

func (r *Run) fail(at int, why string) {
	r.Complete = false
	r.Warnings = slices.DeleteFunc(r.Warnings, func(w string) bool { return strings.HasSuffix(w, takenAsComplete) })
	r.warn("line %d: the run failed: %.100q", at, why)
}
