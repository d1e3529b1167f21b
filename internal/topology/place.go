// Package topology decides where each rank runs: on which device, on which GPU
// and in which group of ranks that map each other's memory. It also describes
// that place for the result.
//
// Each rank surveys its surroundings, the surveys are exchanged, and the rest is
// a pure function of them, so every rank comes to the same answer.
package topology

import (
	"errors"
	"fmt"

	"yali-bench/internal/cuda"
	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
	"yali-bench/mpi"
)

// The devices.
const (
	Auto = "auto"
	CUDA = "cuda"
	Host = "host"
)

// The values of Placement.Sharing, besides Host.
const (
	Distinct   = "distinct"
	MPS        = "mps"
	TimeSliced = "time-sliced"
)

// A Request must be the same on every rank.
type Request struct {
	Device    string // empty is Auto
	Distinct  bool   // fail where ranks would share a GPU
	Via       string // empty is Auto
	GroupSize int    // the most ranks in a group; zero makes each host one group
}

// A Placement is one rank's place. Sharing and Warnings speak of the whole job
// and are the same on every rank.
type Placement struct {
	GPU     *cuda.Device // nil on the host
	Context cuda.Context

	Group, Groups int         // my group's index, and how many there are
	GroupOf       []int       // by rank; groups are numbered by their lowest rank
	Limits        plan.Limits // of my group

	Sharing  string
	Crowded  bool // some ranks on my machine have to share a CPU, so waits must yield
	Warnings []string

	job  *job
	rank int
}

// opened is the UUID of the GPU on which this process has a context. Later
// placements keep it, also on a communicator with fewer ranks.
var opened string

// Place chooses every rank's device and makes this rank's GPU current on the
// calling goroutine. It fails on every rank or on none.
func Place(world *mpi.Comm, r Request) (*Placement, error) {
	mine, err := thisSystem.survey(r.Device)
	if r.GroupSize < 0 {
		err = exit.Usagef("a group of %d ranks is impossible", r.GroupSize)
	}
	if err := world.Agree("choose a device", err); err != nil {
		return nil, err
	}
	mine.Name, mine.Node, mine.Opened = world.Name(world.Rank()), world.Node(world.Rank()), opened
	surveys, err := mpi.Gather(world, "exchange the ranks' devices", mine)
	if err != nil {
		return nil, err
	}
	surveys[world.Rank()] = mine // the exchange drops the driver's handles
	p, err := newJob(surveys, r).place(world.Rank())
	if err == nil && p.GPU != nil {
		err = p.open()
	}
	if err := world.Agree("place the ranks", err); err != nil {
		return nil, err
	}
	return p, nil
}

// open checks that my GPU reaches those of my group, and makes it current.
func (p *Placement) open() error {
	for _, peer := range p.job.group(p.rank) {
		access, err := p.Access(peer)
		if err != nil {
			return err
		}
		if access == Denied {
			return fmt.Errorf("no peer access from %s to %s of %s\n"+
				"Pick GPUs that `nvidia-smi topo -p2p r` marks OK with CUDA_VISIBLE_DEVICES, or go through MPI with --group-size 1",
				p.job.gpus[p.rank], p.job.gpus[peer], p.job.surveys[peer].Name)
		}
	}
	var err error
	if p.Context, err = p.GPU.Open(); err != nil {
		return fmt.Errorf("open %s: %w%s", p.job.gpus[p.rank], err, openAdvice(err))
	}
	opened = p.GPU.UUID
	return nil
}

func openAdvice(err error) string {
	const deviceUnavailable cuda.Status = 46
	switch {
	case errors.Is(err, deviceUnavailable):
		return "\nThe GPU may be in exclusive mode, and taken. Give each rank its own, or share it under scripts/with-mps.sh"
	case errors.Is(err, cuda.ErrOutOfMemory):
		return "\nOther processes fill the GPU; nvidia-smi lists them"
	}
	return ""
}

// An Access says whether a rank's GPU can map the memory of another rank's.
type Access string

// The values of Access.
const (
	Same    Access = "same GPU"
	Granted Access = "yes"
	Denied  Access = "no"
	// Hidden is a GPU that this rank cannot see. Mapping it works if only
	// CUDA_VISIBLE_DEVICES hides it, and fails if a cgroup or a container does.
	Hidden Access = "hidden"
)

// Access asks the driver about the GPU of peer. It is not for the host device.
func (p *Placement) Access(peer int) (Access, error) {
	uuid := p.job.gpus[peer].UUID
	if uuid == p.GPU.UUID {
		return Same, nil
	}
	seen, ok := p.job.surveys[p.rank].find(uuid)
	if !ok {
		return Hidden, nil
	}
	can, err := p.GPU.CanAccess(seen.Device)
	if !can {
		return Denied, err
	}
	return Granted, err
}

// FreeBytes returns what this rank may allocate: its share of the GPU's free
// memory, or of what the machine and its memory cgroup have available.
func (p *Placement) FreeBytes() (int64, error) {
	if p.GPU != nil {
		free, err := cuda.FreeBytes()
		return free / int64(len(p.job.tenants[p.GPU.UUID])), err
	}
	free, err := thisSystem.availableBytes()
	return free / int64(len(p.job.machine(p.rank))), err
}

// CacheBytes returns the size of the largest last-level cache in the job.
func (p *Placement) CacheBytes() int64 { return p.job.cacheBytes() }

// Regroup returns what GroupOf would be with another GroupSize.
func (p *Placement) Regroup(size int) []int { return groups(p.job.surveys, size) }
