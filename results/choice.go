package results

import (
	"errors"
	"fmt"
	"slices"

	"yali-bench/internal/collective"
)

// A choice is the collectives that a caller wants of a file.
type choice struct {
	wanted []*collective.Collective // nil is all
	named  bool                     // by the user, so that it holds for our own files too
	// allParts has a split job's log give all its ranks, and not only its first part's.
	allParts bool
}

// allReduceLogs is the choice of ReadFile.
var allReduceLogs = choice{wanted: []*collective.Collective{collective.AllReduce}}

func (c choice) wants(one *collective.Collective) bool {
	return c.wanted == nil || slices.Contains(c.wanted, one)
}

// narrow returns those of the candidates that the user named, or all if that is none.
func (c choice) narrow(candidates []*collective.Collective) []*collective.Collective {
	if !c.named || !slices.ContainsFunc(candidates, c.wants) {
		return candidates
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(one *collective.Collective) bool { return !c.wants(one) })
}

// keep drops from one of our own runs what the user did not name, and reports
// whether the run is still wanted.
func (c choice) keep(run *Run) bool {
	if !c.named || len(run.Results) == 0 {
		return true
	}
	unwanted := func(name string) bool { return !c.wants(collective.Find(name)) }
	run.Config.Collectives = slices.DeleteFunc(run.Config.Collectives, unwanted)
	run.Results = slices.DeleteFunc(run.Results, func(r Row) bool { return unwanted(r.Collective) })
	return len(run.Results) > 0
}

// An unread is why a log's table of one of some collectives was skipped. Such a
// table must not spoil the all-reduce beside it, so it is an error only for a
// user who named it.
type unread struct {
	error
	could []*collective.Collective
}

func (u unread) Unwrap() error { return u.error }

// An undecided is why a sound table was skipped: several collectives print alike.
type undecided struct{ error }

// Undecided lets a caller tell this from a fault of the file.
func (undecided) Undecided() {}

// add takes the outcome of reading one run of a log, and returns its error.
func (h *fileRuns) add(start line, run *Run, skipped, err error) error {
	if run != nil && len(run.Results) > 0 && !h.wants(collective.Find(run.Results[0].Collective)) {
		lines := slices.CompactFunc(slices.Clone(run.Results), func(a, b Row) bool { return a.Bytes == b.Bytes && a.Placement != b.Placement })
		run, skipped = nil, errorAt(start.number, anotherCollective, len(lines), run.Results[0].Collective)
		if h.passedOver = true; h.named { // the user knows
			skipped = nil
		}
	}
	if u, ok := errors.AsType[unread](skipped); ok && h.named && slices.ContainsFunc(u.could, h.wants) {
		return u.error
	} else if ok {
		h.passedOver = true
	}
	if run != nil {
		h.runs, h.starts[run] = append(h.runs, run), start
	}
	if skipped != nil {
		h.skipped = append(h.skipped, skipped)
	}
	return err
}

const anotherCollective = "skipped %d rows of another collective: %.80s"

// damaged skips a table of a collective other than all-reduce, for a cause that has its line.
func damaged(cause error, could ...*collective.Collective) error {
	return unread{fmt.Errorf("%w, so its table is not read", cause), could}
}
