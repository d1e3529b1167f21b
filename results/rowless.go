package results

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/collective"
)

// This file tells what a text holds in which no reader found a run.

func anyOf(words ...string) string { return "(" + strings.Join(words, "|") + ")" }

var (
	anyTitle = anyOf(lists.Map(collective.Named, func(c *collective.Collective) string { return c.Title })...)
	verdict  = anyOf(mark.Passed, mark.Failed)
)

// ourTexts are what this program writes for people, by how they start.
var ourTexts = []struct {
	start          *regexp.Regexp
	failed, passed *regexp.Regexp // a line that shows it; nil if none is needed
}{
	{start: opening(`<\?xml .*\n<testsuites .*\n *<testsuite name="yali-bench( pairs| soak)?"`), failed: regexp.MustCompile(`<failure message="[^"]*"`)},
	{start: opening(`# HELP yali_bench_`), failed: regexp.MustCompile(`(?m)^yali_bench_(gate|pairs|soak)_passed(\{.*\})? 0\b`)},
	{start: opening(`record,name,kind,.*\n(finding,.*\n)+(pair,|row,.*` + anyTitle + ` of )`), failed: regexp.MustCompile(`(?m)^finding,.*`)},
	{start: opening(`(## )?(Fleet|History) ` + verdict + `|record,name,kind,|(\w+: .*\n)*Unit busbw-GB/s |<\?xml .*\n<testsuites |` +
		`<!doctype html>|collective,algo,setup,|\d+ ranks?[, ]|yali-bench \S+.*, go1`)},
	{start: opening(`collective,algo,old_algo,`), failed: regexp.MustCompile(`(?m)^.*,false(,\d*)?\r?$`)},
	{start: opening(mark.Stress + ` \d`), failed: ourFailure, passed: regexp.MustCompile(mark.StressPassed)},
	{start: opening(mark.Doctor + ` {2,}`), failed: regexp.MustCompile(`(?m)^` + mark.DoctorError + `: .*`), passed: regexp.MustCompile(mark.DoctorPassed)},
	{start: opening(mark.GateRule + `|` + anyOf(mark.Unjudged, mark.Note) + `: |(## )?(` + mark.Gate + `|Pairs|Soak) ` + verdict), failed: ourFailure},
	{start: opening(`(## )?[\w.+\\ -]+: ` + anyTitle + `(, .*)?\r?\n`), failed: ourFailure},
}

func opening(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`\A(yali-bench: .*\n)*(` + pattern + `)`)
}

var (
	ourFailure = regexp.MustCompile(`(?m)^(## )?(` + mark.Gate + `|Pairs|Soak) ` + mark.Failed + `.*|^(- \*\*)?` + anyOf(mark.WrongData, mark.Failed, mark.Incomplete) + `:.*|^yali-bench: .*`)
	ourWarning = regexp.MustCompile(`(?m)^yali-bench: ` + mark.Warning + `: .*`)
	wrongData  = regexp.MustCompile(`(?i:` + mark.WrongData + `)|` + mark.WrongElement + `|,` + FailedData + `,`)

	// signOfJob matches an error, or a word of a launcher, a library or a benchmark's command line.
	signOfJob = regexp.MustCompile(`(?i)\b(error|fatal|panic|abort(ed|ing)?|killed|terminated|failed|unable to|(could|can) ?not|timed out|not found|` +
		`no such file|permission denied|connection (refused|closed|reset)|no route to|out of memory|illegal instruction|` +
		`NCCL (INFO|WARN|version)|srun|slurmstepd|mpirun|mpiexec|pmix|orte|prte|[a-z_]+_perf(_mpi)?|osu_\w+|IMB-MPI1)\b|yali-bench: `)

	// firstLines are how results begin.
	firstLines = []string{"# Collective test starting: ", "# nccl-tests version ", "# nThread ", "# OSU ", "# yali-bench ", "collective,algo,chosen,datatype"}
)

// ends returns the start and the end of a long text, where a job shows what it is and how it ended.
func ends(text []byte) []byte {
	const each = 32 << 10
	if len(text) <= 2*each {
		return text
	}
	return slices.Concat(text[:each], []byte("\n"), text[len(text)-each:])
}

// ourText returns nil unless the text is one of ourTexts.
func ourText(text []byte) *FileError {
	text = ends(text)
	for _, ours := range ourTexts {
		if !ours.start.Match(text) || bytes.Contains(text, []byte(`"complete":`)) { // a run that follows is damaged
			continue
		}
		if ours.failed == nil {
			return holding(Report, "it is a report")
		}
		why := string(ours.failed.Find(ourWarning.ReplaceAll(text, nil)))
		if crashes := failureLines(text); why == "" && crashes != nil {
			why = crashes[0].text
		} else if why == "" && ours.passed != nil && !ours.passed.Match(text) {
			why = "it ends before its verdict"
		}
		switch why = printable.Line(why[:min(len(why), 200)]); {
		case why == "":
			return holding(Report, "it is a report")
		case wrongData.Match(text):
			return failedWith(Failure{Kind: FailedData, Message: why})
		}
		return failedWith(Failure{Kind: FailedRun, Message: why})
	}
	return nil
}

// unknownText takes a text for what is left of a job if anything speaks for that.
func unknownText(text []byte) *FileError {
	const expected = "no results found: expected yali-bench's JSON or CSV (write them with -J), nccl-tests' or rccl-tests' text or JSON, or the output of OSU's collectives or IMB-MPI1"
	bare := bytes.TrimSpace(text)
	if jsontext.Value(bare).IsValid() {
		return holding(Unknown, expected)
	}
	if crashes := failureLines(text); crashes != nil {
		return holding(Died, "line %d: the job failed before its first row: %.100q", crashes[0].number, crashes[0].text)
	}
	if bare[0] == '{' || slices.ContainsFunc(firstLines, func(first string) bool { return len(bare) <= len(first) && first[:len(bare)] == string(bare) }) {
		return holding(Damaged, "no results found: the file is cut short")
	}
	for raw := range bytes.Lines(ends(text)) {
		if signOfJob.Match(raw) {
			return holding(Died, "no results found in what looks like a job's output: %.100q", bytes.TrimSpace(raw))
		}
	}
	return holding(Unknown, expected)
}
