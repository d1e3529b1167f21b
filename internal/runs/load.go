package runs

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"yali-bench/internal/exit"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// Load reads result files and folders of them. In a folder it passes over
// subfolders, hidden files, reports and what else this program writes that holds
// no run; every other file must be readable. Each path must hold at least one run.
func Load(paths ...string) ([]*Run, error) { return LoadOnly(nil, paths...) }

// LoadOnly is Load for some collectives, as results.ReadCollectives takes them. It
// passes over the files that have only others.
func LoadOnly(collectives []string, paths ...string) ([]*Run, error) {
	var all []*File
	byPath := make([][]*File, len(paths))
	for i, path := range paths {
		var err error
		if byPath[i], err = filesAt(path); err != nil {
			return nil, exit.Usagef("read results: %w", err)
		}
		all = append(all, byPath[i]...)
	}
	readAll(all, collectives, true)
	var runs []*Run
	for i, files := range byPath {
		found := false
		for _, f := range files {
			if f.Err != nil {
				return nil, f.Err
			}
			runs, found = append(runs, f.Runs...), found || f.isResult
		}
		if !found {
			return nil, exit.Usagef("%s holds no result files: save a run there with -J", paths[i])
		}
	}
	if runs == nil && collectives != nil {
		return nil, lacking(paths, collectives)
	}
	return runs, nil
}

// LoadEach is LoadOnly for a command that one bad file must not stop. It returns
// each file once that has runs or an error, those of a folder in the order of the numbers
// in their names. It passes over this program's reports wherever they are, but not a CSV
// that has no rows.
func LoadEach(collectives []string, paths ...string) ([]*File, error) {
	var all []*File
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, exit.Usagef("read results: %w", err)
		}
		slices.SortStableFunc(files, func(a, b *File) int { return units.CompareNames(a.Path, b.Path) })
		for _, f := range files {
			if name := filepath.Clean(f.Path); !seen[name] {
				all, seen[name], f.each = append(all, f), true, true
			}
		}
	}
	readAll(all, collectives, false)
	if collectives != nil && slices.ContainsFunc(all, func(f *File) bool { return f.isResult }) && RunsOf(all) == nil {
		return nil, lacking(paths, collectives)
	}
	return slices.DeleteFunc(all, func(f *File) bool { return f.Runs == nil && f.Err == nil }), nil
}

func lacking(paths, collectives []string) error {
	return exit.Usagef("--collective: %s has no rows of %s", strings.Join(paths, ", "), strings.Join(collectives, " or "))
}

// A File is one to read, and what came of that.
type File struct {
	Path string
	Runs []*Run
	Err  error // which starts with the path

	inFolder bool
	each     bool // it is for LoadEach
	isResult bool
}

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

// readAll reads the files side by side. It may stop at the first that fails.
func readAll(files []*File, collectives []string, stop bool) {
	var (
		readers sync.WaitGroup
		next    atomic.Int64
	)
	for range min(runtime.GOMAXPROCS(0), len(files)) {
		readers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(files); i = int(next.Add(1)) - 1 {
				if files[i].read(collectives); files[i].Err != nil && stop {
					next.Store(int64(len(files)))
				}
			}
		})
	}
	readers.Wait()
}

func (f *File) read(collectives []string) {
	all, err := results.ReadCollectives(f.Path, collectives...)
	if f.isResult = err == nil; err != nil && !((f.inFolder || f.each) && isOurReport(f.Path, !f.each)) {
		f.Err = err
	}
	for _, run := range all {
		f.Runs = append(f.Runs, unmerge(run, f.Path)...)
	}
}

// unmerge gives each set-up of a merged result a run of its own. The first keeps
// what belongs to the file as a whole.
func unmerge(whole *results.Run, source string) []*Run {
	if !slices.ContainsFunc(whole.Results, func(r results.Row) bool { return strings.Contains(r.Algo, " [") }) {
		return []*Run{{Run: whole, Source: source}}
	}
	var runs []*Run
	byLabel := map[string]*Run{}
	for _, row := range whole.Results {
		var label string
		if row.Algo, label = CutLabel(row.Algo); byLabel[label] == nil {
			part := &Run{new(*whole), source, label}
			if part.Results = nil; runs != nil {
				part.Warnings, part.Phases, part.Gate = nil, nil, nil
			}
			runs, byLabel[label] = append(runs, part), part
		}
		byLabel[label].Results = append(byLabel[label].Results, row)
	}
	return runs
}

func filesAt(path string) ([]*File, error) {
	if !isFolder(path) {
		return []*File{{Path: path}}, nil
	}
	entries, err := os.ReadDir(path)
	var files []*File
	for _, entry := range entries {
		name := entry.Name()
		inside := strings.TrimSuffix(path, "/") + "/" + name // filepath.Join would misread "link/.."
		if name[0] != '.' && !isFolder(inside) && !slices.Contains(reportExtensions, strings.ToLower(filepath.Ext(name))) {
			files = append(files, &File{Path: inside, inFolder: true})
		}
	}
	return files, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
