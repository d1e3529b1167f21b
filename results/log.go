package results

import (
	"bytes"
	"slices"
	"strings"
)

// A section is one execution of one benchmark in a log.
type section interface {
	// finish returns the section's run. A section of another collective has none,
	// but a reason why it was skipped.
	finish() (run *Run, skipped, err error)
}

// A stream reads what one process printed, section by section.
type stream struct {
	nccl     *ncclText // at most one of these two is open
	osu      *osuText
	sections *[]section // of the whole log, in order
	hosts    hostSet    // of the whole log

	// What came before a section, and is used up by it:
	program string // the last nccl-tests program that was mentioned
	ranks   []Rank // from Intel MPI's start-up report
}

// readLog reads the text of nccl-tests and OSU. If several processes each print a
// table, as under pdsh, their lines are told apart by prefix.
func (h *harvest) readLog(log []byte) error {
	var sections []section
	sources, hosts := survey(log)
	streams := map[string]*stream{}
	for l := range lines(log) {
		source := l.source
		if len(sources) < 2 || !sources[source] {
			source = ""
		}
		if streams[source] == nil {
			streams[source] = &stream{sections: &sections, hosts: hosts}
		}
		if err := streams[source].read(l); err != nil {
			return err
		}
	}
	for _, s := range sections {
		if err := h.add(s.finish()); err != nil {
			return err
		}
	}
	return nil
}

// survey finds who prints tables in a log, and the names of its hosts.
func survey(log []byte) (sources map[string]bool, hosts hostSet) {
	sources, hosts = map[string]bool{}, hostSet{}
	for raw := range bytes.Lines(log) {
		has := func(text string) bool { return bytes.Contains(raw, []byte(text)) }
		switch {
		case has("busbw") || has("# Size"):
			if source, text := cutPrefixes(string(raw)); headerNames(text) != nil || osuHeader.MatchString(text) {
				sources[source] = true
			}
		case has(" Rank ") || has("] NCCL "):
			_, text := cutPrefixes(string(raw))
			hosts.learn(text)
		}
	}
	return sources, hosts
}

func (s *stream) read(l line) error {
	if taken, err := s.readOSU(l); taken || err != nil {
		return err
	}
	return s.readNCCL(l)
}

// failures are words that a job prints as it dies.
var failures = []string{
	"Test NCCL failure", "Test CUDA failure", "Test failure", "Test timeout",
	"received signal", "exited on signal", "Segmentation fault", "MPI_ABORT", "BAD TERMINATION", "CANCELLED AT",
}

// reportsFailure takes a line's prefixes too, since "srun:" looks like one.
func reportsFailure(l line) bool {
	return strings.Contains(l.source, "srun:error:") ||
		slices.ContainsFunc(failures, func(words string) bool { return strings.Contains(l.text, words) })
}

// foreignRun returns a run with what all of another tool's runs have in common.
func foreignRun(tool, device, timing string) *Run {
	return &Run{Schema: Schema, Tool: Tool{Name: tool}, Config: Config{Timing: timing}, Environment: Environment{Device: device}}
}

// setRanks records a run's ranks, and how many hosts they are on if all say.
func (r *Run) setRanks(ranks []Rank) {
	hosts := map[string]bool{}
	for _, rank := range ranks {
		hosts[rank.Host] = true
	}
	if r.Environment.Ranks = ranks; !hosts[""] {
		r.Environment.Hosts = len(hosts)
	}
}

// add appends a row of another tool, whose line is at. A time that was printed as
// zero is left out with a warning, since nothing can be derived from it.
func (r *Run) add(row Row, at int) error {
	if row.TimeUS == 0 {
		r.warn("line %d: skipped a time that is too short for the log's decimals", at)
		return nil
	}
	row.Collective = allReduce
	if err := row.settle(); err != nil {
		return &lineError{at, err}
	}
	r.Results = append(r.Results, row)
	return nil
}
