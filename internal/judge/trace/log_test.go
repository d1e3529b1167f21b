package trace

import (
	"fmt"
	"strings"
	"testing"

	"yali-bench/internal/testkit/expect"
)

// logOf returns the lines of one of four ranks, which are also in groups of two that lie two apart.
func logOf(rank int) []string {
	line := func(format string, args ...any) string {
		return fmt.Sprintf("node%d:%d:77 [%d] NCCL INFO ", rank/2, 40+rank%2, rank%2) + fmt.Sprintf(format, args...)
	}
	const buffers = "opCount 1f sendbuff 0x7f0000000000 recvbuff 0x7f1000000000"
	return []string{
		line("comm 0xa%d rank %[1]d nranks 4 cudaDev %d busId 1b000 commId 0x1 - Init COMPLETE", rank, rank%2),
		line("comm 0xb%d rank %d nranks 2 cudaDev %d busId 1b000 commId 0x2%[3]d - Init COMPLETE", rank, rank/2, rank%2),
		line("AllGather: %s count 100 datatype 9 op 0 root 0 comm 0xa%d [nranks=4] stream 0x5", buffers, rank),
		line("ReduceScatter: %s acc (nil) count 10 datatype 7 op 4 root 0 comm 0xb%d [nranks=2] stream 0x5 task 0", buffers, rank),
		line("AllReduce: %s count 3 datatype 4 op 2 root 0 comm 0xa%d stream 0x5", buffers, rank),
	}
}

var loggedCalls = []string{"1 all_gather bfloat16 800 among 4 [0 1 2 3]", "1 all_reduce int64 max 24 among 4 [0 1 2 3]", "1 reduce_scatter float32 avg 80 among 2 [0 2]"}

func TestALogsCallsAreReadBehindAnyPrefix(t *testing.T) {
	for _, prefix := range []string{"", "3: ", "[1,3]<stdout>:", "[rank3]:", "[2026-01-02 03:04:05] ", "\x1b[36m(Worker pid=9)\x1b[0m", "{'loss': 0.5}\r 50%|██ | 1.5it/s]"} {
		together, files := "", map[string]string{}
		for rank := range 4 {
			files[fmt.Sprint(rank)] = prefix + strings.Join(logOf(rank), "\nloss 0.5\n"+prefix)
			together += files[fmt.Sprint(rank)] + "\n"
		}
		for _, folder := range []string{folderOf(t, files), folderOf(t, map[string]string{"job.out": together, "copy.out": together})} {
			lines, _ := listed(t, folder)
			expect.Equal(t, loggedCalls, lines)
			expect.Text(t, judge(t, folder).Outcome(), "4 ranks")
		}
	}
}

func TestLinesThatRanksWriteAtOnceAreMended(t *testing.T) {
	for _, cut := range []int{70, 100, 110, 128} {
		var text string
		for i := range logOf(0) {
			var heads, tails string
			for rank := range 4 {
				line := logOf(rank)[i] + "\n"
				if i < 2 {
					text += line
				} else {
					heads, tails = heads+line[:cut], line[cut:]+tails
				}
			}
			text += heads + tails
		}
		lines, notes := listed(t, folderOf(t, map[string]string{"job.out": text}))
		expect.Equal(t, loggedCalls, lines)
		expect.Equal(t, false, strings.Contains(notes, "garbled"))
	}
}

func TestGroupsThatAreSplitOffHaveTheirMembers(t *testing.T) {
	for _, count := range []string{"", "splitCount 1 ", "childCount 1 "} {
		var text string
		for rank := range 4 {
			text += strings.Replace(strings.Join(logOf(rank), "\n"), fmt.Sprint("commId 0x2", rank%2), fmt.Sprintf("parent 0xa%d %scolor %d key %[1]d", rank, count, rank%2), 1) + "\n"
		}
		lines, _ := listed(t, folderOf(t, map[string]string{"job.out": text}))
		expect.Equal(t, loggedCalls, lines)
	}
}

func TestAnAddressThatIsUsedAgainIsAnotherGroup(t *testing.T) {
	call := logOf(0)[2] + "\n"
	lines, _ := listed(t, folderOf(t, map[string]string{"job.out": call + strings.Replace(call, "nranks=4", "nranks=2", 1)}))
	expect.Equal(t, []string{"1 all_gather bfloat16 400 among 2", "1 all_gather bfloat16 800 among 4 [0 1 2 3]"}, lines)
}

func TestACutOrMergedLineIsSaidAndNotCounted(t *testing.T) {
	log := logOf(0)
	for _, lost := range []string{log[2][:strings.Index(log[2], "count 100")+8], log[2] + "\x1b[32m [repeated 70x across cluster]\x1b[0m"} {
		lines, notes := listed(t, folderOf(t, map[string]string{"job.out": log[2] + "\n" + lost}))
		expect.Equal(t, []string{"1 all_gather bfloat16 800 among 4 [0 1 2 3]"}, lines)
		expect.Text(t, notes, "job.out has 1 line", "garbled")
	}
}
