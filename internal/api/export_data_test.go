package api

import (
	"archive/zip"
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"yali-bench/internal/testkit/expect"
)

const modulePath = "yali-bench"

// load type-checks packages of the module in dir. It does so from source, down to
// the standard library, since the compiler's own export data changes with Go.
func load(t *testing.T, dir string, patterns ...string) *apidiff.Module {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{
		Dir:  dir,
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax,
		Env:  append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0"),
		ParseFile: func(fset *token.FileSet, name string, text []byte) (*ast.File, error) {
			return parser.ParseFile(fset, name, text, parser.SkipObjectResolution)
		},
	}, patterns...)
	expect.NoError(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the packages in %s do not compile", dir)
	}
	module := &apidiff.Module{Path: modulePath}
	for _, p := range loaded {
		module.Packages = append(module.Packages, p.Types)
	}
	return module
}

// write stores a module's export data as "apidiff -m -w" does: a zip archive of
// the module's path and one entry for each package. It leaves out positions, which
// would hold this machine's paths.
func write(t *testing.T, file string, module *apidiff.Module) {
	t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	entry, err := archive.Create("module")
	expect.NoError(t, err)
	_, err = entry.Write([]byte(module.Path))
	expect.NoError(t, err)
	for _, p := range module.Packages {
		entry, err := archive.Create(p.Path() + ".x")
		expect.NoError(t, err)
		expect.NoError(t, gcexportdata.Write(entry, token.NewFileSet(), p))
	}
	expect.NoError(t, archive.Close())
	expect.NoError(t, os.WriteFile(file, data.Bytes(), 0o644))
}

func read(t *testing.T, file string) *apidiff.Module {
	t.Helper()
	archive, err := zip.OpenReader(file)
	expect.NoError(t, err)
	defer archive.Close()
	module := &apidiff.Module{Path: modulePath}
	for _, entry := range archive.File {
		path, ok := strings.CutSuffix(entry.Name, ".x")
		if !ok {
			continue
		}
		data, err := fs.ReadFile(archive, entry.Name)
		expect.NoError(t, err)
		p, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, path)
		if err != nil {
			t.Fatalf("%s: %v\nStore it again from that release's sources, with -store and -from.", file, err)
		}
		module.Packages = append(module.Packages, p)
	}
	return module
}
