package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/base/units"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/view"
)

// Document returns the report for people.
func (r *Report) Document() view.Document {
	var problems view.Facts
	errorsFirst := func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) }
	for _, f := range slices.SortedStableFunc(slices.Values(r.Findings), errorsFirst) {
		problems = append(problems, view.List{Colons: true, Items: []view.Item{{Name: string(f.Severity), Text: f.Problem}, {Name: "fix", Text: f.Fix}}})
	}
	outcome := "A run would fail."
	switch {
	case r.OK:
		outcome = mark.DoctorPassed + "."
	case len(r.Failures) > 0:
		outcome = "Data is lost or wrong here."
	case r.slow():
		outcome = "A run would be slow."
	}
	return view.Document{view.Facts{{Items: r.summary()}}, r.rankTable(), r.healthTable(), r.pairTable(), problems, view.Verdict{Passed: r.OK, Outcome: outcome}}
}

const unknown = "-"

func (r *Report) summary() []view.Item {
	launcher := cmp.Or(r.Launcher.Name, "none") + lists.Prefixed(", task count ", units.Nonzero(r.Launcher.Tasks))
	mpi := "unusable; see the error"
	if r.MPI != nil {
		mpi = fmt.Sprintf("%s, %s, CUDA-aware: %s", r.MPI.Library, r.MPI.Origin, yesNo(r.MPI.CUDAAware))
	} else if r.withoutMPI {
		mpi = "not used"
	}
	items := []view.Item{{Name: mark.Doctor, Text: launcher}, {Name: "MPI", Text: mpi}, {Name: "device", Text: cmp.Or(r.Device, unknown)}}
	if r.CUDA != "" {
		items = append(items,
			view.Item{Name: "sharing", Text: cmp.Or(r.Sharing, unknown)},
			view.Item{Name: "path", Text: cmp.Or(r.Via, unknown) + lists.Prefixed(", since ", r.ViaWhy)},
			view.Item{Name: "driver", Text: fmt.Sprintf("%s, for CUDA %s", cmp.Or(r.Driver, "unknown version"), r.CUDA)},
			view.Item{Name: "NCCL", Text: cmp.Or(r.Ranks[0].NCCL, "not found; only --algo nccl needs it")})
	}
	return append(items, view.Item{Name: "trial run", Text: string(r.Trial)})
}

// rankTable has a line for each rank's GPU, or for each that it sees if it took none.
func (r *Report) rankTable() view.Table {
	t := view.Table{Columns: view.Left("rank", "host", "CPUs", "GPU", "UUID", "PCI", "NUMA", "MPS", "others")}
	for _, rank := range r.Ranks {
		gpus := rank.Visible
		if rank.GPU != nil {
			gpus = []GPU{*rank.GPU}
		} else if len(gpus) == 0 {
			t.AddTexts(strconv.Itoa(rank.Rank), rank.Host, rank.Affinity)
		}
		for _, g := range gpus {
			others := cmp.Or(lists.If(g.Processes == nil, unknown), strconv.Itoa(len(g.Processes)))
			t.AddTexts(strconv.Itoa(rank.Rank), rank.Host, rank.Affinity, g.Name, g.UUID, g.PCI, lists.Optional(g.NUMA, strconv.Itoa, unknown), yesNo(g.MPS), others)
		}
	}
	return t
}

func (r *Report) pairTable() view.Table {
	t := view.Table{Columns: view.Left("pair", "link", lists.If(r.Device == topology.CUDA, "peer access"), "IPC probe",
		"GB/s at "+units.Bytes(bandwidthBytes), "µs at "+units.Bytes(latencyBytes), "verdict")}
	none := lists.If(slices.ContainsFunc(r.Pairs, func(p Pair) bool { return p.BusBW != nil }), unknown)
	figure := func(x float64) string { return fmt.Sprintf("%.2f", x) }
	for _, p := range r.Pairs {
		t.AddTexts(p.String(), cmp.Or(p.Link, unknown), cmp.Or(p.PeerAccess, unknown), string(p.Probe),
			lists.Optional(p.BusBW, figure, none)+lists.If(p.StoppedAt > 0, " at "+units.Bytes(p.StoppedAt)),
			lists.Optional(p.LatencyUS, figure, none), lists.If(p.Slow, "SLOW"))
	}
	return t
}

func yesNo(b bool) string { return cmp.Or(lists.If(b, "yes"), "no") }
