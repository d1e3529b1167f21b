package results

import (
	"slices"
	"strings"
	"testing"

	"yali-bench/internal/testkit/expect"
)

func TestCSVSavedAgainByASpreadsheetChangesNothing(t *testing.T) {
	clean := fixture(t, "run.csv")
	cells := func(rewrite func([]string) string) string {
		return eachLine(clean, func(_ int, line string) string { return rewrite(strings.Split(strings.TrimSpace(line), ",")) + "\n" })
	}
	german := edit(t, clean, ",", ";", ".", ",", "true", "WAHR")
	for name, text := range map[string]string{
		"semicolons":        edit(t, clean, ",", ";"),
		"tabs":              edit(t, clean, ",", "\t"),
		"decimal commas":    german,
		"quoted commas":     cells(func(c []string) string { return strings.ReplaceAll(`"`+strings.Join(c, `","`)+`"`, ".", ",") }),
		"thousands":         edit(t, clean, "1073741824", `"1,073,741,824"`, ",1024,", `,"1,024",`, "456,2147.483648", `456,"2,147.483648"`),
		"German thousands":  edit(t, german, "1073741824", "1.073.741.824", ";1024;", ";1.024;", "456;2147", "456;2.147"),
		"French thousands":  edit(t, german, "1073741824", "1\u202f073\u202f741\u202f824"),
		"decimals on sizes": edit(t, clean, ",1024,", ",1024.00,", "1073741824", "1.073741824E+09"),
		"title rows":        "sep=;\nNightly all-reduce;;;\n;;;\n" + german + ";;;;\n",
		"reordered":         cells(func(c []string) string { slices.Reverse(c); return strings.Join(c, ",") }),
		"padded":            cells(func(c []string) string { return strings.Join(c, " , ") + ",," }),
		"capitals":          edit(t, clean, "time_us", "Time US", "algo,", "Algo,", "true", "TRUE"),
		"a column of notes": cells(func(c []string) string { return "note," + strings.Join(c, ",") }),
		"N/A":               edit(t, clean, "750,,", "750,N/A,"),
	} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, mustParse(t, clean), mustParse(t, text)) })
	}
}

func TestCSVRowsOfDifferentRunsStayApart(t *testing.T) {
	clean := fixture(t, "run.csv")
	expect.Equal(t, []*Run{onlyRun(t, clean), onlyRun(t, clean)}, mustParse(t, clean+clean))

	runs := mustParse(t, edit(t, clean, "2.01,cuda,4,true", "2.01,host,2,false"))
	expect.Equal(t, []string{"host", "cuda"}, []string{runs[0].Environment.Device, runs[1].Environment.Device})
	expect.Equal(t, []bool{false, true}, []bool{runs[0].Complete, runs[1].Complete})
}

func TestOtherSpellingsOfARunsCellsAreTheSameRun(t *testing.T) {
	const head, row = "collective,algo,datatype,op,placement,bytes,time_us,complete,started,cpu\n", "all_reduce,ring,int8,sum,out,8,1,true,"
	want := onlyRun(t, head+row+"2026-03-02T10:15:04Z,AMD EPYC\n")
	for _, cells := range []string{"2026-03-02 10:15:04+00:00,AMD EPYC", "2026-03-02T11:15:04+0100,AMD\u00a0EPYC"} {
		expect.Equal(t, want, onlyRun(t, head+row+cells+"\n"))
	}
}

func TestDamagedCSVIsRefusedWithItsLine(t *testing.T) {
	clean := fixture(t, "run.csv")
	bad := func(old, new, want string) refusal { return refusal{"title\n" + edit(t, clean, old, new), want} }
	wantRefusals(t, map[string]refusal{
		"lost column":     bad("time_us", "duration", `line 2: the CSV has no "time_us" column`),
		"lost algorithm":  bad("algo,", "", `line 2: the CSV has no "algo" column`),
		"absurd ranks":    bad("cuda,4", "cuda,4000000000", "line 3: ranks is 4000000000"),
		"repeated column": bad("count", "bytes", `line 2: two columns are named "bytes"`),
		"lost cell":       bad("1024,256,", "1024,", "line 3: the row has 16 cells, but the header has 17"),
		"bare comma":      bad("256,2.048", "256,2,048", "line 3: the row has 18 cells"),
		"open quote":      bad("1024,", `"1024,`, "line 3: bad CSV"),
		"no size":         bad("1024,256", ",", "line 3: bytes is missing"),
		"no time":         bad("256,2.048", "256,", "line 3: time_us is missing"),
		"date for a time": bad("256,2.048", "256,02-Apr", `line 3: time_us "02-Apr" is not a number`),
		"infinite time":   bad("256,2.048", "256,Inf", `line 3: time_us "Inf" is not a number`),
		"rounded size":    bad("1073741824", "1.07E+09", `line 4: bytes "1.07E+09" has lost digits`),
		"point as groups": bad("256,2.048", "256,2048", "line 3: 1024 bytes in 2048 us are far from 0.5 GB/s"),
		"wrong count":     bad("1024,256", "1024,255", "line 3: 1024 bytes are not 255 elements"),
		"complete":        bad("true", "maybe", `line 3: complete "maybe" is neither true nor false`),
		"ambiguous":       {"collective;algo;datatype;op;placement;bytes;time_us\nall_reduce;ring;int8;sum;in;8;1,234\n", `line 2: time_us "1,234" may have decimals or thousands`},
		"no rows":         {without(clean, "ring"), "line 1: the CSV has a header but no rows"},
	})
}
