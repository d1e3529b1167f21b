package results

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// ncclFile is what nccl-tests writes with -J.
type ncclFile struct {
	StartTime string   `json:"start_time"`
	Args      []string `json:"args"`
	Env       []string `json:"env"` // every variable of the job, secrets included
	Version   int      `json:"nccl_version"`
	Config    struct {
		Threads    int     `json:"nthreads"`
		GPUs       int     `json:"ngpus"`
		MinBytes   int64   `json:"minimum_bytes"`
		MaxBytes   int64   `json:"maximum_bytes"`
		StepFactor float64 `json:"step_factor"`
		StepBytes  int64   `json:"step_bytes"`
		Warmup     int     `json:"warmup_iters"`
		Iters      int     `json:"iterations"`
		AggIters   int     `json:"aggregated_iterations"`
		Validation int     `json:"validation"`
		Graph      int     `json:"graph"`
		Skipped    int     `json:"per_iter_skip"`
		Blocking   any     `json:"blocking_collectives"` // "true" or "false"
		// Devices has the first GPU of each process.
		Devices []struct {
			Rank    int    `json:"rank"`
			Group   int    `json:"group"`
			PID     int    `json:"pid"`
			Host    string `json:"hostname"`
			Ordinal int    `json:"device"`
			PCI     string `json:"device_hex"`
			GPU     string `json:"device_info"`
		} `json:"devices"`
	} `json:"config"`
	Results     ncclRowList `json:"results"`
	OutOfBounds struct {
		Count *int64 `json:"count"`
	} `json:"out_of_bounds"`
	Floor struct {
		Met any `json:"okay"` // "true", "false" or "unchecked"
	} `json:"average_bus_bandwidth"`
}

type ncclFileRow struct {
	Bytes   *int64          `json:"size"`
	Count   int64           `json:"count"`
	Type    string          `json:"type"`
	Op      string          `json:"redop"`
	Root    any             `json:"root"` // a padded string
	Out     *ncclFileTiming `json:"out_of_place"`
	In      *ncclFileTiming `json:"in_place"`
	OutTail ncclFileTail    `json:"out_of_place_per_iter"`
	InTail  ncclFileTail    `json:"in_place_per_iter"`
}

type ncclFileTiming struct {
	US    *float64 `json:"time"`
	CPUUS *float64 `json:"cpu_time"`
	AlgBW float64  `json:"alg_bw"`
	BusBW float64  `json:"bus_bw"`
	Wrong *float64 `json:"nwrong"`
}

type ncclFileTail struct {
	P50 float64  `json:"p50_us"`
	P99 float64  `json:"p99_us"`
	Max float64  `json:"max_us"`
	Min float64  `json:"min_us"`
	CV  *float64 `json:"cv_pct"`
}

type ncclRowList []*ncclRow

func (l *ncclRowList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return eachElement(dec, func(f *ncclFileRow) error {
		row, err := f.row()
		*l = append(*l, row)
		return err
	})
}

func (f *ncclFileRow) row() (*ncclRow, error) {
	if f.Bytes == nil {
		return nil, errors.New("size is missing")
	}
	datatype, err := knownType(f.Type)
	row := &ncclRow{bytes: *f.Bytes, count: f.Count, datatype: datatype, op: tidyName(f.Op), hasRootColumn: true}
	if root := strings.TrimSpace(fmt.Sprint(f.Root)); isDigits(root) {
		row.root = new(atoi(root))
	}
	return row, cmp.Or(err, knownOp(row.op), f.Out.addTo(row, "out", f.OutTail), f.In.addTo(row, "in", f.InTail))
}

// addTo gives the row a timing. A nil one was not measured.
func (f *ncclFileTiming) addTo(row *ncclRow, placement string, tail ncclFileTail) error {
	const slack = 0.005 // the file has six decimals, but its readers often keep two
	switch {
	case f == nil:
		return nil
	case f.CPUUS != nil:
		return errCPUTime
	case f.US == nil:
		return errors.New("time is missing")
	}
	t := &ncclTiming{
		placement: placement, us: *f.US, usSlack: slack, algBW: printed{f.AlgBW, slack}, busBW: printed{f.BusBW, slack},
		p50: positive(tail.P50), p99: positive(tail.P99), max: positive(tail.Max), min: positive(tail.Min), cv: tail.CV,
	}
	if f.Wrong != nil {
		t.wrong = wrongCount(*f.Wrong)
	}
	row.timings = append(row.timings, t)
	return nil
}

// readNCCL reads a document of nccl-tests.
func (d *document) readNCCL(asked choice) (*Run, error) {
	var file ncclFile
	if err := d.decode(&file); err != nil {
		return nil, err
	}
	n := newNCCLRun(d.line)
	n.rows, n.outOfBounds = file.Results, file.OutOfBounds.Count
	n.run.Complete = n.outOfBounds != nil
	for _, row := range n.rows {
		row.line = d.line
		n.run.Complete = n.run.Complete && len(row.timings) > 0
	}
	if !n.run.Complete {
		n.run.note(n.line, endsEarly)
	}
	if fmt.Sprint(file.Floor.Met) == "false" {
		n.run.fail(n.line, "the average bus bandwidth is under NCCL_TESTS_MIN_BW")
	}
	if len(file.Args) > 0 {
		n.program = file.Args[0]
	}
	n.run.Started, _ = time.Parse(time.DateTime, file.StartTime) // local time, of no stated zone
	n.run.Environment.NCCL = ncclVersion(file.Version)
	n.run.Config = file.config(n.run.Config.Timing)
	file.listRanks(&n)
	n.addVariables(file.Env)
	return n.finish(asked)
}

func (f *ncclFile) config(timing string) Config {
	c := &f.Config
	return Config{
		Args: f.Args, MinBytes: c.MinBytes, MaxBytes: c.MaxBytes, StepFactor: c.StepFactor, StepBytes: c.StepBytes,
		Timing: timing, Graph: c.Graph, Average: ncclAverage(f.Args), Iters: c.Iters, AggIters: c.AggIters, Warmup: c.Warmup,
		Blocking: fmt.Sprint(c.Blocking) == "true", Check: c.Validation != 0,
		Skipped: c.Skipped, CTAPolicy: max(atoi(ncclFlag(f.Args, "-x", "--ct", "--cta_policy")), 0),
	}
}

// ncclAverage finds -a among the arguments.
func ncclAverage(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return map[string]string{"0": "rank0", "1": "mean", "2": "min", "3": "max"}[cmp.Or(ncclFlag(args, "-a", "--av", "--average"), "1")]
}

// ncclFlag returns the last value of a flag, or "". Its long name may be cut as far as to shortest.
func ncclFlag(args []string, letter, shortest, long string) (value string) {
	for i, arg := range args {
		name, attached, _ := strings.Cut(arg, "=")
		if rest, ok := strings.CutPrefix(arg, letter); ok {
			attached = strings.TrimPrefix(rest, "=")
		} else if !strings.HasPrefix(name, shortest) || !strings.HasPrefix(long, name) {
			continue
		}
		if value = attached; value == "" && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}

// listRanks adds the GPUs that each process drives after the one that it names.
func (f *ncclFile) listRanks(n *ncclRun) {
	c := &f.Config
	const mostGPUs = 128 // of any process
	each := max(c.Threads, 1) * max(c.GPUs, 1)
	if max(c.Threads, c.GPUs, each) > mostGPUs {
		return
	}
	for _, d := range c.Devices {
		n.addRank(Rank{Rank: d.Rank, Host: d.Host, PID: d.PID, GPU: d.GPU, PCI: d.PCI, Ordinal: new(d.Ordinal)}, d.Group)
		for i := 1; i < each; i++ {
			n.addRank(Rank{Rank: d.Rank + i, Host: d.Host, PID: d.PID, Ordinal: new(d.Ordinal + i)}, d.Group)
		}
	}
}
