package output

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/results"
)

// Options say where output goes.
type Options struct {
	Stdout    io.Writer
	Format    string   // of Stdout; "" is the table
	Files     []string // each in the format of its extension
	Color     bool     // for the table
	Inputs    []string // files and folders to read, of which an output may replace only our own reports
	Comparing bool     // only Compare will be called
	Findings  bool     // only Write will be called
	Advice    bool     // only Advise will be called
	Protected []string // baseline files and folders, which no output may touch
}

// A Sink writes one run to standard output and to files, as its rows finish. It
// keeps its own copy of what it was given, and any goroutine may call it. After
// Finish or Interrupt, further calls do nothing.
type Sink struct {
	stdout io.Writer
	format *format
	color  bool
	files  []*file

	mu     sync.Mutex
	set    *runs.Set // as last seen; nil before the first Update
	stream stream    // nil unless the format streams and has begun
	shown  int       // rows given to stream
	ended  bool
}

// NewSink checks the format and the paths. It changes no file, and its errors
// are usage errors.
func NewSink(o Options) (*Sink, error) {
	what, able := "a run", Formats()
	if o.Comparing {
		what, able = "a comparison", VerdictFormats()
	} else if o.Findings {
		what, able = "findings", FindingsFormats()
	} else if o.Advice {
		what, able = "settings", AdviceFormats()
	}
	refuse := func(name string) error {
		return exit.Usagef("the %s format cannot show %s: use one of %s", name, what, strings.Join(able, ", "))
	}
	name := strings.ToLower(cmp.Or(o.Format, able[0]))
	if !slices.Contains(able, name) {
		return nil, refuse(name)
	}
	files, err := checkFiles(o)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if !slices.Contains(able, f.format.name) {
			return nil, fmt.Errorf("output file %q: %w", f.name, refuse(f.format.name))
		}
	}
	shown := formats[slices.IndexFunc(formats, func(f *format) bool { return f.name == name })]
	return &Sink{stdout: o.Stdout, format: shown, color: o.Color, files: files}, nil
}

// ShowsVerdict reports whether Finish puts the verdict on standard output.
func (s *Sink) ShowsVerdict() bool { return s.format.verdict == always }

// ForPeople reports whether standard output gets a document.
func (s *Sink) ForPeople() bool { return s.format.forPeople || s.format == formats[0] }

// Update takes the rows that were appended to run since the last call, which
// must be whole cases. It streams them, after the header, and replaces the files with an
// incomplete run. Earlier rows may change only for Finish to see.
func (s *Sink) Update(run *results.Run) error { return s.UpdateAll(runs.Of(run)) }

// UpdateAll is Update for the runs that one launch measures in turn.
func (s *Sink) UpdateAll(all []*runs.Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil
	}
	if s.set == nil {
		s.set = runs.Single(new(results.Run))
	}
	fresh := snapshot(all, len(s.set.Rows))
	fresh.Rows = append(s.set.Rows, fresh.Rows...)
	s.set = fresh
	var errs []error
	for _, f := range s.files {
		if f.due(len(s.set.Rows)) {
			errs = append(errs, f.save(content{set: s.set}))
		}
	}
	return errors.Join(append(errs, s.print(nil))...)
}

// Finish writes the run, complete or not as it says, and the verdict if there
// is one. A run with no rows leaves the files alone, but for those that show
// no more than how it ended. One output that fails does not keep the others from being
// written.
func (s *Sink) Finish(run *results.Run, v *gate.Verdict) error { return s.Report(runs.Single(run), v) }

// Report is Finish for a set of runs.
func (s *Sink) Report(set *runs.Set, v *gate.Verdict) error {
	return s.end(func(*format) content { return content{set: set, verdict: v} })
}

// Compare writes only the verdict, but for formats that draw the new runs too,
// which may be nil.
func (s *Sink) Compare(new []*runs.Run, v *gate.Verdict) error {
	return s.end(func(f *format) content {
		if f.drawsRuns && new == nil {
			return content{set: runs.Single(&results.Run{Complete: true}), verdict: v}
		} else if f.drawsRuns {
			return content{set: runs.Merge(new), verdict: v}
		}
		return content{verdict: v}
	})
}

// Write is Finish for findings.
func (s *Sink) Write(r *findings.Report) error {
	return s.end(func(*format) content { return content{found: r} })
}

// Draft replaces the files with the findings so far, in case the process does not live to call Write.
func (s *Sink) Draft(r *findings.Report) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if !s.ended && !f.pipe {
			err = errors.Join(err, f.save(content{found: r}))
		}
	}
	return err
}

// Interrupt is Finish for a goroutine that may not read the run, such as a
// signal handler: it writes the rows seen so far, marked incomplete.
func (s *Sink) Interrupt() error {
	return s.end(func(*format) content { return content{set: s.set} })
}

// snapshot returns the set of incomplete runs without their first rows, and copies what a
// sweep goes on changing.
func snapshot(all []*runs.Run, skip int) *runs.Set {
	return runs.InTurn(lists.Map(all, func(run *runs.Run) *runs.Run {
		c, skipped := *run.Run, min(skip, len(run.Results))
		c.Complete, c.Results, c.Phases, c.Warnings = false, slices.Clone(c.Results[skipped:]), maps.Clone(c.Phases), slices.Clone(c.Warnings)
		c.Environment.Ranks, skip = slices.Clone(c.Environment.Ranks), skip-skipped
		return &runs.Run{Run: &c, Label: run.Label}
	}))
}

// end writes each format's last content: the regular files first, since a pipe
// can keep it waiting.
func (s *Sink) end(last func(*format) content) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil
	}
	s.ended = true
	shown := last(s.format)
	if s.set, shown.color = shown.set, s.color; shown.set == nil && shown.verdict == nil && shown.found == nil && shown.advice == nil {
		return nil
	}
	var errs []error
	save := func(pipes bool) {
		for _, f := range s.files {
			if f.pipe != pipes {
				continue
			}
			if d := last(f.format); d.set == nil || len(d.set.Rows) > 0 || f.format.judges || f.format.forPeople && (d.verdict != nil || d.set.Header.Failures != nil) {
				errs = append(errs, f.save(d))
			}
		}
	}
	save(false)
	errs = append(errs, s.print(&shown))
	save(true)
	return errors.Join(errs...)
}

// print writes what is new to standard output. last is nil until the end.
func (s *Sink) print(last *content) error {
	var text []byte
	var err error
	switch {
	case s.format.stream != nil && s.set != nil:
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
func (s *Sink) advance(last *content) ([]byte, error) {
	var text bytes.Buffer
	if s.stream == nil {
		s.stream = s.format.stream(s.color)
		s.stream.begin(&text, s.set)
	}
	fresh := s.set.Rows[s.shown:]
	s.shown = len(s.set.Rows)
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
