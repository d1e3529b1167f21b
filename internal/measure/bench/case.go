package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/measure/verify"
	"yali-bench/kernels"
	"yali-bench/results"
)

// A Case is one call to measure, from flags or from a job's trace. In a split job it is the first part's.
type Case struct {
	collective.Shape
	Type    kernels.Type
	Op      kernels.Op // Sum, where there is none
	Offsets Offsets
	Weight  results.Weight // in that job; zero from flags

	placement string // set while it is measured
}

// Offsets are the elements by which a call's input and output are off their alignment.
// In place the output's counts.
type Offsets struct{ In, Out int }

func (c Case) String() string {
	return fmt.Sprintf("%s of %v", units.Exact(c.Size()), c.Type) +
		lists.If(c.Reduces, " "+c.Op.String()) +
		lists.If(c.Collective != collective.AllReduce, ", "+c.Name) +
		lists.If(c.Rooted, fmt.Sprint(" with root ", c.Root))
}

func (c Case) element() int64 { return int64(c.Type.Size()) }

// count is that of nccl-tests, which has none for a matrix.
func (c Case) count() int64 {
	if c.Shape.Pattern.MatrixRanks() > 0 {
		return 0
	}
	return c.Part() / c.element()
}

// counts returns the elements that each rank sends to each, if they differ.
func (c Case) counts() (counts [][]int64) {
	for rank := 0; c.Uneven && rank < c.Ranks; rank++ {
		sent, _ := c.Parts(rank)
		counts = append(counts, lists.Map(sent, func(bytes int64) int64 { return bytes / c.element() }))
	}
	return counts
}

// among returns the case for a part of no more ranks than its own.
func (c Case) among(ranks int) Case {
	if ranks != c.Ranks {
		c.Ranks, c.Root = ranks, c.Root%ranks
		c.Shape = c.Fit(c.element())
	}
	return c
}

// asDoneBy returns the call that an algorithm makes for c. Only NCCL makes a hypercube's rounds.
func (c Case) asDoneBy(algo string) Case {
	if c.Collective == collective.Hypercube && algo != NCCL && algo != NCCLBest {
		c.Collective = collective.AllGather
	}
	return c
}

// checkHypercube refuses parts that make none, and says which algorithms do something else.
func (b *Bench) checkHypercube() error {
	if !slices.Contains(b.cfg.Collectives, collective.Hypercube) {
		return nil
	}
	for _, part := range b.parts {
		if !collective.Hypercube.Fits(len(part)) {
			return exit.Usagef("hypercube needs a number of ranks that is a power of two, and not %d", len(part))
		}
	}
	if slices.ContainsFunc(b.cfg.Algos, func(algo string) bool { return algo != NCCL && algo != NCCLBest }) {
		b.warnf("only NCCL makes the rounds of hypercube: the other algorithms gather the same data in their own ways")
	}
	return nil
}

// pattern describes the inputs of one call, and with them its expected output.
func (c Case) pattern(seed, call uint64, orderFree bool) verify.Pattern {
	return verify.Pattern{Type: c.Type, Op: c.Op, Seed: seed, Call: call, Ranks: c.Ranks, OrderFree: orderFree}
}

// listCases returns the sweep of a job whose parts have from fewest to most ranks, and
// notes on what it leaves out.
func (cfg Config) listCases(fewest, most int) (cases []Case, notes []string, _ error) {
	if cfg.Cases != nil {
		return slices.Clone(cfg.Cases), nil, nil
	}
	var unplaced, unparted []string
	for _, of := range cfg.Collectives {
		if len(cfg.placementsOf(of)) == 0 {
			unplaced = append(unplaced, of.Name)
			continue
		}
		if of.Rooted && cfg.Root >= fewest {
			among := cmp.Or(lists.If(cfg.Split.String() != "", "its smallest part"), "the job")
			return nil, nil, exit.Usagef("there is no root %d: the ranks of %s are 0 to %d", cfg.Root, among, fewest-1)
		}
		shape := collective.Shape{Collective: of, Ranks: most}
		if of.Uneven {
			shape.Pattern = cfg.Pattern
			if err := cmp.Or(cfg.Pattern.Suits(most), cfg.Pattern.Suits(fewest)); err != nil {
				return nil, nil, exit.Usagef("%w", err)
			}
		}
		for _, t := range cfg.Types {
			sizes, empty := shape.Sizes(cfg.Sizes, int64(t.Size()))
			cases = append(cases, cfg.casesOf(Case{Shape: shape, Type: t}, sizes)...)
			if note := fmt.Sprintf("sizes under %s hold no %v element and are left out", units.Exact(int64(t.Size())), t); empty && of.Parted {
				unparted = append(unparted, of.Name)
			} else if empty && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	if unparted = slices.Compact(unparted); len(unparted) > 0 {
		notes = append(notes, fmt.Sprintf("sizes under %s have no part for each rank, and are left out of %s",
			units.Exact(collective.PartAlign*int64(most)), strings.Join(unparted, ", ")))
	}
	if len(unplaced) > 0 {
		notes = append(notes, strings.Join(unplaced, " and ")+" cannot run in place: use --placement out")
	}
	switch {
	case len(cases) > 0:
		return cases, notes, nil
	case len(unplaced) == len(cfg.Collectives):
		return nil, nil, exit.Usagef("%s", notes[0])
	case len(unparted) > 0:
		return nil, nil, exit.Usagef("no size holds a part of %d bytes for each of %d ranks: raise -e", collective.PartAlign, most)
	}
	return nil, nil, exit.Usagef("no size holds a whole element: raise -e")
}

// casesOf returns c with each operator, root, pair of offsets and size.
func (cfg Config) casesOf(c Case, sizes []int64) (cases []Case) {
	ops, roots := cfg.Ops, []int{0}
	if !c.Reduces {
		ops = []kernels.Op{kernels.Sum}
	}
	if c.Rooted && cfg.Root == AllRoots {
		roots = lists.UpTo(c.Ranks)
	} else if c.Rooted {
		roots[0] = cfg.Root
	}
	for _, c.Op = range ops {
		for _, c.Root = range roots {
			for _, c.Offsets = range cfg.Offsets {
				for _, c.Bytes = range sizes {
					cases = append(cases, c)
				}
			}
		}
	}
	return cases
}

func (cfg Config) placementsOf(of *collective.Collective) []string {
	return slices.DeleteFunc(slices.Clone(cfg.Placements), func(placement string) bool {
		return placement == InPlace && !of.Overlaps && !cfg.UncheckedInPlace
	})
}
