package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
	"yali-bench/results"
)

// The files in testdata are of real jobs, which record.py ran.

func unpacked(t testing.TB, path string) []byte {
	file, err := os.Open(path)
	expect.NoError(t, err)
	defer file.Close()
	r, err := decoded(file)
	expect.NoError(t, err)
	text, err := io.ReadAll(r)
	expect.NoError(t, err)
	return text
}

func judge(t testing.TB, paths ...string) *findings.Report {
	t.Helper()
	r, err := Judge(paths, DefaultTolerance)
	expect.NoError(t, err)
	return r
}

// listed returns the calls as sorted lines, with the notes.
func listed(t testing.TB, paths ...string) (lines []string, notes string) {
	t.Helper()
	calls, all, err := Calls(paths...)
	expect.NoError(t, err)
	lines = lists.Map(calls, func(c results.Call) string {
		return lists.Joined(" ", fmt.Sprint(c.Calls), c.Collective, c.Datatype, c.Op, fmt.Sprint(c.Bytes, " among ", c.Ranks), lists.If(c.Members != nil, fmt.Sprint(c.Members)))
	})
	slices.Sort(lines)
	return lines, strings.Join(all, "\n")
}

var madeLine = regexp.MustCompile(`made: (\d+) (\w+) of (\d+) bytes`)

func TestTheCallsAreThoseThatTheJobMade(t *testing.T) {
	for _, name := range []string{"ddp", "fsdp", "graph", "mixed"} {
		log := "testdata/" + name + ".log.gz"
		want := lists.Map(madeLine.FindAllStringSubmatch(string(unpacked(t, log)), -1), func(m []string) string {
			return fmt.Sprint(m[1], " ", cmp.Or(collective.Find(m[2]), collective.SendRecv), " ", m[3])
		})
		calls, _, err := Calls("testdata/"+name+"/rank0.json.gz", log)
		expect.NoError(t, err)
		got := lists.Map(calls, func(c results.Call) string { return fmt.Sprint(c.Calls, " ", c.Collective, " ", c.Bytes) })
		expect.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
	}
}

func TestTimesAreThoseOfASweepOverEveryMicrosecond(t *testing.T) {
	for _, path := range []string{"testdata/ddp/rank0.json.gz", "testdata/fsdp/rank1.json.gz", "testdata/late/rank0.json.gz"} {
		var whole struct {
			TraceEvents []struct {
				Cat, Name string
				TS, Dur   float64
			}
		}
		expect.NoError(t, json.Unmarshal(unpacked(t, path), &whole))
		busy := map[bool]map[int64]bool{true: {}, false: {}}
		for _, e := range whole.TraceEvents {
			for us := int64(e.TS); e.Cat == "kernel" && us < int64(e.TS+e.Dur); us++ {
				busy[strings.HasPrefix(e.Name, "nccl")][us] = true
			}
		}
		want := map[string]float64{"communication_us": float64(len(busy[true]))}
		for us := range busy[true] {
			if !busy[false][us] {
				want["exposed_us"]++
			}
		}
		for name, got := range judge(t, path).Subjects[0].Figures {
			if strings.Contains("communication_us exposed_us", name) && math.Abs(got.(float64)/want[name]-1) > 0.005 {
				t.Errorf("%s: %s is %v, want %v", path, name, got, want[name])
			}
			delete(want, name)
		}
		expect.Equal(t, 0, len(want))
	}
}

func TestARankThatWaitsForItsBatchesIsNamed(t *testing.T) {
	r := judge(t, "testdata/late")
	expect.Equal(t, exit.Regression, exit.Code(r.Err()))
	expect.Equal(t, []any{1, Late, []int{1}}, []any{len(r.Findings), r.Findings[0].Kind, r.Findings[0].Ranks})
	expect.Text(t, r.Findings[0].Message, "rank 1 is late", "in 10 of 10 steps", "data loader")
	for _, even := range []string{"ddp", "fsdp", "graph"} {
		expect.Text(t, judge(t, "testdata/"+even).Outcome(), "no findings", "2 passed, 0 not judged")
	}
}

func TestTwoRunsAreNotTakenForOne(t *testing.T) {
	_, err := Judge([]string{"testdata/late", "testdata/ddp"}, DefaultTolerance)
	expect.Error(t, err, "late/rank0.json.gz and testdata/ddp/rank0.json.gz are of two runs of rank 0")
	r := judge(t, "testdata/late/rank0.json.gz", "testdata/ddp/rank1.json.gz")
	expect.Text(t, r.Outcome(), "no findings", "0 passed, 2 not judged")
	expect.Text(t, strings.Join(r.Notes, "\n"), "their pace")
	_, notes := listed(t, "testdata/ddp.log.gz", "testdata/fsdp.log.gz")
	expect.Text(t, notes, "several runs")
	_, notes = listed(t, "testdata/graph", "testdata/ddp.log.gz")
	expect.Text(t, notes, "no size for all_gather, so the log's")
}

func TestTheTransferIsTheSameHoweverLongTheWait(t *testing.T) {
	transfer := func(path string) (us, wait float64) {
		calls, _, err := Calls(path)
		expect.NoError(t, err)
		all := results.Total(calls, func(c results.Call) results.Weight { return c.Weight })
		return all.TimeUS - *all.WaitUS, *all.WaitUS
	}
	even, short := transfer("testdata/ddp")
	if late, long := transfer("testdata/late"); math.Abs(late/even-1) > 0.02 || long < 3*short {
		t.Errorf("transfers of %v and %v µs, with waits of %v and %v", even, late, short, long)
	}
}

func TestWhatARecordingLacksIsSaidAndNotInvented(t *testing.T) {
	for _, c := range []struct {
		path, note string
		timed      bool
		calls      []string
	}{
		{"graph", "100% of the calls have no size", true, []string{"15 all_reduce float32 0 among 0", "5 all_gather 0 among 0"}},
		{"gpu-only", "activities CPU and CUDA", true, []string{"4 all_reduce float32 0 among 0"}},
		{"cpu-only", "add ProfilerActivity.CUDA", false, []string{"2 all_reduce float32 16777216 among 2 [0 1]", "2 all_reduce float32 33554432 among 2 [0 1]"}},
		{"graph.log.gz", "a log has no times", false, []string{"2 all_gather float32 524288 among 2 [0 1]", "6 all_reduce float32 sum 524288 among 2 [0 1]"}},
		{"fsdp.log.gz", "a log has no times", false, []string{"18 reduce_scatter float32 sum 16777216 among 2 [0 1]", "36 all_gather float32 16777216 among 2 [0 1]"}},
	} {
		calls, notes := listed(t, "testdata/"+c.path)
		expect.Equal(t, c.calls, calls)
		expect.Text(t, notes, c.note)
		r := judge(t, "testdata/"+c.path)
		expect.NoError(t, r.Err())
		expect.Equal(t, c.timed, r.Subjects[0].Figures["exposed_us"] != nil)
	}
}

func TestOneRanksTraceTellsNoWait(t *testing.T) {
	r := judge(t, "testdata/late/rank1.json.gz")
	expect.Text(t, r.Outcome(), "0 passed, 1 not judged")
	expect.Text(t, strings.Join(r.Notes, "\n"), "1 of the job's 2 ranks", "includes the wait")
	calls, _, err := Calls("testdata/late/rank1.json.gz")
	expect.NoError(t, err)
	expect.Equal(t, (*float64)(nil), calls[0].WaitUS)
}
