package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"yali-bench/internal/collective"
)

// A profile is what a trace of PyTorch's profiler says, as far as it has been read.
type profile struct {
	job struct {
		Rank  *int `json:"rank"`
		World int  `json:"world_size"`
	}
	host     string
	process  string
	baseNS   float64 // from which its times count
	gpus     map[string]*timeline
	steps    map[string]bool
	kinds    kinds
	threads  map[string]int32
	launches []launch
	made     []made
}

// An event is one of traceEvents.
type event struct {
	Category string         `json:"cat"`
	Name     string         `json:"name"`
	Process  jsontext.Value `json:"pid"`
	Thread   jsontext.Value `json:"tid"`
	Start    float64        `json:"ts"`
	Time     float64        `json:"dur"`
	Args     args           `json:"args"`
}

// A launch is the host's call that started the kernels with its correlation.
type launch struct {
	correlation int64
	at          float64
	thread      int32
}

// made is the host's record of a collective, within which its kernel is launched.
type made struct {
	interval
	thread int32
	*kind
	launched bool // a kernel of NCCL's
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// readJSON reads a profiler trace, or the report of one.
func (f *file) readJSON(r io.Reader) error {
	p := &profile{gpus: map[string]*timeline{}, steps: map[string]bool{}, kinds: kinds{}, threads: map[string]int32{}}
	var report savedReport
	d, traced := &decoder{Decoder: jsontext.NewDecoder(r, lenient), source: r}, false
	events := func() error {
		traced = true
		return p.readEvents(d)
	}
	var err error
	if d.PeekKind() == '[' {
		err = events()
	} else {
		wanted := map[string]any{"distributedInfo": &p.job, "host_name": &p.host, "baseTimeNanoseconds": &p.baseNS, "command": &report.command, "calls": &report.calls}
		err = within(d, func() error {
			name, err := d.ReadToken()
			switch {
			case err != nil:
				return err
			case name.String() == "traceEvents":
				return events()
			case wanted[name.String()] != nil:
				return json.UnmarshalDecode(d.Decoder, wanted[name.String()])
			}
			return d.SkipValue()
		})
	}
	if err == nil && traced { // which also has gzip check its sum
		if _, err = d.ReadToken(); err == nil {
			err = errors.New("more follows its end: keep one trace in a file")
		} else if err == io.EOF {
			err = nil
		}
	}
	switch syntax, damaged := errors.AsType[*jsontext.SyntacticError](err); {
	case damaged:
		return fmt.Errorf("it is damaged at byte %d: %w", d.before+syntax.ByteOffset, syntax.Err)
	case err != nil:
		return err
	case !traced:
		f.saved, err = report.read()
		return err
	}
	if f.ranks = p.ranks(f.path); f.ranks == nil {
		return errNoCollectives
	}
	return nil
}

// within calls next for each entry of the list or the object that follows.
func within(d *decoder, next func() error) error {
	open, err := d.ReadToken()
	if kind := open.Kind(); err == nil && kind != '[' && kind != '{' {
		return fmt.Errorf("it is damaged at byte %d: a list should start there", d.InputOffset())
	}
	for err == nil && d.PeekKind() != ']' && d.PeekKind() != '}' {
		err = next()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// marksOfAnEvent pick the few events that are worth decoding.
var marksOfAnEvent = [][]byte{[]byte("ernel"), []byte(`"nccl:`), []byte(paramsEvent), []byte(stepPrefix)}

const paramsEvent, stepPrefix = "record_param_comms", "ProfilerStep#"

func (p *profile) readEvents(d *decoder) error {
	var e event
	return within(d, func() error {
		text, err := d.ReadValue()
		if err != nil && errors.As(err, new(*jsontext.SyntacticError)) && d.skipFrame() {
			return nil
		} else if err != nil || !slices.ContainsFunc(marksOfAnEvent, func(mark []byte) bool { return bytes.Contains(text, mark) }) {
			return err
		}
		e = event{Process: e.Process[:0], Thread: e.Thread[:0]}
		const longest = 1e12 // µs, so that no sum overflows
		if err = json.Unmarshal(text, &e, lenient); err == nil && (e.Time < 0 || e.Time > longest || max(e.Start, -e.Start) > 1e19) {
			err = fmt.Errorf("it takes %v µs from %v", e.Time, e.Start)
		}
		if err != nil {
			return fmt.Errorf("the event that ends at byte %d is damaged: %v", d.before+d.InputOffset(), err)
		}
		p.add(&e)
		return nil
	})
}

func (p *profile) add(e *event) {
	during := interval{e.Start, e.Start + e.Time}
	switch {
	case strings.EqualFold(e.Category, "kernel"):
		gpu := p.gpus[string(e.Process)]
		if gpu == nil {
			gpu = &timeline{firsts: map[group]int64{}}
			p.gpus[string(e.Process)] = gpu
		}
		if !isCollective(e.Name) {
			gpu.compute = append(gpu.compute, during)
			return
		}
		k := p.kinds.ofKernel(e)
		gpu.kernels = append(gpu.kernels, kernel{during, e.Args.Correlation, k})
		if n := e.Args.Sequence; n > 0 && k.meets() {
			gpu.firsts[k.group] = min(n, cmp.Or(gpu.firsts[k.group], n))
		}
	case e.Category == "gpu_user_annotation": // which repeats one of the host's
	case strings.HasPrefix(e.Name, stepPrefix):
		p.steps[e.Name], p.process = true, string(e.Process)
	case e.Name == paramsEvent || strings.HasPrefix(e.Name, "nccl:"):
		if k := p.kinds.ofHost(e); k != nil {
			p.made, p.process = append(p.made, made{interval: during, thread: p.thread(e), kind: k}), string(e.Process)
		}
	case e.Args.Correlation != 0:
		p.launches, p.process = append(p.launches, launch{e.Args.Correlation, e.Start, p.thread(e)}), cmp.Or(p.process, string(e.Process))
	}
}

func (p *profile) thread(e *event) int32 {
	if _, known := p.threads[string(e.Thread)]; !known {
		p.threads[string(e.Thread)] = int32(len(p.threads))
	}
	return p.threads[string(e.Thread)]
}

// ranks returns one for each GPU that ran a collective, or else one with the calls that the host made.
func (p *profile) ranks(path string) (all []*rank) {
	slices.SortFunc(p.launches, func(a, b launch) int { return cmp.Compare(a.correlation, b.correlation) })
	p.made = outermost(p.made)
	for _, name := range slices.Sorted(maps.Keys(p.gpus)) {
		if gpu := p.gpus[name]; gpu.kernels != nil {
			p.explain(gpu.kernels)
			all = append(all, gpu.rank())
			all[len(all)-1].name = path + " GPU " + name
		}
	}
	if all == nil && slices.ContainsFunc(p.made, func(m made) bool { return m.collective != batch }) {
		all = []*rank{{streams: map[group]*stream{}, began: p.made[0].start}}
		for _, m := range p.made {
			if m.collective != batch {
				all[0].addUntimed(m.kind, 1)
			}
		}
	}
	for _, r := range all {
		r.number, r.world, r.host, r.source, r.steps, r.began = -1, max(p.job.World, 0), p.host, path, len(p.steps), r.began+p.baseNS/1e3
		if len(all) == 1 {
			r.name, r.number, r.process = path, *cmp.Or(p.job.Rank, new(-1)), p.host+" "+p.process
		}
	}
	return all
}

// outermost sorts the records by thread and time, and leaves out those that lie within
// another of the same call, as "nccl:all_reduce" does in record_param_comms.
func outermost(all []made) []made {
	slices.SortFunc(all, func(a, b made) int {
		return cmp.Or(cmp.Compare(a.thread, b.thread), cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
	})
	kept := all[:0]
	for _, m := range all {
		if last := len(kept) - 1; last < 0 || m.thread != kept[last].thread || m.start >= kept[last].end {
			kept = append(kept, m)
		}
	}
	return kept
}

// explain gives each kernel that does not state its call the one within which it was launched.
// Its name is only the last resort, since some builds of NCCL run every collective in one kernel.
func (p *profile) explain(kernels []kernel) {
	for _, k := range kernels {
		if i := p.recordOf(k); i >= 0 {
			p.made[i].launched = true
		}
	}
	for k := range kernels {
		switch i := p.recordOf(kernels[k]); {
		case i < 0 || kernels[k].kind.bytes > 0:
		case p.made[i].collective != batch:
			kernels[k].kind = p.made[i].kind
		default:
			kernels[k].kind = cmp.Or(p.batchBefore(i), kernels[k].kind)
		}
	}
}

// recordOf returns the index of the record within which a kernel was launched, or -1.
func (p *profile) recordOf(k kernel) int {
	i, found := slices.BinarySearchFunc(p.launches, k.correlation, func(l launch, id int64) int { return cmp.Compare(l.correlation, id) })
	if !found {
		return -1
	}
	l := p.launches[i]
	i = sort.Search(len(p.made), func(i int) bool {
		return cmp.Or(cmp.Compare(p.made[i].thread, l.thread), cmp.Compare(p.made[i].start, l.at)) > 0
	}) - 1
	if i < 0 || p.made[i].thread != l.thread || l.at > p.made[i].end {
		return -1
	}
	return i
}

// batchBefore returns one call for the sends and receives that a batch's record follows. It has
// the bytes of the busier direction, and is nil if there are none.
func (p *profile) batchBefore(end int) *kind {
	var k kind
	moved := map[string]int64{}
	for _, m := range slices.Backward(p.made[:end]) {
		if m.launched || m.thread != p.made[end].thread || m.collective != send && m.collective != receive {
			break
		}
		k = *m.kind
		moved[k.collective] = min(moved[k.collective]+m.bytes, mostBytes)
	}
	if len(moved) == 0 {
		return nil
	} else if len(moved) == 2 {
		k.collective = collective.SendRecv.Name
	}
	k.bytes = max(moved[send], moved[receive])
	return p.kinds.of(k)
}
