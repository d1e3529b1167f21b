package results

import (
	"cmp"

	"yali-bench/internal/split"
)

// Parts returns the ranks of each part of a split job, as indexes of Ranks and in the
// order of the lowest. It is nil for a job that is whole.
func (e *Environment) Parts() [][]int {
	if len(e.Ranks) == 0 || e.Ranks[0].Part == nil {
		return nil
	}
	if parts := split.Group(len(e.Ranks), func(i int) int { return *cmp.Or(e.Ranks[i].Part, e.Ranks[0].Part) }); len(parts) > 1 {
		return parts
	}
	return nil
}

// CallRanks returns the number of ranks that sizes and bus bandwidths are for: those
// of the first part, or of the whole job. It is 0 if that is unknown.
func (e *Environment) CallRanks() int {
	if parts := e.Parts(); parts != nil {
		return len(parts[0])
	}
	return len(e.Ranks)
}

// setParts numbers the ranks' parts, if there are several.
func (e *Environment) setParts(parts [][]int) {
	for number := 0; len(parts) > 1 && number < len(parts); number++ {
		for _, rank := range parts[number] {
			e.Ranks[rank].Part = new(number)
		}
	}
}
