package normal

import (
	"cmp"
	"fmt"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
)

// loadGood reads runs, and refuses any that shows itself not to be good.
func loadGood(paths []string) ([]*runs.Run, error) {
	files, err := runs.Load(nil, paths...)
	if err != nil {
		return nil, err
	}
	good := runs.RunsOf(files)
	if good == nil {
		return nil, exit.WithFix(runs.NothingRead(files, paths), "A table of figures is a regular file whose heading starts with gpu, as normal.csv's does.")
	}
	for _, f := range files {
		if f.Runs == nil && f.NoResult == "" {
			return nil, exit.Usagef("%s", f.Fault())
		}
	}
	for _, run := range good {
		if faults := findings.Faults(run); faults != nil {
			return nil, exit.Usagef("%s is no good run: it %s", run.Name(), faults[0].What)
		}
	}
	return good, nil
}

// leastBytes is the least size of the user's runs and tables that tells of bandwidth.
const leastBytes = 1 << 20

// likeRuns returns the source that has, for each row, the median of the good runs that are like the run.
// Of a sweep that both have, only the large sizes count, or else the largest few.
func likeRuns(good []*runs.Run, run *runs.Run) source {
	like := lists.Where(good, func(g *runs.Run) bool { return unlike(g, run) == "" })
	if like == nil {
		return nothing(unlike(good[0], run))
	}
	theirs := lists.Index(runs.Rows(like...), func(r *runs.Row) runs.Key { return r.Key().Unlabelled() })
	largest := map[runs.Key]int64{}
	for _, row := range runs.Rows(run) {
		if key := row.Key().Unlabelled(); theirs[key] != nil {
			largest[key.Sweep()] = max(largest[key.Sweep()], row.Bytes)
		}
	}
	return func(row *runs.Row) (Figure, string) {
		key := row.Key().Unlabelled()
		if theirs[key] == nil {
			return Figure{}, runs.Describe(key) + ", which the good runs lack"
		} else if least := max(leastBytes, min(largeBytes, largest[key.Sweep()]/4)); row.Bytes < least {
			return Figure{}, "sizes under " + units.Exact(least)
		}
		despite := causes.Variables(causes.OfRow(theirs[key][0], false))
		if lacking := lists.Without(despite, causes.Variables(causes.OfRow(row, false))); lacking != nil {
			return Figure{}, "a run without the good runs' " + lacking[0]
		}
		gbs := stats.Middle(lists.Map(theirs[key], func(r *runs.Row) float64 { return stats.BusBW(r.Row) }))
		return Figure{GBs: gbs, Floor: leastShare * gbs, Of: "the good runs", despite: despite}, lists.If(gbs == 0, "good runs that do not say how many ranks ran")
	}
}

// unlike says what keeps a run from being held against a good one. A worse path does not: it may be the fault.
func unlike(good, run *runs.Run) string {
	both := []*runs.Run{good, run}
	for _, t := range runs.Traits(nil) {
		compared := t.Conflicts(both) && !slices.Contains([]string{"via", "groups"}, t.Name)
		if compared || t.Name == "cpu" && findings.OtherModel(good, run) {
			return fmt.Sprintf("a run in which %s is %s, and not the good runs' %s", t.Title, t.Value(run), t.Value(good))
		}
	}
	if ours, theirs := limitingSetting(run), limitingSetting(good); ours != theirs {
		return cmp.Or(lists.Prefixed("a run with ", ours), "a run without the good runs' "+theirs)
	}
	return ""
}

// sameSweep returns the test for rows of the same algorithm and collective.
func sameSweep(row *runs.Row) func(*runs.Row) bool {
	return func(other *runs.Row) bool { return other.Algo == row.Algo && other.Collective == row.Collective }
}
