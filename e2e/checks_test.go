package e2e

import (
	"testing"

	"yali-bench/internal/exit"
	"yali-bench/internal/testkit/mpitest"
)

const quickCheck = "--device host --sizes 4K -n 3 --samples 1 -w 0 "

func TestAMisplacedPartOrAStrayWriteIsWrongData(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ fault, flags, want string }{
		{"wrong-rank", "--collective alltoall --algo direct", `element 0 of part 0: got`},
		{"wrong-rank", "--collective reduce_scatter --algo ring --placement in", `element 0: got`},
		{"wrong-offset", "--collective broadcast --algo packet", `element 1: got`},
		{"stray-write", "--collective gather --algo ring", `element 0 of part 0 of the output, which the call must leave alone`},
		{"stray-write", "--collective all_gather --algo direct", `element 0 of the input, which the call must leave alone`},
	} {
		j := start(t, mpitest.Default(t).Command(2, command(t, quickCheck+c.flags)...), faults(c.fault+"@1"))
		j.expect(exit.WrongData, `wrong data .*: \d+ wrong; the first is `+c.want)
	}
}

func TestARefusedCandidateLeavesTheRaceWithANote(t *testing.T) {
	t.Parallel()
	j := start(t, mpitest.Default(t).Command(2, command(t, quickCheck+"--algo auto -J "+resultFile)...), faults("refuse=packet@1"))
	j.expect(exit.OK, `auto races without packet .*, which was refused: rank 1 `)
	if row := j.result().Results[0]; row.Chosen == "packet" || *row.Wrong != 0 {
		t.Errorf("the row is %+v", row)
	}
}
