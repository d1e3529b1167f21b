package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/fvbommel/sortorder"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/results"
)

// A file is one that was found, and what came of reading it. Only one field beside the path is set.
type file struct {
	path   string
	ranks  []*rank    // of a profiler trace
	logged []*process // of a log
	saved  []results.Call
	err    error // does not name the file
}

// noTrace is the error of a file that was never meant as one.
type noTrace string

func (why noTrace) Error() string { return string(why) }

var (
	errCut           = errors.New("it is cut short: the job may have ended, or the disk filled, while it was written")
	errNoEvents      = noTrace("it has no traceEvents")
	errNoCollectives = errors.New("it has no NCCL call: profile steps in which the ranks communicate, with the activities CPU and CUDA")
)

func (f *file) String() string { return fmt.Sprintf("%s: %v", f.path, f.err) }

func (f *file) skipped() bool { return errors.As(f.err, new(noTrace)) }

// readFiles reads the files, and those in the folders, several at a time.
func readFiles(paths []string) ([]*file, error) {
	var found finder
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, exit.Usagef("%s: %w", path, errors.Unwrap(err))
		}
		found.add(path, info)
	}
	const mostReaders = 8 // each holds one trace's kernels
	var readers sync.WaitGroup
	turns := make(chan struct{}, min(runtime.GOMAXPROCS(0), mostReaders))
	for _, f := range lists.Where(found.files, func(f *file) bool { return f.err == nil }) {
		turns <- struct{}{}
		readers.Go(func() {
			f.err = f.read()
			<-turns
		})
	}
	readers.Wait()
	return found.files, nil
}

// A finder lists each file once, whatever links lead to it.
type finder struct {
	files []*file
	seen  []os.FileInfo
}

func (f *finder) add(path string, info os.FileInfo) {
	if slices.ContainsFunc(f.seen, func(seen os.FileInfo) bool { return os.SameFile(seen, info) }) {
		return
	}
	if f.seen = append(f.seen, info); !info.IsDir() {
		f.files = append(f.files, &file{path: path})
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		f.files = append(f.files, &file{path: path, err: errors.Unwrap(err)})
	} else if len(entries) == 0 {
		f.files = append(f.files, &file{path: path, err: noTrace("it is an empty folder")})
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return sortorder.NaturalCompare(a.Name(), b.Name()) })
	for _, entry := range entries {
		inner := strings.TrimSuffix(path, "/") + "/" + entry.Name()
		switch info, err := os.Stat(inner); {
		case entry.Name()[0] == '.':
			f.files = append(f.files, &file{path: inner, err: noTrace("it is hidden")})
		case err != nil:
			f.files = append(f.files, &file{path: inner, err: errors.Unwrap(err)})
		case info.IsDir() || info.Mode().IsRegular():
			f.add(inner, info)
		default:
			f.files = append(f.files, &file{path: inner, err: noTrace("it is a pipe, a socket or a device")})
		}
	}
}

const bufferBytes = 256 << 10

var (
	startsAsJSON  = regexp.MustCompile(`\A\s*(\{\s*"|\[\s*\{)`)
	marksOfATrace = []string{`"traceEvents"`, `"schemaVersion"`, `"ph"`, `"calls"`}
)

// read tells a file's format by its content. Its name only decides whether an empty or broken one was meant as a trace.
func (f *file) read() error {
	opened, err := os.Open(f.path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer opened.Close()
	text, err := decoded(opened)
	if err == nil {
		err = f.parse(text)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errCut
	}
	return err
}

func decoded(r io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(r, bufferBytes)
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(raw)
		if err != nil {
			return nil, err
		}
		return decoded(unpacked)
	} else if mark := string(magic); mark == "\xef\xbb" || mark == "\xff\xfe" || mark == "\xfe\xff" {
		return bufio.NewReaderSize(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)), bufferBytes), nil
	}
	return raw, nil
}

func (f *file) parse(text *bufio.Reader) (err error) {
	start, err := text.Peek(bufferBytes)
	if err != nil && err != io.EOF {
		return err
	}
	has := func(mark string) bool { return bytes.Contains(start, []byte(mark)) }
	switch {
	case startsAsJSON.Match(start) && slices.ContainsFunc(marksOfATrace, has):
		return f.readJSON(text)
	case filepath.Ext(strings.TrimSuffix(f.path, ".gz")) == ".json" && !has(logMark):
		if err = f.readJSON(text); errors.Is(err, errNoCollectives) { // any list may be taken for one of events
			return errNoEvents
		}
		return err
	case has(logMark) || !has("\x00"):
		f.logged, err = readLog(text)
		return err
	}
	return noTrace("it is not text: unpack it, unless gzip packed it")
}
