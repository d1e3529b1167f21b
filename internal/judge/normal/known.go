package normal

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/results"
)

// known returns the source for a run that the published figures are held against.
func (t table) known(run *runs.Run) source {
	env, gpu := &run.Environment, runs.GPUs(run.Run)
	why := cmp.Or(
		lists.If(env.Device == "host", "the host device"),
		lists.If(gpu == "", "a file that does not name its GPUs"),
		lists.If(env.Sharing == "mps" || env.Sharing == "time-sliced" || findings.Devices(run) < len(env.Ranks), "ranks that share a GPU"),
		lists.If(!t.has(gpu), gpu),
		lists.If(!slices.ContainsFunc(run.Results, func(r results.Row) bool { return runs.IsNCCL(r.Algo) }), "a run without NCCL"),
		lists.Prefixed("a run with ", limitingSetting(run)))
	if why != "" {
		return nothing(why)
	}
	parts := lists.GroupBy(env.Ranks, func(r results.Rank) int { return *cmp.Or(r.Part, new(0)) })
	// A row has the sizes of the first part, and the time of the slowest.
	if len(lists.GroupBy(parts, func(part []results.Rank) [2]int {
		return [2]int{len(part), max(1, len(lists.DistinctOf(part, hostOf)))}
	})) > 1 {
		return nothing("parts that are not alike")
	}
	figure := t.onOneHost(run, gpu, len(parts[0]))
	if causes.Crosses(env) {
		figure = t.betweenHosts(run, gpu, parts[0])
	}
	return func(row *runs.Row) (Figure, string) {
		// Other operators, and types of 8 bits that float, keep NCCL's kernels busier than the links.
		if row.Op != "none" && (row.Op != "sum" || strings.Contains(row.Datatype, "e4m3") || strings.Contains(row.Datatype, "e5m2")) {
			return Figure{}, fmt.Sprintf("the %s of %s", row.Op, row.Datatype)
		}
		return figure(row)
	}
}

func hostOf(r results.Rank) string { return r.Host }

// limitingSetting names one by which the user asked for something other than NCCL's full speed.
// A variable of NCCL's is none, but a cause: those get left behind in profiles and images.
func limitingSetting(run *runs.Run) string {
	c := &run.Config
	return cmp.Or(
		lists.If(c.MaxBlocks > 0, "--max-blocks"), lists.If(c.Beside != "", "--beside"), lists.If(c.Unalign > 0, "-u"),
		lists.If(c.Blocking, "-z"), lists.If(c.AggIters > 1, "-m"), lists.If(c.CTAPolicy > 0, "-x"),
		lists.If(c.Timing == "latency", "--timing latency"),
		lists.If(causes.TestsCards(run.Run), "NCCL_P2P_DISABLE and NCCL_SHM_DISABLE, which tests the cards"))
}

// ringShare is the floor, as a share of the figure without NVLS, where NVLS may have been used.
// A ring runs at its links' rate on any healthy machine, and NVLS at 70% is still 91% of that.
const ringShare = 0.93

func (t table) onOneHost(run *runs.Run, gpu string, count int) source {
	of := fmt.Sprintf("%d × %s", count, gpu)
	gpus := lists.FlatMap(run.Environment.Machines, func(m results.Machine) []results.GPU { return m.GPUs })
	linked := lists.Where(gpus, func(g results.GPU) bool { return g.NVLinks != nil })
	switched := slices.ContainsFunc(linked, func(g results.GPU) bool { return g.NVLinks.Switched })
	direct := !switched && slices.ContainsFunc(linked, func(g results.GPU) bool { return g.NVLinks.Up > 0 })
	untold := linked == nil && (run.Environment.Link == "" || thirdOfLinks.MatchString(run.Environment.Link))
	return func(row *runs.Row) (Figure, string) {
		l := line{model(gpu), count, row.Collective, false}
		f := Figure{GBs: t[l].at(row.Bytes), Of: of, wired: published()[l] != nil}
		switch f.Floor = leastShare * f.GBs; {
		case t[l] == nil:
			return f, "this collective on " + of
		case f.GBs == 0:
			return f, "sizes under " + units.Exact(t[l][0].bytes)
		case direct && slices.Equal(t[l], published()[l]):
			return f, of + " without NVSwitch"
		case f.wired && untold && (count == 2 || count == 4 && row.Collective == collective.SendRecv.Name) && isThird(peak(row, t[l])):
			return f, "pairs of GPUs at a third of their speed, as on a healthy board of four without NVSwitch"
		}
		if l.nvls = true; t[l].at(row.Bytes) > f.GBs && !strings.HasSuffix(row.Datatype, "int8") && !causes.BarsNVLS(run.Run) {
			f.NVLS = t[l].at(row.Bytes)
			f.Floor = max(f.Floor, min(leastShare*f.NVLS, ringShare*f.GBs))
		}
		return f, ""
	}
}

// thirdOfLinks matches the link between two A100 or two H100 on such a board.
var thirdOfLinks = regexp.MustCompile(`^NVLink x?[46]\b`)

// isThird reports whether a share of the normal speed is what a third of the links give. With so few, NCCL wastes less of them.
func isThird(share float64) bool { return 0.3 <= share && share <= 0.45 }

// peak returns the greatest share of a curve that a row's sweep reaches.
func peak(row *runs.Row, c curve) (share float64) {
	for _, other := range row.From.Results {
		if other.Algo == row.Algo && other.Collective == row.Collective && c.at(other.Bytes) > 0 {
			share = max(share, stats.BusBW(&other)/c.at(other.Bytes))
		}
	}
	return share
}
