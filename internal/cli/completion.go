package cli

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/output"
	"yali-bench/kernels"
)

// newCompletionCommand replaces cobra's own, which answers an unknown shell with
// its help and exit code 0.
func newCompletionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cobra.Command{
		Use:       "completion " + strings.Join(shells, "|"),
		Short:     "Print a script that completes commands, flags and their values in a shell",
		Example:   "  source <(yali-bench completion bash)",
		ValidArgs: shells,
		Args:      atLeast(1, "the name of a shell"),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch {
			case len(args) > 1:
				return exit.Usagef("unexpected argument %q: name one shell", args[1])
			case args[0] == "bash":
				if err := root.GenBashCompletionV2(out, true); err != nil {
					return err
				}
				_, err := io.WriteString(out, bashFixes)
				return err
			case args[0] == "zsh":
				return root.GenZshCompletion(out)
			case args[0] == "fish":
				return root.GenFishCompletion(out, true)
			}
			return exit.Usagef("no completion for %q: use one of %s", args[0], strings.Join(shells, ", "))
		},
	}
}

// bashFixes follow cobra's script. That needs the package bash-completion, which
// containers and compute nodes often lack, and puts a backslash before each comma.
const bashFixes = `
__yali-bench_init_completion()
{
    if declare -F _get_comp_words_by_ref >/dev/null; then
        _get_comp_words_by_ref "$@" cur prev words cword
        return
    fi
    local line=${COMP_LINE:0:COMP_POINT}
    read -ra words <<<"$line"
    if [[ $line == *[[:space:]] ]]; then
        words+=("")
    fi
    cword=$((${#words[@]} - 1))
    cur=${words[cword]} prev=${words[cword - 1]}
}

__yali-bench_complete()
{
    __start_yali-bench "$@"
    COMPREPLY=("${COMPREPLY[@]//\\,/,}")
}

complete -o default -F __yali-bench_complete yali-bench
`

// completeChoices has shells offer what each flag and argument of cmd takes, and
// files only where a file is wanted.
func completeChoices(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := completionOf(flag); complete != nil {
			// This fails only for a flag that has completions already, which stay.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete)
		}
	})
	if takesOnlyFlags := cmd.Use == cmd.Name(); takesOnlyFlags {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, sub := range cmd.Commands() {
		completeChoices(sub)
	}
}

// completionOf goes by a flag's placeholder in the help. Nil leaves the shell to
// offer files and folders.
func completionOf(flag *pflag.Flag) cobra.CompletionFunc {
	switch kind, _ := pflag.UnquoteUsage(flag); {
	case kind == "" || kind == "FILE":
		return nil
	case strings.Contains(kind, "|"):
		return cobra.FixedCompletions(strings.Split(kind, "|"), cobra.ShellCompDirectiveNoFileComp)
	case kind == "LIST":
		return completeList(flag.Value)
	case kind == "TYPE" || kind == "ALGO" || kind == "COLLECTIVE" || kind == "FORMAT" || kind == "RANK":
		return cobra.FixedCompletions(namesTakenBy(flag.Value, ""), cobra.ShellCompDirectiveNoFileComp)
	case kind == "KEY":
		return cobra.FixedCompletions(runs.Keys(), cobra.ShellCompDirectiveNoFileComp)
	case flag.Name == "record-env":
		return completeVariable
	}
	return cobra.NoFileCompletions
}

func completeVariable(*cobra.Command, []string, string) (offers []string, _ cobra.ShellCompDirective) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		offers = append(offers, name)
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

// completeList offers the items that a list does not have yet, and leaves room
// for a comma.
func completeList(list pflag.Value) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		start := typed[:strings.LastIndex(typed, ",")+1]
		var offers []string
		for _, name := range namesTakenBy(list, start) {
			if !slices.Contains(strings.Split(start, ","), name) && strings.HasPrefix(start+name, typed) {
				offers = append(offers, start+name)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

// namesTakenBy asks a flag's own parser which of the program's names it takes
// after start, so that what is offered cannot drift from what is accepted.
func namesTakenBy(flag pflag.Value, start string) []string {
	parser, ok := flag.(interface{ accepts(string) bool })
	var taken []string
	for _, name := range slices.Concat(output.Formats(), output.FindingsFormats(), output.AdviceFormats(), names(kernels.Types()), names(kernels.Ops()), names(collective.Named), bench.Algos, []string{bench.Copy, bench.All}) {
		if ok && parser.accepts(start+name) && !slices.Contains(taken, name) {
			taken = append(taken, name)
		}
	}
	return taken
}
