package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/judge/gate"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/output"
)

// outputFlags say where results go.
type outputFlags struct {
	format string
	files  []string
	color  bool
}

func (f *outputFlags) register(flags *pflag.FlagSet, formats []string) {
	flags.Var(value[string]{&f.format, "FORMAT", parseChoice(formats, nil), plain[string]}, "format", "of standard output: "+strings.Join(formats, ", "))
	flags.VarP(pathsValue(&f.files), "output_file", "J", "also write this file, in the format of its extension; repeatable")
	flags.BoolVar(&f.color, "color", f.color, "colour the table")
}

// open checks the paths. No output may overwrite an input, or add to a baseline.
func (f *outputFlags) open(o output.Options) (*output.Sink, error) {
	o.Format, o.Files, o.Color = f.format, f.files, f.color
	return output.NewSink(o)
}

// except returns the files without the earlier reports that are about to be replaced, which
// must have no say in their successors. open refuses any other input as an output.
func (f *outputFlags) except(files []*runs.File) []*runs.File {
	return slices.DeleteFunc(files, func(file *runs.File) bool {
		return file.Runs == nil && slices.ContainsFunc(f.files, func(name string) bool { return launch.SameFile(name, file.Path) })
	})
}

// prepareOutput reads the baseline and checks the output paths, so that neither
// fails after minutes of measuring.
func (s *sweep) prepareOutput() error {
	return s.onRoot("check the files", func() (err error) {
		if s.flags.baselines != nil {
			if s.baseline, err = s.flags.loadBaselines(); err != nil {
				return err
			}
		}
		if s.reference, err = s.flags.reference.load(); err != nil {
			return err
		}
		inputs := slices.Concat(s.flags.from.paths, s.flags.reference.paths)
		if s.sink, err = s.flags.output.open(output.Options{Stdout: s.stdout, Inputs: inputs, Protected: s.flags.baselines}); err != nil {
			return err
		}
		s.onAbort(func(time.Duration) {
			if err := s.sink.Interrupt(); err != nil {
				s.app.printError(err)
			}
		})
		return nil
	})
}

func (f *sweepFlags) loadBaselines() ([]*runs.File, error) {
	if f.selects {
		return loadSide(names(f.bench.Collectives), f.baselines...)
	}
	return loadSide(nil, f.baselines...)
}

// exportRows writes the rows so far.
func (s *sweep) exportRows() error {
	return s.onRoot("write the results", func() error {
		s.refresh()
		return s.sink.UpdateAll(s.runs)
	})
}

// exportAll ends the output, and returns the gate's failure if there is one.
func (s *sweep) exportAll() error {
	var verdict *gate.Verdict
	err := s.onRoot("write the results", func() error {
		verdict = s.judge()
		set := runs.InTurn(s.runs)
		s.app.sayNormal(set, s.reference, s.sink)
		if err := s.sink.Report(set, verdict); err != nil || verdict == nil || s.sink.ShowsVerdict() {
			return err
		}
		return output.WriteVerdict(s.app.stderr, verdict, s.flags.output.color)
	})
	if err != nil {
		return err
	}
	return s.shareVerdict(verdict)
}

// refresh brings the run up to date with the benchmark, and prints new warnings.
func (s *sweep) refresh() {
	s.run.Warnings, s.run.Environment = slices.Concat(s.warnings, s.bench.Warnings()), s.bench.Environment()
	if fresh := lists.Without(s.run.Warnings, s.warned); s.world.Rank() == 0 {
		s.app.warn(fresh)
		s.warned = append(s.warned, fresh...)
	}
	s.run.Environment.Variables, s.run.Failures = s.variables, s.bench.Failures()
	maps.Copy(s.run.Phases, s.bench.Phases())
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(a.stderr, "%s: %s: %s\n", programName, mark.Warning, printable.Line(warning))
	}
}
