package trace

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"yali-bench/internal/collective"
)

// A rank is one GPU's part in a job. Its times are in µs, by its own host's clock.
type rank struct {
	name, host, source string
	process            string // that recorded a trace, as far as that tells
	number             int    // negative if unknown
	world              int    // the job's ranks; 0 if unknown
	steps              int    // that the profiler marked
	streams            map[group]*stream

	timed bool
	began float64
	// Of the span from its first kernel to its last, NCCL's ran for communication, and others for
	// compute. Exposed is the communication beside which no other kernel ran.
	span, communication, compute, exposed float64
	// It is never further ahead of the others than its longest call lasts, in each of its recordings.
	lead float64
}

// A group is the ranks that make a call together. It is zero if the trace does not say.
type group struct {
	name, members numbers
}

// apart stands for the group of the calls in which ranks do not all meet.
var apart = group{members: "apart"}

// A kind is what a call is.
type kind struct {
	collective, datatype, op string
	bytes                    int64 // as a row's; 0 if unknown
	input                    bool  // they are only those of this rank's input
	ranks                    int   // 0 if unknown
	group                    group
}

// kinds keeps each once, for all the calls of a file.
type kinds map[kind]*kind

func (all kinds) of(k kind) *kind {
	if all[k] == nil {
		all[k] = new(k)
	}
	return all[k]
}

// meets reports whether all ranks of the group take part, and for about as long.
func (k *kind) meets() bool {
	return !slices.Contains([]string{send, receive, collective.SendRecv.Name, collective.Gather.Name, collective.Scatter.Name}, k.collective)
}

// exchanges reports whether the call is an all-to-all, whose size may be each rank's own.
func (k *kind) exchanges() bool {
	return k.collective == collective.AllToAll.Name || k.collective == collective.AllToAllV.Name
}

// An op is a call that was timed, or a count of like calls that were not. A job may have many millions.
type op struct {
	*kind
	time, exposed float32
	gap           float32 // from the end of the one before it in its stream, or the start of the trace, to its own
	count         uint32
}

// A stream is a rank's calls in one group, in order.
type stream struct {
	ops       []op
	ended     float64
	sequence  int64     // the first one's number in its group; 0 if unknown
	common    []op      // the part of ops that every traced rank of the group has, call for call
	transfers []float32 // the time of each of those without its wait, if that is known
}

// streamOf finds or adds the stream of a call.
func (r *rank) streamOf(k *kind) *stream {
	g := k.group
	if !k.meets() {
		g = apart
	}
	if r.streams[g] == nil {
		r.streams[g] = new(stream)
	}
	return r.streams[g]
}

func (r *rank) addUntimed(k *kind, count uint32) {
	s := r.streamOf(k)
	s.ops = append(s.ops, op{kind: k, count: count})
}

// groups returns those of its streams, in one order for all ranks.
func (r *rank) groups() []group {
	return slices.SortedFunc(maps.Keys(r.streams), func(a, b group) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.members, b.members)) })
}

// extend adds a later recording of the same rank.
func (r *rank) extend(later *rank) {
	r.steps, r.span, r.communication = r.steps+later.steps, r.span+later.span, r.communication+later.communication
	r.compute, r.exposed, r.lead = r.compute+later.compute, r.exposed+later.exposed, r.lead+later.lead
	for g, s := range later.streams {
		if own := r.streams[g]; own != nil {
			own.ops = append(own.ops, s.ops...)
		} else {
			r.streams[g] = s
		}
	}
}

type interval struct{ start, end float64 }

// A timeline is the kernels of one GPU.
type timeline struct {
	compute []interval
	kernels []kernel        // NCCL's
	firsts  map[group]int64 // the lowest number of each group's calls, if they have numbers
}

type kernel struct {
	interval
	correlation int64
	kind        *kind
}

// rank sums up a timeline that has kernels of NCCL's. Where those overlap, the exposed time goes to the first.
func (t *timeline) rank() *rank {
	slices.SortStableFunc(t.kernels, func(a, b kernel) int { return cmp.Compare(a.start, b.start) })
	r := &rank{streams: map[group]*stream{}, timed: true, began: t.kernels[0].start}
	busy, ended := union(t.compute), math.Inf(-1)
	for _, b := range busy {
		r.compute, r.began, ended = r.compute+b.end-b.start, min(r.began, b.start), b.end
	}
	lengths, reached := map[*stream]int{}, math.Inf(-1)
	for _, k := range t.kernels {
		lengths[r.streamOf(k.kind)]++
	}
	for g, s := range r.streams {
		s.ops, s.sequence = make([]op, 0, lengths[s]), t.firsts[g]
	}
	for _, k := range t.kernels {
		start := max(k.start, reached)
		reached = max(reached, k.end)
		for len(busy) > 0 && busy[0].end <= start {
			busy = busy[1:]
		}
		exposed := reached - start
		for i := 0; i < len(busy) && busy[i].start < reached; i++ {
			exposed -= min(busy[i].end, reached) - max(busy[i].start, start)
		}
		r.communication, r.exposed, r.lead = r.communication+reached-start, r.exposed+exposed, max(r.lead, k.end-k.start)
		s := r.streamOf(k.kind)
		s.ops, s.ended = append(s.ops, op{k.kind, float32(k.end - k.start), float32(exposed), float32(k.end - cmp.Or(s.ended, r.began)), 1}), k.end
	}
	r.span = max(ended, reached) - r.began
	return r
}

// union sorts and joins intervals, in place.
func union(all []interval) []interval {
	slices.SortFunc(all, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	joined := all[:0]
	for _, i := range all {
		if last := len(joined) - 1; last >= 0 && i.start <= joined[last].end {
			joined[last].end = max(joined[last].end, i.end)
		} else {
			joined = append(joined, i)
		}
	}
	return joined
}
