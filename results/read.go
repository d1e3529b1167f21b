package results

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"yali-bench/internal/collective"
	"yali-bench/internal/units"
)

// maxFileBytes bounds what ReadFile takes: about 250,000 rows of JSON.
const maxFileBytes = 256 << 20

// buffers spares the collector a buffer for each of a folder's files.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// ReadFile returns the runs in a file or pipe of up to 256 MiB. It knows the
// format by content: our JSON and CSV, the text and JSON of nccl-tests and
// rccl-tests, and the output of the OSU and Intel MPI Benchmarks.
//
// Of a log it returns the all-reduce runs, with the ranks of the first part if the
// job was split, and of our own files every row; see ReadCollectives for the rest.
//
// There is at least one run. Rows keep the file's order, repeats included, and
// whatever was skipped or inferred is told in a run's Warnings. What a file does
// not state is left empty; BusBW is nil where the number of ranks is unknown.
// A line anywhere in a log that reports a failure leaves a run incomplete.
//
// An error names the file, the line if there is one, and the cause. Its
// ExitCode method returns 2.
func ReadFile(path string) ([]*Run, error) { return allReduceLogs.read(path) }

// ReadCollectives is ReadFile for the named collectives, such as "all_gather", or
// with no names for all. The names also say which one a log measured, where
// several print alike. A file that has only other collectives gives no runs. The run
// of a split job has all its ranks, each with its Part.
//
// Where OSU's size is one rank's part and its log does not state the number of
// ranks, a row's Bytes is that part too, with a warning.
func ReadCollectives(path string, names ...string) ([]*Run, error) {
	asked := choice{named: len(names) > 0, allParts: true}
	for _, name := range names {
		c, err := collective.Parse(name)
		if err != nil {
			return nil, fileError(path, err)
		}
		asked.wanted = append(asked.wanted, c)
	}
	return asked.read(path)
}

func (c choice) read(path string) ([]*Run, error) {
	data := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(data)
	if err := load(path, data); err != nil {
		return nil, fileError(path, err)
	}
	runs, err := c.parse(data.Bytes())
	if err != nil {
		text, _ := decode(data.Bytes())
		_, hosts := survey(text)
		return nil, fileError(path, hostsError{err, slices.Sorted(maps.Keys(hosts))})
	}
	for _, run := range runs {
		for i, warning := range run.Warnings {
			if strings.HasPrefix(warning, "line ") { // a reader's, not the run's own
				run.Warnings[i] = path + ": " + warning
			}
		}
	}
	return runs, nil
}

// parse reads a file's content in whichever format it has. Nothing that it returns
// refers to data.
func (c choice) parse(data []byte) ([]*Run, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	h, err := c.gather(text)
	if err == nil && !h.hasRows() && !(c.named && h.passedOver) {
		if bare := uncomment(text); bare != nil {
			h, err = c.gather(bare)
		}
	}
	if err != nil {
		return nil, err
	}
	return h.result()
}

func (c choice) gather(text []byte) (*fileRuns, error) {
	h := &fileRuns{choice: c, starts: map[*Run]line{}}
	if onlyJSON(text) {
		return h, h.readJSON(text)
	}
	// A job's log may hold any of the formats, and then none is overlooked.
	log, table := cutAtCSV(withoutFences(text))
	err := cmp.Or(h.readJSON(embeddedJSON(log)), h.readLog(log), h.readCSV(table, lineOf(log, len(log))))
	h.markFailures(log)
	return h, err
}

// A fileRuns gathers the runs in a file.
type fileRuns struct {
	choice
	runs    []*Run
	starts  map[*Run]line // of the runs in a log
	skipped []error       // why each run of another collective was left out
	// passedOver is whether some of those are of a collective that is not wanted.
	passedOver bool
	rccl       *rcclRun // the one that is being read
}

func (h *fileRuns) hasRows() bool {
	return slices.ContainsFunc(h.runs, func(r *Run) bool { return r.Results != nil })
}

// result refuses a file with no rows, unless it is ours and says so itself.
func (h *fileRuns) result() ([]*Run, error) {
	switch {
	case h.hasRows():
		for _, run := range h.runs {
			run.tidyNames()
		}
		if h.runs = slices.DeleteFunc(h.runs, func(r *Run) bool { return !h.keep(r) }); len(h.runs) == 0 {
			return nil, nil
		}
		first := h.runs[max(0, slices.IndexFunc(h.runs, (*Run).mayBeAllReduce))]
		for _, why := range h.skipped {
			first.warn("%v", why)
		}
		return h.runs, nil
	case h.named && h.passedOver:
		return nil, nil
	case len(h.skipped) > 0 && h.wanted != nil:
		return nil, fmt.Errorf("%w; the file has no %s rows", h.skipped[0], h.wanted[0].Title)
	case len(h.skipped) > 0:
		return nil, fmt.Errorf("%w; the file has no other rows", h.skipped[0])
	case len(h.runs) > 0:
		return nil, errors.New(strings.Join(append(h.runs[0].Warnings, "the file has no rows"), "; "))
	}
	return nil, errUnknownFormat
}

var (
	errTooLarge      = fmt.Errorf("larger than the limit of %d MiB: split it, or filter out its debug lines", maxFileBytes>>20)
	errUnknownFormat = errors.New("no results found: expected yali-bench's JSON or CSV (write them with -J), nccl-tests' or rccl-tests' text or JSON, or the output of OSU's collectives or IMB-MPI1")
)

// load reads a file or a pipe whole. Anything else is refused before it is
// opened, since a device may never end.
func load(path string, data *bytes.Buffer) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("is a folder, not a file")
	case info.Mode()&fs.ModeDevice != 0:
		return errors.New("is a device, not a file")
	case info.Size() > maxFileBytes:
		return errTooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data.Reset()
	data.Grow(int(info.Size()) + bytes.MinRead)
	if _, err := data.ReadFrom(io.LimitReader(file, maxFileBytes+1)); err != nil {
		return err
	}
	if data.Len() > maxFileBytes {
		return errTooLarge
	}
	return nil
}

func (r *Run) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, units.Printable(fmt.Sprintf(format, args...)))
}

// mayBeAllReduce is false for a run that starts with a row of another collective.
func (r *Run) mayBeAllReduce() bool {
	return len(r.Results) == 0 || r.Results[0].Collective == collective.AllReduce.Name
}
