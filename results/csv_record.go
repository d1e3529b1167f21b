package results

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/collective"
	"yali-bench/internal/job/split"
	"yali-bench/kernels"
)

// A record is one line of our CSV. Its methods read cells by column name, give a
// zero for an empty or absent cell, and keep the first error.
type record struct {
	table *csvTable
	cells []string
	line  int
	err   error
}

func (r *record) row() Row {
	if n, width := len(r.cells), r.table.width; n < width || slices.ContainsFunc(r.cells[width:], filled) {
		r.fail(fmt.Errorf("the row has %d cells, but the header has %d", n, width))
		return Row{}
	}
	row := Row{
		Collective: r.text("collective"), Algo: r.text("algo"), Chosen: r.text("chosen"),
		Datatype: r.text("datatype"), Op: r.text("op"), Placement: r.text("placement"),
		Bytes: r.integer("bytes"), Count: r.integer("count"), Wrong: optional(r, "wrong", r.integer),
		TimeUS: r.decimal("time_us"), AlgBW: r.decimal("algbw_gbs"), BusBW: optional(r, "busbw_gbs", r.decimal),
		LowUS: optional(r, "low_us", r.decimal), HighUS: optional(r, "high_us", r.decimal),
		P50US: optional(r, "p50_us", r.decimal), P99US: optional(r, "p99_us", r.decimal), MaxUS: optional(r, "max_us", r.decimal),
		SamplesUS: r.samples("samples_us"), Iters: int(r.integer("iters")), CacheWarm: r.boolean("cache_warm", false),
		Lanes: int(r.integer("lanes")), Delivery: r.text("delivery"), LinkBytes: optional(r, "link_bytes", r.integer),
		AloneUS: optional(r, "alone_us", r.decimal), ComputeUS: optional(r, "compute_us", r.decimal),
		TogetherUS: optional(r, "together_us", r.decimal), Product: r.text("product"),
		Repeats: int(r.integer("repeats")), RanksUS: r.samples("ranks_us"), PartsUS: r.samples("parts_us"),
	}
	if root := optional(r, "root", r.integer); root != nil {
		row.Root = new(int(*root))
	}
	if calls := r.decimal("job_calls"); calls != 0 {
		row.Job = &Weight{calls, r.decimal("job_time_us"), optional(r, "job_wait_us", r.decimal)}
	}
	if r.number("bytes") == "" {
		r.fail(errors.New("bytes is missing"))
	}
	r.fail(row.settle())
	r.fail(mangled(&row))
	return row
}

// mangled finds the harm of opening a file in a spreadsheet of another locale,
// which takes decimal points for thousands: a number grows a thousandfold or more.
func mangled(row *Row) error {
	const advice = "a spreadsheet may have misread the separators"
	c := collective.Find(row.Collective)
	isPart := c != nil && c.Parted && (c.Uneven || row.Count == 0 || row.Count <= row.Bytes && row.Bytes%row.Count == 0)
	if t, err := kernels.ParseType(row.Datatype); err == nil && !isPart && row.Bytes/int64(t.Size()) != row.Count {
		return fmt.Errorf("%d bytes are not %d elements of %v: %s", row.Bytes, row.Count, t, advice)
	}
	if ratio := row.AlgBW / collective.AlgBW(row.Bytes, row.TimeUS); row.AlgBW > 0 && (ratio > 500 || ratio < 1.0/500) {
		return fmt.Errorf("%d bytes in %v us are far from %v GB/s: %s", row.Bytes, row.TimeUS, row.AlgBW, advice)
	}
	return nil
}

// runColumns describe a run, and are repeated on each of its rows.
var runColumns = []string{
	"device", "sharing", "ranks", "hosts", "groups", "timing", "graph", "blocking", "average", "complete", "started",
	"tool", "version", "host", "gpu", "cpu", "link", "driver", "mpi", "nccl", "via", "exchange", "commit", "settings", "variables", "labels",
}

// runKey is the same for the records of one run.
func (r *record) runKey() string {
	var key strings.Builder
	for _, name := range runColumns {
		key.WriteString(plainSpaces(r.cell(name)))
		key.WriteByte(0)
	}
	return key.String()
}

// maxRanks keeps a small file from asking for much memory.
const maxRanks = 1 << 20

func (r *record) run() *Run {
	run := &Run{
		Schema: Schema, Complete: r.boolean("complete", true),
		Tool: Tool{Name: r.text("tool"), Version: r.text("version"), Commit: r.text("commit")},
		Config: Config{
			Timing: r.text("timing"), Graph: int(r.integer("graph")), Blocking: r.boolean("blocking", false), Average: r.text("average"),
		},
		Environment: Environment{
			Device: r.text("device"), Sharing: r.text("sharing"), Hosts: int(r.integer("hosts")), Groups: int(r.integer("groups")),
			CPU: r.text("cpu"), Link: r.text("link"), Driver: r.text("driver"), MPI: r.text("mpi"), NCCL: r.text("nccl"),
			Via: r.text("via"), Exchange: r.text("exchange"),
		},
	}
	r.object("settings", &run.Config)
	r.object("variables", &run.Environment.Variables)
	r.object("labels", &run.Labels)
	if ranks := r.integer("ranks"); ranks < 0 || ranks > maxRanks-r.table.ranks {
		r.fail(fmt.Errorf("ranks is %d: a file's runs can have up to %d in all", ranks, maxRanks))
	} else if ranks > 0 {
		r.table.ranks += ranks
		run.Environment.Ranks = numberedRanks(int(ranks))
		run.Environment.Ranks[0] = Rank{Host: r.text("host"), GPU: r.text("gpu")}
	}
	if run.Config.Split != "" { // which is all that says who is in which part
		rule, err := split.Parse(run.Config.Split)
		if err != nil {
			r.fail(fmt.Errorf("the split %.40q in settings: %w", run.Config.Split, err))
		}
		run.Environment.setParts(rule.Parts(len(run.Environment.Ranks)))
	}
	if r.cell("complete") == "" {
		run.note(r.line, unsaidEnd)
	}
	if started := r.cell("started"); started != "" {
		var err error
		if run.Started, err = parseStart(started); err != nil {
			run.note(r.line, "the start %.40q is not an RFC 3339 time; taken as unknown", started)
		}
	}
	return run
}

var bareZone = regexp.MustCompile(`([-+]\d\d)(\d\d)$`)

// parseStart takes RFC 3339, also as data tools spell it: with a space, or no colon in the zone.
func parseStart(text string) (time.Time, error) {
	return time.Parse(time.RFC3339, bareZone.ReplaceAllString(strings.Replace(text, " ", "T", 1), "$1:$2"))
}

func (r *record) fail(err error) {
	if r.err == nil && err != nil {
		r.err = onLine(r.line, err)
	}
}

func (r *record) failIn(name string, err error) {
	if err != nil {
		r.fail(fmt.Errorf("%s %.40q %w", name, r.cell(name), err))
	}
}

func (r *record) cell(name string) string {
	if i, ok := r.table.columns[name]; ok && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// text drops the apostrophe that keeps a spreadsheet from running a cell, and
// copies the rest so that it does not keep its whole line alive.
func (r *record) text(name string) string {
	return strings.Clone(strings.TrimPrefix(plainSpaces(r.cell(name)), "'"))
}

// plainSpaces undoes the no-break spaces of text that was pasted from a page.
func plainSpaces(text string) string { return strings.ReplaceAll(text, "\u00a0", " ") }

// object reads a cell that holds a JSON object.
func (r *record) object(name string, into any) {
	if text := r.text(name); text != "" && json.Unmarshal([]byte(text), into) != nil {
		r.failIn(name, errors.New("is not the JSON object that yali-bench writes there"))
	}
}

// number returns a cell in Go's spelling, or "" for one that stands for null.
func (r *record) number(name string) string {
	switch cell := strings.TrimPrefix(r.cell(name), "'"); cell {
	case "N/A", "#N/A", "NA", "n/a", "null", "NULL", "None":
		return ""
	default:
		number, err := plain(cell, r.table.mark)
		r.failIn(name, err)
		return number
	}
}

func (r *record) decimal(name string) float64 {
	value, err := finite(cmp.Or(r.number(name), "0"))
	r.failIn(name, err)
	return value
}

func (r *record) integer(name string) int64 {
	value, err := whole(cmp.Or(r.number(name), "0"))
	r.failIn(name, err)
	return value
}

func optional[T any](r *record, name string, read func(string) T) *T {
	if r.number(name) == "" {
		return nil
	}
	return new(read(name))
}

// samples reads a list, which a spreadsheet leaves alone unless it has one value.
func (r *record) samples(name string) []float64 {
	words := strings.Fields(r.cell(name))
	if len(words) < 2 {
		if one := optional(r, name, r.decimal); one != nil {
			return []float64{*one}
		}
		return nil
	}
	values := make([]float64, len(words))
	for i, word := range words {
		var err error
		values[i], err = finite(strings.Replace(word, ",", ".", 1))
		r.failIn(name, err)
	}
	return values
}

// boolean takes the words that spreadsheets of the common locales write.
func (r *record) boolean(name string, absent bool) bool {
	switch strings.ToLower(r.cell(name)) {
	case "":
		return absent
	case "true", "1", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar":
		return true
	case "false", "0", "no", "falsch", "faux", "falso", "onwaar":
		return false
	}
	r.failIn(name, errors.New("is neither true nor false"))
	return false
}
