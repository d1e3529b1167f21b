package normal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/resultstest"
	"yali-bench/results"
)

const (
	h100, a100 = "NVIDIA H100 80GB HBM3", "NVIDIA A100-SXM4-80GB"
	mib, gib   = 1 << 20, 1 << 30
)

// job returns a run with no rows on hosts of so many GPUs each.
func job(gpu string, hosts, gpus int) *results.Run {
	run := resultstest.Run()
	run.Environment.Ranks, run.Environment.Hosts = nil, hosts
	for rank := range hosts * gpus {
		run.Environment.Ranks = append(run.Environment.Ranks, results.Rank{Rank: rank, Host: fmt.Sprint("n", 1+rank/gpus), GPU: gpu})
	}
	return run
}

// reaching adds an all-reduce with that bus bandwidth.
func reaching(run *results.Run, algo string, size int64, gbs float64) *results.Run {
	row := resultstest.Row(algo, size, float64(size)*collective.AllReduce.BusFactor(len(run.Environment.Ranks))/gbs/1e3)
	row.BusBW = &gbs
	run.Results = append(run.Results, row)
	return run
}

func eight(gbs float64) *results.Run { return reaching(job(h100, 1, 8), "nccl", 8*gib, gbs) }

func with(run *results.Run, change func(*results.Run)) *results.Run {
	change(run)
	return run
}

// says checks how the only line on a run starts, and what else it has.
func says(t *testing.T, r *Reference, run *results.Run, start string, parts ...string) string {
	t.Helper()
	remarks, _ := r.Remarks(runs.Single(run))
	text := strings.Join(lists.Map(remarks, func(r runs.Remark) string {
		return lists.If(r.Below, "below: ") + r.Text
	}), "\n")
	if !strings.HasPrefix(text, start) || strings.Contains(text, "\n") {
		t.Errorf("got %q, want one line that starts with %q", text, start)
	}
	expect.Text(t, text, parts...)
	return text
}

const normal, below, none = "nccl ", "below: ", "no reference for "

func TestEveryPublishedFigureIsNormalAndSevenTenthsOfItsBestIsNot(t *testing.T) {
	all, err := readTable(publishedFile)
	expect.NoError(t, err)
	for l, figures := range all {
		best := l
		if best.nvls = true; all[best] == nil {
			best = l
		}
		for _, p := range figures {
			for gbs, want := range map[float64]string{p.gbs: normal, 0.7 * all[best].at(p.bytes): below} {
				run := reaching(job("NVIDIA "+l.gpu, 1, l.gpus), "nccl", p.bytes, gbs)
				run.Results[0].Collective = l.collective
				says(t, nil, run, want)
			}
		}
	}
	for line := range strings.Lines(string(publishedFile)) {
		if strings.HasSuffix(line, ",\n") && line[0] != '#' {
			t.Errorf("no source in %q", line)
		}
	}
}

func TestAMachineWithoutNVLSIsHealthy(t *testing.T) {
	says(t, nil, eight(478), normal, "478.0 GB/s at 8 GiB, 100% of the 480.0 that is normal for 8 × "+h100+" (370 without NVLS)")
	says(t, nil, eight(355), normal, "96% of the 370.0", "without NVLS (480 with it)")
	says(t, nil, eight(336), below, "70% of the 480.0")
	// Where NVLS cannot have been used, nothing calls for the narrow margin.
	says(t, nil, with(eight(336), func(r *results.Run) { r.Results[0].Datatype = "int8" }), normal)
	says(t, nil, with(eight(336), func(r *results.Run) { r.Environment.Variables = map[string]string{"NCCL_NVLS_ENABLE": "0"} }), normal)
	says(t, nil, set(eight(336), "NCCL_ALGO", "Ring"), normal)
}

func TestWhatHasNoFigureGetsNoReference(t *testing.T) {
	slow := func(change func(*results.Run)) *results.Run { return with(eight(50), change) }
	for why, run := range map[string]*results.Run{
		"NVIDIA H800":                     reaching(job("NVIDIA H800", 1, 8), "nccl", gib, 50),
		"NVIDIA H100 PCIe":                reaching(job("NVIDIA H100 PCIe", 1, 8), "nccl", gib, 50),
		"NVIDIA H200 NVL":                 reaching(job("NVIDIA H200 NVL", 1, 8), "nccl", gib, 50),
		"NVIDIA H20":                      reaching(job("NVIDIA H20", 1, 8), "nccl", gib, 50),
		"a file that does not name":       reaching(job("", 1, 8), "nccl", gib, 50),
		"this collective on 7 ×":          reaching(job(h100, 1, 7), "nccl", gib, 50),
		"sizes under 128 MiB":             reaching(job(h100, 1, 8), "nccl", 64*mib, 50),
		"a run without NCCL":              reaching(job(h100, 1, 8), "auto", gib, 50),
		"several hosts in a file":         reaching(job(h100, 2, 4), "nccl", gib, 50),
		"hosts that NVLink may join":      carded(reaching(job("NVIDIA GB200", 2, 4), "nccl", gib, 50), 4, 400),
		"pairs of GPUs at a third":        reaching(job(a100, 1, 2), "nccl", gib, 72),
		h100 + "+NVIDIA H800":             slow(func(r *results.Run) { r.Environment.Ranks[3].GPU = "NVIDIA H800" }),
		"the host device":                 slow(func(r *results.Run) { r.Environment.Device = "host" }),
		"ranks that share":                slow(func(r *results.Run) { r.Environment.Sharing = "mps" }),
		"a run with --max-blocks":         slow(func(r *results.Run) { r.Config.MaxBlocks = 4 }),
		"a run with --beside":             slow(func(r *results.Run) { r.Config.Beside = "gemm" }),
		"a run with -u":                   slow(func(r *results.Run) { r.Config.Unalign = 1 }),
		"a run with --timing latency":     slow(func(r *results.Run) { r.Config.Timing = "latency" }),
		"the prod of float32":             slow(func(r *results.Run) { r.Results[0].Op = "prod" }),
		"the sum of f8e4m3":               slow(func(r *results.Run) { r.Results[0].Datatype = "f8e4m3" }),
		"this collective on 8 ×":          slow(func(r *results.Run) { r.Results[0].Collective = "broadcast" }),
		"8 × " + h100 + " without NVSwit": slow(func(r *results.Run) { linked(r, results.NVLinks{Up: 18}) }),
		"a run with NCCL_P2P_DISABLE and": slow(func(r *results.Run) {
			r.Environment.Variables = map[string]string{"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1"}
		}),
	} {
		says(t, nil, run, none+why)
	}
}

func linked(r *results.Run, links results.NVLinks) {
	r.Environment.Machines = []results.Machine{{Host: "n1", GPUs: []results.GPU{{PCI: "0000:18:00.0", NVLinks: &links}}}}
}

func TestAThirdOfTheSpeedIsALossWhereTheLinksAreKnown(t *testing.T) {
	third := func(change func(*results.Run)) *results.Run {
		return with(reaching(job(a100, 1, 2), "nccl", gib, 72), change)
	}
	says(t, nil, third(func(r *results.Run) { linked(r, results.NVLinks{Up: 4, Down: 8, Switched: true}) }), below, "has 8 of its 12 NVLinks down")
	says(t, nil, third(func(r *results.Run) { linked(r, results.NVLinks{Down: 12}) }), below, "has 12 of its 12 NVLinks down")
	says(t, nil, third(func(r *results.Run) { r.Environment.Link = "PCIe gen 4 x16" }), below, "only PCIe between them")
	says(t, nil, third(func(r *results.Run) { r.Environment.Link = "NVLink 12 x 25.0 GB/s" }), below)
	says(t, nil, third(func(r *results.Run) { r.Environment.Link = "NVLink 4 x 25.0 GB/s" }), none)
}

func TestAllThatIsNormalTakesOneLine(t *testing.T) {
	run := reaching(eight(480), "nccl", 8*gib, 320)
	run.Results[1].Collective = "all_gather"
	says(t, nil, run, "nccl all_gather reaches 320.0", "the lowest of 2 that are normal")
}

func TestHalfOfTheLargeRowsDecide(t *testing.T) {
	for _, c := range []struct {
		want string
		gbs  []float64
	}{{normal, []float64{100, 470}}, {normal, []float64{470, 100, 470}}, {below, []float64{100, 100}}, {below, []float64{470, 470, 100, 100}}} {
		run := reaching(reaching(job(h100, 1, 8), "nccl", 8, 0.001), "nccl", mib, 1)
		for i, gbs := range c.gbs {
			reaching(run, "nccl", gib<<i, gbs)
		}
		says(t, nil, run, c.want)
	}
	// All-gather on 3 ranks, say, cuts the size down a little.
	says(t, nil, reaching(job(h100, 1, 8), "nccl", 128*mib-128, 100), below)
	// NCCL's best buffers do not stand in for those of a job.
	says(t, nil, reaching(eight(200), "nccl-best", 8*gib, 480), below)
}

func TestTheCopyAndOurKernelsSayWhereTheLossIs(t *testing.T) {
	three := func(ours, copied float64) *results.Run {
		run := reaching(reaching(eight(200), "auto", 8*gib, ours), runs.Limit, 8*gib, copied)
		run.Environment.NCCL = "2.18.1"
		return run
	}
	says(t, nil, three(190, 205), below, "the copy between the GPUs is slow too, at 205.0 GB/s, so it is the hardware")
	says(t, nil, three(360, 390), below, "our kernels reach 360.0 GB/s there, so it is NCCL's settings or its version, 2.18.1")
	says(t, nil, three(190, 390), below, "reaches 390.0 GB/s, so the links are not the cause")
	pinned := with(three(20, 25), func(r *results.Run) { r.Environment.Via = "pinned" })
	for _, run := range []*results.Run{eight(200), pinned} {
		if text := says(t, nil, run, below); strings.Contains(text, "so ") {
			t.Errorf("a cause with no evidence: %s", text)
		}
	}
	says(t, nil, with(three(360, 390), func(r *results.Run) { r.Environment.Variables = map[string]string{"NCCL_PROTO": "LL"} }), below, "NCCL_PROTO=LL rules out")
}

// carded gives each host of a run so many cards.
func carded(run *results.Run, cards int, gbits float64) *results.Run {
	for _, host := range runs.Of(run)[0].Hosts() {
		run.Environment.Machines = append(run.Environment.Machines, results.Machine{Host: host, Cards: lists.Map(lists.UpTo(cards), func(i int) results.Card {
			return results.Card{Name: fmt.Sprintf("mlx5_%d:1", i), Kind: results.InfiniBand, State: results.Active, Gbits: gbits}
		})})
	}
	return run
}

func eachCard(run *results.Run, change func(i int, c *results.Card)) *results.Run {
	for _, m := range run.Environment.Machines {
		for i := range m.Cards {
			change(i, &m.Cards[i])
		}
	}
	return run
}

func TestBetweenHostsTheCardsSetTheFigure(t *testing.T) {
	four := func(gpus, cards int, gbits, gbs float64) *results.Run {
		return carded(reaching(job(h100, 4, gpus), "nccl", 4*gib, gbs), cards, gbits)
	}
	says(t, nil, four(8, 8, 200, 185), normal, "of the 192.0 that is normal for hosts with 8 cards of 200 Gbit/s")
	says(t, nil, four(8, 8, 200, 130), below)
	says(t, nil, four(8, 1, 100, 11), normal, "of the 12.00")
	says(t, nil, four(1, 8, 400, 47), normal, "of the 48.00", "1 card of")
	says(t, nil, four(8, 8, 800, 340), normal, "of the 354.0") // NVLink's rate
	says(t, nil, eachCard(four(8, 32, 100, 340), func(_ int, c *results.Card) { c.Kind = results.EFA }), normal, "32 cards")
	says(t, nil, eachCard(four(8, 2, 200, 23), func(i int, c *results.Card) {
		c.PCI, c.PCIe = fmt.Sprint("0000:18:00.", i), results.PCIe{MaxGeneration: 4, MaxWidth: 16}
	}), normal, "of the 24.00")
	says(t, nil, eachCard(four(8, 1, 100, 3), func(_ int, c *results.Card) { c.Kind = results.Socket }), none+"hosts that have no RDMA card")
	says(t, nil, carded(reaching(job(h100, 4, 8), "nccl", 512*mib, 50), 8, 400), none+"sizes under 1 GiB on 32 ranks")

	rails := four(8, 8, 400, 46)
	for i := range rails.Environment.Ranks {
		rails.Environment.Ranks[i].Part = new(i % 8)
	}
	says(t, nil, rails, normal, "of the 48.00")

	// What is broken must not lower the figure.
	slow := four(8, 8, 200, 96)
	slow.Environment.Machines[2].Cards[5].Gbits = 100
	says(t, nil, slow, below, "of the 192.0", "card mlx5_5:1 on n3 runs at 100 Gbit/s, where others have 200")
	says(t, nil, eachCard(four(8, 2, 200, 24), func(i int, c *results.Card) {
		if i == 1 {
			c.State, c.Gbits, c.Unused, c.Downed = results.Down, 0, results.UnusedDown, 3
		}
	}), below, "of the 48.00", "card mlx5_1:1 on n1 is down")
	says(t, nil, eachCard(four(8, 8, 200, 3), func(_ int, c *results.Card) { c.Unused = results.UnusedNoVerbs }), below, "cannot load libibverbs")
}

func write(t *testing.T, content any) string {
	data, isText := content.(string)
	if !isText {
		text, err := json.Marshal(content)
		expect.NoError(t, err)
		data = string(text)
	}
	path := filepath.Join(t.TempDir(), "reference")
	expect.NoError(t, os.WriteFile(path, []byte(data), 0o644))
	return path
}

func load(t *testing.T, contents ...any) (*Reference, error) {
	return Load(lists.Map(contents, func(content any) string { return write(t, content) })...)
}

func TestATableOfTheUsersAddsAndReplacesLines(t *testing.T) {
	const saved = "\uFEFF\"# ours, from May\",,,,\r\nGPU,gpus,collective,1G,256M\r\n,,,,\r\nNVIDIA H800| h20 ,8,all_reduce,200,100\r\nH100 80GB HBM3,4,all_reduce,100,\r\n"
	r, err := load(t, saved, "gpu;gpus;collective;1G\nL4;2;all_reduce;9,5\n")
	expect.NoError(t, err)
	says(t, r, reaching(job("NVIDIA H20", 1, 8), "nccl", 512*mib, 149), normal, "of the 150.0")
	says(t, r, with(reaching(job("NVIDIA H800", 1, 8), "nccl", gib, 100), func(r *results.Run) { linked(r, results.NVLinks{Up: 8, Down: 10}) }), below)
	says(t, r, reaching(job(h100, 1, 4), "nccl", gib, 100), normal)
	says(t, r, reaching(job("L4", 1, 2), "nccl", gib, 9), normal, "of the 9.50")
	says(t, r, eight(100), below)
	says(t, nil, reaching(job(h100, 1, 4), "nccl", gib, 100), below)
}

func TestABadReferenceIsRefusedWithItsCause(t *testing.T) {
	const heading = "gpu,gpus,collective,1G\n"
	for want, contents := range map[string][]any{
		"no figures":                  {heading},
		"line 2: it has 3 fields":     {heading + "H20,8,all_reduce"},
		`line 3: "NaN" under "1G"`:    {heading + "\nH20,8,all_reduce,NaN"},
		`"-5" under`:                  {heading + "H20,8,all_reduce,-5"},
		`"sum" under "collective"`:    {heading + "H20,8,sum,5"},
		"2 or more gpus":              {heading + "H20,eight,all_reduce,5"},
		"a column is":                 {"gpu,gpus,collective,busbw\nH20,8,all_reduce,5"},
		`under "512"`:                 {"gpu,gpus,collective,512\nH20,8,all_reduce,5"},
		"not both":                    {heading + "H20,8,all_reduce,5", eight(480)},
		"is no good run: it has wron": {with(eight(480), func(r *results.Run) { r.Results[0].Wrong = new(int64(3)) })},
		"is no good run: it is incom": {with(eight(480), func(r *results.Run) { r.Complete = false })},
		"is empty":                    {eight(480), ""},
	} {
		_, err := load(t, contents...)
		expect.Error(t, err, want)
		expect.Equal(t, exit.Usage, exit.Code(err))
	}
	_, err := Load(None, "runs")
	expect.Error(t, err, "none goes with no file")
}

func TestRunsOfAGoodMachineReplaceTheFigures(t *testing.T) {
	l40s := func(gpus int, factor float64) *results.Run {
		run := job("NVIDIA L40S", 1, gpus)
		for size := int64(64 << 10); size <= 32*mib; size *= 2 {
			gbs := 20.0
			if size >= 8*mib {
				gbs *= factor
			}
			reaching(reaching(reaching(run, "auto", size, 24), "nccl", size, gbs), runs.Limit, size, 25)
		}
		return run
	}
	r, err := load(t, l40s(4, 1), l40s(4, 5), l40s(4, 0.95), l40s(2, 0.1))
	expect.NoError(t, err)
	says(t, r, l40s(4, 0.9), normal, "90% of the 20.00 that is normal for the good runs")
	says(t, r, l40s(4, 0.7), below, "our kernels reach 24.00 GB/s there")
	says(t, r, with(l40s(4, 0.7), func(r *results.Run) { r.Environment.Via = "pinned" }), below)
	says(t, r, l40s(8, 0.7), none+"a run in which the rank count is 8, and not the good runs' 4")
	says(t, r, reaching(job(h100, 1, 4), "nccl", gib, 1), none+"a run in which the GPU is")
	says(t, r, reaching(job("NVIDIA L40S", 1, 4), "nccl", gib, 1), none+"nccl float32 sum out 1 GiB, which the good runs lack")
	says(t, r, reaching(job("NVIDIA L40S", 1, 4), "nccl", 64<<10, 1), none+"sizes under 1 MiB")

	off, err := Load(None)
	expect.NoError(t, err)
	remarks, held := off.Remarks(runs.Single(eight(1)))
	expect.Equal(t, 0, len(remarks)+len(held))
}

func set(run *results.Run, name, value string) *results.Run {
	run.Environment.Variables = map[string]string{name: value}
	return run
}

func TestALimitCountsOnlyWhereTheGoodRunsDifferInIt(t *testing.T) {
	good, err := load(t, eight(480))
	expect.NoError(t, err)
	says(t, good, with(eight(200), func(r *results.Run) { r.Config.Unalign = 1 }), none+"a run with -u")
	says(t, good, set(eight(200), "NCCL_MAX_CTAS", "8"), below, "NCCL_MAX_CTAS=8 limits")
	limited, err := load(t, set(eight(200), "NCCL_MAX_CTAS", "8"))
	expect.NoError(t, err)
	says(t, limited, eight(240), none+"a run without the good runs' NCCL_MAX_CTAS=8")
	if text := says(t, limited, set(eight(100), "NCCL_MAX_CTAS", "8"), below); strings.Contains(text, "CTAS") {
		t.Errorf("a cause that the good runs have too: %s", text)
	}
}

func TestTwoOrThreeHostsAreBelowNormalOnlyBeyondDoubt(t *testing.T) {
	on := func(hosts, gpus int, gbs float64) *results.Run {
		return carded(reaching(job(h100, hosts, gpus), "nccl", 4*gib, gbs), 8, 200)
	}
	says(t, nil, on(2, 8, 300), normal)
	says(t, nil, on(3, 8, 96), none+"two or three hosts")
	says(t, nil, reaching(on(3, 8, 96), "nccl", 8*gib, 20), none+"two or three hosts")
	says(t, nil, with(on(3, 8, 96), func(r *results.Run) { r.Environment.Machines[1].Cards[0].Gbits = 100 }), below, "runs at 100")
	says(t, nil, on(2, 8, 3), below)
	says(t, nil, on(2, 1, 16), below)
}

func TestASplitIsHeldOnlyIfItsPartsAreAlike(t *testing.T) {
	cut := func(hosts, gpus int, gbs float64) *results.Run {
		run := reaching(job(h100, hosts, gpus), "nccl", gib, gbs)
		for i := range run.Environment.Ranks {
			run.Environment.Ranks[i].Part = new(i / 4)
		}
		return run
	}
	says(t, nil, cut(2, 8, 350), normal, "4 × ")
	says(t, nil, cut(2, 8, 90), below)
	says(t, nil, cut(2, 6, 90), none+"parts that are not alike") // the second is on both hosts
	says(t, nil, cut(1, 6, 290), none+"parts that are not alike")
}
