package launchers

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"yali-bench/internal/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
)

func TestTheManualsJobArrayDrainsTheBadNodes(t *testing.T) {
	needAllLaunchers(t)
	page, err := os.ReadFile(filepath.Join(repository, "docs/cluster.md"))
	expect.NoError(t, err)
	job := regexp.MustCompile("(?s)```bash\nNODES=[^\n]*\n(.*?)\n```").FindSubmatch(page)
	if job == nil {
		t.Fatal("docs/cluster.md has no job array")
	}
	// The script runs as it stands, but for its nodes. The program on its PATH does without
	// GPUs, and has wrong data on host2, dies on host3 and leaves an empty file on host4.
	script := fmt.Sprintf(`mkdir bin
cat >bin/yali-bench <<'END'
#!/bin/sh
case $1,$SLURMD_NODENAME in
fleet,*) exec %[1]q "$@" --tolerance 100000000%% -J fleet.csv ;;
*,host2) export YALI_FAULT=flip-bit@1 ;;
*,host3) exit 1 ;;
*,host4) exec touch runs/host4.json ;;
esac
exec %[1]q "$@" -g 2 --device host --distinct-gpus=false --algo ring --sizes 1k --samples 3 -n 1
END
chmod +x bin/yali-bench
trap 'cat slurm-*.out' EXIT
PATH=$PWD/bin:$PATH NODES='host[1-6]'
%[2]s
cat fleet.csv
echo "drained: $(sinfo --noheader --states drain --format %%N)"`, mpitest.Binary(t, "faults"), job[1])
	onSlurm(t, "8,8,8,8,8,8", script).expect(exit.OK, `drained: host\[2-4\]\n`,
		"finding,,wrong,host2,", "finding,,missing,host3,", "finding,,unreadable,host4,", "node,host1,ok,", "node,host5,ok,", "node,host6,ok,")
}
