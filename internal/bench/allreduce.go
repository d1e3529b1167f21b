package bench

import (
	"fmt"
	"math"
	"slices"

	"yali-bench/internal/collective"
	"yali-bench/internal/stats"
	"yali-bench/internal/units"
	"yali-bench/internal/verify"
	"yali-bench/kernels"
	"yali-bench/results"
)

// This file holds what is particular to all-reduce: its sizes, its expected
// values and the bytes that it has to move.

// A Case is one all-reduce to measure. Bytes is a whole number of elements.
type Case struct {
	Type  kernels.Type
	Op    kernels.Op
	Bytes int64
}

func (c Case) String() string { return fmt.Sprintf("%s of %v %v", units.Exact(c.Bytes), c.Type, c.Op) }

func (c Case) count() int64 { return c.Bytes / int64(c.Type.Size()) }

// listCases rounds sizes down to whole elements, and leaves out those that are
// then empty or repeat. It returns a note for each type that has empty ones.
func listCases(types []kernels.Type, ops []kernels.Op, sizes []int64) (cases []Case, notes []string) {
	for _, t := range types {
		element := int64(t.Size())
		var whole []int64
		for _, bytes := range sizes {
			whole = append(whole, bytes/element*element)
		}
		if whole = slices.Compact(whole); len(whole) > 0 && whole[0] == 0 {
			whole = whole[1:]
			notes = append(notes, fmt.Sprintf("sizes under %s hold no %v element and are left out", units.Exact(element), t))
		}
		for _, op := range ops {
			for _, bytes := range whole {
				cases = append(cases, Case{t, op, bytes})
			}
		}
	}
	return cases, notes
}

// pattern describes the inputs of one call, and with them its expected output.
func (c Case) pattern(seed, call uint64, ranks int, orderFree bool) verify.Pattern {
	return verify.Pattern{Type: c.Type, Op: c.Op, Seed: seed, Call: call, Ranks: ranks, OrderFree: orderFree}
}

// sentBytes returns what each rank must send in an all-reduce of bytes.
func sentBytes(bytes int64, ranks int) int64 {
	return int64(math.Ceil(float64(bytes) * collective.AllReduce.BusFactor(ranks)))
}

// row returns the row of an algorithm, with its figures drawn from samples.
func (c Case) row(algo, placement string, samplesUS []float64, ranks int) results.Row {
	row := results.Row{
		Collective: "all_reduce", Algo: algo, Datatype: c.Type.String(), Op: c.Op.String(),
		Placement: placement, Bytes: c.Bytes, Count: c.count(), SamplesUS: samplesUS,
	}
	stats.Summarize(&row, ranks)
	return row
}
