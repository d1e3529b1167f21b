package runs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yali-bench/internal/exit"
	"yali-bench/internal/testkit/expect"
)

func TestAFolderGivesEveryRunInItOrAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	run, _ := json.Marshal(runOf(row("ring", 8, 100)))
	write := func(name string, text []byte) {
		if err := os.WriteFile(name, text, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Mkdir("empty", 0o777); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string][]byte{"1.json": run, "2.log": run, ".hidden": nil, "report.html": nil} {
		write(name, text)
	}
	if runs, err := Load(".", "1.json"); len(runs) != 3 || err != nil {
		t.Errorf("%d runs, %v", len(runs), err)
	}
	write("cut.json", run[:len(run)/2])
	for path, reason := range map[string]string{".": "cut.json", "empty": "no result files", "absent": "absent"} {
		if _, err := Load("1.json", path); exit.Code(err) != exit.Usage || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestEachFileIsReadOnceAndOnlyReportsArePassedOver(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"n10.csv": "collective,algo,chosen,datatype\n", "n9.json": "", "all.txt": "Fleet passed: no findings in 2 nodes\n"} {
		expect.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666))
	}
	files, err := LoadEach(nil, folder, folder+"/./n9.json", folder+"/all.txt")
	expect.NoError(t, err)
	expect.Equal(t, 2, len(files))
	expect.Text(t, files[0].Fault(), "n9.json is empty")
	expect.Error(t, files[1].Err, "n10.csv")
}
