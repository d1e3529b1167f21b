package runs

import (
	"strings"

	"yali-bench/internal/collective"
)

// LimitNote explains a row's share of the limit where that would mislead, or returns "".
func (g *Group) LimitNote(r *Row) string {
	limit := g.Find(Limit)
	if limit == nil {
		return ""
	}
	switch share := limit.TimeUS / r.TimeUS; {
	case share > 1.005 && r.mayReduceInSwitch():
		return "Over 100%: on NVSwitch, NCCL can reduce inside the switch (NVLS). That sends fewer bytes than the limit does, and can pass it by half."
	case share > 1.005:
		return "Over 100%: the limit is the fastest copy that was measured, and this was faster still."
	case share < 0.5 && r.TimeUS < launchBoundUS && r.Algo != "mpi" && r.From.Config.Graph == 0 && strings.HasSuffix(limit.Chosen, "+graph"):
		return "Launch-bound: this time is mostly the cost of a launch, while the limit runs in a CUDA graph. Add -G 100 to time both in graphs."
	}
	return ""
}

// launchBoundUS is a few times the cost of launching a kernel.
const launchBoundUS = 15

// mayReduceInSwitch is true where NVLink SHARP would save bytes: with it each of n
// ranks sends 1 + 1/n times an all-reduce's size, and otherwise 2(n−1)/n times.
func (r *Row) mayReduceInSwitch() bool {
	return r.Algo == "nccl" && r.Collective == collective.AllReduce.Name && strings.Contains(r.From.Environment.Link, "NVLink") && r.From.ranks() > 3
}
