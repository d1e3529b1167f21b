package trace

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Write([]byte(text))
	w.Close()
	return packed.String()
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	for _, path := range []string{"testdata/graph/rank0.json.gz", "testdata/graph.log.gz"} {
		text := string(unpacked(t, path))
		want, _ := listed(t, path)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		expect.NoError(t, err)
		for name, saved := range map[string]string{"plain.gz": text, "bom.txt": "\uFEFF" + text, "crlf": strings.ReplaceAll(text, "\n", "\r\n"), "wide": wide, "packed": gzipped(text)} {
			got, _ := listed(t, folderOf(t, map[string]string{name: saved}))
			expect.Equal(t, want, got)
		}
	}
}

func TestPythonFramesThatAreNoJSONAreSteppedOver(t *testing.T) {
	const path = "testdata/fsdp/rank0.json.gz"
	frame := "\n  {\n    \"ph\": \"X\", \"cat\": \"python_function\", \"name\": \"Library(\"kernel\", \x01)\n(1): c:\\x\", \"ts\": 1\n  },"
	const kernel = "\n  {\n    \"ph\": \"X\", \"cat\": \"kernel\""
	text := strings.ReplaceAll(string(unpacked(t, path)), kernel, frame+frame+kernel)
	expect.Text(t, text, "python_function")
	expect.Equal(t, judge(t, path).Subjects[0].Figures, judge(t, folderOf(t, map[string]string{"a.json": text})).Subjects[0].Figures)

	at := strings.LastIndex(text, kernel) + len(kernel)
	_, err := Judge([]string{folderOf(t, map[string]string{"a.json": text[:at] + "?" + text[at:]})}, 0)
	expect.Error(t, err, fmt.Sprint("damaged at byte ", at))
}

func TestWhatHasNoCallsSaysWhy(t *testing.T) {
	whole := string(traceOf(0, 2, madeJob{ranks: 2, steps: 3, layers: 1}.events(1)[0]))
	packed := gzipped(whole)
	cases := []struct{ name, text, want string }{
		{"a.json.gz", packed[:len(packed)/2], "cut short"},
		{"a.json.gz", packed[:len(packed)-3], "cut short"},
		{"a.json.gz", packed[:len(packed)-8] + "12345678", "checksum"},
		{"a.json", whole + whole, "one trace in a file"},
		{"a.json", strings.Replace(whole, `"tid": 7`, `"tid" 7`, 1), "damaged at byte"},
		{"a.json", strings.Replace(whole, `"dur": `, `"dur": -`, 1), "damaged"},
		{"a.json", `{"traceEvents": 3}`, "damaged"},
		{"a.json", "\x00\x00\x00", "damaged at byte 0"},
		{"a.json", strings.ReplaceAll(whole, "nccl", "other"), "no NCCL call"},
		{"a.json", `{"schema": 2, "results": []}`, "no traceEvents"},
		{"a.json", `{"command": "trace", "calls": [{"collective": "all_reduce", "count": 1}]}`, "it is a report"},
		{"a.zip", "PK\x03\x04\x00", "unpack it"},
		{"a.log", "loss 0.1\n", "neither"},
		{"a.log", "node1:1:1 [0] NCCL INFO Using network IB\n", "NCCL_DEBUG_SUBSYS=INIT,COLL"},
	}
	for length := 0; length < len(whole)-1; length += 37 {
		cases = append(cases, struct{ name, text, want string }{"a.json", whole[:length], "cut short"})
	}
	for _, c := range cases {
		_, err := Judge([]string{folderOf(t, map[string]string{c.name: c.text})}, 0)
		expect.Error(t, err, c.name, c.want)
		expect.Equal(t, exit.Usage, exit.Code(err))
	}
	_, err := Judge([]string{"testdata/ddp", "testdata/typo"}, 0)
	expect.Error(t, err, "testdata/typo: no such file")
	_, err = Judge([]string{"testdata/ddp", save(t, madeJob{ranks: 4, steps: 1, layers: 1}.events(1))}, 0)
	expect.Error(t, err, "traces of one job")
}

func TestEveryFileOfAFolderIsAccountedFor(t *testing.T) {
	all := madeJob{ranks: 4, steps: 4, layers: 1}.events(1)
	text := func(rank int) string { return string(traceOf(rank, 4, all[rank])) }
	folder := folderOf(t, map[string]string{
		"0.json": text(0), "0.json.gz": gzipped(text(0)), "1.json": text(1), "2.json": text(2)[:900], "3.json": strings.ReplaceAll(text(3), "nccl", "other"),
		"README.md": "Traces of Monday", "empty.json": "{}", "losses.json": "[1, 2]", "samples.json": `[{"text": "a"}]`, ".hidden": text(2),
	})
	expect.NoError(t, os.Symlink(".", filepath.Join(folder, "loop")))
	r := judge(t, folder, filepath.Join(folder, "1.json"))
	expect.Text(t, r.Outcome(), "2 findings in 2 ranks", "0 passed, 7 not judged (2 ranks, 5 files)")
	expect.Equal(t, []string{"unreadable 2.json", "unexamined 3.json"}, lists.Map(r.Findings, func(f findings.Finding) string { return fmt.Sprint(f.Kind, " ", filepath.Base(f.Source)) }))
	expect.Equal(t, any(4), r.Subjects[0].Figures["count"])
	expect.Text(t, strings.Join(r.Notes, "\n"), "0.json.gz repeats")
	_, _, err := Calls(folder)
	expect.Error(t, err, "2.json: it is cut short")
}

func TestAProfilersCyclesAddUp(t *testing.T) {
	for _, active := range []int{1, 3} {
		files := map[string]string{}
		for rank, events := range (madeJob{ranks: 2, steps: 6, layers: 1, delay: lateRank(1, 0.1)}).events(1) {
			for cycle := range slices.Chunk(events, 3*active) {
				files[fmt.Sprint(99-len(files), ".json")] = string(traceOf(rank, 2, cycle))
			}
		}
		r := judge(t, folderOf(t, files))
		expect.Text(t, r.Outcome(), "1 finding in 2 ranks")
		expect.Text(t, r.Findings[0].Message, "rank 1", "10.00 ms", "9.1% of a step", "6 of 6 steps")
	}
}

func TestCyclesWithoutKernelsAreNoCopies(t *testing.T) {
	cycle := func(at int) string {
		return string(traceOf(0, 2, []string{fmt.Sprintf(`{"name": "nccl:all_reduce", "ts": %d, "dur": 1}`, at)}))
	}
	expect.Equal(t, any(2), judge(t, folderOf(t, map[string]string{"a.json": cycle(1), "b.json": cycle(9)})).Subjects[0].Figures["count"])
}

func kernelEvent(gpu int, name string, start, time int, args string) string {
	return fmt.Sprintf(`{"cat": "kernel", "name": %q, "pid": %d, "ts": %d, "dur": %d, "args": {%s}}`, name, gpu, start, time, args)
}

func TestOnlyKernelsOfTheSameGPUHideAndNoTimeCountsTwice(t *testing.T) {
	r := judge(t, folderOf(t, map[string]string{"list.json": "[" + strings.Join([]string{
		kernelEvent(0, "ncclDevKernel_AllGather_RING_LL", 150, 100, ""), kernelEvent(0, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 100, 100, ""),
		kernelEvent(0, "ncclDevKernel_Broadcast_RING_LL", 160, 10, ""), kernelEvent(0, "gemm", 0, 120, ""), kernelEvent(0, "relu", 110, 20, ""), kernelEvent(0, "relu", 240, 60, ""),
		`{"cat": "gpu_memcpy", "name": "Memcpy for a kernel", "pid": 0, "ts": 100, "dur": 150}`, kernelEvent(1, "gemm", 0, 400, ""), kernelEvent(1, "ncclDevKernel_Generic", 0, 7, ""),
	}, ",") + "]"}))
	expect.Equal(t, map[string]any{"count": 3, "span_us": 300.0, "communication_us": 150.0, "exposed_us": 110.0}, r.Subjects[0].Figures)
	expect.Equal(t, map[string]any{"count": 1, "span_us": 400.0, "communication_us": 7.0, "exposed_us": 0.0}, r.Subjects[1].Figures)
}

func TestAnOldKernelIsNamedByTheCallThatLaunchedIt(t *testing.T) {
	events := []string{
		`{"cat": "user_annotation", "name": "nccl:_all_gather_base", "tid": 5, "ts": 10, "dur": 20, "args": {"Input Dims": [[4, 8]], "Input type": ["c10::Half"]}}`,
		`{"cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": 5, "ts": 15, "dur": 2, "args": {"correlation": 1}}`,
		`{"cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": 6, "ts": 16, "dur": 2, "args": {"correlation": 2}}`,
		kernelEvent(0, "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclWork*)", 50, 9, `"correlation": 1`),
		kernelEvent(0, "ncclKernel_AllReduce_RING_LL_Sum___nv_bfloat16(ncclWork*)", 60, 1, `"correlation": 2`),
	}
	folder := save(t, [][]string{events, nil})
	lines, notes := listed(t, folder)
	expect.Equal(t, []string{"1 all_gather float16 0 among 0", "1 all_reduce bfloat16 0 among 0"}, lines)
	expect.Text(t, notes, "no size")
	j, err := read([]string{folder})
	expect.NoError(t, err)
	expect.Equal(t, int64(64), tally(j.ranks)[0].inputBytes)
}

func TestALongGroupsMembersAreContinuedOnlyIfEven(t *testing.T) {
	for list, want := range map[numbers][]int{
		"1, 9, 17, ...": {1, 9, 17, 25, 33}, "1, 9, ..., 33": {1, 9, 17, 25, 33}, "4, 3, 2, 1, 0": {0, 1, 2, 3, 4},
		"1, 9, ..., 34": nil, "0, 1, 8, ...": nil, "0, 1": nil, "": nil, "1, 1, ...": nil,
	} {
		expect.Equal(t, want, list.members(5))
	}
}

func TestAReportGivesTheAverageRanksCalls(t *testing.T) {
	report := func(call string) string {
		return folderOf(t, map[string]string{"job.json": `{"command": "trace", "calls": [{"collective": "send", "datatype": "int8", "op": null, "bytes": 8, "ranks": 4, ` + call + `}]}`})
	}
	calls, _, err := Calls(report(`"count": 10, "weight": 5, "time_us": 60, "wait_us": 20`))
	expect.NoError(t, err)
	expect.Equal(t, "sendrecv 2 5 30 10", fmt.Sprint(calls[0].Collective+" ", calls[0].Ranks, calls[0].Calls, calls[0].TimeUS, *calls[0].WaitUS))
	for _, bad := range []string{`"count": 0`, `"count": 1, "time_us": -1`, `"count": 1, "members": [0, 0, 1, 2]`, `"count": 1e99`, `"count": "1"`} {
		_, _, err := Calls(report(bad))
		expect.Error(t, err, "job.json")
	}
}
