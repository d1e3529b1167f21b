package results

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"yali-bench/internal/testkit/expect"
)

// tableOf returns a log of a program that prints as all-to-all does.
func tableOf(t *testing.T, program string, replace ...string) string {
	return edit(t, namedLog("alltoall"), append(replace, "alltoall", program)...)
}

func hung(log string) string { return without(log, "float", "Out of bounds") }

func TestAFileWithNoRowsSaysWhatItHolds(t *testing.T) {
	const table = "yali-bench 1.0: all-reduce\nRanks    2 ranks on 1 host (lynx1)\n"
	const stress, osu = "stress: 2 ranks in 1 group, on the host, seed 1\n", "# OSU MPI Bandwidth Test v5.9\n# Size      Bandwidth (MB/s)\n"
	const junit = "<?xml version=\"1.0\"?>\n<testsuites tests=\"1\">\n  <testsuite name=\"yali-bench"
	for want, texts := range map[Content][]string{
		Died: {
			"", "\n\n", hung(namedLog("all_reduce")), hung(namedLog("gather")), hung(tableOf(t, "alltoallw")), osu, "collective,algo,datatype,op,placement,bytes,time_us\n",
			"srun: job 7 queued and waiting for resources\n", "slurmstepd: error: *** JOB 7 ON lynx1 CANCELLED AT 10:15 ***\n", debugLine,
			"./a.out: error while loading shared libraries: libnccl.so.2\n", "CUDA error: no CUDA-capable device is detected\n", "+ ./all_reduce_perf -b 8\n",
			"ssh: connect to host lynx1 port 22: No route to host\n", "yali-bench: no GPU is visible\n", "#    Intel(R) MPI Benchmarks 2021.7, MPI-1 part\n",
		},
		Damaged:   {"{", "{\n  \"sch", "# Collective te", "collective,al", "# nThread 1\n\x00\x00", `{"schema": 1}`},
		Undecided: {nameless(since2022, "1048576 "+twoRankRows["gather"][0])},
		Failed: {
			tableOf(t, "alltoallw") + "Segmentation fault\n", table + "Gate FAILED: 1 row is slower\n", table + "yali-bench: rank 1 (lynx1): timed out\n",
			table + "Incomplete:     the run ended before its last row\n", stress, "Pairs FAILED: 1 finding in 6 pairs\n", `{"schema": 1, "passed": false}`, "launcher   srun\n\nerror: no GPU\n  fix: ask for one\n",
			"collective,algo,old_algo,gate_passed\nall_reduce,ring,,false\n", "record,name,kind,hosts\nfinding,,slow,lynx1\npair,a/b,slow,\n",
			"# HELP yali_bench_gate_passed x\nyali_bench_gate_passed 0\n", junit + ` pairs">` + `<failure message="slow">`,
			"Soak FAILED: 1 finding in 5s\n", "record,name,kind,hosts\nfinding,,stall,lynx1\nrow,nccl all-reduce of 1 MiB,stall,\n",
			"# HELP yali_bench_soak_passed x\nyali_bench_soak_passed 0\n", junit + ` soak">` + `<failure message="stall">`,
		},
		Report: {
			"# HELP yali_bench_gate_passed x\nyali_bench_gate_passed 1\n", junit + `">`, junit + ` fleet">` + `<failure message="slow">`,
			"yali-bench: warning: the ranks share a GPU\n" + table, "Fleet FAILED: 1 finding\nlynx1 failed: Segmentation fault\n", stress + "512 calls checked in 0.2 s, none wrong\n", `{"schema": 1, "passed": true}`,
			`{"schema": 1, "passed": false, "command": "history", "findings": [{"kind": "wrong"}]}`,
			`{"schema": 1, "ok": true, "findings": [{"severity": "warning", "problem": "the ranks share a GPU"}]}`,
		},
		OtherTest: {tableOf(t, "alltoallw"), osu + "8                      11.52\n"},
		Unknown:   {"node,busbw\nlynx1,400\n", "lynx1 slots=8\n", `{"error": 0}`, "[1, 2]", "ECC Errors: 0\n"},
		Binary:    {"\x7fELF\x00"},
	} {
		for _, text := range texts {
			if _, err := parse([]byte(text)); err == nil || asFileError(err).Holds != want {
				t.Errorf("%q does not hold content %d: %v", text, want, err)
			}
		}
	}
}

func TestAVerdictsFailuresHaveTheirKindsAndHosts(t *testing.T) {
	const ranks = `"ranks": [{"host": "a"}, {"host": "b"}, {"host": "b"}], `
	for members, want := range map[string]string{
		`"passed": false, "ranks": 2, "failure": {"message": "call 5\nmore", "exit_code": 3}`:                                    "[{wrong call 5 []}]",
		`"passed": false, "problems": [{"message": "slower", "exit_code": 5}]`:                                                   "[{failed slower []}]",
		`"passed": false, "command": "pairs", "pairs": [{}], "findings": [{"kind": "slow", "message": "b", "hosts": ["b"]}]`:     "[{failed b [b]}]",
		`"ok": false, "ranks": [{"host": "a"}, {"host": "a"}], "findings": [{"severity": "error", "problem": "no GPU"}]`:         "[{failed no GPU [a]}]",
		`"ok": false, ` + ranks + `"findings": [{"severity": "error", "problem": "no GPU"}]`:                                     "[{failed no GPU []}]",
		`"ok": true, ` + ranks + `"pairs": [{"ranks": [0, 9], "ipc_probe": "failed"}, {"ranks": [1, 2], "ipc_probe": "failed"}]`: "[{failed ranks 1 and 2 failed doctor's probe [b]}]",
	} {
		_, err := parse([]byte(`{"schema": 1, ` + members + `}`))
		expect.Equal(t, want, fmt.Sprint(asFileError(err).Failures))
	}
}

// faultsOf reads a text, and says of each run what it is and what is wrong with it.
func faultsOf(t *testing.T, text string, names ...string) string {
	runs, err := ReadCollectives(file(t, text), names...)
	expect.NoError(t, err)
	var all []string
	for _, run := range runs {
		said := fmt.Sprint(len(run.Results), run.Config.Collectives, run.Complete)
		for _, f := range run.Failures {
			said += " " + f.Kind
		}
		all = append(all, said)
	}
	return strings.Join(all, "; ")
}

func TestWhatAlwaysFailsIsKeptWhateverTheCollective(t *testing.T) {
	sound := namedLog("all_reduce")
	for _, name := range []string{"alltoall", "alltoallv", "alltoallw"} {
		for text, want := range map[string]string{
			tableOf(t, name):                          "",
			hung(tableOf(t, name)):                    "; 0 [NAME] false",
			without(tableOf(t, name), "Out of"):       "; 0 [NAME] false",
			tableOf(t, name) + "Segmentation fault\n": "; 0 [NAME] false failed",
			tableOf(t, name, "0 OK", "2 FAILED"):      "; 0 [NAME] false wrong",
			tableOf(t, name, "26.21 0", "26.21 4"):    "; 0 [NAME] false wrong",
		} {
			expect.Equal(t, "2 [] true"+strings.ReplaceAll(want, "NAME", name), faultsOf(t, sound+text, "all_reduce"))
		}
	}
	for text, want := range map[string]string{
		hung(namedLog("sendrecv")):                                        "0 [sendrecv] false",
		"# OSU MPI Gather Latency Test v5.9\n":                            "0 [gather] false",
		"# Out of bounds values : 1 FAILED\n":                             "0 [] false wrong",
		"# OSU MPI Bandwidth Test v7.0\n8          11.52          Fail\n": "0 [] false wrong",
	} {
		expect.Equal(t, "2 [] true; "+want, faultsOf(t, sound+text))
	}
	expect.Equal(t, "0 [] false failed; 2 [] true", faultsOf(t, sound+`{"schema": 1, "passed": false}`))
}

func TestTablesThatAreNotReadHaveNotes(t *testing.T) {
	runs, err := ReadCollectives(file(t, namedLog("reduce")+tableOf(t, "alltoallw")+namedLog("gather")), "gather")
	expect.NoError(t, err)
	expect.Equal(t, []Note{
		{Text: "reduce is left out by --collective", LeftOut: true}, {Line: 8, Text: "skipped 1 rows of another collective: alltoallw", Skipped: true},
	}, runs[0].Notes)
}

func TestTheColumnsAfterARowAreRead(t *testing.T) {
	for _, tail := range []string{" RING SIMPLE 32", " N/A N/A N/A", " N/A N/A N/A 2026-01-09 02:00:00", " 2026-01-09 02:00:00"} {
		log := tableOf(t, "alltoall", "26.21 0", "26.21 4", "N/A\n", "N/A"+tail+"\n", "#wrong\n", "#wrong algo proto nchannels timestamp\n")
		run := onlyRun(t, log)
		expect.Equal(t, []*int64{new(int64(4)), nil}, []*int64{run.Results[0].Wrong, run.Results[1].Wrong})
		expect.Equal(t, strings.Contains(tail, "2026"), run.Started.Equal(time.Date(2026, 1, 9, 2, 0, 0, 0, time.UTC)))
	}
}

func TestAnotherProgramsNumbersAfterATableChangeNoRow(t *testing.T) {
	for _, name := range logs {
		open := without(fixture(t, name), "Out of bounds", "Avg bus", "concluded", imbEnd)
		for _, after := range []string{"GPU: 0\n    BDF: 0000:05:00.0\n", "$ nproc\n64\n", "\n0 1 2 3\n", "+ wc log\n 12 34 log\n", "real\t0m3.21s\nexit code: 0\n"} {
			expect.Equal(t, onlyRun(t, open).Results, onlyRun(t, open+after).Results)
		}
	}
}

func TestALaunchLineGivesOSUItsRanks(t *testing.T) {
	for command, want := range map[string]string{
		"$ mpiexec -n 64 ./osu_allreduce -m 8":                                 "64 0",
		"+ /opt/bin/mpirun.openmpi -np 16 -N 8 -x A=1 /osu/osu_allreduce -n 3": "16 0",
		"srun -N2 --ntasks-per-node=8 osu_allreduce":                           "16 2",
		"srun --nodes=2-4 --ntasks 6 osu_allreduce":                            "6 0",
		"mpirun -np $NP osu_allreduce":                                         "0 0",
		"mpirun -np 2 osu_latency":                                             "0 0",
		"mpirun -np 2 osu_allreduce : -np 2 osu_allreduce":                     "0 0",
		"mpirun -np 2 osu_allreduce\nmpirun -np 4 osu_allreduce":               "0 0",
		"mpirun -np 99999999999 osu_allreduce":                                 "0 0",
	} {
		osu := fixture(t, "osu-5.log")
		runs := mustParse(t, command+"\n"+osu+osu)
		expect.Equal(t, want+" 0", fmt.Sprint(len(runs[0].Environment.Ranks), runs[0].Environment.Hosts, len(runs[1].Environment.Ranks)))
	}
}
