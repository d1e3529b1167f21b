package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"yali-bench/internal/output"
)

// withdrawPass marks the command's Prometheus and JUnit files as those of a run
// that has not finished, so that however it ends, no earlier pass is left standing.
// It reads the command line for itself, since that may be what fails.
func (a *app) withdrawPass(cmd *cobra.Command) {
	if a.launcher.Rank != 0 || cmd.Flags().Lookup("output_file") == nil {
		return
	}
	loose := pflag.NewFlagSet("", pflag.ContinueOnError)
	loose.ParseErrorsAllowlist.UnknownFlags = true
	loose.SetOutput(io.Discard)
	given := map[string][]string{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		loose.FuncP(flag.Name, flag.Shorthand, "", func(text string) error {
			given[flag.Name] = append(given[flag.Name], text)
			return nil
		})
		loose.Lookup(flag.Name).NoOptDefVal = flag.NoOptDefVal
	})
	err := loose.Parse(a.args[1:]) // what came before an error still counts
	completing := strings.HasPrefix(loose.Arg(0), cobra.ShellCompRequestCmd)
	if !errors.Is(err, pflag.ErrHelp) && given["version"] == nil && !completing {
		output.Withdraw(output.Options{Stdout: a.stdout, Files: given["output_file"], Inputs: loose.Args(), Protected: given["baseline"]})
	}
}
