// Package trace reads what a job recorded of its collectives: traces of PyTorch's profiler, or
// NCCL's log of calls. It says how much of the time they leave exposed, which calls take it, and
// which rank the others wait for.
//
// Hosts' clocks differ, so only lengths of time are ever compared between ranks.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
)

// A job is what some files say of one. Either all its ranks are timed, or none.
type job struct {
	files    []*file
	ranks    []*rank
	world    int // 0 if unknown
	meetings []*meeting
	notes    []string
}

// read fails only if a path is missing, or the files are of several jobs or runs.
func read(paths []string) (*job, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(25)) // nearly all that is in memory stays
	files, err := readFiles(paths)
	if err != nil {
		return nil, err
	}
	j := &job{files: files}
	traced, logged := lists.FlatMap(files, func(f *file) []*rank { return f.ranks }), loggedRanks(files)
	timed := lists.Where(traced, func(r *rank) bool { return r.timed })
	best := lists.Or(timed, lists.Or(traced, logged...)...)
	sizes := lists.Firsts(lists.Where(best, func(r *rank) bool { return r.world > 0 }), func(r *rank) int { return r.world })
	if len(sizes) > 1 {
		return nil, exit.Usagef("%s is of a job of %s, and %s of one of %d: give the traces of one job",
			sizes[0].source, units.Count(sizes[0].world, "rank"), sizes[1].source, sizes[1].world)
	} else if sizes != nil {
		j.world = sizes[0].world
	}
	if j.ranks, err = j.join(best); err != nil {
		return nil, err
	}
	if timed != nil {
		j.borrowSizes(logged)
		j.match()
	}
	if best != nil {
		j.settleFiles(best)
	}
	return j, nil
}

// settleFiles gives an error to each file that none of the recordings in use is from.
func (j *job) settleFiles(inUse []*rank) {
	used := lists.Set(lists.Map(inUse, func(r *rank) string { return r.source }))
	for _, f := range j.files {
		switch broken := lists.Sum(f.logged, func(p *process) int { return p.broken }); {
		case f.err != nil:
		case f.saved != nil:
			f.err = noTrace("it is a report")
		case !used[f.path] && f.ranks != nil:
			f.err = errors.New("it has no kernel of NCCL's, where the other traces do: record every rank with the activities CPU and CUDA")
		case !used[f.path]:
			f.err = noTrace("it is a log, so beside traces it can only give sizes that they lack")
		case broken > 0:
			j.note("%s has %s of calls that are cut, garbled or merged, and not counted: NCCL_DEBUG_FILE=nccl.%%h.%%p.log keeps other output apart",
				f.path, units.Count(broken, "line"))
		}
	}
}

func (j *job) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.notes, text) {
		j.notes = append(j.notes, text)
	}
}

// join makes one rank of the recordings of each, such as the cycles of a profiler's schedule.
// They must be one process's: added to another run, a rank that is late in one could pass.
func (j *job) join(parts []*rank) (ranks []*rank, _ error) {
	for _, r := range parts {
		if r.number >= 0 {
			r.name = fmt.Sprint("rank ", r.number)
		}
	}
	var repeated []string
	for _, own := range lists.GroupBy(parts, func(r *rank) string { return r.name }) {
		if runs := lists.Firsts(own, func(r *rank) string { return r.process }); len(runs) > 1 {
			return nil, exit.Usagef("%s and %s are of two runs of %s: give the traces of one run", runs[0].source, runs[1].source, own[0].name)
		}
		slices.SortStableFunc(own, func(a, b *rank) int { return cmp.Compare(a.began, b.began) })
		distinct := lists.Firsts(own, func(r *rank) [3]float64 { return [3]float64{r.began, r.span, float64(r.calls())} })
		for _, again := range lists.Without(own, distinct) {
			j.note("%s repeats what another file has of %s, which is counted once", again.source, again.name)
		}
		for _, later := range distinct[1:] {
			own[0].extend(later)
			repeated = append(repeated, later.name)
		}
		ranks = append(ranks, own[0])
	}
	if repeated != nil {
		j.note("several files are of %s, and are added up as parts of one run", findings.Few(lists.Distinct(repeated)))
	}
	slices.SortStableFunc(ranks, func(a, b *rank) int { return cmp.Compare(a.number, b.number) })
	return ranks, nil
}

func (r *rank) calls() (n int) {
	for _, s := range r.streams {
		n += lists.Sum(s.ops, func(o op) int { return int(o.count) })
	}
	return n
}

// borrowSizes gives calls that have no size, as in a CUDA graph, the log's, where it has only one for their collective and type.
func (j *job) borrowSizes(logged []*rank) {
	offers, borrowed := lists.Where(tally(logged), func(t *total) bool { return t.Bytes > 0 }), map[*kind]*kind{}
	for _, r := range j.ranks {
		for _, s := range r.streams {
			for i, o := range s.ops {
				if o.ranks > 0 || o.input {
					continue
				} else if _, tried := borrowed[o.kind]; !tried {
					if borrowed[o.kind] = onlyLike(o.kind, offers); borrowed[o.kind] != nil {
						j.note("the trace has no size for %s, so the log's only one is taken: that holds if both are of one job", o.collective)
					}
				}
				s.ops[i].kind = cmp.Or(borrowed[o.kind], o.kind)
			}
		}
	}
}

func onlyLike(k *kind, offers []*total) *kind {
	like := lists.Where(offers, func(t *total) bool {
		return t.Collective == k.collective && cmp.Or(k.datatype, t.Datatype) == t.Datatype
	})
	if len(like) != 1 {
		return nil
	}
	return like[0].kind
}

// nothingRead is the error of a job with no ranks.
func (j *job) nothingRead() error {
	why := lists.Map(j.files, func(f *file) *file { return &file{path: f.path, err: cmp.Or[error](f.err, noTrace("it is a report"))} })
	why = lists.Or(lists.Where(why, func(f *file) bool { return !f.skipped() }), why...)
	const most = 3
	shown := strings.Join(lists.Map(why[:min(len(why), most)], (*file).String), "; ")
	return exit.Usagef("no calls could be read: %s%s", cmp.Or(shown, "there is no file"), lists.If(len(why) > most, fmt.Sprintf("; and %d more", len(why)-most)))
}
