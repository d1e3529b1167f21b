// Package join connects a process to the other ranks of its job, however that was started:
// through MPI under mpirun or srun --mpi, and through sockets under torchrun, under a plain
// srun, or wherever RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT are set.
package join

import (
	"time"

	"yali-bench/internal/job/launch"
	"yali-bench/meet"
	"yali-bench/mpi"
	"yali-bench/ranks"
)

// Options configure [World]. The zero value is ready to use.
type Options struct {
	// MPI asks for MPI where no launcher says that it offers that: alone, or under a plain srun.
	// Other launchers decide by themselves, and [mpi.Of] tells what they gave.
	MPI bool
	// Library is as in [mpi.Options].
	Library string
	// Timeout is the longest wait for a peer. Zero means a minute.
	Timeout time.Duration
	// Arrival is how long ranks that meet without MPI wait for the last to start. Zero means ten minutes.
	Arrival time.Duration
	// OnStall is as in [mpi.Options], and OnAbort as in [meet.Options]. Each runs before this
	// process is ended from outside its own calls, and only under its own way of meeting.
	OnStall func(error)
	OnAbort func(*meet.AbortError)
}

// World returns all ranks of the job. A process that no launcher started is a world of one. A
// launcher's variables that are incomplete, or contradict each other, are an error. A process may call it once.
func World(o Options) (ranks.Comm, error) {
	l := launch.Detect()
	switch {
	case l.Err != nil:
		return nil, l.Err
	case l.OffersMPI(), o.MPI && (!l.Present || l.Name == launch.Srun && !launch.BySelf()):
		world, err := mpi.Init(mpi.Options{Library: o.Library, Timeout: o.Timeout, OnStall: o.OnStall})
		if err != nil {
			return nil, err
		}
		return world, nil
	case !l.Present:
		l.Size = 1
	}
	m := l.Meeting
	if l.Rank == 0 {
		defer m.Remove() // now, so that nothing is left however the job ends
	}
	return meet.Connect(meet.Options{
		Rank: l.Rank, Size: l.Size, Network: m.Network, Address: m.Address, Token: m.Token, Job: m.Job, Restarts: m.Restarts,
		Store: m.Store, OneHost: m.OneHost, Timeout: o.Timeout, Arrival: o.Arrival, OnAbort: o.OnAbort,
	})
}
