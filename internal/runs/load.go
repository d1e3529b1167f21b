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
	"yali-bench/results"
)

// Load reads result files and folders of them. In a folder it passes over
// subfolders, hidden files, reports and what else this program writes that holds
// no run; every other file must be readable. Each path must hold at least one run.
func Load(paths ...string) ([]*Run, error) { return LoadOnly(nil, paths...) }

// LoadOnly is Load for some collectives, as results.ReadCollectives takes them. It
// passes over the files that have only others.
func LoadOnly(collectives []string, paths ...string) ([]*Run, error) {
	var all []*file
	byPath := make([][]*file, len(paths))
	for i, path := range paths {
		var err error
		if byPath[i], err = filesAt(path); err != nil {
			return nil, exit.Usagef("read results: %w", err)
		}
		all = append(all, byPath[i]...)
	}
	readAll(all, collectives)
	var runs []*Run
	for i, files := range byPath {
		found := false
		for _, f := range files {
			if f.err != nil {
				return nil, f.err
			}
			runs, found = append(runs, f.runs...), found || f.isResult
		}
		if !found {
			return nil, exit.Usagef("%s holds no result files: save a run there with -J", paths[i])
		}
	}
	if runs == nil && collectives != nil {
		return nil, exit.Usagef("--collective: %s has no rows of %s", strings.Join(paths, ", "), strings.Join(collectives, " or "))
	}
	return runs, nil
}

// A file is one to read, and what came of that.
type file struct {
	path     string
	inFolder bool
	isResult bool
	runs     []*Run
	err      error
}

// readAll reads the files side by side, and stops at the first that fails.
func readAll(files []*file, collectives []string) {
	var (
		readers sync.WaitGroup
		next    atomic.Int64
	)
	for range min(runtime.GOMAXPROCS(0), len(files)) {
		readers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(files); i = int(next.Add(1)) - 1 {
				if files[i].read(collectives); files[i].err != nil {
					next.Store(int64(len(files)))
				}
			}
		})
	}
	readers.Wait()
}

func (f *file) read(collectives []string) {
	all, err := results.ReadCollectives(f.path, collectives...)
	if f.isResult = err == nil; err != nil && !(f.inFolder && isOurReport(f.path)) {
		f.err = err
	}
	for _, run := range all {
		f.runs = append(f.runs, unmerge(run, f.path)...)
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

func filesAt(path string) ([]*file, error) {
	if !isFolder(path) {
		return []*file{{path: path}}, nil
	}
	entries, err := os.ReadDir(path)
	var files []*file
	for _, entry := range entries {
		name := entry.Name()
		inside := strings.TrimSuffix(path, "/") + "/" + name // filepath.Join would misread "link/.."
		if name[0] != '.' && !isFolder(inside) && !slices.Contains(reportExtensions, strings.ToLower(filepath.Ext(name))) {
			files = append(files, &file{path: inside, inFolder: true})
		}
	}
	return files, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
