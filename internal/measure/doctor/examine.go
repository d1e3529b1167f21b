package doctor

import (
	"cmp"
	"os"
	"slices"
	"time"

	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/job/version"
	"yali-bench/internal/measure/health"
	"yali-bench/internal/measure/pairs"
	"yali-bench/mpi"
	"yali-bench/ranks"
	"yali-bench/transport"
)

// Options describe the run that is in question. They are the same on every rank,
// but for the libraries and OnAbort.
type Options struct {
	Transport   transport.Options
	AllowSingle bool
	MPILibrary  string
	NCCLLibrary string
	Matrix      bool // also measure each pair; only rank 0 gets the figures

	// OnAbort registers a function that drains the device, for a job that ends early.
	OnAbort func(drain func(limit time.Duration))
}

const seeManual = "See docs/troubleshooting.md."

func newReport(l launch.Launcher) *Report {
	return &Report{
		Schema: Schema, Tool: version.Tool(), OK: true, Launcher: Launcher{l.Name, l.Size},
		Pairs: []Pair{}, Trial: Skipped, Findings: []Finding{}, withoutMPI: l.Present && !l.OffersMPI(),
	}
}

// Unstarted reports what one process can learn when cause kept the ranks from meeting.
func Unstarted(l launch.Launcher, cause error, o Options) *Report {
	r := newReport(l)
	fix := "Start the job with the mpirun of the MPI library that is installed."
	if r.withoutMPI {
		fix = "See docs/launchers.md."
	}
	r.add(failure(cause, fix))
	if err := r.lookAround(l.Rank, o); err != nil {
		r.add(failure(err, seeManual))
	}
	return r
}

// An exam is one rank's part in making a report.
type exam struct {
	*Report
	Options
	world ranks.Comm
}

// Examine is collective, and gives every rank the same errors. An error means
// that the ranks lost touch; the report then holds what was known by that time.
func Examine(world ranks.Comm, l launch.Launcher, o Options) (*Report, error) {
	e := exam{newReport(l), o, world}
	library, _ := l.Library(o.MPILibrary) // it has loaded
	if m := mpi.Of(world); m != nil {
		e.MPI = &MPI{m.Library(), string(library.Origin), m.Size(), m.CUDAAware()}
	}
	err := e.run()
	e.warnOfCauses()
	if err != nil {
		e.add(failure(err, "That rank has died or is frozen. If it is only slow, raise -T."))
	}
	return e.Report, err
}

func (e *exam) run() error {
	if e.world.Size() == 1 && !e.AllowSingle {
		e.add(Finding{Error, "the job has one rank, which has no peer", "Ask the launcher for two or more, or pass --allow-single-rank."})
	}
	// This comes before any rank has a context, so all processes on a GPU are others'.
	_ = e.lookAround(e.world.Rank(), e.Options) // placing reports the same error
	all, err := ranks.Gather(e.world, "describe the ranks", e.Ranks[0])
	if err != nil {
		return err
	}
	e.Ranks = all
	return e.placeAndTest(e.Transport)
}

func (e *exam) placeAndTest(o transport.Options) error {
	// Groups of one ask nothing of a pair of GPUs, so a bad pair hides no other.
	place, err := topology.Place(e.world, topology.Request{Device: o.Device, GroupSize: 1})
	if err != nil {
		return e.note(err)
	}
	e.describePlace(place)
	if run, err := topology.Place(e.world, topology.Request(o)); err == nil {
		e.describePath(run)
	} else if err := e.note(err); err != nil {
		return err
	}
	cluster, err := pairs.Describe(e.world, place, place.Regroup(o.GroupSize))
	if err != nil {
		return err
	}
	e.Pairs = e.listPairs(cluster, e.Matrix)
	if err := e.probePairs(cluster, place); err != nil {
		return err
	}
	if err = e.inspect(place); err == nil && e.Matrix {
		e.onlyMatrix = e.OK
		err = e.measurePairs(cluster, place)
	}
	if err != nil || !e.OK {
		return err
	}
	return e.tryAllReduce()
}

// note records an error that all ranks agreed on, and returns any other.
func (e *exam) note(err error) error {
	if ranks.Agreed(err) {
		e.add(failure(err, seeManual))
		return nil
	}
	return err
}

func (e *exam) describePlace(place *topology.Placement) {
	e.Device, e.Sharing = place.Device, place.Sharing
	for rank, taken := range place.GPUs() {
		r := &e.Ranks[rank]
		if i := slices.IndexFunc(r.Visible, func(g GPU) bool { return g.UUID == taken.UUID }); i >= 0 {
			r.GPU = &r.Visible[i]
		}
	}
}

// inspect looks for what slows a run or skews its figures.
func (e *exam) inspect(place *topology.Placement) error {
	me := e.Ranks[e.world.Rank()]
	here := machine{os.DirFS("/"), me.Host}
	mine := here.smallSharedMemory(sharedMemoryBytes())
	if place.Crowded {
		mine = append(mine, warning("Start fewer ranks, or give each a core: mpirun --bind-to core, srun --cpus-per-task.",
			"ranks on %s have to share CPUs, so their times include waiting for one", me.Host))
	}
	if me.GPU != nil && e.Transport.Via != topology.Pinned && usesPCIe(me.Rank, e.Pairs, place.GPUs()) {
		mine = append(mine, here.pcieObstacles(me.GPU.PCI)...)
	}
	all, err := ranks.Gather(e.world, "compare findings", mine)
	e.add(slices.Concat(all...)...)
	e.add(sharingFindings(e.Sharing, e.Via, e.Transport.Device)...)
	e.add(gpuFindings(e.Ranks)...)
	e.add(ncclFindings(e.Ranks, cmp.Or(e.NCCLLibrary, os.Getenv(nccl.LibraryVariable)) != "")...)
	if err == nil {
		e.Machines, err = health.Describe(e.world, place, nil)
	}
	return err
}
