// Command yali-bench measures all-reduce between MPI ranks, on GPUs or on the
// host. Run it with --help for its flags.
package main

import (
	"os"

	"yali-bench/internal/cli"
)

func main() {
	cli.FailOnCrash()
	os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
}
