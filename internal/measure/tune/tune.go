// Package tune finds the algorithm, protocol and number of blocks with which NCCL makes some
// calls fastest.
//
// The search times one setting after another, each on a communicator of its own. The final
// opens the leaders afresh and times them in turn with the defaults: once to choose, and once more
// to confirm. Only those last samples give the figures. Every rank sees the same times, and so
// takes the same steps.
package tune

import (
	"slices"
	"time"

	"yali-bench/internal/collective"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/measure/bench"
)

// Config must be the same on every rank, but for Progress.
type Config struct {
	Budget    time.Duration // of which the search takes searchShare, and leaves the rest to the final
	MaxBlocks int           // the user's cap, or zero
	// Progress hears of each step as it starts.
	Progress func(elapsed time.Duration, step string)
}

const (
	searchShare = 2.0 / 3
	// Samples of a setting at a call: in the search, to choose, and to confirm.
	searchSamples, choiceSamples, proofSamples = 3, 5, 15
	// leastGain is the lead, beyond the noise, that is worth a setting.
	leastGain = 0.02
	// blockCost is the fraction by which each block makes a time count as longer, so that of
	// nearly equal settings the one wins that leaves the job most multiprocessors.
	blockCost = leastGain / 64
)

// A call is a case in one stage of the launch.
type call struct {
	bench.Case
	stage, hosts int
}

// count is how often the job makes the call. Sizes from flags count once each.
func (c call) count() float64 {
	if c.Weight.Calls == 0 {
		return 1
	}
	return c.Weight.Calls
}

// A machine runs NCCL on all ranks. Its methods, and its variants', are collective.
type machine interface {
	open(bench.Setting) (variant, error)
	// compare returns checked samples of each variant, taken in turn.
	compare(c call, variants []variant, samples int) ([][]float64, error)
	elapsed() (time.Duration, error)
}

// A variant is a bench.Variant for all stages.
type variant interface {
	estimates([]call) ([]float64, error)
	launches(call) (int, error)
	close() error
}

// A way is an algorithm and a protocol, in the words of NCCL's variables. Empty is NCCL's choice.
type way struct{ algo, proto string }

const (
	ring, tree        = "ring", "tree"
	ll, ll128, simple = "ll", "ll128", "simple"
)

var (
	reducing  = []*collective.Collective{collective.AllReduce}
	symmetric = []*collective.Collective{collective.AllReduce, collective.AllGather, collective.ReduceScatter}
	// tunable are the collectives that have algorithms. NCCL makes the others of sends and receives.
	tunable = append(slices.Clone(symmetric), collective.Broadcast, collective.Reduce)
)

// An algorithm is one of NCCL's.
type algorithm struct {
	name, inTable string // in NCCL_ALGO, and in the plugin's table
	protos        []string
	collectives   []*collective.Collective
	needsHosts    bool
	// portable says that every group, type and operator has it. A variable may name no other,
	// since NCCL fails a call that it leaves with no algorithm.
	portable bool
}

var algorithms = []algorithm{
	{ring, ring, []string{simple, ll, ll128}, tunable, false, true},
	{tree, tree, []string{simple, ll, ll128}, reducing, false, true},
	{"nvls", "nvls", []string{simple}, symmetric, false, false},
	{"nvlstree", "nvls_tree", []string{simple}, reducing, true, false},
	{"pat", "pat", []string{simple}, symmetric[1:], true, false},
	{"collnetdirect", "collnet_direct", []string{simple}, symmetric, true, false},
	{"collnetchain", "collnet_chain", []string{simple}, reducing, true, false},
}

// algorithm returns the way's. NCCL's own choice has every collective.
func (w way) algorithm() algorithm {
	if i := slices.IndexFunc(algorithms, func(a algorithm) bool { return a.name == w.algo }); i >= 0 {
		return algorithms[i]
	}
	return algorithm{collectives: collective.Named, portable: true}
}

func (w way) has(c call) bool { return slices.Contains(w.algorithm().collectives, c.Collective) }

// A Timing is one call under one setting.
type Timing struct {
	Algo      string    `json:"algorithm,omitempty"` // empty where NCCL chooses and does not tell
	Proto     string    `json:"protocol,omitempty"`
	Blocks    int       `json:"blocks"` // that NCCL launched
	TimeUS    float64   `json:"time_us"`
	SamplesUS []float64 `json:"samples_us"`

	widened bool // it has more blocks than NCCL takes by itself, which every communicator of the job then gets
}

func newTiming(s bench.Setting, samplesUS []float64) *Timing {
	return &Timing{Algo: s.Algo, Proto: s.Proto, TimeUS: stats.Middle(samplesUS), SamplesUS: samplesUS}
}

func (t *Timing) cost() float64 {
	if t.widened {
		return t.TimeUS * (1 + blockCost*float64(t.Blocks) + leastGain)
	}
	return t.TimeUS * (1 + blockCost*float64(t.Blocks))
}

// beats reports whether some calls take less time under a than under b, by leastGain and with
// all of the noise against them.
func (t *tuner) beats(calls []int, a, b []*Timing) bool {
	var mostUS, leastUS float64
	for _, i := range calls {
		_, high := stats.Band(a[i].SamplesUS)
		low, _ := stats.Band(b[i].SamplesUS)
		mostUS, leastUS = mostUS+t.calls[i].count()*high, leastUS+t.calls[i].count()*low
	}
	return mostUS < (1-leastGain)*leastUS
}
