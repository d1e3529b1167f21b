package doctor

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/environment"
	"yali-bench/results"
)

// sharingFindings says where the figures would not be those of links between GPUs.
func sharingFindings(sharing, via, requestedDevice string) []Finding {
	switch {
	case sharing == topology.TimeSliced:
		return []Finding{warning("Start one rank per GPU, or run the job under scripts/with-mps.sh.",
			"ranks share a GPU without MPS, so they take turns and each hand-off costs milliseconds")}
	case sharing == topology.MPS && via == topology.Pinned:
		return []Finding{warning("Start one rank per GPU; --distinct-gpus insists on that.", "ranks share a GPU under MPS, and with it one link to the host")}
	case sharing == topology.MPS:
		return []Finding{warning("To measure a link, start one rank per GPU; --distinct-gpus insists on that.",
			"ranks share a GPU under MPS, so their figures are those of its memory")}
	case sharing == topology.Host && requestedDevice != topology.Host:
		return []Finding{warning("Ask the scheduler or the container runtime for GPUs, or pass --device host.",
			"there is no NVIDIA GPU, so a run takes the host device")}
	}
	return nil
}

// describePath records the path that a run would take, and why if that is pinned memory unasked.
func (r *Report) describePath(run *topology.Placement) {
	r.Via, r.ViaWhy = run.Via, run.Why
	for _, lost := range environment.Failures(run) {
		r.record(lostLink(lost))
	}
	if run.Fallback != nil && exit.Code(run.Fallback) != exit.WrongData {
		f := failure(run.Fallback, seeManual)
		r.add(warning(f.Fix, "a run would go through pinned host memory, since %s: %s", run.Why, f.Problem))
	}
}

const fixLostTraffic = "Peer-to-peer traffic is being lost. " + fixIOMMU + " " + fixACS

func lostLink(lost results.Failure) *mishap {
	return &mishap{Finding{Error, "a link between GPUs loses data: " + lost.Message, fixLostTraffic}, &lost}
}

// failedExchange describes one that ended in err. Between GPUs, silence and garbage have a
// likely cause that the error itself cannot know.
func failedExchange(err error, betweenGPUs bool) *mishap {
	m := &mishap{Finding: failure(err, seeManual)}
	if exit.Code(err) == exit.WrongData {
		m.Failure = &results.Failure{Kind: results.FailedData, Message: m.Problem}
	}
	if betweenGPUs && (m.Failure != nil || errors.Is(err, os.ErrDeadlineExceeded)) {
		m.Fix = fixLostTraffic
	}
	return m
}

// ncclFindings speaks only of an NCCL that is in use: asked for, or found by some rank.
func ncclFindings(ranks []Rank, asked bool) []Finding {
	missing := slices.IndexFunc(ranks, func(r Rank) bool { return r.NCCLError != "" })
	if missing < 0 || !asked && !slices.ContainsFunc(ranks, func(r Rank) bool { return r.NCCL != "" }) {
		return nil
	}
	return []Finding{warning("Install it there (libnccl2, or pip's nvidia-nccl-cu12), or pass --nccl-library.",
		"--algo nccl cannot run on %s: %s", ranks[missing].Host, ranks[missing].NCCLError)}
}

func gpuFindings(ranks []Rank) (found []Finding) {
	for _, r := range ranks {
		if r.GPU != nil && len(r.GPU.Processes) > 0 {
			found = append(found, warning("Wait for them, or pick another GPU with CUDA_VISIBLE_DEVICES.",
				"GPU %s on %s is used by other processes: %s", r.GPU.PCI, r.Host, listProcesses(r.GPU.Processes)))
		}
	}
	return found
}

func listProcesses(processes []Process) string {
	return strings.Join(lists.Map(processes, func(p Process) string {
		return lists.Joined(" ", strconv.Itoa(p.PID), p.Name, lists.If(p.Bytes > 0, "("+units.Bytes(p.Bytes)+")"))
	}), ", ")
}

// usesPCIe reports whether rank reaches another GPU of its group without a known NVLink.
func usesPCIe(rank int, pairs []Pair, gpus []topology.GPU) bool {
	return slices.ContainsFunc(pairs, func(p Pair) bool {
		a, b := gpus[p.Ranks[0]], gpus[p.Ranks[1]]
		return slices.Contains(p.Ranks[:], rank) && p.Link != throughMPI && p.Link != throughNCCL && a.PCI != b.PCI && topology.NVLinks(a, b) == 0
	})
}
