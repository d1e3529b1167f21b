package results

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
)

// A section is one execution of one benchmark in a log.
type section interface {
	// finish returns the section's run, if it has one.
	finish(choice) (*Run, error)
}

// A placedSection is a section and the line where it starts.
type placedSection struct {
	section
	start line
}

// A stream reads what one process printed, section by section.
type stream struct {
	log    *fileRuns
	hosts  hostSet // of the whole log
	source string  // the prefix of its lines, if the log has several streams

	nccl *ncclText // at most one of these three is open
	osu  *osuText
	imb  *imbJob
	// overlap is the line where a job started while the one before had not ended.
	// That one died, or else their lines are mixed from here on.
	overlap int

	lastRow line  // or header, of the open table
	stray   error // of the first line since then that may be a damaged row

	// What came before a section, and is used up by it:
	program   string            // the last nccl-tests program that was mentioned
	variables []string          // that NCCL told of, as NAME=value
	ranks     []Rank            // from Intel MPI's start-up report
	title     imbTitle          // of IMB's next table
	launches  map[string]launch // by OSU's programs
}

// readLog reads the text of nccl-tests, OSU and IMB. If several processes each
// print a table, as under pdsh, their lines are told apart by prefix.
func (h *fileRuns) readLog(text []byte) error {
	text, joined, err := unwrap(text)
	if err != nil {
		return err
	}
	sources, hosts := survey(text)
	streams := map[string]*stream{}
	for l := range lines(text) {
		source := l.source
		if len(sources) < 2 || !sources[source] {
			source = ""
		}
		if streams[source] == nil {
			streams[source] = &stream{log: h, hosts: hosts, source: source, launches: map[string]launch{}}
		}
		if err := streams[source].read(l); err != nil && (joined || looksCut(text, l.number)) {
			return fmt.Errorf("%w; it may be that %w", err, errWrapped)
		} else if err != nil {
			return err
		}
	}
	for _, s := range h.sections {
		run, err := s.finish(h.choice)
		if err := h.add(s.start, run, err); err != nil {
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
		case has("busbw") || has("# Size") || has("#repetitions"):
			if source, text := cutPrefixes(string(raw)); isTableHeader(text) {
				sources[source] = true
			}
		case has(" Rank ") || has("] NCCL "):
			_, text := cutPrefixes(string(raw))
			hosts.learn(text)
		}
	}
	return sources, hosts
}

func isTableHeader(text string) bool {
	return headerNames(text) != nil || strings.Contains(text, "Latency") && osuHeader.MatchString(text) ||
		strings.Contains(text, "#repetitions") && imbHeader.MatchString(text)
}

func (s *stream) read(l line) error {
	taken, err := s.readIMB(l)
	if !taken && !commentedTwice(l.text) {
		if taken, err = s.readOSU(l); !taken {
			err = s.readNCCL(l)
		}
	}
	if err != nil && s.overlap != 0 && !errors.Is(err, errMixed) {
		return fmt.Errorf("%w; from line %d on, it may be that %w", err, s.overlap, errMixed)
	}
	return err
}

var errMixed = errors.New("two jobs wrote at once, and their lines are mixed: a build without MPI does so under mpirun, as does one for another MPI")

// start opens a section and closes the one before, which may be unfinished.
func (s *stream) start(next section, at int, unfinished bool) {
	if unfinished {
		s.overlap = cmp.Or(s.overlap, at)
	}
	s.nccl, s.osu, s.imb, s.stray, s.lastRow.number = nil, nil, nil, nil, at
	s.log.sections = append(s.log.sections, placedSection{next, line{number: at, source: s.source}})
}

// inTable records a line that belongs to the open table. It returns the error of a stray
// line before it, which is now known to lie inside.
func (s *stream) inTable(l line) error {
	s.lastRow = l
	return s.stray
}

// strayed takes the error of a line that has numbers but is no row. After a table that
// has no end, other programs print such lines. So unless it ends as a row does, it
// counts only if no prefix shows it to be another's, and it follows a row at once or precedes one.
func (s *stream) strayed(l line, err error) error {
	switch {
	case err == nil || endsAsRow.MatchString(l.text):
		return err
	case l.source != s.lastRow.source && l.source != "":
		return nil
	case l.number == s.lastRow.number+1:
		return err
	}
	s.stray = cmp.Or(s.stray, err)
	return nil
}

var endsAsRow = regexp.MustCompile(`\d[.,]\d\d +\d+[.,]\d\d +(?:\d+|N/A)|^\s*(?:\S+\s)?\s+\d+[.,]\d\d(?:\s+(?:[\d.]+|Pass|Fail))*\s*$`)

// Warnings that several readers give.
const (
	cutInRow  = "the run ends in the middle of this row, which is left out"
	endsEarly = "the run that starts here ends before its summary"
	anExcerpt = "an excerpt with no preamble and no summary, taken as complete"
	unsaidEnd = "the CSV does not say whether the run is complete; taken as complete"
	noType    = "the table's type is not stated; taken as float32"
)

// foreignRun returns a run with what all of another tool's runs have in common.
func foreignRun(tool, device, timing string) *Run {
	return &Run{Schema: Schema, Tool: Tool{Name: tool}, Config: Config{Timing: timing}, Environment: Environment{Device: device}}
}

// setRanks records a run's ranks, and how many hosts they are on if all say.
func (r *Run) setRanks(ranks []Rank) {
	hosts := lists.Unique(lists.Map(ranks, func(rank Rank) string { return rank.Host }))
	if r.Environment.Ranks = ranks; !slices.Contains(hosts, "") {
		r.Environment.Hosts = len(hosts)
	}
}

// add appends a row of another tool, whose line is at. A time that was printed as
// zero is left out with a warning, since nothing can be derived from it.
func (r *Run) add(c *collective.Collective, row Row, at int) error {
	if row.TimeUS == 0 {
		if row.Bytes > 0 { // else there was nothing to measure
			r.note(at, "skipped a time that is too short for the log's decimals")
		}
		return nil
	}
	row.Collective = c.Name
	if err := row.settle(); err != nil {
		return onLine(at, err)
	}
	r.Results = append(r.Results, row)
	return nil
}
