package topology

import (
	"errors"
	"fmt"
	"slices"

	"yali-bench/internal/exit"
	"yali-bench/internal/plan"
	"yali-bench/internal/units"
	"yali-bench/ipc"
	"yali-bench/mpi"
)

// The values of Placement.Via.
const (
	Peer   = "peer"   // GPUs map each other's memory
	Pinned = "pinned" // they share host memory, which each rank pins
)

// The values of Placement.Exchange.
const (
	Staged    = "staged"     // MPI is given a copy in host memory
	CUDAAware = "cuda-aware" // it is given the GPU's pointers
)

// choosePath sets how the GPUs of a group reach each other, and how groups do. It
// is collective, and gives the whole job one path.
func (p *Placement) choosePath(world *mpi.Comm) error {
	j := p.job
	if p.GPU == nil {
		return nil
	}
	if p.Groups < len(j.surveys) {
		if err := p.chooseVia(world); err != nil {
			return err
		}
	}
	p.followVia()
	return nil
}

// followVia sets what depends on the path within groups.
func (p *Placement) followVia() {
	p.Limits.Pinned = p.Via == Pinned
	unaware := slices.ContainsFunc(p.job.surveys, func(v survey) bool { return !v.CUDAAware })
	switch {
	case p.GPU == nil || p.Groups == 1:
		p.Exchange = ""
	case unaware || p.Via == Pinned || p.Groups > plan.MaxRanks: // the kernel that folds has room for no more
		p.Exchange = Staged
	default:
		p.Exchange = CUDAAware
	}
}

func (p *Placement) chooseVia(world *mpi.Comm) error {
	const what = "map the peers' GPUs"
	if p.Via = p.job.Via; p.Via == Pinned {
		return nil
	}
	err := p.job.obstacle(p.rank, p.GroupOf)
	if err != nil {
		err = fmt.Errorf("%w%s", err, p.job.smallerGroups())
	}
	if p.Via == Peer {
		if err != nil {
			err = fmt.Errorf("%w, or go through host memory with --via pinned", err)
		}
		return world.Agree(what, err)
	}
	if err = world.Agree(what, err); err == nil {
		err = world.Agree(what, p.tryPeerAccess(world))
	}
	if p.Via = Peer; !errors.As(err, new(*mpi.AgreedError)) || exit.Code(err) == exit.Timeout {
		return err
	}
	p.Via, p.Fallback = Pinned, err
	p.Warnings = append(p.Warnings, "the GPUs go through pinned host memory, since peer access does not work (--via pinned takes that path without this warning): "+units.OneLine(err))
	return nil
}

// tryPeerAccess finds what the driver does not tell in advance: a GPU that a cgroup
// or a container hides, too many peers, and a link that loses traffic.
func (p *Placement) tryPeerAccess(world *mpi.Comm) error {
	group, err := world.Split(p.Group)
	if err != nil {
		return err
	}
	region, err := ipc.Share(group, ipc.CUDA, 1)
	if err == nil {
		err = region.Close()
	}
	if exit.Code(err) == exit.Timeout {
		return err
	}
	if closing := group.Close(); closing != nil {
		return closing
	}
	return err
}

// obstacle returns why the GPU of rank cannot map those of its group, as far as
// the driver says.
func (j *job) obstacle(rank int, groupOf []int) error {
	mine := j.gpus[rank]
	for peer, theirs := range j.gpus {
		switch {
		case groupOf[peer] != groupOf[rank]:
		case mine.isolatedFrom(theirs):
			return fmt.Errorf("MIG keeps %s from mapping the memory of %s of %s\nTurn MIG off, or put the ranks on one instance",
				mine, theirs, j.surveys[peer].Name)
		case mine.deniedTo(theirs):
			return fmt.Errorf("no peer access from %s to %s of %s\nPick GPUs that `nvidia-smi topo -p2p r` marks OK with CUDA_VISIBLE_DEVICES",
				mine, theirs, j.surveys[peer].Name)
		}
	}
	return nil
}

// smallerGroups is advice on the largest groups that meet no obstacle, if any do.
func (j *job) smallerGroups() string {
	for size := maxSearched - 1; size > 1; size-- {
		groupOf := j.groups(size)
		if !slices.ContainsFunc(upTo(len(groupOf)), func(rank int) bool { return j.obstacle(rank, groupOf) != nil }) {
			return fmt.Sprintf(", or keep to groups that have access with --group-size %d", size)
		}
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

// Access returns what the driver says of the GPU of peer. It is not for the host device.
func (p *Placement) Access(peer int) Access {
	mine, theirs := p.job.gpus[p.rank], p.job.gpus[peer]
	switch _, seen := p.job.surveys[p.rank].find(theirs.UUID); {
	case sameGPU(mine, theirs):
		return Same
	case !seen:
		return Hidden
	case mine.deniedTo(theirs):
		return Denied
	}
	return Granted
}

// Memory returns the kind of memory that the ranks of a group share.
func (p *Placement) Memory() ipc.Kind {
	switch {
	case p.GPU == nil:
		return ipc.Host
	case p.Via == Pinned:
		return ipc.Pinned
	}
	return ipc.CUDA
}
