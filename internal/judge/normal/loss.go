package normal

import (
	"fmt"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
)

// A Loss says where the bandwidth goes, from the copy and our algorithms at the same size.
type Loss struct {
	Hardware bool   // the copy is slow too
	Software bool   // our kernels are fast
	Text     string // with its evidence; empty if the run has none
}

// locate takes a row that is below normal.
func locate(slow *runs.Row, figure source) Loss {
	// best returns the fastest row beside the slow one, and whether it is normal.
	best := func(wanted func(algo string) bool) (gbs float64, normal bool) {
		for _, row := range runs.Rows(slow.From) {
			if row.Sound() && wanted(row.Algo) && row.Key().Point == slow.Key().Point && stats.BusBW(row.Row) > gbs {
				if f, why := figure(row); why == "" {
					gbs, normal = *row.BusBW, *row.BusBW >= leastShare*f.GBs
				}
			}
		}
		return gbs, normal
	}
	copied, copyNormal := best(func(algo string) bool { return algo == runs.Limit })
	ours, oursNormal := best(runs.IsOurs)
	copy, env := "the copy between the GPUs", &slow.From.Environment
	if env.Sharing != "distinct" {
		copy = "a plain copy"
	}
	switch {
	case oursNormal && runs.IsNCCL(slow.Algo) && ours > *slow.BusBW/leastShare:
		version := lists.Prefixed(", ", env.NCCL)
		return Loss{Software: true, Text: fmt.Sprintf("our kernels reach %s GB/s there, so it is NCCL's settings or its version%s", units.Figure(ours), version)}
	case env.Via == "pinned": // the copy then says nothing of the path that NCCL may take
		return Loss{Text: "our kernels went through host memory, and not from GPU to GPU"}
	case copied > 0 && !copyNormal:
		return Loss{Hardware: true, Text: fmt.Sprintf("%s is slow too, at %s GB/s, so it is the hardware or its set-up", copy, units.Figure(copied))}
	case copied > *slow.BusBW/leastShare:
		return Loss{Text: fmt.Sprintf("%s reaches %s GB/s, so the links are not the cause", copy, units.Figure(copied))}
	}
	return Loss{}
}
