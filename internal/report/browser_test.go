package report

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"
)

// findings are what testdata/inspect.html reports.
type findings struct {
	Requests, Active     []string // what the page loads, and elements that could load or run
	Marks, Bands         []int    // painted inside each chart
	Clipped, Overlapping []string // axis labels
	Overflow             int      // pixels of sideways scrolling
	Dark                 bool
	Cells                []string
}

func browser(t *testing.T) string {
	for _, name := range []string{"chromium", "google-chrome", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("needs chromium or google-chrome")
	return ""
}

// inspect opens a page in a browser that can reach no host. It also returns the
// console's messages.
func inspect(t *testing.T, page string, dark bool) (findings, []string) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "report.html"), []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	scheme := 1
	if dark {
		scheme = 0
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, browser(t), "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+filepath.Join(dir, "profile"),
		"--allow-file-access-from-files", "--enable-logging=stderr", fmt.Sprint("--blink-settings=preferredColorScheme=", scheme),
		"--dump-dom", "file://"+filepath.Join(dir, "inspect.html"))
	var log bytes.Buffer
	cmd.Stderr = &log
	dom, err := cmd.Output()
	match := regexp.MustCompile(`<pre id="findings">(.+)</pre>`).FindSubmatch(dom)
	if err != nil || match == nil {
		t.Fatalf("the browser gave no findings: %v\n%s", err, &log)
	}
	var f findings
	if err := json.Unmarshal([]byte(html.UnescapeString(string(match[1]))), &f); err != nil {
		t.Fatal(err)
	}
	return f, regexp.MustCompile(`.*:CONSOLE.*`).FindAllString(log.String(), -1)
}

func TestThePageWorksInABrowser(t *testing.T) {
	const hostile = `"></title></td></svg><img src=x onerror=console.error(1)><script>console.error(2)</script>`
	run := sweep(24)
	run.Tool.Version, run.Warnings, run.Environment.Variables = hostile, []string{hostile}, map[string]string{hostile: hostile}
	run.Environment.Ranks[0].Host, run.Environment.Ranks[0].GPU = hostile, hostile
	for i := range run.Results {
		if run.Results[i].Op = hostile; run.Results[i].Algo == "ring" {
			run.Results[i].Algo = hostile
		}
	}
	for _, dark := range []bool{false, true} {
		got, console := inspect(t, render(t, run), dark)
		wantEqual(t, []string(nil), console)
		if !slices.Contains(got.Cells, hostile) {
			t.Error("no cell shows the host's name as text")
		}
		got.Cells = nil
		wantEqual(t, findings{
			Requests: []string{}, Active: []string{}, Clipped: []string{}, Overlapping: []string{},
			Marks: []int{3, 3, 1, 6}, Bands: []int{3, 3, 1, 0}, Dark: dark,
		}, got)
	}
}

func TestTheBrowserNoticesAPageThatLoadsOrRunsSomething(t *testing.T) {
	got, console := inspect(t, render(t, sweep(1))+`<img src="chart.png"><script>1</script>`, false)
	if len(got.Active) != 2 || len(console) < 2 {
		t.Errorf("got elements %q and console %q, want two of each", got.Active, console)
	}
}
