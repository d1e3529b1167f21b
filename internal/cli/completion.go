package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"yali-bench/internal/exit"
)

// newCompletionCommand replaces cobra's own, which answers an unknown shell with
// its help and exit code 0.
func newCompletionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cobra.Command{
		Use:       "completion " + strings.Join(shells, "|"),
		Short:     "Print a script that completes commands and flags in a shell",
		Example:   "  source <(yali-bench completion bash)",
		ValidArgs: shells,
		Args:      atLeast(1, "the name of a shell"),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch {
			case len(args) > 1:
				return exit.Usagef("unexpected argument %q: name one shell", args[1])
			case args[0] == "bash":
				return root.GenBashCompletionV2(out, true)
			case args[0] == "zsh":
				return root.GenZshCompletion(out)
			case args[0] == "fish":
				return root.GenFishCompletion(out, true)
			}
			return exit.Usagef("no completion for %q: use one of %s", args[0], strings.Join(shells, ", "))
		},
	}
}

// completeChoices has shells offer the choices of each flag of cmd whose
// placeholder lists them.
func completeChoices(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if choices := strings.Split(flag.Value.Type(), "|"); len(choices) > 1 {
			// This fails only for a flag that does not exist or has completions already.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	for _, sub := range cmd.Commands() {
		completeChoices(sub)
	}
}
