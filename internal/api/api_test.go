// Package api holds the public packages against every release, with apidiff.
// testdata has the export data of each. To add that of the working tree:
//
//	go test ./internal/api -run Releases -store NAME
//
// With -from DIR it takes the sources in DIR instead, such as an older release's.
package api

import (
	"flag"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"yali-bench/internal/testkit/expect"
)

var (
	store = flag.String("store", "", "first store the API as that of the release with this `name`")
	from  = flag.String("from", root, "the `folder` whose sources -store takes")
)

const root = "../.."

var public = []string{"./ipc", "./kernels", "./mpi", "./results", "./transport"}

// breaks lists the changes that could stop a program written against old.
func breaks(old, now *apidiff.Module) []string {
	var messages []string
	for _, change := range apidiff.ModuleChanges(old, now).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

func TestProgramsWrittenAgainstReleasesStillCompile(t *testing.T) {
	if *store != "" {
		write(t, filepath.Join("testdata", *store+".zip"), load(t, *from, public...))
	}
	releases, err := filepath.Glob("testdata/*.zip")
	expect.NoError(t, err)
	if len(releases) == 0 {
		t.Fatal("no release is stored")
	}
	now := load(t, root, public...)
	for _, file := range releases {
		for _, message := range breaks(read(t, file), now) {
			t.Errorf("since %s: %s", strings.TrimSuffix(filepath.Base(file), ".zip"), message)
		}
	}
}

func TestTheFirstReleaseIsStoredWithAllItsPackages(t *testing.T) {
	var found []string
	for _, p := range read(t, "testdata/77cb6c6.zip").Packages {
		if !slices.ContainsFunc(p.Scope().Names(), token.IsExported) {
			t.Errorf("%s exports nothing", p.Path())
		}
		found = append(found, p.Name())
	}
	if slices.Sort(found); !slices.Equal(found, []string{"ipc", "kernels", "mpi", "results", "transport"}) {
		t.Errorf("it has %q", found)
	}
}

func TestBreakingChangesAreCaught(t *testing.T) {
	const released = `package p
const Limit = 1
type Comm struct{ Rank int }
func (*Comm) Close() error { return nil }
func Connect(lanes int) *Comm { return nil }
`
	module := func(t *testing.T, source string) *apidiff.Module {
		dir := t.TempDir()
		expect.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module "+modulePath), 0o644))
		expect.NoError(t, os.WriteFile(filepath.Join(dir, "p.go"), []byte(source), 0o644))
		return load(t, dir, ".")
	}
	file := filepath.Join(t.TempDir(), "release.zip")
	write(t, file, module(t, released))
	for _, c := range []struct{ name, old, now, want string }{
		{"a removed function", "Connect", "connect", "Connect: removed"},
		{"a removed method", "Close", "Free", "(*Comm).Close: removed"},
		{"a removed field", "Rank", "rank", "Comm.Rank: removed"},
		{"a changed signature", "lanes int", "lanes int64", "Connect: changed from func(int) *Comm to func(int64) *Comm"},
		{"a changed constant", "= 1", "= 2", "Limit: value changed from 1 to 2"},
		{"an added field", "Rank", "Rank, Size", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			now := module(t, strings.Replace(released, c.old, c.now, 1))
			if got := strings.Join(breaks(read(t, file), now), "\n"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
