package bench

import (
	"fmt"
	"slices"

	"yali-bench/internal/collective"
	"yali-bench/internal/units"
	"yali-bench/internal/verify"
	"yali-bench/kernels"
)

// A Case is one call to measure.
type Case struct {
	collective.Shape
	Type kernels.Type
	Op   kernels.Op
}

func (c Case) String() string { return fmt.Sprintf("%s of %v %v", units.Exact(c.Bytes), c.Type, c.Op) }

func (c Case) count() int64 { return c.Part() / int64(c.Type.Size()) }

// listCases rounds sizes down to those that the collective has, and leaves out those
// that are then empty or repeat. It returns a note for each type that has empty ones.
func listCases(of *collective.Collective, ranks int, cfg Config) (cases []Case, notes []string) {
	for _, t := range cfg.Types {
		element := int64(t.Size())
		var whole []int64
		for _, bytes := range cfg.Sizes {
			whole = append(whole, of.Round(bytes, element, ranks))
		}
		if whole = slices.Compact(whole); len(whole) > 0 && whole[0] == 0 {
			whole = whole[1:]
			notes = append(notes, fmt.Sprintf("sizes under %s hold no %v element and are left out", units.Exact(element), t))
		}
		for _, op := range cfg.Ops {
			for _, bytes := range whole {
				cases = append(cases, Case{collective.Shape{Collective: of, Bytes: bytes, Ranks: ranks}, t, op})
			}
		}
	}
	return cases, notes
}

// pattern describes the inputs of one call, and with them its expected output.
func (c Case) pattern(seed, call uint64, ranks int, orderFree bool) verify.Pattern {
	return verify.Pattern{Type: c.Type, Op: c.Op, Seed: seed, Call: call, Ranks: ranks, OrderFree: orderFree}
}
