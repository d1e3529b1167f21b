// Manual writes the man pages and shell completions of yali-bench under the
// "share" folder that its argument names. It is apart from the program so that
// the program does not carry a Markdown converter.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"yali-bench/internal/cli"
	"yali-bench/internal/exit"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manual SHARE-FOLDER")
		os.Exit(exit.Usage)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(exit.Failure)
	}
}

func write(share string) error {
	root := cli.Command()
	header := &doc.GenManHeader{Section: "1", Source: root.Name(), Manual: "User Commands"}
	for _, part := range []struct {
		dir, file string
		write     func(path string) error
	}{
		{"man/man1", "", func(dir string) error { return doc.GenManTree(root, header, dir) }},
		{"bash-completion/completions", root.Name(), func(path string) error { return root.GenBashCompletionFileV2(path, true) }},
		{"zsh/site-functions", "_" + root.Name(), root.GenZshCompletionFile},
		{"fish/vendor_completions.d", root.Name() + ".fish", func(path string) error { return root.GenFishCompletionFile(path, true) }},
	} {
		dir := filepath.Join(share, part.dir)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := part.write(filepath.Join(dir, part.file)); err != nil {
			return err
		}
	}
	return nil
}
