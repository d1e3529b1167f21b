package runs

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fvbommel/sortorder"

	"yali-bench/internal/base/exit"
	"yali-bench/results"
)

// A finder lists files, each once. It settles those that must not be opened.
type finder struct {
	files   []*File
	seen    map[string]bool // files by their clean paths, and folders by their real ones
	outputs []os.FileInfo   // where this process prints
}

func newFinder() *finder {
	f := &finder{seen: map[string]bool{}}
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil && info.Mode().IsRegular() {
			f.outputs = append(f.outputs, info)
		}
	}
	return f
}

func (f *finder) add(file *File) {
	if name := filepath.Clean(file.Path); !f.seen[name] {
		f.files, f.seen[name] = append(f.files, file), true
	}
}

// walk adds what a folder holds, in the order of the numbers in the names, and reports
// whether it is empty. It follows links, but not to a folder that it lies in or has seen.
func (f *finder) walk(folder, parent string) (empty bool, err error) {
	real, err := filepath.EvalSymlinks(folder)
	if err == nil {
		real, err = filepath.Abs(real)
	}
	if real = strings.TrimSuffix(real, "/") + "/"; err != nil || f.seen[real] || strings.HasPrefix(parent, real) {
		return false, err
	}
	f.seen[real] = true
	entries, err := os.ReadDir(folder)
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return sortorder.NaturalCompare(a.Name(), b.Name()) })
	for _, entry := range entries {
		file := &File{Path: strings.TrimSuffix(folder, "/") + "/" + entry.Name(), inFolder: true} // filepath.Join would misread "link/.."
		switch info, err := os.Stat(file.Path); {
		case entry.Name()[0] == '.':
			file.NoResult = "it is hidden"
		case err != nil: // reading it tells why
		case info.IsDir():
			if empty, err := f.walk(file.Path, real); err != nil {
				file.Err = exit.Usagef("%s: %w", file.Path, err)
			} else if empty {
				file.NoResult, file.holds, file.why = "it is an empty folder", results.Unknown, NoResults(file.Path)
			} else {
				continue
			}
		case !info.Mode().IsRegular():
			file.NoResult = "it is a pipe, a socket or a device"
		case info.Size() == 0 && slices.ContainsFunc(f.outputs, func(out os.FileInfo) bool { return os.SameFile(out, info) }):
			file.NoResult = "it is where this command prints"
		case info.Size() == 0 && filepath.Ext(file.Path) == ".err":
			file.NoResult = "it is a job's standard error, and empty"
		case slices.Contains([]string{".xml", ".prom", ".md"}, filepath.Ext(file.Path)) && startsAsOurs(file.Path): // it may be a verdict that failed
		default:
			file.NoResult = byName(file.Path)
		}
		f.add(file)
	}
	return len(entries) == 0, err
}

// notResults are the names of what lies beside results among a job's files. Some
// quote results or errors, so their content would mislead.
var notResults = []struct {
	name *regexp.Regexp
	why  string
}{
	{regexp.MustCompile(`\.(html?|md|markdown|xml|prom|(go)?bench|pdf|png|jpe?g|svg|xlsx?)$`), "it is a report"},
	{regexp.MustCompile(`^(readme|notes|license)(\.txt)?$|\.rst$`), "it is a note"},
	{regexp.MustCompile(`^makefile$|\.(sh|bash|sbatch|slurm|py|ipynb|ya?ml|toml|conf|env)$`), "it is a script or its settings"},
	{regexp.MustCompile(`\.(zip|tgz|tar(\.\w+)?)$`), "it is an archive"},
}

// byName returns why a file's name shows that it is no result, or "".
func byName(path string) string {
	for _, not := range notResults {
		if not.name.MatchString(strings.ToLower(filepath.Base(path))) {
			return not.why
		}
	}
	return ""
}

var ourVerdict = regexp.MustCompile(`\A(<\?xml .*\n<testsuites .*\n *<testsuite name="yali-bench|# HELP yali_bench_|## (Gate|Pairs|Soak) FAILED)`)

func startsAsOurs(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return ourVerdict.MatchReader(bufio.NewReader(io.LimitReader(file, 512)))
}

func namedAsText(path string) bool {
	return slices.Contains([]string{".json", ".csv", ".log", ".out", ".err", ".txt"}, strings.ToLower(filepath.Ext(path)))
}

var digits = regexp.MustCompile(`\d+`)

// doubtNamesakes takes a file that nothing is known of for a job's, if only its numbers
// tell its path from that of a result or of its folder: node5.log beside node4.log.
func doubtNamesakes(files []*File) {
	unknown := func(f *File) bool {
		return f.NoResult != "" && (f.holds == results.Unknown || f.holds == results.Binary)
	}
	if !slices.ContainsFunc(files, unknown) {
		return
	}
	shape := func(f *File) string { return digits.ReplaceAllString(filepath.Clean(f.Path), "0") }
	shapes := map[string]bool{}
	for _, f := range files {
		for path := shape(f); f.Runs != nil && !shapes[path]; path = filepath.Dir(path) {
			shapes[path] = true
		}
	}
	for _, f := range files {
		if unknown(f) && shapes[shape(f)] {
			f.NoResult, f.Err, f.holds = "", f.why, results.Died
		}
	}
}
