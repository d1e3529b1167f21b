package plan

import (
	"cmp"
	"slices"

	"yali-bench/internal/collective"
)

// A Task is a range that a Direct call makes: Bytes from offset From of the inputs of
// Sources, reduced if they are several, for offset At of the outputs of Destinations.
type Task struct {
	Sources, Destinations Ranks
	From, At, Bytes       int64
}

// Work returns rank's tasks in a Direct call. They may be none, or empty. If they are
// several, each has one source and one destination, and they are equally long unless
// the collective is uneven. The longest come first, and of those each rank starts at a different one.
func (p Plan) Work(rank int) (tasks []Task) {
	shape := p.Shape()
	switch {
	case p.Steps == 2 && shape.OneResult:
		return []Task{p.share(rank)}
	case p.Steps == 2:
		for receiver := range p.Ranks {
			for _, r := range shape.Ranges(receiver) {
				if r.First == rank {
					tasks = addTask(tasks, r, receiver)
				}
			}
		}
	default:
		for _, r := range shape.Ranges(rank) {
			tasks = addTask(tasks, r, rank)
		}
	}
	if len(tasks) > 1 {
		next := (rank + 1) % len(tasks)
		tasks = slices.Concat(tasks[next:], tasks[:next])
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return tasks
}

// addTask reads a range only once for all the receivers that have it in one place.
func addTask(tasks []Task, r collective.Range, receiver int) []Task {
	sources := ranksFrom(r.First, r.Ranks)
	if i := slices.IndexFunc(tasks, func(t Task) bool { return t.Sources == sources && t.From == r.From && t.At == r.At }); i >= 0 {
		tasks[i].Destinations |= 1 << receiver
		return tasks
	}
	return append(tasks, Task{sources, 1 << receiver, r.From, r.At, r.Bytes})
}

// share returns rank's share of the one result.
func (p Plan) share(rank int) Task {
	routes := p.Routes(rank)
	t := Task{Sources: routes[0].From, Destinations: routes[1].To}
	switch p.Part {
	case Scatter:
		t.Destinations = 1 << rank
	case Gather:
		t.Sources = 1 << rank
	}
	if p.IdleRoot && rank == p.Root {
		return t
	} else if p.IdleRoot && rank > p.Root {
		rank--
	}
	lo, hi := Share(p.Bytes, rank, p.workers())
	t.From, t.At, t.Bytes = lo, lo, hi-lo
	return t
}

// workers returns the ranks that have a share.
func (p Plan) workers() int {
	if p.IdleRoot {
		return p.Ranks - 1
	}
	return p.Ranks
}
