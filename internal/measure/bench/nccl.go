package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/driver/cuda"
	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/engine/race"
	"yali-bench/internal/engine/topology"
	"yali-bench/kernels"
	"yali-bench/ranks"
)

const (
	// ncclRanksPerGPU is the most that NCCL runs on one GPU without hanging.
	ncclRanksPerGPU = 2
	// NCCL's own buffers and kernels take room for each communicator, and for each block
	// that it is made to use.
	ncclCommBytes, ncclBlockBytes = 768 << 20, 8 << 20
	// registeredHandicap is the lead that registered buffers need over plain ones. NCCL
	// ignores a registration in many calls, and only the time shows whether it did.
	registeredHandicap = 0.02
)

// ncclBlockCounts are those that NCCLBest races beside NCCL's own choice.
var ncclBlockCounts = []int{8, 16, 32, 48, 64}

// ncclBaseline makes the calls of nccl-tests: as NCCL in the one way that a job or -R has, and
// as NCCLBest with each kind of buffer and each number of blocks.
type ncclBaseline struct {
	ncclSession
	name string
	ways []ncclWay
}

type ncclWay struct {
	buffers string // Plain, Registered or Symmetric
	arena   *arena
	comm    *nccl.Comm
	// scout shows what comm would launch, or is nil if nobody asks. Outside graphs it is a
	// twin, since a communicator that was ever captured makes slower calls from then on.
	scout *nccl.Comm
}

// LoadNCCL returns the library, or why it cannot run where the ranks are.
func LoadNCCL(place *topology.Placement, path string) (*nccl.Library, error) {
	if place.GPU == nil {
		return nil, exit.Usagef("NCCL needs a GPU, and this run is on the host")
	}
	if ranks := place.Limits.RanksPerGPU; ranks > ncclRanksPerGPU {
		return nil, exit.WithFix(exit.Usagef("NCCL hangs with more than %d ranks on one GPU, and here %d share one", ncclRanksPerGPU, ranks),
			"Start fewer ranks, or leave nccl out")
	}
	lib, err := nccl.Load(path)
	if err == nil && place.Sharing != topology.Distinct {
		err = lib.AllowSharedGPU()
	}
	return lib, err
}

func newNCCL(b *Bench, name string) (algorithm, error) {
	lib, err := LoadNCCL(b.place, b.cfg.NCCLLibrary)
	if err == nil && name == NCCL && !lib.HasPolicy(b.cfg.CTAPolicy) {
		err = exit.WithFix(fmt.Errorf("NCCL %v has no CTA policy %d", lib.Version, b.cfg.CTAPolicy), "Drop -x, or load a later NCCL with --nccl-library")
	}
	return &ncclBaseline{ncclSession: ncclSession{b: b, lib: lib}, name: name}, err
}

func (n *ncclBaseline) supports(t kernels.Type, _ kernels.Op) error {
	return n.lib.Supports(t, n.b.place.GPU.Arch)
}

// settings returns those of the communicators to measure, NCCL's own choice first.
func (n *ncclBaseline) settings() []nccl.Settings {
	cfg, limits := n.b.cfg, n.b.place.Limits
	most := cfg.Transport.MaxBlocks
	if !n.lib.HasSettings() {
		return []nccl.Settings{{}}
	}
	all := []nccl.Settings{{MaxBlocks: most}}
	if n.name == NCCL {
		all[0].Policy = cfg.CTAPolicy
		return all
	}
	counts := append([]int{min(most, slices.Max(ncclBlockCounts))}, ncclBlockCounts...)
	if cfg.Beside {
		counts = append(counts, besideBlocks...)
	}
	for _, blocks := range slices.Compact(slices.Sorted(slices.Values(counts))) {
		if 0 < blocks && blocks <= cmp.Or(most, blocks) && blocks*max(1, limits.RanksPerGPU) <= limits.SMs {
			all = append(all, nccl.Settings{MinBlocks: blocks, MaxBlocks: blocks})
		}
	}
	// Within one GPU the driver makes its copies with kernels, which no cap holds.
	moves := slices.ContainsFunc(cfg.Collectives, func(of *collective.Collective) bool { return of.Parted && !of.Reduces })
	if moves && n.lib.HasCopyEngines() && (most == 0 || n.b.place.Sharing == topology.Distinct) {
		all = append(all, nccl.Settings{MaxBlocks: most, Policy: nccl.CopyEngines})
	}
	return all
}

func (n *ncclBaseline) kinds() []string {
	if n.name == NCCL {
		return []string{cmp.Or(n.b.cfg.NCCLSetup, Plain)}
	}
	return slices.DeleteFunc([]string{Plain, Registered, Symmetric}, func(kind string) bool { return !n.has(kind) })
}

// allocates reports whether buffers of a kind come from NCCL's allocator. Those of nccl-tests
// always do, which matters only in a graph: there NCCL registers such memory by itself.
func (n *ncclBaseline) allocates(kind string) bool {
	return kind != Plain || n.name == NCCL && n.b.cfg.Graph > 0 && n.lib.HasBuffers()
}

// hasTwins reports whether what NCCL launches must be looked at, but cannot be on the
// communicator that is timed.
func (n *ncclBaseline) hasTwins() bool {
	return n.b.cfg.Graph == 0 && (n.name == NCCLBest || n.b.cfg.NCCLSetup == Symmetric || n.b.cfg.Transport.MaxBlocks > 0 || n.b.cfg.Beside)
}

func (n *ncclBaseline) need(s race.Arena) (bytes int64) {
	for _, settings := range n.settings() {
		bytes += ncclCommBytes + ncclBlockBytes*int64(settings.MinBlocks)
	}
	if n.hasTwins() {
		bytes *= 2
	}
	for _, kind := range n.kinds() {
		if n.allocates(kind) {
			bytes += s.Bytes()
		}
	}
	if variants := int64(n.b.cfg.Variants); variants > 0 { // and a registered and a symmetric buffer
		bytes += variants*ncclCommBytes + 2*s.Bytes()
	}
	return bytes
}

func (n *ncclBaseline) connect(s race.Arena) (err error) {
	defer func() {
		if err != nil {
			n.abort()
		}
	}()
	var comms []ncclWay
	for _, settings := range n.settings() {
		var w ncclWay
		if w.comm, err = n.join(settings); err == nil && n.hasTwins() {
			w.scout, err = n.join(settings)
		} else if n.b.cfg.Graph > 0 {
			w.scout = w.comm
		}
		if err != nil {
			return err
		}
		comms = append(comms, w)
	}
	for _, kind := range n.kinds() {
		switch err := n.addWays(kind, comms, s); {
		case err == nil:
		case n.name == NCCL && ranks.Agreed(err) && kind != Plain:
			return exit.WithFix(err, "Drop -R, or pass -R 0")
		case n.name == NCCL || !ranks.Agreed(err) || exit.Code(err) == exit.Timeout:
			return err
		default:
			n.b.warnf("%s races without %s buffers: %s", n.name, kind, exit.OneLine(err))
		}
	}
	if n.b.env.Hosts > 1 || os.Getenv("NCCL_SHM_DISABLE") == "1" {
		n.b.noteOneCore(NCCL, "moves NCCL's data over a network")
	}
	n.b.env.NCCL = n.lib.Version.String()
	return nil
}

// addWays gives each communicator buffers of a kind. It is collective and agreed.
func (n *ncclBaseline) addWays(kind string, comms []ncclWay, s race.Arena) error {
	arena := n.b.arena
	if n.allocates(kind) {
		buffer, err := n.allocate(kind, s.Bytes())
		if err != nil {
			return err
		}
		arena = newArena(buffer.Addr, s)
	}
	for _, w := range comms {
		n.ways = append(n.ways, ncclWay{kind, arena, w.comm, w.scout})
	}
	return nil
}

// methods leaves out each way in which NCCL would do the same as in an earlier one, and names
// the others by what it really does.
func (n *ncclBaseline) methods(c Case) (methods []method, _ error) {
	var seen []ncclLaunch
	for _, w := range n.ways {
		launch, err := n.inspect(w, c)
		if err != nil {
			return nil, err
		}
		type finding struct {
			Repeats, Symmetric bool
			Blocks             int
		}
		byRank, err := ranks.Gather(n.b.part, "compare NCCL's launches", finding{slices.Contains(seen, launch), launch.buffers == Symmetric, launch.Blocks})
		if err != nil {
			return nil, err
		}
		all := byRank[0]
		for _, f := range byRank {
			all = finding{all.Repeats && f.Repeats, all.Symmetric || f.Symmetric, max(all.Blocks, f.Blocks)}
		}
		if seen = append(seen, launch); all.Repeats {
			continue
		}
		if w.buffers == Symmetric && !all.Symmetric {
			w.buffers = Registered // which a window is too
		}
		methods = append(methods, n.method(w, c, all.Blocks))
	}
	// Where NCCL ignores the cap in every way, the row's lanes say so.
	over := func(m method) bool { return m.lanes > cmp.Or(n.b.cfg.Transport.MaxBlocks, m.lanes) }
	if within := slices.DeleteFunc(slices.Clone(methods), over); len(within) > 0 {
		return within, nil
	}
	return methods, nil
}

func (n *ncclBaseline) method(w ncclWay, c Case, blocks int) method {
	b := n.b
	m := method{
		lanes: blocks, call: w.comm.Prepare(c.Shape, c.Type, c.Op, b.gpu.stream), guard: n.bounded,
		arena: w.arena, shape: c.Shape, kind: foreignCall, sameBuffer: true, graph: b.cfg.Graph > 0,
	}
	if b.cfg.AggIters > 1 && c.Collective != collective.Hypercube {
		m.group = w.comm.Group
	}
	switch {
	case n.name == NCCLBest && blocks == 0:
		m.label = w.buffers + ", copies"
	case n.name == NCCLBest:
		m.label = w.buffers + ", " + units.Count(blocks, "block")
	case b.cfg.NCCLSetup != "":
		m.label = w.buffers
	}
	if w.buffers == Registered {
		m.handicap = registeredHandicap
	}
	return m
}

// An ncclLaunch is what NCCL does in one way on this rank.
type ncclLaunch struct {
	cuda.Work
	buffers string
}

// inspect is collective and agreed. NCCL has made use of a window if it takes another kernel
// for it than for plain buffers.
func (n *ncclBaseline) inspect(w ncclWay, c Case) (ncclLaunch, error) {
	launch := ncclLaunch{buffers: w.buffers}
	if w.scout == nil {
		return launch, nil
	}
	stream := n.b.gpu.stream
	on := func(a *arena) (cuda.Work, error) {
		call, r := w.scout.Prepare(c.Shape, c.Type, c.Op, stream), a.rotation(c.Bytes, c.element(), c.Offsets)
		return stream.Inspect(func() error {
			return w.scout.Group(func() error { return r.Run(call, 0, int64(n.b.cfg.AggIters)) })
		})
	}
	var own, usual cuda.Work
	err := n.together("look at NCCL's launch", func() (err error) {
		if own, err = on(w.arena); err == nil && w.buffers == Symmetric {
			usual, err = on(n.b.arena)
		}
		return err
	})
	if err != nil {
		return ncclLaunch{}, err
	}
	if launch.Work = own; w.buffers == Symmetric && own.Kernel == usual.Kernel {
		launch.buffers = Registered
	}
	return launch, nil
}
