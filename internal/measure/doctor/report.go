// Package doctor finds out whether a run would work here, and if not, why and
// what to do about it.
package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/measure/pairs"
	"yali-bench/results"
)

// Schema is the version of a Report's JSON form.
const Schema = 1

// A Report is all that an examination found. An empty string or a nil pointer is
// something that it could not learn.
type Report struct {
	Schema   int          `json:"schema"`
	Tool     results.Tool `json:"tool"`
	OK       bool         `json:"ok"` // whether a run would work, no link loses data and no measured pair is slow
	Launcher Launcher     `json:"launcher"`
	MPI      *MPI         `json:"mpi"` // nil if MPI is not used, did not start, or does not match the launcher
	Device   string       `json:"device,omitempty"`
	Sharing  string       `json:"sharing,omitempty"`
	Via      string       `json:"via,omitempty"`        // the path between GPUs that a run would take
	ViaWhy   string       `json:"via_reason,omitempty"` // why --via auto takes that
	Driver   string       `json:"driver,omitempty"`
	CUDA     string       `json:"cuda,omitempty"`
	Ranks    []Rank       `json:"ranks"`
	Pairs    []Pair       `json:"pairs"`
	// Machines has what each host reports: under load, if the trial got so far.
	Machines []results.Machine `json:"machines,omitempty"`
	// Trial is the outcome of a short, checked all-reduce over all ranks.
	Trial    Outcome   `json:"trial"`
	Findings []Finding `json:"findings"`
	// Failures are the errors that are about data: a link that lost some, or a wrong result.
	Failures []results.Failure `json:"failures,omitempty"`

	matrix     *pairs.Failure // what measuring the pairs found
	withoutMPI bool           // the launcher offers none
	onlyMatrix bool           // all else was in order
}

// A Launcher is what started the ranks.
type Launcher struct {
	Name  string `json:"name,omitempty"`
	Tasks int    `json:"tasks,omitempty"`
}

// MPI is the library that joined all the launcher's tasks.
type MPI struct {
	Library   string `json:"library"`
	Origin    string `json:"origin"` // why this library was taken
	Ranks     int    `json:"ranks"`
	CUDAAware bool   `json:"cuda_aware"`
}

// A Rank is one process.
type Rank struct {
	Rank      int    `json:"rank"`
	Host      string `json:"host"`
	PID       int    `json:"pid"`
	Affinity  string `json:"affinity"`
	NCCL      string `json:"nccl,omitempty"`
	NCCLError string `json:"nccl_error,omitempty"` // why NCCL did not load
	GPU       *GPU   `json:"gpu"`                  // the one of Visible that a run would take
	Visible   []GPU  `json:"visible_gpus"`
}

// A GPU is a device as one rank sees it.
type GPU struct {
	Ordinal int    `json:"ordinal"`
	Name    string `json:"name"`
	UUID    string `json:"uuid"`
	PCI     string `json:"pci"`
	NUMA    *int   `json:"numa"`
	Arch    int    `json:"arch"`
	MPS     bool   `json:"mps"`
	// Processes are those of other jobs. It is nil if NVML cannot list them.
	Processes []Process `json:"other_processes"`
}

// A Process holds a context on a GPU.
type Process struct {
	PID   int    `json:"pid"`
	Name  string `json:"name,omitempty"`
	Bytes int64  `json:"bytes,omitempty"`
}

// A Pair is two ranks of one group, or the k-th ranks of two groups.
type Pair struct {
	Ranks      [2]int  `json:"ranks"`
	Link       string  `json:"link,omitempty"`        // "MPI" between groups
	PeerAccess string  `json:"peer_access,omitempty"` // a topology.Access
	Via        string  `json:"via,omitempty"`         // the path that these two alone would take, which was probed
	Probe      Outcome `json:"ipc_probe"`

	BusBW *float64 `json:"busbw_gbs"`
	// StoppedAt is the size of BusBW where the link was too slow for the usual one.
	StoppedAt int64    `json:"stopped_at_bytes,omitempty"`
	LatencyUS *float64 `json:"latency_us"`
	Slow      bool     `json:"slow"`
}

// These are the Link between groups.
const (
	throughMPI  = "MPI"
	throughNCCL = "NCCL" // where the ranks met without MPI
)

func (p Pair) String() string { return fmt.Sprintf("%d-%d", p.Ranks[0], p.Ranks[1]) }

// An Outcome is how a test went.
type Outcome string

const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// A Severity says what a finding means for a run.
type Severity string

const (
	Error   Severity = mark.DoctorError // a run would fail, a link loses data, or a pair is slow
	Warning Severity = "warning"        // it would work, but the figures may mislead
)

// A Finding is a problem and what to do about it.
type Finding struct {
	Severity Severity `json:"severity"`
	Problem  string   `json:"problem"`
	Fix      string   `json:"fix"`
}

func warning(fix, format string, args ...any) Finding {
	return Finding{Warning, fmt.Sprintf(format, args...), fix}
}

// failure makes a finding of an error. The fix is its own, or else fallback.
func failure(err error, fallback string) Finding {
	problem, fix := exit.Explain(err)
	return Finding{Error, strings.ReplaceAll(problem, "\n", "; "), cmp.Or(fix, fallback)}
}

// A mishap is a failed exchange, as ranks tell each other of it.
type mishap struct {
	Finding
	Failure *results.Failure // nil unless data was wrong
}

func (r *Report) record(m *mishap) {
	if m == nil {
		return
	}
	if m.Failure != nil && !slices.Contains(r.Findings, m.Finding) {
		r.Failures = append(r.Failures, *m.Failure)
	}
	r.add(m.Finding)
}

// add records findings, each once.
func (r *Report) add(findings ...Finding) {
	for _, f := range findings {
		if !slices.Contains(r.Findings, f) {
			r.Findings = append(r.Findings, f)
		}
		r.OK = r.OK && f.Severity != Error
	}
}

// slow reports whether slow pairs are all that is wrong.
func (r *Report) slow() bool {
	return r.onlyMatrix && r.matrix != nil && r.matrix.Code == exit.Regression
}

// Err returns nil if r is OK, and otherwise the first failure, or else the first error.
// After a bad pair it is a *pairs.Failure.
func (r *Report) Err() error {
	first := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Severity == Error })
	switch {
	case first < 0:
		return nil
	case r.slow():
		return r.matrix
	}
	err := fmt.Errorf("a run would fail: %s", r.Findings[first].Problem)
	if len(r.Failures) > 0 {
		err = exit.Errorf(exit.WrongData, "data was lost or wrong: %s", r.Failures[0].Message)
	}
	if r.matrix != nil {
		return &pairs.Failure{Code: exit.Code(err), Text: err.Error(), Stuck: r.matrix.Stuck}
	}
	return err
}
