package topology

import (
	"cmp"
	"slices"
)

// choose gives a GPU to each rank of one machine that sees any. No two share
// while that can be avoided. Where GPUs are left over, the ranks take the
// best-linked set that they can, and then the GPUs nearest to their CPUs.
func choose(ranks []survey) []GPU {
	nearest := match(ranks, func(GPU) bool { return true })
	all := visibleGPUs(ranks)
	if len(distinct(nearest)) < len(ranks) || len(all) > maxSearched {
		return nearest
	}
	costs, toBeat := newCostTable(all), newCostTable(nearest).score(upTo(len(nearest)))
	chosen, best := nearest, toBeat
	for set := range subsets(upTo(len(all)), len(ranks)) {
		score := costs.score(set)
		if score.compare(toBeat) >= 0 || score.compare(best) > 0 {
			continue
		}
		gpus := match(ranks, func(g GPU) bool {
			return g.Arch >= minArch && slices.ContainsFunc(set, func(i int) bool { return all[i].UUID == g.UUID })
		})
		if len(distinct(gpus)) == len(ranks) && cmp.Or(score.compare(best), totalDistance(gpus)-totalDistance(chosen)) < 0 {
			chosen, best = gpus, score
		}
	}
	return chosen
}

// match gives each rank one of its allowed GPUs, by nearness alone, or else a zero GPU.
func match(ranks []survey, allowed func(GPU) bool) []GPU {
	options := make([][]option[string], len(ranks))
	for rank, v := range ranks {
		for _, g := range v.GPUs {
			if allowed(g) && (v.Kept.UUID == "" || v.Kept.UUID == g.UUID) {
				options[rank] = append(options[rank], option[string]{g.UUID, g.Distance})
			}
		}
	}
	gpus := make([]GPU, len(ranks))
	for uuid, holders := range assign(options) {
		for _, rank := range holders {
			gpus[rank], _ = ranks[rank].find(uuid)
		}
	}
	return gpus
}

// chooseForHost is choose, for ranks of one machine that may be only some of the
// job's ranks there, as in a sub-communicator. Where the others have yet to choose
// from the same GPUs, it chooses for them too, and in a way that does not depend
// on who is present: without regard to CPUs. It returns the GPUs of the given
// ranks, and of all that it chose for.
func chooseForHost(ranks []survey) (theirs, all []GPU) {
	first := ranks[0]
	unlike := func(v survey) bool {
		return v.Node != first.Node || v.Kept.UUID != "" || !slices.EqualFunc(v.GPUs, first.GPUs, sameGPU)
	}
	// A lone rank with one GPU is most likely one of several that have one each.
	if len(ranks) >= first.LocalRanks || slices.ContainsFunc(ranks, unlike) || len(ranks) == 1 && len(first.GPUs) == 1 {
		all = choose(ranks)
		return all, all
	}
	anyone := survey{GPUs: slices.Clone(first.GPUs)}
	for i := range anyone.GPUs {
		anyone.GPUs[i].Distance = 0
	}
	all = choose(slices.Repeat([]survey{anyone}, first.LocalRanks))
	for _, v := range ranks {
		g, _ := v.find(all[v.LocalRank].UUID)
		theirs = append(theirs, g)
	}
	return theirs, all
}

func sameGPU(a, b GPU) bool { return a.UUID == b.UUID }

// distinct returns the first of each GPU, and no zero ones.
func distinct(gpus []GPU) (first []GPU) {
	for _, g := range gpus {
		if g.UUID != "" && !slices.ContainsFunc(first, func(other GPU) bool { return sameGPU(g, other) }) {
			first = append(first, g)
		}
	}
	return first
}

func visibleGPUs(ranks []survey) []GPU {
	var all []GPU
	for _, v := range ranks {
		all = append(all, v.GPUs...)
	}
	return distinct(all)
}

func totalDistance(gpus []GPU) (sum int) {
	for _, g := range gpus {
		sum += g.Distance
	}
	return sum
}
