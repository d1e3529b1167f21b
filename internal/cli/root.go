// Package cli is the command line: it turns flags into a validated
// configuration, runs the command, and turns errors into exit codes.
package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/setting"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/job/variables"
)

const programName = "yali-bench"

// An app is one invocation of the program.
type app struct {
	args           []string // with argv[0]
	stdout, stderr io.Writer
	launcher       launch.Launcher
}

// Main runs the program and returns its exit code. args starts with the name
// that it was started under. A job that is interrupted, or that fails in a way
// the ranks cannot agree on, ends the process instead of returning.
func Main(args []string, stdout, stderr io.Writer) int {
	setting.SpellAsFlags()
	a := &app{args: args, stdout: stdout, stderr: stderr, launcher: launch.Detect()}
	root := a.command()
	root.SetArgs(args[1:])
	if cmd, words, err := root.Find(args[1:]); err == nil {
		a.withdrawPass(cmd, words)
	}
	cmd, err := root.ExecuteC()
	if err != nil && !errors.As(err, new(reportedError)) {
		a.refuse(cmd, err)
	}
	return exit.Code(err)
}

// Command returns the tree of commands, for generating the manual.
func Command() *cobra.Command {
	return (&app{args: []string{programName}, stdout: io.Discard, stderr: io.Discard}).command()
}

func (a *app) command() *cobra.Command {
	root := newSweepCommand(a)
	root.SilenceErrors, root.SilenceUsage, root.DisableAutoGenTag = true, true, true
	root.SetErr(a.stderr)
	root.SetOut(a.stdout)
	if a.launcher.Rank != 0 && a.launcher.Name != launch.Variables { // which a shell in a pod has too
		root.SetOut(io.Discard)
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok { // whose text quotes the value
			if public := variables.Args([]string{bad.GetValue()})[0]; public != bad.GetValue() {
				err = fmt.Errorf("invalid argument %q for --%s: %w", public, bad.GetFlag().Name, bad.Unwrap())
			}
		}
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
			if could := meanings(cmd.Flags(), unknown.GetSpecifiedName()); could != nil {
				err = fmt.Errorf("%w: did you mean %s?", err, strings.Join(could, " or "))
			}
		}
		return exit.WithFix(exit.Usagef("%w", err), "See %s --help.", cmd.CommandPath())
	})
	root.AddCommand(
		newCompareCommand(a),
		newReportCommand(a),
		newFleetCommand(a),
		newHistoryCommand(a),
		newTraceCommand(a),
		newPlanCommand(),
		newAcceptCommand(a),
		newPairsCommand(a),
		newDoctorCommand(a),
		newStressCommand(a),
		newTuneCommand(a),
		newSoakCommand(a),
		newVersionCommand(),
		newCompletionCommand(),
	)
	addVersionFlag(root)
	completeChoices(root)
	groupHelp(root)
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = knownTopic
	}
	return root
}

// knownTopic is the Args check of the help command.
func knownTopic(help *cobra.Command, args []string) error {
	topic, rest, err := help.Root().Find(args)
	if err != nil {
		return exit.Usagef("%w", err)
	}
	return noArgs(topic, rest)
}

// name returns the name that the program was started under.
func (a *app) name() string { return filepath.Base(a.args[0]) }

// printError writes err in one piece, so that ranks do not interleave.
func (a *app) printError(err error) {
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		lines[i] = printable.Line(line) // it may quote a file
	}
	fmt.Fprintf(a.stderr, "%s: %s\n", programName, strings.Join(lines, "\n"))
}

// A reportedError has been printed already; only its exit code is left.
type reportedError struct{ error }

func (e reportedError) Unwrap() error { return e.error }

// noArgs is the Args check of a command that takes only flags.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if !cmd.HasSubCommands() {
		return exit.Usagef("unexpected argument %q: %s takes only flags", args[0], cmd.CommandPath())
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return exit.Usagef("unknown command %q: did you mean %s?", args[0], near[0])
	}
	return exit.WithFix(exit.Usagef("unexpected argument %q: it is neither a command nor a flag", args[0]), "See %s --help.", cmd.CommandPath())
}

// atLeast is the Args check of a command that needs n arguments, which are what.
func atLeast(n int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < n {
			return exit.WithFix(exit.Usagef("%s needs %s", cmd.Name(), what), "Usage: %s", cmd.UseLine())
		}
		return nil
	}
}
