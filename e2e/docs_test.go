package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)^ *```$")
	localLink  = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../docs/*.md")
	expect.NoError(t, err)
	readmes, err := filepath.Glob("../*.md")
	expect.NoError(t, err)
	return append(pages, readmes...)
}

func TestLinksInTheDocsResolve(t *testing.T) {
	links := 0
	for _, page := range manualPages(t) {
		text, err := os.ReadFile(page)
		expect.NoError(t, err)
		for _, link := range localLink.FindAllStringSubmatch(string(text), -1) {
			links++
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !hasAnchor(t, target, anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
	if links == 0 {
		t.Error("found no links")
	}
}

// hasAnchor reports whether GitHub gives that anchor to a heading of the page.
func hasAnchor(t *testing.T, page, anchor string) bool {
	text, err := os.ReadFile(page)
	expect.NoError(t, err)
	for _, title := range heading.FindAllStringSubmatch(string(text), -1) {
		words := notInSlug.ReplaceAllString(strings.ToLower(title[1]), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}

// TestExamplesInTheDocsRun runs each block that is marked sh, in order, in a folder
// for its page. Examples that need a GPU, a cluster or minutes are marked bash.
func TestExamplesInTheDocsRun(t *testing.T) {
	t.Parallel()
	binary, examples := mpitest.Binary(t), 0
	for _, page := range manualPages(t) {
		text, err := os.ReadFile(page)
		expect.NoError(t, err)
		blocks := shellBlock.FindAllStringSubmatch(string(text), -1)
		if examples += len(blocks); len(blocks) == 0 {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir, env := t.TempDir(), shellEnvironment(t, mpitest.Default(t), binary)
			expect.NoError(t, os.Mkdir(filepath.Join(dir, "bin"), 0o755))
			link(t, binary, filepath.Join(dir, "bin/yali-bench"))
			link(t, inRepository(t, "scripts"), filepath.Join(dir, "scripts"))
			link(t, inRepository(t, "internal/judge/trace/testdata/fsdp"), filepath.Join(dir, "traces"))
			for _, block := range blocks {
				runExample(t, dir, env, block[1])
			}
		})
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

func runExample(t *testing.T, dir string, env []string, script string) {
	cmd := exec.Command("sh", "-ec", `cd "$0"`+"\n"+script, dir)
	cmd.Env = env
	start(t, cmd).expect(exit.OK)
}
