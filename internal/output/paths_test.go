package output

import (
	"os"
	"strings"
	"testing"

	"yali-bench/internal/exit"
	"yali-bench/internal/testkit/expect"
)

func TestPathsAreCheckedBeforeMeasuring(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"runs/sub", "runs2", "folder.json"} {
		expect.NoError(t, os.MkdirAll(folder, 0o777))
	}
	for _, file := range []string{"base.json", "runs/1.json", "outside.json"} {
		expect.NoError(t, os.WriteFile(file, []byte("baseline"), 0o666))
	}
	for link, target := range map[string]string{
		"soft.json": "base.json", "into.json": "runs/new.json", "alias": "runs", "deep": "runs/sub", "loop.json": "loop.json",
		"runs/2.json": "../outside.json", "runs/3.json": "../future.json", "later.json": "a.json",
	} {
		expect.NoError(t, os.Symlink(target, link))
	}
	expect.NoError(t, os.Link("base.json", "hard.json"))
	expect.NoError(t, os.Link("runs/1.json", "hard-1.json"))
	stdout, err := os.Create("stdout.json")
	expect.NoError(t, err)
	defer stdout.Close()

	for files, reason := range map[string]string{
		"new.json new.csv runs2/1.json": "",
		"base.json":                     "overwrite the baseline base.json",
		"runs/../base.json":             "overwrite the baseline",
		"soft.json":                     "overwrite the baseline",
		"hard.json":                     "overwrite the baseline",
		"runs/new.md":                   "land in the baseline folder",
		"runs/sub/new.json":             "land in the baseline folder",
		"deep/../new.json":              "land in the baseline folder",
		"into.json":                     "land in the baseline folder",
		"hard-1.json":                   "overwrite 1.json",
		"outside.json":                  "overwrite 2.json",
		"future.json":                   "overwrite 3.json",
		"a.json ./a.json":               `same file as "a.json"`,
		"a.json later.json":             `same file as "a.json"`,
		"stdout.json":                   "standard output",
		"a.yaml":                        ".json, .csv",
		"noextension":                   "names no format",
		"folder.json":                   "is a folder",
		"absent/a.json":                 "no such file",
		"base.json/a.json":              "not a directory",
		"loop.json":                     "symbolic links",
	} {
		_, err := NewSink(Options{Stdout: stdout, Files: strings.Fields(files), Protected: []string{"base.json", "alias"}})
		if reason == "" && err != nil || reason != "" && (exit.Code(err) != exit.Usage || !strings.Contains(err.Error(), reason)) {
			t.Errorf("%s: the error is %v, want %q", files, err, reason)
		}
	}
	requireOnly(t, "runs2", 0)
}
