package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"yali-bench/internal/base/lists"
)

// A Row is a line of the table for NCCL's example tuner plugin, which takes the first that
// matches a call and that NCCL can run.
//
// The plugin gives one channel to a call that no row matches, and to a row with -1 channels. So a
// table must cover every call, also where the defaults are best, and 0 stands for NCCL's own number.
type Row struct {
	Collective string `json:"collective"`
	MinBytes   int64  `json:"min_bytes"`
	MaxBytes   int64  `json:"max_bytes"`
	Algo       string `json:"algorithm"`
	Proto      string `json:"protocol"`
	Channels   int    `json:"channels"`
	Hosts      int    `json:"hosts"` // -1 is any, as for Ranks
	Ranks      int    `json:"ranks"`
}

func (r Row) String() string {
	return fmt.Sprintf("%s,%d,%d,%s,%s,%d,%d,%d", r.Collective, r.MinBytes, r.MaxBytes, r.Algo, r.Proto, r.Channels, r.Hosts, r.Ranks)
}

// smallBytes is the largest size at which a call that nothing is known of takes LL.
const smallBytes = 256 << 10

// A rung is how to make the calls of a slot.
type rung struct {
	slot
	way
	channels int
}

// table returns the rows for the measured sizes, then those that repeat NCCL's own choice at all
// other sizes in such groups, then a plain ring for any other group.
func (f *final) table(timings []*Timing) []Row {
	var measured, usual []rung
	for _, calls := range f.slots() {
		timing, blocks := timings[calls[0]], widest(lists.Pick(timings, calls))
		measured = append(measured, rung{f.calls[calls[0]].slot(), way{timing.Algo, timing.Proto}, min(blocks, cmp.Or(f.MaxBlocks, blocks))})
	}
	for i := len(f.calls); i < len(f.probes); i++ {
		usual = append(usual, rung{f.probes[i].slot(), f.choices[i], f.MaxBlocks})
	}
	rows := slices.Concat(rowsOf(measured, 2), rowsOf(lists.Firsts(usual, func(r rung) slot { return r.slot }), math.Inf(1)))
	for _, of := range tunable {
		rows = append(rows, Row{nameOf(of), 0, smallBytes, ring, ll, f.MaxBlocks, -1, -1}, Row{nameOf(of), 0, math.MaxInt64, ring, simple, f.MaxBlocks, -1, -1})
	}
	return rows
}

// rowsOf gives each rung whose way is known the sizes that are nearest to its own, up to a factor of it.
func rowsOf(rungs []rung, factor float64) (rows []Row) {
	for _, ladder := range lists.GroupBy(rungs, func(r rung) slot { return slot{r.Collective, r.hosts, r.ranks, 0} }) {
		slices.SortFunc(ladder, func(a, b rung) int { return cmp.Compare(a.bytes, b.bytes) })
		between := func(i int) int64 { // the last size that is nearer to rung i than to the next
			return min(int64(math.Sqrt(float64(ladder[i].bytes)*float64(ladder[i+1].bytes))), ladder[i+1].bytes-1)
		}
		for i, r := range ladder {
			row := Row{nameOf(r.Collective), int64(float64(r.bytes) / factor), math.MaxInt64, r.algorithm().inTable, r.proto, r.channels, r.hosts, r.ranks}
			if !math.IsInf(factor, 1) {
				row.MaxBytes = int64(float64(r.bytes) * factor)
			}
			if i > 0 {
				row.MinBytes = max(row.MinBytes, between(i-1)+1)
			}
			if i+1 < len(ladder) {
				row.MaxBytes = min(row.MaxBytes, between(i))
			}
			if r.proto != "" {
				rows = extend(rows, row)
			}
		}
	}
	return rows
}

// extend adds a row, or lengthens the last one if the row only continues it.
func extend(rows []Row, row Row) []Row {
	if n := len(rows) - 1; n >= 0 && rows[n].MaxBytes == row.MinBytes-1 {
		longer := row
		if longer.MinBytes, longer.MaxBytes = rows[n].MinBytes, rows[n].MaxBytes; longer == rows[n] {
			rows[n].MaxBytes = row.MaxBytes
			return rows
		}
	}
	return append(rows, row)
}
