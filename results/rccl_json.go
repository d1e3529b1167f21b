package results

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"yali-bench/kernels"
)

// An rcclRecord is one placement at one size, as rccl-tests writes it with
// "-Z json": in a list, or in older releases one to a line.
type rcclRecord struct {
	Name string `json:"name"`
	rcclJob
	Bytes   *int64   `json:"size"`
	Type    string   `json:"type"`
	Op      string   `json:"redop"`
	InPlace *float64 `json:"inPlace"`
	US      *float64 `json:"time"`
	AlgBW   float64  `json:"algBw"`
	BusBW   float64  `json:"busBw"`
	Wrong   any      `json:"wrong"` // a string: a count, or N/A
}

// rcclJob is the size of a job. Despite its name, "ranksPerNode" is the number of
// processes in the communicator, so the number of hosts is not known.
type rcclJob struct {
	Processes int `json:"ranksPerNode"`
	GPUsEach  int `json:"gpusPerRank"`
	GPUs      int `json:"gpus"` // in place of both, in a build without MPI
}

// An rcclRun gathers the records that follow each other and agree on what ran.
type rcclRun struct {
	ncclRun
	name string
	job  rcclJob
}

// markRCCL marks a run as rccl-tests', which is otherwise read as nccl-tests is.
func (n *ncclRun) markRCCL() {
	n.run.Tool.Name, n.run.Environment.Device, n.algo = "rccl-tests", "rocm", "rccl"
}

// readRCCL adds a record to the open run, or ends that and opens the next.
func (h *harvest) readRCCL(d *document) error {
	var record rcclRecord
	if err := d.decode(&record); err != nil {
		return err
	}
	if collectiveName(record.Name) == allReduce {
		record.Name = allReduce
	}
	if r := h.rccl; r == nil || r.name != record.Name || r.job != record.rcclJob || d.opensList {
		if err := h.endRCCL(); err != nil {
			return err
		}
		h.rccl = &rcclRun{newNCCLRun(d.line), record.Name, record.rcclJob}
	}
	row, err := record.row()
	if err != nil {
		return &lineError{d.line, err}
	}
	row.line = d.line
	h.rccl.rows = append(h.rccl.rows, row)
	return nil
}

func (r *rcclRecord) row() (*ncclRow, error) {
	if r.Name != allReduce {
		return &ncclRow{}, named("name", r.Name)
	}
	if r.Bytes == nil || r.InPlace == nil || r.US == nil {
		return nil, errors.New("size, inPlace or time is missing")
	}
	datatype, err := kernels.ParseType(tidyName(r.Type))
	if err != nil {
		return nil, fmt.Errorf("unknown data type %.40q", r.Type)
	}
	row := &ncclRow{bytes: *r.Bytes, count: *r.Bytes / int64(datatype.Size()), datatype: datatype, op: tidyName(r.Op)}
	timing := ncclFileTiming{US: r.US, AlgBW: r.AlgBW, BusBW: r.BusBW}
	if wrong := tidy(fmt.Sprint(r.Wrong)); r.Wrong != nil && wrong != "N/A" {
		count, err := strconv.ParseFloat(wrong, 64)
		if err != nil || !(count >= 0) {
			return nil, fmt.Errorf("wrong is %.40q, not a count", wrong)
		}
		timing.Wrong = &count
	}
	placement, ok := map[float64]string{0: "out", 1: "in"}[*r.InPlace]
	if !ok {
		return nil, fmt.Errorf("inPlace is %v, not 0 or 1", *r.InPlace)
	}
	return row, cmp.Or(knownOp(row.op), timing.addTo(row, placement, ncclFileTail{}))
}

func (h *harvest) endRCCL() error {
	r := h.rccl
	if h.rccl = nil; r == nil {
		return nil
	}
	start := line{number: r.line}
	if r.name != allReduce {
		return h.add(start, nil, errorAt(r.line, "skipped %d rows of another collective: %.40s", len(r.rows), r.name), nil)
	}
	r.markRCCL()
	r.program, r.run.Complete = allReduce, true // a list is written at the end; lines have no summary to miss
	const mostRanks = 1 << 14
	if each, n := cmp.Or(r.job.GPUs, r.job.GPUsEach), max(r.job.Processes, 1); each > 0 && max(each, n, each*n) <= mostRanks {
		r.ranks = numberedRanks(each * n)
	}
	for _, row := range r.rows {
		r.run.Config.Check = r.run.Config.Check || row.timings[0].checked()
	}
	run, skipped, err := r.finish()
	return h.add(start, run, skipped, err)
}
