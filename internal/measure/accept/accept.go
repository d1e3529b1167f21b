// Package accept is the acceptance test of a cluster: the other commands' measurements, one after
// the other, and one report of what their judges found.
//
// Rank 0 leads. For each step it cuts the hosts that are still in into teams, orders each team's ranks
// to do the step on a communicator of their own, and collects what they send back. So no step
// waits for a host that has been left out, and rank 0 goes on leading if its own host is.
package accept

import (
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/normal"
	"yali-bench/internal/measure/pairs"
	"yali-bench/ranks"
	"yali-bench/transport"
)

// Options must be the same on every rank, but for the libraries and the functions.
type Options struct {
	Expect             []string          // the hosts that should be there
	ExpectGPUs         int               // on each host; zero is all that its ranks see
	Duration, MaxStall time.Duration     // of the soak
	Tolerance          *float64          // nil is each step's own
	Reference          *normal.Reference // only rank 0 needs it

	Transport               transport.Options
	Launcher                launch.Launcher
	MPILibrary, NCCLLibrary string

	// Command returns a line that starts the program on some hosts.
	Command func(on []Host, args ...string) string
	// Say tells the user how far the test is.
	Say func(line string)
	// Save is given the report so far, on rank 0, whenever that changes. It has not passed.
	Save func(*findings.Report)
	// OnAbort registers a function that drains the device, for a job that ends early.
	OnAbort func(drain func(limit time.Duration))
}

// A Host is a name, and the ranks of the job that are there.
type Host struct {
	Name  string
	Ranks []int
}

// A Failure ends the test on every rank. If it is Stuck, the rank that has it must abort the job.
type Failure = pairs.Failure

// Run is collective. Rank 0 hands the report to conclude, whose error then is every rank's, as a
// *Failure. Any other error is agreed, or else only this rank's.
func Run(world ranks.Comm, o Options, conclude func(*findings.Report) error) error {
	hosts := hostsOf(world)
	turns, err := agreeOnTurns(world, hosts)
	if err != nil {
		return err
	}
	link := newLink(world, hosts, o)
	if world.Rank() != lead {
		return link.follow()
	}
	_, gpus, _ := topology.Look(o.Transport.Device) // the first step reports any error
	t := newTest(o, hosts, turns, len(gpus) > 0)
	t.play, link.tick, link.draft = link.play, t.progress, t.saveWith
	return link.finish(conclude(t.run()))
}

func hostsOf(world ranks.Comm) []Host {
	return lists.Map(lists.GroupIndexes(world.Size(), func(rank int) int { return world.Member(rank).Node }), func(own []int) Host {
		return Host{world.Member(own[0]).Host, own}
	})
}

// agreeOnTurns is collective, and says in which turn each host is timed. That is the first, but
// where hosts are containers of one machine with too few CPUs for all, and would time each other.
func agreeOnTurns(world ranks.Comm, hosts []Host) ([]int, error) {
	place, err := topology.Place(world, topology.Request{Device: topology.Host, GroupSize: 1})
	if err != nil {
		return nil, err
	}
	for _, same := range lists.GroupBy(hosts, func(h Host) string { return h.Name }) {
		if len(same) > 1 {
			err = exit.WithFix(exit.Usagef("%d hosts are called %s, and a report must tell them apart", len(same), same[0].Name), "Give each container a name of its own.")
		}
	}
	if err := ranks.Agree(world, "list the hosts", err); err != nil {
		return nil, err
	}
	turn, nodeOf := 0, func(rank int) int { return world.Member(rank).Node }
	if place.Crowded {
		turn = slices.Index(lists.Unique(lists.Map(place.Neighbours(), nodeOf)), nodeOf(world.Rank()))
	}
	turns, err := ranks.Gather(world, "agree on the hosts' turns", turn)
	if err != nil {
		return nil, err
	}
	return lists.Map(hosts, func(h Host) int { return turns[h.Ranks[0]] }), nil
}

// Unfinished returns the report to leave in files until the ranks have met.
func Unfinished() *findings.Report {
	r := newReport("a job that did not start", time.Now())
	r.Add(findings.Finding{Kind: findings.Incomplete, Message: "The job ended before its first step. If a rank died or stalled, standard error names it."})
	return r
}

// Unmet is Run for ranks that could not all hear each other. It only finds out who or what is at fault,
// and another rank concludes if rank 0 is.
func Unmet(world ranks.Comm, o Options, conclude func(*findings.Report) error) error {
	runner := pairs.New(world, nil, pairs.Config{Transport: o.Transport})
	runner.Warn = o.Say
	return runner.Run(func(s *pairs.Survey) error {
		r := newReport("a job whose ranks could not meet, so that no step ran", time.Now())
		r.Add(s.Findings()...)
		r.Close(nil, lists.Map(hostsOf(world), func(h Host) string { return h.Name }))
		return conclude(r)
	})
}
