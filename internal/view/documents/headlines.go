package documents

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/view"
	"yali-bench/results"
)

// Incomplete says why a run is.
const Incomplete = "the run ended before its last row"

// headlines are the figures that sum up each collective, and what casts doubt on them. It takes the slow parts.
func (s *sheet) headlines(slow []view.Item) view.List {
	var items []view.Item
	add := func(name, text string) { items = append(items, fact(name, text)) }
	fail := func(name, text string, links ...view.Link) {
		items = append(items, view.Item{Name: name, Text: text, Failed: true, Links: links})
	}
	for _, rows := range runs.ByCollective(s.Rows) {
		for _, own := range lists.GroupBy(rows, func(r *runs.Row) string { return r.Label }) {
			items = append(items, s.speedUps(own)...)
		}
		if subjects := runs.Subjects(rows); len(subjects) > 0 {
			lowest := slices.MinFunc(subjects, byTime)
			add("Peak bandwidth", s.peakBandwidth(subjects))
			add("Lowest latency", units.Figure(lowest.TimeUS)+" µs "+s.where(lowest))
			add("Rank times", s.rankTimes(runs.Peak(subjects)))
		}
	}
	for _, remark := range s.Normal {
		if remark.Below {
			fail("Below normal", remark.Text)
		} else {
			add("Normal", remark.Text)
		}
	}
	items = append(items, s.stragglers(slow)...)
	for _, r := range s.Rows {
		if isWrong(r) {
			fail(mark.WrongData, units.Count(*r.Wrong, mark.WrongElement)+" "+s.where(r), view.Link{ID: s.ids[s.rowOf[r.Key()]], Text: "its row, which the charts leave out"})
		}
	}
	for _, f := range s.Header.Failures {
		fail(mark.Failed, f.Message)
	}
	fail(mark.Incomplete, lists.If(!s.Header.Complete, Incomplete))
	add("Rows", lists.If(len(s.Rows) == 0, "none"))
	return view.List{Title: "Headlines", Colons: true, Items: items}
}

// speedUps takes the rows of one collective and set-up. It sums up each of our algorithms against
// each baseline that it was measured beside on equal terms.
func (s *sheet) speedUps(rows []*runs.Row) (items []view.Item) {
	for _, library := range lists.DistinctOf(rows, func(r *runs.Row) string { return lists.If(runs.IsBaseline(r.Algo), r.Algo) }) {
		ref := baseline(library, true)
		for _, series := range lists.GroupBy(lists.FlatMap(runs.Groups(rows), entriesOf), func(e entry) string { return e.Algo }) {
			series = lists.Where(series, func(e entry) bool { return ref.lead(e).over != nil })
			if series == nil || slices.ContainsFunc(series, func(e entry) bool { return ref.of(e).HeldBackBeside(e.Row) }) {
				continue
			}
			ratios := lists.Map(series, func(e entry) float64 { return ref.lead(e).ratio })
			beside := !slices.ContainsFunc(series, func(e entry) bool { return !e.RanBeside() || !ref.of(e).RanBeside() })
			if beside { // for which each side chose its blocks
				ratios = lists.Map(series, func(e entry) float64 { return *ref.of(e).TogetherUS / *e.TogetherUS })
			}
			noisy := len(lists.Where(series, func(e entry) bool { return ref.lead(e).noisy }))
			text := fmt.Sprintf("%s over %s%s%s, %.2fx as the geometric mean and at least %.2fx",
				series[0].Name(), library, lists.If(s.named, " in "+rows[0].Collective), lists.If(beside, " together with the product"), runs.Geomean(ratios), slices.Min(ratios))
			items = append(items, fact("Speed-up", text+lists.If(noisy > 0, fmt.Sprintf("; noisy in %d of %s", noisy, units.Count(len(series), "row")))))
		}
	}
	return items
}

func (s *sheet) where(r *runs.Row) string {
	return fmt.Sprintf("at %s (%s, %s)", units.Exact(r.Bytes), r.Name(), sweepTitle(r.Key().Point, s.named))
}

func (s *sheet) peakBandwidth(rows []*runs.Row) string {
	if peak := runs.Peak(rows); stats.BusBW(peak.Row) > 0 {
		return units.Figure(*peak.BusBW) + " GB/s busbw " + s.where(peak)
	}
	peak := slices.MaxFunc(rows, func(a, b *runs.Row) int { return cmp.Compare(a.AlgBW, b.AlgBW) })
	return units.Figure(peak.AlgBW) + " GB/s algbw " + s.where(peak)
}

// rankTimes gives the range of the ranks' own times, where they are far apart.
func (s *sheet) rankTimes(r *runs.Row) string {
	if len(r.RanksUS) == 0 {
		return ""
	}
	least, most := slices.Min(r.RanksUS), slices.Max(r.RanksUS)
	return lists.If(most > runs.SlowPart*least, fmt.Sprintf("from %s µs on rank %d to %s µs on rank %d %s",
		units.Figure(least), slices.Index(r.RanksUS, least), units.Figure(most), slices.Index(r.RanksUS, most), s.where(r)))
}

// stragglers adds the slow ranks to the slow parts.
func (s *sheet) stragglers(slow []view.Item) []view.Item {
	for _, run := range lists.FlatMap(s.Setups, func(setup *runs.Setup) []*runs.Run { return setup.Runs }) {
		for _, rank := range run.Environment.Ranks {
			if rank.Slow != "" {
				slow = append(slow, fact("Slow rank", rankName(rank)+": "+rank.Slow))
			}
		}
	}
	const most = 16
	if len(slow) > most {
		return append(slow[:most], fact("Also slow", fmt.Sprintf("%d more, which the JSON names", len(slow)-most)))
	}
	return slow
}

func rankName(r results.Rank) string {
	where := lists.Joined(", ", r.Host, lists.Prefixed("GPU ", lists.Optional(r.Ordinal, strconv.Itoa, "")))
	return fmt.Sprint("rank ", r.Rank, lists.If(where != "", " ("+where+")"))
}
