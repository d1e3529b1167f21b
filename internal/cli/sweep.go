package cli

import "github.com/spf13/cobra"

func newSweepCommand(a *app) *cobra.Command { return &cobra.Command{Use: programName, Args: noArgs} }
