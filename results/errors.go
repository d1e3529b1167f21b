package results

import (
	"errors"
	"fmt"
	"io/fs"

	"yali-bench/internal/exit"
	"yali-bench/internal/units"
)

// A lineError is a cause and the line, counted from 1, where it lies.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Errorf(format, args...)}
}

// A hostsError is why a log gives no run, and the hosts that it names all the same, as
// that of a job which hung after its preamble does.
type hostsError struct {
	error
	hosts []string
}

func (e hostsError) Hosts() []string { return e.hosts }
func (e hostsError) Unwrap() error   { return e.error }

// fileError puts the path before err, once, and makes it a usage error.
func fileError(path string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return exit.Usagef("%s: %w", units.Printable(path), plainError{err})
}

// A plainError is one line of plain text, whatever it quotes from a file.
type plainError struct{ error }

func (e plainError) Error() string { return units.Printable(e.error.Error()) }
func (e plainError) Unwrap() error { return e.error }
