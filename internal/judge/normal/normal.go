// Package normal holds NCCL's large sizes against what such hardware is known to reach,
// and says where a loss is. Where it knows no figure it says why, and never guesses one.
//
// A row's figure comes from a table for one host (known.go), from the cards' rates between
// hosts (cards.go), or from the user's runs of a good machine (good.go).
package normal

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/causes"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
)

// A Reference is what runs are held against. Nil is the published figures.
type Reference struct {
	off   bool
	table table
	good  []*runs.Run // if there are any, they replace the table
}

// None, in place of a path, turns the verdict off.
const None = "none"

// Load reads tables of figures, which add to the published ones, or runs of a good
// machine, which replace them. Its errors are usage errors.
func Load(paths ...string) (*Reference, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	r := &Reference{off: slices.Contains(paths, None), table: maps.Clone(published())}
	if r.off && len(paths) > 1 {
		return nil, exit.Usagef("%s goes with no file", None)
	} else if r.off {
		return r, nil
	}
	var others []string
	for _, path := range paths {
		own, err := tableAt(path)
		if maps.Copy(r.table, own); errors.Is(err, errNoTable) {
			others = append(others, path)
		} else if err != nil {
			return nil, exit.Usagef("%s: %w", path, err)
		}
	}
	if others == nil {
		return r, nil
	} else if len(others) < len(paths) {
		return nil, exit.Usagef("give tables of figures or runs, but not both")
	}
	var err error
	r.good, err = loadGood(others)
	return r, err
}

// tableAt leaves folders, pipes and bad paths to the reader of runs.
func tableAt(path string) (table, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errNoTable
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const mostBytes = 1 << 20 // far more than any table has, and little of a long log
	data, err := io.ReadAll(io.LimitReader(file, mostBytes))
	if err != nil {
		return nil, err
	}
	return readTable(data)
}

// Given reports whether the user gave files.
func (r *Reference) Given() bool { return r != nil && !r.off }

// A Verdict is on one collective.
type Verdict struct {
	Collective string
	// NoReference says why no row could be held against anything. The rest is then zero.
	NoReference string

	Rows  []*runs.Row // those that were held, the furthest under their floor first
	Below bool        // half of them or more are under it
	// Typical is the median among them, of which the verdict speaks.
	Typical *runs.Row
	Figure  Figure // that of Typical

	// These are known only if it is Below.
	Loss   Loss
	Causes []causes.Cause
}

// A Figure is what one row should reach, in GB/s of bus bandwidth.
type Figure struct {
	GBs   float64
	NVLS  float64 // with in-switch reduction, where that gives more and may have been used
	Floor float64 // a row under it is below normal
	Of    string  // what it is normal for, such as "8 × NVIDIA H200"
	wired bool    // such hardware has all its NVLinks connected
	// despite has the slowing variables with which it was reached, and which therefore explain no loss.
	despite []string
}

// leastShare of a figure is still normal. Healthy machines with other releases of NCCL differ by less.
const leastShare = 0.85

// A source gives a row's figure, or says why it has none. Rows of any algorithm have one.
type source func(*runs.Row) (_ Figure, whyNot string)

func nothing(why string) source { return func(*runs.Row) (Figure, string) { return Figure{}, why } }

// Hold takes the rows of one machine or job, of which none repeats, and returns a
// verdict for each collective. It returns none if the reference is None.
func (r *Reference) Hold(rows []*runs.Row) (verdicts []Verdict) {
	if r == nil {
		r = &Reference{table: published()}
	} else if r.off {
		return nil
	}
	sources := map[*runs.Run]source{}
	figure := func(row *runs.Row) (Figure, string) {
		if sources[row.From] == nil && r.good != nil {
			sources[row.From] = likeRuns(r.good, row.From)
		} else if sources[row.From] == nil {
			sources[row.From] = r.table.known(row.From)
		}
		return sources[row.From](row)
	}
	for _, same := range runs.ByCollective(lists.Where(rows, func(row *runs.Row) bool { return findings.Measures(row) && row.Sound() })) {
		verdicts = append(verdicts, hold(r.subjects(same), figure))
	}
	return verdicts
}

// subjects returns the rows that speak for a collective: NCCL's, or only where there are
// none, another algorithm's. It prefers those that the user's runs have too.
func (r *Reference) subjects(rows []*runs.Row) []*runs.Row {
	rank := func(own []*runs.Row) int {
		shared := slices.ContainsFunc(r.good, func(good *runs.Run) bool { return slices.ContainsFunc(runs.Rows(good), sameSweep(own[0])) })
		return slices.Index([]string{"auto", "nccl-best", "nccl"}, own[0].Algo) + map[bool]int{true: 10}[shared]
	}
	byAlgo := lists.GroupBy(rows, func(row *runs.Row) string { return row.Algo })
	return slices.MaxFunc(byAlgo, func(a, b []*runs.Row) int { return rank(a) - rank(b) })
}

func hold(rows []*runs.Row, figure source) Verdict {
	v, figures := Verdict{Collective: rows[0].Collective}, map[*runs.Row]Figure{}
	// The largest row says best why none has a figure.
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b *runs.Row) int { return cmp.Compare(b.Bytes, a.Bytes) }) {
		f, why := figure(row)
		if why == "" && stats.BusBW(row.Row) == 0 {
			why = "a file that does not say how many ranks ran"
		}
		if v.NoReference = cmp.Or(v.NoReference, why); why == "" {
			v.Rows, figures[row] = append(v.Rows, row), f
		}
	}
	if v.Rows == nil {
		return v
	}
	margin := func(row *runs.Row) float64 { return *row.BusBW / figures[row].Floor }
	slices.SortStableFunc(v.Rows, func(a, b *runs.Row) int { return cmp.Compare(margin(a), margin(b)) })
	// Of two rows the better counts, since one slow time may be an accident.
	v.NoReference, v.Typical = "", v.Rows[max((len(v.Rows)-1)/2, min(1, len(v.Rows)-1))]
	if v.Figure, v.Below = figures[v.Typical], margin(v.Typical) < 1; v.Below {
		v.Loss, v.Causes = locate(v.Typical, figure), causes.OfRow(v.Typical, v.Figure.wired)
		v.Causes = slices.DeleteFunc(v.Causes, func(c causes.Cause) bool { return slices.Contains(v.Figure.despite, c.Variable) })
	}
	return v
}
