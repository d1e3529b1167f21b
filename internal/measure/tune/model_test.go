package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/measure/bench"
	"yali-bench/internal/testkit/expect"
	"yali-bench/kernels"
)

// A model is a machine whose times come from a formula, with a clock of its own.
type model struct {
	ways      []way // that NCCL has here
	ownBlocks int
	// timeUS is the truth. NCCL's estimates are guessUS.
	timeUS func(w way, blocks int, c call) float64
	noise  float64
	// luck, if not nil, scales the times of the nth communicator.
	luck func(nth int) float64
	// pinned, if not zero, is the blocks whatever is asked for.
	pinned int

	cap, opened, mostOpen, nowOpen int
	timed                          []bench.Setting
	clock                          time.Duration
	random                         *rand.Rand
}

var usualWays = []way{{ring, ll}, {ring, ll128}, {ring, simple}, {tree, ll}, {tree, ll128}, {tree, simple}}

func newModel() *model {
	return &model{ways: usualWays, ownBlocks: 16, timeUS: likeAGPU, noise: 0.01, random: rand.New(rand.NewPCG(1, 2))}
}

// guessUS has NCCL leave LL at about 100 KiB, and never choose LL128.
func guessUS(w way, c call) float64 {
	us := map[string]float64{ll: 5 + float64(c.Bytes)/1e4, ll128: 20 + float64(c.Bytes)/5e4, simple: 14 + float64(c.Bytes)/1e5}[w.proto]
	return us * map[string]float64{ring: 1, tree: 1.5, "nvls": 2}[w.algo]
}

// likeAGPU has LL lead for longer than NCCL thinks, then LL128, and gains by up to 32 blocks.
func likeAGPU(w way, blocks int, c call) float64 {
	startUS, rate := map[string]float64{ll: 5, ll128: 9, simple: 30}[w.proto], map[string]float64{ll: 4e3, ll128: 12e3, simple: 16e3}[w.proto]
	return (startUS + float64(c.Bytes)/rate/float64(min(blocks, 32))) * map[string]float64{ring: 1, tree: 1.3, "nvls": 1.1}[w.algo]
}

// allows reads a variable as NCCL does: the last entry for a collective counts.
func allows(value string, c call, name string) bool {
	allowed := true
	for entry := range strings.SplitSeq(value, ";") {
		if of, list, prefixed := strings.Cut(entry, ":"); prefixed && of == nameOf(c.Collective) {
			allowed = list == name
		} else if !prefixed && entry != "" {
			allowed = entry == name
		}
	}
	return allowed
}

// choice returns what NCCL does under a setting.
func (m *model) choice(s bench.Setting, c call) (w way, blocks int, ok bool) {
	ways := lists.Where(m.ways, func(w way) bool { return w.has(c) && allows(s.Algo, c, w.algo) && allows(s.Proto, c, w.proto) })
	if !slices.Contains(tunable, c.Collective) {
		ways = []way{{ring, simple}}
	}
	if ways == nil {
		return way{}, 0, false
	}
	blocks = cmp.Or(m.pinned, s.Blocks, min(m.ownBlocks, cmp.Or(m.cap, m.ownBlocks)))
	return slices.MinFunc(ways, func(a, b way) int { return cmp.Compare(guessUS(a, c), guessUS(b, c)) }), min(blocks, int(max(1, c.Bytes>>13))), true
}

func (m *model) trueUS(s bench.Setting, c call) float64 {
	if w, blocks, ok := m.choice(s, c); ok {
		return m.timeUS(w, blocks, c)
	}
	return math.Inf(1)
}

// underTable returns the way and the blocks of a call under the example plugin.
func (m *model) underTable(p Plan, c call) (way, int) {
	channels := m.ownBlocks
	if asked := p.Set[minBlocksVariable]; asked != "" {
		channels = max(channels, number(asked))
	}
	for _, r := range p.Rows {
		w := way{strings.ReplaceAll(r.Algo, "_", ""), r.Proto}
		if r.Collective == nameOf(c.Collective) && r.MinBytes <= c.Bytes && c.Bytes <= r.MaxBytes &&
			(r.Hosts == -1 || r.Hosts == c.hosts) && (r.Ranks == -1 || r.Ranks == c.Ranks) && slices.Contains(m.ways, w) {
			return w, min(channels, cmp.Or(r.Channels, int(max(1, c.Bytes>>13))))
		}
	}
	w, _, _ := m.choice(bench.Setting{}, c)
	return w, 1
}

func number(text string) (n int) {
	for _, digit := range text {
		n = 10*n + int(digit-'0')
	}
	return n
}

func (p Plan) setting() bench.Setting {
	return bench.Setting{Algo: p.Set["NCCL_ALGO"], Proto: p.Set["NCCL_PROTO"], Blocks: number(p.Set[minBlocksVariable])}
}

type modelVariant struct {
	*model
	bench.Setting
	luck     float64
	captured bool
}

func (m *model) open(s bench.Setting) (variant, error) {
	v := &modelVariant{model: m, Setting: s, luck: 1}
	if m.luck != nil {
		v.luck = m.luck(m.opened)
	}
	m.opened, m.nowOpen, m.clock = m.opened+1, m.nowOpen+1, m.clock+time.Second
	m.mostOpen = max(m.mostOpen, m.nowOpen)
	return v, nil
}

func (m *model) compare(c call, field []variant, samples int) (all [][]float64, _ error) {
	for _, one := range field {
		v := one.(*modelVariant)
		if _, _, ok := m.choice(v.Setting, c); !ok || v.captured {
			panic(v.String() + " is timed, though it is refused or was inspected")
		}
		m.timed = append(m.timed, v.Setting)
		all = append(all, lists.Map(lists.UpTo(samples), func(int) float64 {
			return m.trueUS(v.Setting, c) * v.luck * (1 + m.noise*m.random.ExpFloat64())
		}))
	}
	return all, nil
}

func (m *model) elapsed() (time.Duration, error) { return m.clock, nil }

func (v *modelVariant) estimates(calls []call) ([]float64, error) {
	return lists.Map(calls, func(c call) float64 {
		if w, _, ok := v.choice(v.Setting, c); ok {
			return guessUS(w, c)
		}
		return bench.Refused
	}), nil
}

func (v *modelVariant) launches(c call) (int, error) {
	_, blocks, _ := v.choice(v.Setting, c)
	v.captured = true
	return blocks, nil
}

func (v *modelVariant) close() error {
	v.nowOpen--
	return nil
}

func callsOf(of *collective.Collective, sizes ...int64) []call {
	return lists.Map(sizes, func(bytes int64) call {
		return call{Case: bench.Case{Shape: collective.Shape{Collective: of, Bytes: bytes, Ranks: 8}, Type: kernels.Float32}, hosts: 1}
	})
}

// sweep is all-reduce from 16 KiB to 64 MiB.
func sweep() []call {
	return callsOf(collective.AllReduce, lists.Map(lists.UpTo(13), func(i int) int64 { return 16 << 10 << i })...)
}

// tune runs a tuner on the model, after any changes to it.
func (m *model) tune(t *testing.T, calls []call, changes ...func(*tuner)) *Report {
	t.Helper()
	tuner := &tuner{Config: Config{Budget: time.Hour, MaxBlocks: m.cap, Progress: func(time.Duration, string) {}},
		machine: m, calls: calls, mostBlocks: cmp.Or(m.cap, 132), closeLinks: true}
	for _, change := range changes {
		change(tuner)
	}
	r, err := tuner.run()
	expect.NoError(t, err)
	if m.nowOpen != 0 || m.mostOpen > Variants {
		t.Errorf("%d communicators were open at once, and %d still are", m.mostOpen, m.nowOpen)
	}
	return r
}
