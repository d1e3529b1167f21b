package runs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"yali-bench/internal/exit"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// LoadEach is LoadOnly for a command that one bad file must not stop. It returns
// each file once that has runs or an error, those of a folder in the order of the numbers
// in their names. It passes over this program's reports wherever they are, but not a CSV
// that has no rows, nor an empty folder among several paths.
func LoadEach(collectives []string, paths ...string) ([]*File, error) {
	var all []*File
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, exit.Usagef("read results: %w", err)
		}
		if files == nil && len(paths) > 1 {
			files = []*File{{Path: path, Err: NoResults(path), Folder: true}}
		}
		slices.SortStableFunc(files, func(a, b *File) int { return units.CompareNames(a.Path, b.Path) })
		for _, f := range files {
			if name := filepath.Clean(f.Path); !seen[name] {
				all, seen[name], f.each = append(all, f), true, true
			}
		}
	}
	readAll(slices.DeleteFunc(slices.Clone(all), func(f *File) bool { return f.Err != nil }), collectives, false)
	if RunsOf(all) == nil { // then the command is at fault, and no node
		if i := slices.IndexFunc(all, (*File).Undecided); i >= 0 {
			return nil, all[i].Err
		}
		if slices.ContainsFunc(all, func(f *File) bool { return f.isResult }) {
			return nil, lacking(paths, collectives)
		}
	}
	for _, f := range all {
		f.explain(collectives)
	}
	return slices.DeleteFunc(all, func(f *File) bool { return f.Runs == nil && f.Err == nil }), nil
}

// explain finds what it can of a file that gave no runs.
func (f *File) explain(collectives []string) {
	err := f.Err
	if f.Other = f.Undecided(); f.isResult && f.Runs == nil {
		f.Err, f.Other = fmt.Errorf("%s has no rows of %s", f.Path, strings.Join(collectives, " or ")), true
		if info, statErr := os.Stat(f.Path); statErr != nil || !info.Mode().IsRegular() { // a pipe is read once
			return
		}
		var others []*results.Run
		if others, err = results.ReadCollectives(f.Path); others != nil {
			f.Hosts = (&Run{Run: others[0]}).Hosts()
		}
	}
	var log interface{ Hosts() []string }
	if errors.As(err, &log) {
		f.Hosts = log.Hosts()
	}
}

// Undecided reports whether the file is a log that only --collective can name.
func (f *File) Undecided() bool { return errors.As(f.Err, new(interface{ Undecided() })) }

// RunsOf returns the runs of all the files.
func RunsOf(files []*File) (all []*Run) {
	for _, f := range files {
		all = append(all, f.Runs...)
	}
	return all
}

// Fault says what is the matter with a file that has an error, starting with its path.
func (f *File) Fault() string {
	if info, err := os.Stat(f.Path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return f.Path + " is empty"
	}
	return f.Err.Error()
}
