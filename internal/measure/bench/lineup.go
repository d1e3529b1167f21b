package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/engine/plan"
	"yali-bench/internal/engine/topology"
	"yali-bench/kernels"
	"yali-bench/mpi"
	"yali-bench/ranks"
)

type contender struct {
	name string
	algorithm
	collectives []*collective.Collective // those that it is measured on
}

// takes reports whether e is to be measured on c, as far as this rank knows.
func (e contender) takes(c Case) bool {
	return slices.Contains(e.collectives, c.Collective) && (!c.Reduces || e.supports(c.Type, c.Op) == nil)
}

func isBaseline(name string) bool { return name == NCCL || name == NCCLBest || name == MPI }

func isOurs(name string) bool { return !isBaseline(name) && name != Copy }

func hasUneven(name string) bool { return name != Copy && plan.Has(name, collective.AllToAllV) }

// collectives returns the collectives of the sweep that our algorithms have where the
// ranks are, and the others.
func (b *Bench) collectives() (ours, others []*collective.Collective) {
	for _, of := range b.cfg.Collectives {
		switch {
		case !slices.ContainsFunc(b.cases, func(c Case) bool { return c.Collective == of }):
		case b.groups > 1 && of != collective.AllReduce, b.onlyNCCLCrosses(), of.Uneven && b.whole.Via == topology.Pinned:
			others = append(others, of)
		default:
			ours = append(ours, of)
		}
	}
	return ours, others
}

// onlyNCCLCrosses reports whether the ranks span hosts with no MPI, which our algorithms need there.
func (b *Bench) onlyNCCLCrosses() bool { return b.groups > 1 && mpi.Of(b.world) == nil }

// shortfall says where the ranks are, if our algorithms lack a collective there, and what they lack.
func (b *Bench) shortfall() (where, lack string) {
	if b.groups > 1 {
		return "across hosts or groups", "do only all_reduce"
	}
	return "through pinned memory", "need equal parts"
}

func (b *Bench) onlyBaselines() bool {
	ours, _ := b.collectives()
	return len(ours) == 0 || !slices.ContainsFunc(b.cfg.Algos, isOurs)
}

// suits finds the settings that cannot work where the ranks are.
func (b *Bench) suits() error {
	ours, others := b.collectives()
	named := slices.IndexFunc(b.cfg.Algos, isOurs)
	switch c := b.cfg; {
	case b.place.GPU == nil && c.Graph > 0:
		return exit.Usagef("-G needs a GPU, and this run is on the host")
	case b.place.GPU == nil && c.Timing == Events:
		return exit.Usagef("--timing events needs a GPU, and this run is on the host")
	case b.place.GPU == nil && c.Beside:
		return exit.Usagef("--beside needs a GPU, and this run is on the host")
	case b.onlyNCCLCrosses() && b.place.GPU == nil:
		return mpi.Needed(b.world, "between hosts, a run on host memory")
	case b.onlyNCCLCrosses() && named >= 0 && !c.DefaultAlgos && !b.all():
		return mpi.Needed(b.world, "between hosts, anything but --algo nccl")
	case len(others) > 0 && named >= 0 && !c.DefaultAlgos && !b.all():
		where, lack := b.shortfall()
		return exit.WithFix(exit.Usagef("%s has no %s %s, where our algorithms %s", c.Algos[named], others[0], where, lack),
			"Use --algo nccl or mpi, or leave --algo out")
	case slices.Contains(ours, collective.AllToAllV) && named >= 0 && !slices.ContainsFunc(c.Algos, hasUneven):
		return exit.WithFix(exit.Usagef("%s has no %v", c.Algos[named], collective.AllToAllV), "Use --algo direct, auto, nccl or mpi, or leave --algo out")
	case b.groups > 1 && c.Graph > 0 && !b.onlyBaselines():
		return exit.WithFix(exit.Usagef("-G does not work across hosts or groups: our all_reduce talks through MPI there, which a graph cannot hold"),
			"Leave -G out, or use --algo nccl")
	}
	return nil
}

// enrol finds the algorithms that can run here. It allocates nothing.
func (b *Bench) enrol() error {
	names, err := b.algos()
	if err != nil {
		return err
	}
	ours, others := b.collectives()
	var noNCCL error
	for i, name := range names {
		collectives := lists.Where(ours, func(of *collective.Collective) bool { return plan.Has(name, of) })
		if len(collectives) < len(ours) && !b.cfg.DefaultAlgos && !b.all() {
			b.warnf("%s has no %v, and is left out of it", name, collective.AllToAllV)
		}
		if !isOurs(name) {
			collectives = slices.Concat(ours, others)
		}
		if name == Copy || slices.Contains(names[:i], name) || len(collectives) == 0 {
			continue
		}
		refusal := b.enter(name, collectives)
		if err := b.skipIfOptional(name, refusal); err != nil {
			return err
		}
		if name == NCCL {
			noNCCL = errors.Unwrap(refusal)
		}
	}
	if len(others) > 0 && slices.ContainsFunc(names, isOurs) && !b.onlyNCCLCrosses() {
		if err := b.standIn(others, noNCCL); err != nil {
			return err
		}
	}
	if limit := b.limit(); limit != nil {
		b.lineup = append(b.lineup, contender{Copy, limit, slices.Concat(ours, others)})
	}
	if b.cfg.Delivery == plan.Copy && b.place.Sharing != topology.Distinct {
		b.warnf("within one GPU the driver makes copies with kernels of its own, so --delivery copy frees no multiprocessor here, and its rows count them all")
	}
	if b.groups > 1 {
		return ranks.Agree(b.world, "choose the algorithms", b.haveWork())
	}
	if slices.Contains(names, Auto) {
		return b.noteOmittedBulk()
	}
	return nil
}

// haveWork refuses a sweep in which every algorithm has been skipped, and which would pass with no row.
// Of given cases, Unmeasured tells.
func (b *Bench) haveWork() error {
	if b.cfg.Cases != nil || slices.ContainsFunc(b.lineup, func(e contender) bool { return slices.ContainsFunc(b.cases, e.takes) }) {
		return nil
	}
	return fmt.Errorf("none can measure %s here: %s", namesOf(b.cfg.Collectives), strings.Join(b.Warnings(), "; "))
}

// noteOmittedBulk is collective.
func (b *Bench) noteOmittedBulk() error {
	omitted, err := anyOf(b.world, slices.ContainsFunc(b.cases, func(c Case) bool { return b.layout.OmitsBulk(b.request(Auto, c.Shape)) }))
	if omitted {
		b.warnf("auto races without bulk copies, which may fault where no NVLink is seen between the GPUs (--delivery bulk tries them)")
	}
	return err
}

// algos is collective, and returns the names of the algorithms to try.
func (b *Bench) algos() ([]string, error) {
	switch {
	case b.all():
	case b.onlyNCCLCrosses() && slices.ContainsFunc(b.cfg.Algos, isOurs):
		b.warnf("between hosts our algorithms need MPI, so nccl is measured in their place")
		return append(slices.DeleteFunc(slices.Clone(b.cfg.Algos), isOurs), NCCL), nil
	case b.cfg.AlsoNCCL && (b.place.GPU != nil || b.cfg.Transport.Device != topology.Host):
		return append(slices.Clip(b.cfg.Algos), NCCL), nil
	default:
		return b.cfg.Algos, nil
	}
	lacking, err := anyOf(b.world, b.lacks(plan.Direct))
	if !lacking {
		return Algos, err
	}
	b.warnf("direct is skipped: it %v", plan.ErrNeedsPeerAccess)
	return slices.DeleteFunc(slices.Clone(Algos), func(name string) bool { return name == plan.Direct }), err
}

// enter adds a contender. It is collective and agreed.
func (b *Bench) enter(name string, collectives []*collective.Collective) error {
	a, err := b.newAlgorithm(name)
	if err = ranks.Agree(b.world, "set up "+name, err); err != nil {
		return err
	}
	e := contender{name, a, collectives}
	b.lineup = append(b.lineup, e)
	if err = b.vet(e); err != nil {
		err = exit.WithFix(err, "Leave it out, or use --algo all, which skips what cannot run")
	}
	return ranks.Agree(b.world, "set up "+name, err)
}

// standIn gives the collectives that our algorithms lack to the baselines that run anyway, as
// NCCL does where it can, or else to MPI. The user did not choose that, so its refusal is told
// as that of what was asked for. noNCCL is why NCCL does not run, or nil.
func (b *Bench) standIn(collectives []*collective.Collective, noNCCL error) error {
	baselines := lists.Where(lists.Map(b.lineup, func(e contender) string { return e.name }), isBaseline)
	where, lack := b.shortfall()
	b.warnf("%s our algorithms %s, so %s measures %s", where, lack, cmp.Or(strings.Join(baselines, " and "), MPI), namesOf(collectives))
	if b.standsIn = true; baselines != nil {
		return nil
	}
	if err := mpi.Needed(b.world, "without NCCL, "+namesOf(collectives)); err != nil {
		return ranks.Agree(b.world, "choose the algorithms", err)
	}
	e := contender{MPI, newMPI(b), collectives}
	b.lineup = append(b.lineup, e)
	err := b.vet(e)
	if err != nil {
		if noNCCL != nil {
			err = fmt.Errorf("%w; %s", err, exit.OneLine(noNCCL))
		}
		err = exit.WithFix(fmt.Errorf("our algorithms do only all_reduce there, so this takes NCCL or MPI: %w", err),
			"Choose another --datatype or --op, or --collective all_reduce, or run on one host without --group-size")
	}
	reducing := slices.DeleteFunc(slices.Clone(collectives), func(of *collective.Collective) bool { return !of.Reduces })
	return ranks.Agree(b.world, "measure "+namesOf(reducing)+" across hosts or groups", err)
}

func namesOf(collectives []*collective.Collective) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(collectives), " ", ", "), "[]")
}

// limit returns the copy that suits the path between this part's ranks, or nil.
func (b *Bench) limit() algorithm {
	switch {
	case b.cfg.NoLimit:
		return nil
	case b.groups > 1:
		b.warnf("there is no copy limit across hosts or groups: it depends on the network")
		return nil
	case b.place.Via == topology.Pinned:
		return &pinnedCopy{b: b}
	case b.place.Sharing == topology.Distinct && b.part.Size() > 1:
		return &linkCopy{b: b}
	}
	return localCopy{b: b}
}

// lacks reports whether name is one of our algorithms that cannot take the ranks' path.
func (b *Bench) lacks(name string) bool {
	return slices.Contains(plan.Algos, name) && !slices.Contains(b.layout.Algos(), name)
}

func (b *Bench) newAlgorithm(name string) (algorithm, error) {
	switch name {
	case NCCL, NCCLBest:
		return newNCCL(b, name)
	case MPI:
		return newMPI(b), mpi.Needed(b.world, "this baseline")
	}
	return newOurs(b, name)
}

func (b *Bench) all() bool { return slices.Contains(b.cfg.Algos, All) }

// optional reports whether an algorithm that cannot run is skipped with a note: a baseline
// that the user did not name, or the limit beside baselines alone, which must run where IPC does not.
func (b *Bench) optional(name string) bool {
	switch {
	case name == Copy:
		return b.onlyBaselines()
	case b.all():
		return isBaseline(name)
	case b.onlyNCCLCrosses():
		return false
	}
	return name == NCCL && b.cfg.AlsoNCCL && !slices.Contains(b.cfg.Algos, NCCL) && !b.standsIn && (b.cfg.NCCLLibrary == "" || b.place.GPU == nil)
}

// skipIfOptional turns an agreed failure of an optional algorithm into a note, and takes it out of the run.
func (b *Bench) skipIfOptional(name string, err error) error {
	if err == nil || !b.optional(name) || exit.Code(err) == exit.Timeout {
		return err
	}
	b.lineup = slices.DeleteFunc(b.lineup, func(e contender) bool { return e.name == name })
	b.warnf("%s is skipped: %s", name, exit.OneLine(err))
	return nil
}

// noteOneCore warns that a baseline's thread, which does work, has to share a core with a rank.
func (b *Bench) noteOneCore(algo, work string) {
	if rank := b.whole.OnOneCore(); rank != "" {
		b.warnf("%s is bound to one core, which it shares with the thread that %s, so %s may read slower than it is: "+
			"give each rank two, with mpirun --map-by slot:PE=2 or srun --cpus-per-task=2", rank, work, algo)
	}
}

// vet refuses, or notes, the types and operators that e cannot reduce.
func (b *Bench) vet(e contender) error {
	reducing := lists.Where(b.cases, func(c Case) bool { return c.Reduces && slices.Contains(e.collectives, c.Collective) })
	var lacks []string
	for _, same := range lists.GroupBy(reducing, func(c Case) kernels.Type { return c.Type }) {
		var ops []string
		for _, c := range lists.Firsts(same, func(c Case) kernels.Op { return c.Op }) {
			err := e.supports(c.Type, c.Op)
			if errors.Is(err, errors.ErrUnsupported) && (b.optional(e.name) || b.cfg.Cases != nil) {
				ops = append(ops, c.Op.String())
			} else if err != nil {
				return err
			}
		}
		if len(ops) > 0 {
			lacks = append(lacks, fmt.Sprintf("%v %s", same[0].Type, strings.Join(ops, "/")))
		}
	}
	if len(lacks) > 0 {
		b.warnf("%s is skipped for what it cannot reduce: %s", e.name, strings.Join(lacks, ", "))
	}
	return nil
}
