package trace

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/results"
)

// Calls returns those of a job's average rank, and notes on what its files lack. In place
// of traces or logs, the paths may hold one report of them as JSON.
func Calls(paths ...string) (calls []results.Call, notes []string, _ error) {
	j, err := read(paths)
	if err != nil {
		return nil, nil, err
	}
	bad, saved := lists.Where(j.files, func(f *file) bool { return f.err != nil && !f.skipped() }), lists.Where(j.files, func(f *file) bool { return f.saved != nil })
	switch {
	case bad != nil:
		return nil, nil, exit.Usagef("%v", bad[0])
	case j.ranks != nil:
		totals := tally(j.ranks)
		calls, notes = lists.Map(totals, func(t *total) results.Call { return t.Call }), append(j.lacks(totals), j.notes...)
	case len(saved) > 1:
		return nil, nil, exit.Usagef("%s and %s are both reports of a trace: give one", saved[0].path, saved[1].path)
	case saved == nil:
		return nil, nil, j.nothingRead()
	default:
		calls = saved[0].saved
	}
	for i, c := range calls {
		// A timed send has a kernel of its own, where one in a log may be a piece of an all-to-all.
		if slices.Contains([]string{send, receive, collective.SendRecv.Name}, c.Collective) && c.TimeUS > 0 && c.Ranks >= 2 {
			if calls[i].Collective = collective.SendRecv.Name; c.Ranks > 2 {
				calls[i].Ranks, calls[i].Members = 2, nil
			}
		}
	}
	return calls, notes, nil
}

// A total is the calls of one kind and size, in groups of one shape. Its weight is that on the average rank.
type total struct {
	results.Call
	kind       *kind // of the first
	count      int   // on the rank that made the most
	inputBytes int64 // in place of Bytes, if the trace has only that
	exposedUS  float64

	bytes, matchedUS, waitUS float64 // sums
}

// tally returns the totals of some ranks, the heaviest first.
func tally(ranks []*rank) (all []*total) {
	totals, shapes := map[kind]*total{}, map[kind]numbers{}
	totalOf := func(k *kind, world int) *total {
		key, where := *k, kind{ranks: k.ranks, group: k.group}
		if _, known := shapes[where]; !known {
			shapes[where] = shapeOf(k.members(world))
		}
		if key.group = (group{members: shapes[where]}); k.varies() {
			key.bytes = int64(bits.Len64(uint64(k.bytes)))
		}
		if totals[key] == nil {
			totals[key] = &total{Call: results.Call{Collective: k.collective, Datatype: k.datatype, Op: k.op, Bytes: k.bytes, Ranks: k.ranks, Members: k.members(world)}, kind: k}
			all = append(all, totals[key])
		}
		return totals[key]
	}
	for _, r := range ranks {
		own, counts := map[*kind]*total{}, map[*total]int{}
		for _, g := range r.groups() {
			s := r.streams[g]
			for _, o := range s.ops {
				if own[o.kind] == nil {
					own[o.kind] = totalOf(o.kind, r.world)
				}
				t := own[o.kind]
				t.Calls, t.TimeUS, t.exposedUS = t.Calls+float64(o.count), t.TimeUS+float64(o.time), t.exposedUS+float64(o.exposed)
				counts[t] += int(o.count)
				t.count, t.bytes = max(t.count, counts[t]), t.bytes+float64(o.bytes)*float64(o.count)
			}
			for i, transfer := range s.transfers {
				o, t := s.common[i], own[s.common[i].kind]
				t.matchedUS, t.waitUS = t.matchedUS+float64(o.time), t.waitUS+float64(o.time-transfer)
			}
		}
	}
	for _, t := range all {
		t.average(float64(len(ranks)))
	}
	slices.SortStableFunc(all, func(a, b *total) int { return cmp.Or(cmp.Compare(b.TimeUS, a.TimeUS), cmp.Compare(b.bytes, a.bytes)) })
	return all
}

// average turns the sums over so many ranks into the total. The calls that some rank lacks wait as the others do.
func (t *total) average(ranks float64) {
	if t.kind.varies() {
		t.Bytes = int64(t.bytes/t.Calls + 0.5)
	}
	if t.kind.input {
		t.Bytes, t.inputBytes = 0, t.Bytes
	}
	t.Calls, t.TimeUS, t.exposedUS = t.Calls/ranks, t.TimeUS/ranks, t.exposedUS/ranks
	if t.matchedUS > 0 {
		t.WaitUS = new(t.TimeUS * t.waitUS / t.matchedUS)
	}
}

// varies reports whether the size is each rank's own. Such calls are added up by powers of two, at their mean size.
func (k *kind) varies() bool { return k.input || k.collective == collective.AllToAllV.Name }

// members returns the ranks of the call's group in a job of so many, or nil if they are unknown.
func (k *kind) members(world int) []int {
	if k.ranks == world && world > 0 {
		return lists.UpTo(world)
	}
	return k.group.members.members(k.ranks)
}

// shapeOf is the same for groups whose ranks lie equally far apart.
func shapeOf(members []int) numbers {
	return numbers(fmt.Sprint(lists.Map(members, func(rank int) int { return rank - members[0] })))
}

// lacks says what the files do not tell, and how to record it.
func (j *job) lacks(totals []*total) (notes []string) {
	switch {
	case j.ranks[0].timed:
	case slices.ContainsFunc(j.files, func(f *file) bool { return f.ranks != nil }):
		notes = append(notes, "the traces have no kernels of NCCL's, so no times: add ProfilerActivity.CUDA to the profiler's activities")
	default:
		notes = append(notes, "a log has no times, and has a call in a CUDA graph once, however often it is replayed: PyTorch's profiler records both")
		if slices.ContainsFunc(totals, func(t *total) bool { return t.Collective == send }) {
			notes = append(notes, "a log does not say which sends and receives make one all-to-all")
		}
		if slices.ContainsFunc(j.ranks, func(r *rank) bool { return r.number < 0 }) {
			notes = append(notes, "each process counts as a rank: the log lacks the lines of INIT, or is of several runs, or no group has all ranks")
		}
		return notes
	}
	calls := func(all []*total) float64 { return lists.Sum(all, func(t *total) float64 { return t.Calls }) }
	if sizeless := lists.Where(totals, func(t *total) bool { return t.Bytes == 0 || t.Ranks == 0 }); sizeless != nil {
		notes = append(notes, fmt.Sprintf("%.3g%% of the calls have no size or no group. PyTorch records those from 2.2 on, with the activities CPU and CUDA, but not in a CUDA graph. "+
			"NCCL's log has them, and can be given alone: NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL", 100*calls(sizeless)/calls(totals)))
	}
	return notes
}
