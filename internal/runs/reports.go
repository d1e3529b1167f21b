package runs

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"

	"yali-bench/internal/collective"
	"yali-bench/internal/units"
)

// reportExtensions mark the files that sit beside results among a job's
// artefacts, and that no reader takes.
var reportExtensions = []string{".html", ".htm", ".md", ".markdown", ".xml", ".prom", ".bench", ".gobench"}

var anyTitle = strings.Join(units.DistinctOf(collective.All, func(c *collective.Collective) string { return c.Title }), "|")

// ourReports matches the start of what this program writes that holds no run,
// whatever the file is called.
var ourReports = regexp.MustCompile(`\A(yali-bench: .*\n)*(\x1b\[[\d;]+m)?(` + strings.Join([]string{
	`(\w+: .*\n)*Unit busbw-GB/s `,                                    // benchmarks
	`(## )?[\w.+\\ -]+: (` + anyTitle + `)(, .*|\x1b.*)?\n`,           // the table, and Markdown
	`A row fails if |Note: |(## )?Gate (passed|FAILED)`,               // a verdict as either
	`(## )?(Fleet|History|Pairs) (passed|FAILED): |record,name,kind,`, // findings as either, or as CSV
	`collective,algo,(old_algo|setup),`,                               // CSV of a verdict or of --by
	`\{\n  ("schema": \d+,\n  "(passed|tool)"|"device"): `,            // JSON of a verdict, stress, doctor or plan
	`stress: \d|launcher {2,}|\d+ ranks?[, ]|yali-bench \S+.*, go1`,   // text of those, and the version
	`<\?xml .*\n<testsuites |# HELP yali_bench_|<!doctype html>`,
}, "|") + `)`)

var ourHeaderAlone = regexp.MustCompile(`\A(yali-bench: .*\n)*collective,algo,chosen,.*\n\z`)

// isOurReport reports whether a file that no reader takes was never meant as a result,
// or if orNoRows is a CSV with nothing but its header.
func isOurReport(path string, orNoRows bool) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 16<<10)) // what cannot be read is not ours
	return (ourReports.Match(start) || orNoRows && ourHeaderAlone.Match(start)) && !bytes.Contains(start, []byte(`"complete":`))
}
