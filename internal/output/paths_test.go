package output

import (
	"os"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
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

func TestAnInputIsNeverAnOutputButOurOwnReportIs(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.NoError(t, os.MkdirAll("runs/rack", 0o777))
	expect.NoError(t, os.Mkdir("far", 0o777))
	run, verdict := regression()
	inputs := map[string]string{
		"runs/a.json": render(t, "json", run, verdict), "runs/rack/a.csv": render(t, "csv", run, nil), "far/a.json": "{}", "outside.json": "{}",
		"runs/cut.json": `{"schema": 1, "comp`, "runs/empty.json": "", "runs/log.txt": "# nThread 1", "runs/table.txt": render(t, "table", run, nil),
		"runs/README.md": "## Notes: rack 7\n\nText.", "runs/index.html": "<!doctype html>\n<p>", "runs/node.prom": "# HELP node_load1",
		"runs/pytest.xml":  "<?xml version=\"1.0\"?>\n<testsuites tests=\"1\">\n<testsuite name=\"pytest\">",
		"runs/gate.json":   render(t, "json", nil, verdict),
		"runs/stress.json": "{\n  \"schema\": 1,\n  \"passed\": false,\n  \"seed\": 1\n}",
	}
	reports := map[string]string{"runs/gate.csv": render(t, "csv", nil, verdict), "runs/by.csv": renderSet(t, "csv", byLanes(t, 2), nil)}
	for _, f := range formats {
		if f.extensions != nil && f.findings != nil {
			reports["runs/fleet"+f.extensions[0]] = renderFindings(t, f.name, found("n7"))
		}
		if f.extensions != nil && f.write != nil && f.name != "json" && f.name != "csv" {
			reports["runs/rack/run"+f.extensions[0]] = render(t, f.name, run, nil)
		}
	}
	for _, files := range []map[string]string{inputs, reports} {
		for name, text := range files {
			expect.NoError(t, os.WriteFile(name, []byte(text), 0o666))
		}
	}
	for link, target := range map[string]string{"runs/far": "../far", "runs/loop": ".", "runs/b.json": "../outside.json", "soft.xml": "runs/a.json"} {
		expect.NoError(t, os.Symlink(target, link))
	}
	expect.NoError(t, os.Link("runs/a.json", "hard.prom"))
	inputs["soft.xml"], inputs["hard.prom"], reports["runs/new.json"] = "", "", ""

	refused := func(name string, inputs ...string) bool {
		_, err := NewSink(Options{Files: []string{name}, Inputs: inputs})
		return exit.Code(err) == exit.Usage && strings.Contains(err.Error(), "also an input")
	}
	for name := range inputs {
		if !refused(name, "runs") || !refused(name, "far", name) {
			t.Errorf("%s would be overwritten", name)
		}
	}
	for name := range reports {
		if refused(name, "runs") || refused(name, "runs/a.json", name) {
			t.Errorf("%s cannot be written again", name)
		}
	}
	expect.Equal(t, true, refused("runs/fleet.json", "runs/fleet.json"))
}
