// Package meet lets the ranks of a job find each other over sockets, with no MPI. Its
// communicators carry set-up, barriers and results, and are not meant for bulk data.
//
// Every rank calls at rank 0's address. When all have come, rank 0 tells them where the
// others listen, they link up, and every listener closes. Up to 128 ranks, each pair has a
// link of its own. In a larger job a rank is linked to rank 0, to the ranks a power of two
// away, and to those of its node if that has at most 128. Other messages are relayed by two
// ways that share no rank, so one dead rank or link still holds up nobody else.
//
// # What is protected
//
// Each link is encrypted and authenticated with AES-GCM, under keys that HMAC-SHA-256 derives
// from [Options.Token], [Options.Job] and a fresh number from each end. The token is never
// sent. Whoever lacks it can neither join, pose as rank 0, read nor alter anything, and
// learns only that this program listens. A probe or a silent connection holds up nobody.
//
// With no token, that keeps out only accidents, such as another job on the same port: anyone who
// can reach rank 0 while it listens, and knows Job, can take the place of a rank that has not come.
// A token should be long and random, since one who overhears a link, or takes rank 0's port
// first, can try guesses at leisure. Nothing stops those who can cut links, flood the port
// or write to torchrun's store from making the job fail, and that store shows rank 0's address to
// all. Ranks that have joined trust each other. NCCL's own connections are not covered.
//
// Rank 0 listens on the addresses of this host that [Options.Address] names, and every other rank on
// the one from which it reached rank 0. Rank 0 takes all interfaces only where it cannot tell
// which is meant: the address is forwarded from elsewhere, or is a host name that means loopback here.
package meet

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/ranks"
)

// Options configure [Connect]. All ranks need the same Size, Token and Job.
type Options struct {
	Rank, Size int
	// Network and Address are "tcp" and rank 0's host:port, or "unix" and a path in a private
	// folder, beside which the other ranks make sockets too.
	Network, Address string
	// Token is the job's secret. It may be empty.
	Token string
	// Job tells this job from any other at that address.
	Job string
	// Restarts is how often the launcher says it has restarted this rank. Each attempt is a job of its own.
	Restarts int
	// Store says that torchrun's agent holds Address, with a c10d TCPStore. Rank 0 then listens
	// on a free port, and posts its address there.
	Store bool
	// OneHost says that all ranks run on this host, so that loopback is enough to listen on.
	OneHost bool
	// Timeout is the longest wait for a peer. Zero means a minute, and a negative value no limit.
	// A step of meeting is always allowed two seconds.
	Timeout time.Duration
	// Arrival is the longest wait for all ranks to come, which may start minutes apart. Zero
	// means ten minutes, and a negative value no limit.
	Arrival time.Duration
	// OnAbort runs on another goroutine when another rank has aborted the job, and has half a second
	// before this process exits. The default prints the error on standard error.
	OnAbort func(*AbortError)
}

const (
	defaultTimeout = time.Minute
	defaultArrival = 10 * time.Minute
	leastPatience  = 2 * time.Second
	noLimit        = 100 * 365 * 24 * time.Hour
	maxRanks       = 1 << 16

	meeting = "meet the other ranks" // what its errors start with
)

// Connect waits for all ranks and returns the world. If some never come, the error is a
// [*ranks.TimeoutError]. If all came but some could not link up, it is a [*ranks.MeetError].
func Connect(o Options) (ranks.Comm, error) {
	if err := o.check(); err != nil {
		return nil, exit.During(meeting, err)
	}
	o.Timeout, o.Arrival = limitOf(o.Timeout, defaultTimeout), limitOf(o.Arrival, defaultArrival)
	if err := o.countRestarts(); err != nil {
		return nil, exit.During(meeting, err)
	}
	arrive := join
	if o.Rank == 0 {
		arrive = receive
	}
	n, err := arrive(&o)
	if err != nil {
		return nil, exit.During(meeting, err)
	}
	world := &comm{n: n, rank: o.Rank, members: n.members, timeout: o.patience()}
	n.roll = ranks.RollCall{World: world, Dead: n.deadRanks}
	err = world.await(meeting, func() bool { return n.unmade == 0 })
	n.stopLinking()
	if err == nil {
		err = world.Barrier(meeting)
	}
	if world.timeout = o.Timeout; err != nil {
		return nil, &ranks.MeetError{Cause: err, World: world}
	}
	return world, nil
}

func (o *Options) check() error {
	switch {
	case o.Size < 1 || o.Size > maxRanks:
		return exit.Usagef("a job has 1 to %d ranks, not %d", maxRanks, o.Size)
	case o.Rank < 0 || o.Rank >= o.Size:
		return exit.Usagef("a job of %d ranks has no rank %d", o.Size, o.Rank)
	case o.Size == 1, o.Network == "unix" && o.Address != "" && !o.Store:
		return nil
	case o.Network != "tcp":
		return exit.Usagef("cannot meet at %q on the network %q", o.Address, o.Network)
	}
	host, port, err := net.SplitHostPort(o.Address)
	if number, _ := net.LookupPort("tcp", port); err != nil || host == "" || number == 0 {
		return exit.Usagef("%q is not a host and a port", o.Address)
	}
	return nil
}

func limitOf(given, standard time.Duration) time.Duration {
	if given < 0 {
		return noLimit
	}
	return cmp.Or(given, standard)
}

// patience is the longest wait for a step of meeting.
func (o *Options) patience() time.Duration { return max(o.Timeout, leastPatience) }

// secret is what a rank must know to be let in.
func (o *Options) secret() []byte { return fmt.Appendf(nil, "%q %q %d", o.Token, o.Job, o.Restarts) }
