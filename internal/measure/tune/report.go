package tune

import (
	"fmt"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/measure/bench"
	"yali-bench/results"
)

// A Report is the outcome, and the JSON file.
type Report struct {
	Schema      int                 `json:"schema"`
	Passed      bool                `json:"passed"` // every check; a run that fails one has no report
	Command     string              `json:"command"`
	Tool        results.Tool        `json:"tool"`
	Environment results.Environment `json:"environment"`
	From        *results.Job        `json:"from,omitempty"`
	Beside      string              `json:"beside,omitempty"` // times are then of a call and its product together
	Timing      string              `json:"timing"`
	Graph       int                 `json:"graph,omitempty"`
	MaxBlocks   int                 `json:"max_blocks,omitempty"`
	Seconds     float64             `json:"seconds"`
	Complete    bool                `json:"search_complete"` // the search ended before its time did
	Warnings    []string            `json:"warnings"`

	Variables Plan   `json:"variables"`
	Table     Plan   `json:"table"`
	Buffers   []Plan `json:"buffers"` // the kinds that beat plain ones

	Calls   []Call    `json:"calls"`
	Tried   []*Tried  `json:"tried"`
	LeftOut []LeftOut `json:"left_out"`
}

// A Plan is something to do, with the µs that all the calls take without it and with it.
type Plan struct {
	DefaultUS float64           `json:"default_us"`
	TimeUS    float64           `json:"time_us"`
	Set       map[string]string `json:"set,omitempty"` // the variables that it takes
	Rows      []Row             `json:"rows,omitempty"`
	Buffers   string            `json:"kind,omitempty"`
}

// A Call has the confirming samples of a case. Under a plan that changes nothing for it, they are the default's.
type Call struct {
	Collective string  `json:"collective"`
	Datatype   string  `json:"datatype"`
	Op         string  `json:"op"`
	Bytes      int64   `json:"bytes"`
	Ranks      int     `json:"ranks"`
	Hosts      int     `json:"hosts"`
	Count      float64 `json:"count"`

	Default   *Timing            `json:"default"`
	Table     *Timing            `json:"table"`
	Variables *Timing            `json:"variables"`
	Buffers   map[string]*Timing `json:"buffers"`
	// HalfBlocks is how much longer the table's way took in the search with about half of its blocks: 0.1 is 10%.
	HalfBlocks *float64 `json:"half_blocks_change,omitempty"`
}

// NCCL's variables for the blocks of every communicator.
const minBlocksVariable, maxBlocksVariable = "NCCL_MIN_CTAS", "NCCL_MAX_CTAS"

func (f *final) report() *Report {
	all, usual := lists.UpTo(len(f.calls)), f.usual.Timings
	plan := func(timings []*Timing) Plan {
		time := func(t *Timing) float64 { return t.TimeUS }
		return Plan{DefaultUS: f.total(all, usual, time), TimeUS: f.total(all, timings, time), Set: map[string]string{}}
	}
	setting, underVariables := bench.Setting{}, usual
	if v := f.variables; v != nil && f.beats(all, v.Timings, usual) && !f.harms(all, v.Timings, usual) {
		setting, underVariables = v.Setting, v.Timings
	}
	underTable := f.underTable()
	r := &Report{
		Schema: 1, Passed: true, Command: "tune", MaxBlocks: f.MaxBlocks, Complete: f.complete, Variables: plan(underVariables), Table: plan(underTable),
		Buffers: []Plan{}, Tried: lists.Where(f.tried, func(e *Tried) bool { return slices.ContainsFunc(e.Timings, func(t *Timing) bool { return t != nil }) }),
		LeftOut: append([]LeftOut{}, f.leftOut...),
	}
	r.Variables.set(setting, f.MaxBlocks)
	r.Table.set(bench.Setting{}, f.MaxBlocks)
	r.Table.Rows = f.table(underTable)
	if slices.ContainsFunc(underTable, func(t *Timing) bool { return t.widened }) { // a tuner can take no more channels than there are
		r.Table.Set[minBlocksVariable] = fmt.Sprint(widest(underTable))
	}
	for _, e := range f.buffers {
		if p := plan(e.Timings); f.beats(all, e.Timings, usual) {
			p.Buffers = e.Buffers
			r.Buffers = append(r.Buffers, p)
		}
	}
	for i, c := range f.calls {
		row := c.Row("", "")
		r.Calls = append(r.Calls, Call{c.Name, row.Datatype, row.Op, row.Bytes, c.Ranks, c.hosts, c.count(),
			usual[i], underTable[i], underVariables[i], map[string]*Timing{}, f.costOfHalf(i, underTable[i])})
		for _, e := range f.buffers {
			r.Calls[i].Buffers[e.Buffers] = e.Timings[i]
		}
	}
	return r
}

func (p *Plan) set(s bench.Setting, maxBlocks int) {
	if s.Blocks > 0 {
		maxBlocks = s.Blocks
	}
	for name, value := range map[string]string{
		nccl.AlgoVariable: s.Algo, nccl.ProtoVariable: s.Proto,
		minBlocksVariable: lists.If(s.Blocks > 0, fmt.Sprint(s.Blocks)), maxBlocksVariable: lists.If(maxBlocks > 0, fmt.Sprint(maxBlocks)),
	} {
		if value != "" {
			p.Set[name] = value
		}
	}
}

// underTable returns each call's timing under the table. A slot keeps NCCL's choice unless its
// pick has won again. Where that choice is unknown, as under another tuner, it has only the pick.
func (f *final) underTable() []*Timing {
	timings := slices.Clone(f.usual.Timings)
	for _, calls := range f.slots() {
		pick, usual := f.picks[calls[0]], f.usual.Timings[calls[0]]
		if pick == nil || pick.Algo == usual.Algo && pick.Proto == usual.Proto && pick.Blocks == usual.Blocks {
			continue // any lead is its communicator's, which a table cannot have
		}
		if usual.Proto == "" || f.beats(calls, f.picks, f.usual.Timings) {
			for _, i := range calls {
				timings[i] = f.picks[i]
			}
		}
	}
	return timings
}

// costOfHalf is nil unless the search has timed that way with a third to a half of the blocks.
func (f *final) costOfHalf(i int, of *Timing) *float64 {
	var bestUS, halfUS []float64
	for _, e := range f.tried {
		if timing := e.Timings[i]; timing != nil && e.way() == (way{of.Algo, of.Proto}) {
			if bestUS = append(bestUS, timing.TimeUS); 2*timing.Blocks <= of.Blocks && of.Blocks <= 3*timing.Blocks {
				halfUS = append(halfUS, timing.TimeUS)
			}
		}
	}
	if halfUS == nil {
		return nil
	}
	return new(slices.Min(halfUS)/slices.Min(bestUS) - 1)
}
