package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/spf13/pflag"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/output"
)

// findingsFlags are those of every command that answers with findings.
type findingsFlags struct {
	tolerance float64 // the default, until it is parsed
	output    outputFlags
}

func (a *app) newFindingsFlags() *findingsFlags {
	return &findingsFlags{gate.Defaults.Tolerance, outputFlags{format: "table", color: a.wantsColor()}}
}

func (f *findingsFlags) register(flags *pflag.FlagSet) {
	flags.Var(value[float64]{&f.tolerance, "PERCENT", parseTolerance, formatPercent}, "tolerance", "the slowdown that passes")
	f.output.register(flags, output.FindingsFormats())
	flags.Lookup("format").Usage += " (just those to blame)"
}

// open checks the paths. No output may overwrite an input.
func (f *findingsFlags) open(stdout io.Writer, inputs ...string) (*output.Sink, error) {
	return output.NewSink(output.Options{Findings: true, Stdout: stdout, Format: f.output.format, Files: f.output.files, Color: f.output.color, Inputs: inputs})
}

// load checks the outputs, and reads every file that it can at paths. The others are inputs too.
func (f *findingsFlags) load(stdout io.Writer, in *readFlags, paths []string, others ...string) (*output.Sink, []*runs.File, error) {
	sink, err := f.open(stdout, slices.Concat(paths, others)...)
	if err != nil {
		return nil, nil, err
	}
	files, err := runs.Load(names(in.collectives), paths...)
	return sink, f.output.except(files), err
}

// writer returns a function that writes the first report that it is given, and returns that report's failure.
func (f *findingsFlags) writer(a *app) func(*findings.Report) error {
	open := sync.OnceValues(func() (*output.Sink, error) { return f.open(a.stdout) })
	return func(r *findings.Report) error {
		sink, err := open()
		if err != nil {
			return errors.Join(r.Err(), err)
		}
		return answer(sink, r)
	}
}

// save replaces the files with a report that is not the last, so that they hold no earlier pass however
// the job ends. Opening the outputs reports what is wrong with a path.
func (f *findingsFlags) save(r *findings.Report, inputs ...string) {
	files := slices.DeleteFunc(slices.Clone(f.output.files), func(name string) bool {
		info, err := os.Stat(name)
		return err == nil && !info.Mode().IsRegular() // a pipe takes only one report
	})
	if sink, err := output.NewSink(output.Options{Findings: true, Stdout: io.Discard, Format: "hosts", Files: files, Inputs: inputs}); err == nil {
		_ = sink.Write(r)
	}
}

// absent returns the files that do not exist.
func absent(files []*runs.File) []*runs.File {
	return lists.Where(files, func(f *runs.File) bool {
		_, err := os.Lstat(f.Path)
		return errors.Is(err, fs.ErrNotExist)
	})
}

// answer writes a report, and returns its failure.
func answer(sink *output.Sink, r *findings.Report) error {
	if err := sink.Write(r); err != nil {
		return err
	}
	return r.Err()
}
