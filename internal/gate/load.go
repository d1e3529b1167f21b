package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"yali-bench/internal/exit"
	"yali-bench/results"
)

// reportExtensions mark the files that sit beside results among a job's
// artefacts, and that no reader takes.
var reportExtensions = []string{".html", ".htm", ".md", ".markdown", ".xml", ".prom", ".bench", ".gobench"}

// Load reads result files and folders of them. In a folder it passes over
// subfolders, hidden files and reports; every other file must be readable. Each
// path must give at least one run.
func Load(paths ...string) ([]*results.Run, error) {
	var all []*results.Run
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, exit.Usagef("read results: %w", err)
		}
		before := len(all)
		for _, file := range files {
			runs, err := results.ReadFile(file)
			if err != nil {
				return nil, err
			}
			all = append(all, runs...)
		}
		if len(all) == before {
			return nil, exit.Usagef("%s holds no result files: save a run there with -J", path)
		}
	}
	return all, nil
}

func filesAt(path string) ([]string, error) {
	if !isFolder(path) {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		file := strings.TrimSuffix(path, "/") + "/" + name // filepath.Join would misread "link/.."
		if name[0] != '.' && !isFolder(file) && !slices.Contains(reportExtensions, strings.ToLower(filepath.Ext(name))) {
			files = append(files, file)
		}
	}
	return files, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
