package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/product"
	"yali-bench/ranks"
)

// A Setting is one way to set NCCL up. What is zero stays as the environment has it.
type Setting struct {
	Algo    string `json:"algorithm,omitempty"` // the value of NCCL_ALGO
	Proto   string `json:"protocol,omitempty"`  // that of NCCL_PROTO
	Blocks  int    `json:"ctas,omitempty"`      // both minCTAs and maxCTAs
	Buffers string `json:"buffers,omitempty"`   // Registered or Symmetric
}

func (s Setting) String() string {
	return cmp.Or(lists.Joined(" ", s.Algo, s.Proto, lists.If(s.Blocks > 0, fmt.Sprint("×", s.Blocks)), s.Buffers), "the defaults")
}

// A Variant is NCCL under a Setting, on a communicator of its own. Its methods are collective.
type Variant struct {
	Setting
	nccl *ncclBaseline
}

// Refused is the estimate for a call that a variant has no way to make.
const Refused = -1

// baseline returns that of a Bench which measures NCCL alone.
func (b *Bench) baseline() *ncclBaseline { return b.lineup[0].algorithm.(*ncclBaseline) }

// Library returns the NCCL of a Bench that measures it alone, as one with variants must.
func (b *Bench) Library() *nccl.Library { return b.baseline().lib }

// MostBlocks returns how many blocks a variant may be given.
func (b *Bench) MostBlocks() int {
	limits := b.place.Limits
	return min(cmp.Or(b.cfg.Transport.MaxBlocks, limits.SMs), limits.SMs/max(1, limits.RanksPerGPU))
}

// Hosts returns how many hosts the first part spans.
func (b *Bench) Hosts() int {
	return len(lists.Unique(lists.Map(b.parts[0], func(rank int) int { return b.world.Member(rank).Node })))
}

// OnNVLink reports whether every two ranks of the job share a GPU, or a host and an NVLink.
func (b *Bench) OnNVLink() bool {
	gpus := b.whole.GPUs()
	return b.env.Hosts == 1 && !slices.ContainsFunc(gpus, func(g topology.GPU) bool {
		return slices.ContainsFunc(gpus, func(peer topology.GPU) bool { return g.UUID != peer.UUID && topology.NVLinks(g, peer) == 0 })
	})
}

// Vary opens a variant. It is collective, and the Bench outlives an agreed error other than a time-out.
func (b *Bench) Vary(s Setting) (*Variant, error) {
	base := b.baseline()
	v := &Variant{s, &ncclBaseline{ncclSession: ncclSession{b: b, lib: base.lib}, name: NCCL}}
	base.mu.Lock()
	base.variants = append(base.variants, v)
	base.mu.Unlock()
	defer override(base.lib, nccl.AlgoVariable, s.Algo)()
	defer override(base.lib, nccl.ProtoVariable, s.Proto)()
	comm, err := v.nccl.join(nccl.Settings{MinBlocks: s.Blocks, MaxBlocks: cmp.Or(s.Blocks, b.cfg.Transport.MaxBlocks)})
	if err == nil {
		err = v.nccl.addWays(cmp.Or(s.Buffers, Plain), []ncclWay{{comm: comm, scout: comm}}, b.arena.Arena)
	}
	if err = b.join("connect NCCL", err); err != nil {
		v.nccl.abort()
		return nil, err
	}
	return v, nil
}

// override sets a variable, unless the value is empty, until restore is called.
func override(lib *nccl.Library, name, value string) (restore func()) {
	if value == "" {
		return func() {}
	}
	old := lib.Getenv(name)
	os.Setenv(name, value)
	if old == "" {
		return func() { os.Unsetenv(name) }
	}
	return func() { os.Setenv(name, old) }
}

// Estimates returns NCCL's own estimate on rank 0 for each call, or Refused if any rank refuses
// it. The calls do not run, and may have any size.
func (v *Variant) Estimates(calls []Case) ([]float64, error) {
	b, w := v.nccl.b, v.nccl.ways[0]
	mine := make([]float64, len(calls))
	err := v.nccl.together("ask NCCL for its estimates", func() error {
		refused := map[Case]bool{} // whatever the size, and each refusal may print a warning
		for i, c := range calls {
			kind := Case{Shape: collective.Shape{Collective: c.Collective}, Type: c.Type, Op: c.Op}
			if mine[i] = Refused; refused[kind] {
				continue
			}
			call := w.comm.Prepare(c.among(b.part.Size()).Shape, c.Type, c.Op, b.gpu.stream)
			var refusal error
			if mine[i], refusal = w.comm.Estimate(func() error { return call(w.arena.base, w.arena.base) }); refusal != nil {
				mine[i], refused[kind] = Refused, true
			}
		}
		return nil
	})
	if err = b.join("ask NCCL for its estimates", err); err != nil {
		return nil, err
	}
	byRank, err := ranks.Gather(b.world, "compare NCCL's estimates", mine)
	if err != nil {
		return nil, err
	}
	for i := range calls {
		if slices.ContainsFunc(byRank, func(own []float64) bool { return own[i] == Refused }) {
			byRank[0][i] = Refused
		}
	}
	return byRank[0], nil
}

// Launches returns the most blocks that a rank launches for c. It slows the variant's later
// calls, so it comes after they are timed.
func (v *Variant) Launches(c Case) (int, error) {
	b := v.nccl.b
	launch, err := v.nccl.inspect(v.nccl.ways[0], c.among(b.part.Size()))
	if err = b.join("look at NCCL's launch", err); err != nil {
		return 0, err
	}
	byRank, err := ranks.Gather(b.world, "compare NCCL's launches", launch.Blocks)
	if err != nil {
		return 0, err
	}
	return slices.Max(byRank), nil
}

// Close frees the communicator and its buffers.
func (v *Variant) Close() error { return v.nccl.b.join("close NCCL", v.nccl.close()) }

// Compare times one of Cases under each variant in turn, checks the results, and returns so many
// samples of each, in µs for a call. Under Beside a sample is of the call and the product together.
// It is collective, and any error ends the Bench.
func (b *Bench) Compare(c Case, variants []*Variant, samples int) (samplesUS [][]float64, err error) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer func(usual int) { b.cfg.Samples = usual }(b.cfg.Samples)
	b.cfg.Samples = samples
	all, err := b.compare(c, variants)
	for _, s := range all {
		samplesUS, err = append(samplesUS, s.each(s.average())), cmp.Or(err, s.wrong)
	}
	if err != nil {
		b.ended = true
		b.Abort(time.Second)
	}
	return samplesUS, err
}

func (b *Bench) compare(c Case, variants []*Variant) ([]*series, error) {
	shape, err := b.productFor(c)
	if err != nil {
		return nil, err
	}
	mine := c.among(b.part.Size())
	mine.placement = lists.Or(b.cfg.placementsOf(c.Collective), OutOfPlace)[0]
	var candidates []*candidate
	for _, v := range variants {
		m := v.nccl.method(v.nccl.ways[0], mine, 0)
		if b.cfg.Beside {
			m = b.beside(m, shape)
		}
		t := b.newCandidate("NCCL with "+v.String(), m, mine)
		err := t.agree(errors.Join(b.checker.stock(t), b.comm.Wait()))
		if err == nil {
			err = t.qualify(false)
		}
		if err := b.join(t.what, cmp.Or(err, t.refusal)); err != nil {
			return nil, exit.During(t.what, err)
		}
		candidates = append(candidates, t)
	}
	return b.sampleAndCheck(candidates)
}

// productFor returns the one product that all variants of c run beside, which the defaults size.
func (b *Bench) productFor(c Case) (product.Shape, error) {
	if shape, known := b.products[c]; known || !b.cfg.Beside {
		return shape, nil
	}
	fields, err := b.prepare(c, OutOfPlace)
	if err != nil {
		return product.Shape{}, err
	}
	alone, shape, err := b.sizeProduct(c, fields)
	if err != nil {
		return shape, err
	}
	if b.products == nil {
		b.products = map[Case]product.Shape{}
	}
	b.products[c] = shape
	return shape, alone.free()
}

// Tunable returns the Cases that NCCL can make.
func (b *Bench) Tunable() []Case { return lists.Where(b.cases, b.lineup[0].takes) }
