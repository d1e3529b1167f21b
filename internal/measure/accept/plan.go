package accept

import (
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/measure/bench"
)

// The steps, in their order.
const (
	doctorStep = "doctor"
	hostsStep  = "hosts" // each by itself
	pairsStep  = "pairs"
	blocksStep = "blocks"
	jobStep    = "job"
	railsStep  = "rails"
	soakStep   = "soak"
)

const (
	// attempts is how often a team must be slow before that is a finding, since noise only adds time.
	attempts = 3
	// allPairsHosts is the most hosts of which every pair is measured.
	allPairsHosts = 16
	// A job of more than wholeRanks is too large for its sizes to fill the links, so
	// blocks of about blockRanks show whether those reach their rates.
	wholeRanks, blockRanks = 128, 64
	// longCall is the time of a call between hosts after which its collective gets no larger size.
	longCall = 250 * time.Millisecond
)

// A sweep is what a step measures.
type sweep struct {
	collectives []*collective.Collective
	sizes       []int64
	algos       []string // the first is the one that jobs use
}

// sweepOf returns a step's sweep on GPUs or on the host device, where ours stand in for NCCL.
func sweepOf(step string, gpu bool) sweep {
	const mib, gib = 1 << 20, 1 << 30
	main := []*collective.Collective{collective.AllReduce, collective.AllGather, collective.ReduceScatter, collective.AllToAll}
	switch nccl, ring := []string{bench.NCCL}, []string{plan.Ring}; {
	case step == hostsStep && gpu: // ours and the copy tell the hardware's loss from NCCL's
		return sweep{main, []int64{128 * mib, 256 * mib, 512 * mib}, []string{bench.NCCL, bench.Auto}}
	case step == hostsStep:
		return sweep{main, []int64{mib, 4 * mib}, ring}
	case step == pairsStep && gpu:
		return sweep{main[:1], []int64{64 * mib}, nccl}
	case step == pairsStep:
		return sweep{main[:1], []int64{mib}, ring}
	case gpu: // an all-to-all would connect every rank with every other
		return sweep{main[:3], []int64{256 * mib, gib, 4 * gib}, nccl}
	default:
		return sweep{main[:1], []int64{mib, 4 * mib}, ring}
	}
}

func (s sweep) names() []string {
	return lists.Map(s.collectives, func(c *collective.Collective) string { return c.Name })
}

func (s sweep) String() string {
	return strings.Join(s.names(), ", ") + " by " + strings.Join(s.algos, " and ") + ", up to " + units.Exact(s.sizes[len(s.sizes)-1])
}

// flags spell the sweep, but for its collectives.
func (s sweep) flags() []string {
	size := func(bytes int64) string { return strings.NewReplacer(" ", "", "iB", "").Replace(units.Exact(bytes)) }
	return []string{"--algo", strings.Join(s.algos, ","), "--sizes", strings.Join(lists.Map(s.sizes, size), ",")}
}

// stepsFor returns the steps that have something to test on these hosts.
func stepsFor(hosts []Host) []string {
	steps, size := []string{doctorStep, hostsStep, pairsStep}, lists.Sum(hosts, func(h Host) int { return len(h.Ranks) })
	if size > wholeRanks && len(hosts) > 2 {
		steps = append(steps, blocksStep)
	}
	if len(hosts) > 1 {
		steps = append(steps, jobStep)
	}
	if len(hosts) > 1 && size > len(hosts) {
		steps = append(steps, railsStep)
	}
	return append(steps, soakStep)
}

// blocksOf cuts hosts into teams of neighbours. The last takes those that are left over.
func blocksOf(hosts []*host) []team {
	width := max(2, blockRanks/len(hosts[0].Ranks))
	var blocks []team
	for len(hosts) >= 2*width {
		blocks, hosts = append(blocks, hosts[:width]), hosts[width:]
	}
	return append(blocks, hosts)
}

// A pace is about how long the parts of the test take on healthy hosts.
type pace struct {
	doctor  time.Duration
	connect time.Duration // to open and close a communicator of NCCL's
	perRank time.Duration // more for that, and for the ranks to describe themselves to each other
	row     time.Duration // of a sweep in a host
	wideRow time.Duration // of one between hosts
}

var (
	gpuPace  = pace{doctor: 15 * time.Second, connect: 4 * time.Second, perRank: 8 * time.Millisecond, row: 500 * time.Millisecond, wideRow: 2 * time.Second}
	hostPace = pace{doctor: time.Second, connect: 100 * time.Millisecond, perRank: 8 * time.Millisecond, row: 120 * time.Millisecond, wideRow: time.Second}
)

func (p pace) round() time.Duration { return p.connect + 2*p.row }

// estimate returns about how long one attempt at a step takes, with all hosts in one turn.
func estimate(step string, hosts []Host, gpu bool, soak time.Duration) time.Duration {
	p, s := hostPace, sweepOf(step, gpu)
	if gpu {
		p = gpuPace
	}
	sizes := lists.Map(hosts, func(h Host) int { return len(h.Ranks) })
	meet := func(ranks int) time.Duration { return p.connect + p.perRank*time.Duration(ranks) }
	all, rows := lists.Sum(sizes, func(n int) int { return n }), time.Duration(len(s.collectives)*len(s.sizes))
	switch step {
	case doctorStep:
		return p.doctor
	case hostsStep:
		return p.connect + rows*time.Duration(2*len(s.algos)-1)*p.row // with ours comes the copy
	case pairsStep:
		rounds := slices.Max(sizes) - 1 + len(hosts) - 1
		if len(hosts) > allPairsHosts {
			rounds = 4
		}
		return meet(all) + time.Duration(rounds)*p.round()
	case blocksStep:
		return meet(wholeRanks) + rows*p.wideRow
	case soakStep:
		return meet(all) + soak
	}
	return meet(all) + rows*p.wideRow
}
