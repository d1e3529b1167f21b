package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"yali-bench/internal/version"
	"yali-bench/results"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and the commit",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s, %s, %s/%s\n", versionLine(version.Tool()), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}

// versionLine identifies a build, on any architecture.
func versionLine(tool results.Tool) string {
	if tool.Commit == "" {
		return fmt.Sprintf("%s %s", tool.Name, tool.Version)
	}
	return fmt.Sprintf("%s %s (commit %s)", tool.Name, tool.Version, tool.Commit)
}
