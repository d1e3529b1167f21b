package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/view"
)

// mostLines is what a table has outside the page and JSON.
const mostLines = 16

// withBrief returns a table, or if it is long its first lines, and the whole for the page.
func withBrief(t view.Table, first string) []view.Table {
	if len(t.Lines) <= mostLines {
		return []view.Table{t}
	}
	brief := view.Table{Title: fmt.Sprintf("%s: the %d %s of %d", t.Title, mostLines, first, len(t.Lines)), Columns: t.Columns, Lines: t.Lines[:mostLines]}
	t.Detail = true
	return []view.Table{brief, t}
}

// rounded keeps a time in µs to the nanosecond, as a trace does.
func rounded(us float64) float64 { return math.Round(us*1e3) / 1e3 }

// timeCell is in µs for JSON, and in ms for people.
func timeCell(us float64, known bool) view.Cell {
	if !known {
		return view.Cell{}
	}
	return view.Cell{Value: rounded(us), Text: units.Figure(us / 1e3)}
}

func ranksTables(ranks []*rank, late map[*rank]lateness) []view.Table {
	if !ranks[0].timed {
		return nil
	}
	if len(ranks) > mostLines {
		ranks = slices.SortedStableFunc(slices.Values(ranks), func(a, b *rank) int { return cmp.Compare(late[b].usual, late[a].usual) })
	}
	t := view.Table{Title: "Each rank's time", Columns: slices.Concat(view.Left("rank", "host"), view.Right("traced ms", "communication ms", "exposed ms", "exposed", "behind by"))}
	for _, r := range ranks {
		l := late[r]
		t.Add(l.judged() && l.habitual, view.Words(r.name), view.Words(r.host), timeCell(r.span, true), timeCell(r.communication, true), timeCell(r.exposed, true),
			view.Words(share(r.exposed, r.span)), view.Words(lists.If(l.judged(), share(max(l.usual, 0), l.step))))
	}
	return withBrief(t, "latest")
}

// callsTables has each call's figures for as many calls as the rank made that made the most.
func callsTables(totals []*total) []view.Table {
	t := view.Table{Title: "The calls of a rank", Name: "calls", Columns: []view.Column{
		{Title: "collective", Name: "collective", Left: true}, {Title: "type", Name: "datatype", Left: true, Width: 16}, {Title: "op", Name: "op", Left: true},
		{Title: "size", Name: "bytes"}, {Title: "input", Name: "input_bytes"}, {Title: "ranks", Name: "ranks"}, {Title: "such as", Name: "members", Left: true},
		{Title: "count", Name: "count"}, {Name: "weight"},
		{Title: "time", Unit: "ms", Name: "time_us"}, {Title: "exposed", Unit: "ms", Name: "exposed_us"}, {Title: "waiting", Unit: "ms", Name: "wait_us"},
		{Name: "algbw_gbs"}, {Title: "busbw", Unit: "GB/s", Name: "busbw_gbs"},
	}}
	for _, c := range totals {
		scale, timed := float64(c.count)/c.Calls, c.TimeUS > 0
		algbw, busbw := c.bandwidths()
		t.Add(false, view.Words(c.Collective), known(c.Datatype, c.Datatype), known(c.Op, c.Op), known(c.Bytes, units.Bytes(c.Bytes)), known(c.inputBytes, units.Bytes(c.inputBytes)),
			known(c.Ranks, strconv.Itoa(c.Ranks)), membersCell(c.Members), view.Count(c.count), view.Cell{Value: c.Calls},
			timeCell(scale*c.TimeUS, timed), timeCell(scale*c.exposedUS, timed), timeCell(scale**cmp.Or(c.WaitUS, new(0.0)), c.WaitUS != nil), view.Figure(algbw), view.Figure(busbw))
	}
	return withBrief(t, "heaviest")
}

// known is null for the zero that stands for unknown.
func known[T comparable](value T, text string) view.Cell {
	if value == *new(T) {
		return view.Cell{}
	}
	return view.Cell{Value: value, Text: text}
}

func membersCell(members []int) view.Cell {
	switch n := len(members); {
	case n == 0:
		return view.Cell{}
	case n > 2 && members[n-1]-members[0] < n:
		return view.Cell{Value: members, Text: fmt.Sprintf("%d-%d", members[0], members[n-1])}
	case n > 4:
		return view.Cell{Value: members, Text: fmt.Sprintf("%d, %d, …, %d", members[0], members[1], members[n-1])}
	}
	return view.Cell{Value: members, Text: findings.Few(lists.Map(members, strconv.Itoa))}
}

// bandwidths are those of the transfer, or of the whole time if the wait is unknown. Either may be nil.
func (t *total) bandwidths() (algbw, busbw *float64) {
	transfer := t.TimeUS - *cmp.Or(t.WaitUS, new(0.0))
	if t.Bytes == 0 || transfer <= 0 {
		return nil, nil
	}
	algbw = new(float64(t.Bytes) * t.Calls / transfer / 1e3)
	return algbw, cmp.Or(collective.Find(t.Collective), collective.SendRecv).BusBW(*algbw, t.Ranks)
}
