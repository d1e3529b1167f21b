package output

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"yali-bench/internal/gate"
	"yali-bench/results"
)

// Options say where output goes.
type Options struct {
	Stdout    io.Writer
	Format    string   // of Stdout; "" is the table
	Files     []string // each in the format of its extension
	Color     bool     // for the table
	Inputs    []string // files that were read, which no output may replace
	Protected []string // baseline files and folders, which no output may touch
}

// A Sink writes one run to standard output and to files, as its rows finish. It
// keeps its own copy of what it was given, and any goroutine may call it. After
// Finish or Interrupt, further calls do nothing.
type Sink struct {
	stdout io.Writer
	format *format
	color  palette
	files  []*file

	mu     sync.Mutex
	run    *results.Run // as last seen; nil before the first Update
	stream stream       // nil unless the format streams and has begun
	shown  int          // rows given to stream
	ended  bool
}

// NewSink checks the format and the paths. It changes no file, and its errors
// are usage errors.
func NewSink(o Options) (*Sink, error) {
	format, err := formatNamed(o.Format)
	if err != nil {
		return nil, err
	}
	files, err := checkFiles(o)
	if err != nil {
		return nil, err
	}
	return &Sink{stdout: o.Stdout, format: format, color: palette(o.Color), files: files}, nil
}

// ShowsVerdict reports whether Finish puts the verdict on standard output.
func (s *Sink) ShowsVerdict() bool { return s.format.verdict == always }

// Update takes the rows that were appended to run since the last call, which
// must be whole cases. It streams them, after the header, and replaces the files with an
// incomplete run. Earlier rows may change only for Finish to see.
func (s *Sink) Update(run *results.Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil
	}
	var rows []results.Row
	if s.run != nil {
		rows = s.run.Results
	}
	s.run = snapshot(run, append(rows, run.Results[len(rows):]...))
	s.run.Complete = false
	var errs []error
	for _, f := range s.files {
		if f.due(len(s.run.Results)) {
			errs = append(errs, f.save(document{run: s.run}))
		}
	}
	return errors.Join(append(errs, s.print(nil))...)
}

// Finish writes the run, complete or not as it says, and the verdict if there
// is one. A run with no rows leaves the files alone. A nil run writes only the
// verdict. One output that fails does not keep the others from being written.
func (s *Sink) Finish(run *results.Run, v *gate.Verdict) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil
	}
	s.run = run
	return s.end(v)
}

// Interrupt is Finish for a goroutine that may not read the run, such as a
// signal handler: it writes the rows seen so far, marked incomplete.
func (s *Sink) Interrupt() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil
	}
	return s.end(nil)
}

// snapshot copies what a sweep goes on changing.
func snapshot(run *results.Run, rows []results.Row) *results.Run {
	c := *run
	c.Results, c.Phases, c.Warnings = rows, maps.Clone(run.Phases), slices.Clone(run.Warnings)
	return &c
}

// end writes the regular files first, since a pipe can keep it waiting.
func (s *Sink) end(v *gate.Verdict) error {
	s.ended = true
	if s.run == nil && v == nil {
		return nil
	}
	d := document{run: s.run, verdict: v}
	var errs []error
	save := func(pipes bool) {
		for _, f := range s.files {
			if f.pipe == pipes && (s.run == nil || len(s.run.Results) > 0) {
				errs = append(errs, f.save(d))
			}
		}
	}
	save(false)
	errs = append(errs, s.print(&document{s.run, v, s.color}))
	save(true)
	return errors.Join(errs...)
}

// print writes what is new to standard output. last is nil until the end.
func (s *Sink) print(last *document) error {
	var text []byte
	var err error
	switch {
	case s.format.stream != nil && s.run != nil:
		text, err = s.advance(last)
	case last != nil:
		text, err = s.format.render(*last)
	}
	if err != nil {
		return err
	}
	return emit(s.stdout, text)
}

// advance returns the stream's next lines.
func (s *Sink) advance(last *document) ([]byte, error) {
	var text bytes.Buffer
	if s.stream == nil {
		s.stream = s.format.stream(s.color)
		s.stream.begin(&text, s.run)
	}
	fresh := s.run.Results[s.shown:]
	s.shown = len(s.run.Results)
	err := s.stream.rows(&text, fresh)
	if err == nil && last != nil {
		err = s.stream.end(&text, *last)
	}
	return text.Bytes(), err
}

// emit writes whole lines in one call, so that no other output lands inside one.
func emit(w io.Writer, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	if _, err := w.Write(text); err != nil {
		return fmt.Errorf("write output: %w", err)
	}
	return nil
}
