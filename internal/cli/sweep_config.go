package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/pflag"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/measure/bench"
	"yali-bench/results"
)

// validate applies what one flag implies for another, and refuses what no
// machine could run. It needs no MPI and touches no file.
func (f *sweepFlags) validate(flags *pflag.FlagSet) error {
	for _, step := range []func(*pflag.FlagSet) error{f.refuseOtherWork, f.implyFrom, f.readFirstGPU, f.implyCompatibility, f.implySplit, f.implyPattern, f.implyNCCL, f.implyNCCLFormat, f.implyGate, f.implyDevice} {
		if err := step(flags); err != nil {
			return err
		}
	}
	f.bench.DefaultAlgos, f.selects = !flags.Changed("algo"), f.dropIn || flags.Changed("collective")
	// The host's range is the narrower, so what it refuses is refused everywhere.
	_, _, err := f.config(f.job.transport.Device == "cuda" || f.onlyNCCL && f.job.transport.Device == "auto")
	return cmp.Or(err, f.tuning.validate())
}

// implyFrom refuses what contradicts a trace, and leaves our algorithms' race to auto.
func (f *sweepFlags) implyFrom(flags *pflag.FlagSet) error {
	switch {
	case !f.from.given():
	case f.dropIn:
		return exit.Usagef("%s measures only %v: for the calls of a trace, start it as %s", f.program, f.bench.Collectives[0], programName)
	case f.cycles == 0:
		return exit.Usagef("--from sums up when every call has been measured, and -N 0 never ends: give a number of cycles")
	case !flags.Changed("algo"):
		f.bench.Algos = []string{bench.Auto}
	}
	return f.from.validate(flags)
}

// implyNCCLFormat fits the sweep to nccl-tests' rows, which have one algorithm
// and both placements.
func (f *sweepFlags) implyNCCLFormat(flags *pflag.FlagSet) error {
	if f.output.format != "nccl" {
		return nil
	}
	if !flags.Changed("algo") {
		f.bench.Algos = []string{bench.Auto}
	}
	switch {
	case len(f.bench.Algos) > 1 || f.bench.Algos[0] == bench.All:
		return exit.Usagef("--format nccl shows one algorithm, but --algo is %s", flags.Lookup("algo").Value)
	case flags.Changed("placement") && f.placement != bothPlacements:
		return exit.Usagef("--format nccl shows both placements, but --placement is %s", f.placement)
	case f.gate.RelativeTo != "" && f.gate.RelativeTo != bench.Copy:
		return exit.Usagef("--format nccl shows one algorithm, but --relative-to %s needs a second: use --relative-to %s", f.gate.RelativeTo, bench.Copy)
	}
	f.placement, f.bench.UncheckedInPlace, f.bench.NoLimit = bothPlacements, true, f.gate.RelativeTo == ""
	return nil
}

// implyGate reads the floor from the environment, and has the reference of a
// relative gate measured.
func (f *sweepFlags) implyGate(flags *pflag.FlagSet) error {
	for _, name := range comparisonFlags {
		if flags.Changed(name) && f.baselines == nil {
			return exit.Usagef("--%s has nothing to compare with: add --baseline FILE", name)
		}
	}
	if ref := f.gate.RelativeTo; ref != "" && ref != bench.Copy && f.bench.Algos[0] != bench.All && !slices.Contains(f.bench.Algos, ref) {
		f.bench.Algos = append(f.bench.Algos, ref)
	}
	floor, err := minAverageBandwidth()
	f.gate.MinMeanBusBW = 0.9 * floor // nccl-tests' own margin
	return err
}

// implyDevice keeps a node that has lost a GPU from passing a health check on the
// figures of the host or of a shared GPU.
func (f *sweepFlags) implyDevice(flags *pflag.FlagSet) error {
	t := &f.job.transport
	if t.Device != "host" && (f.dropIn || f.gate.hasFloor()) {
		if !flags.Changed("device") {
			t.Device = "cuda"
		}
		if !flags.Changed("distinct-gpus") {
			t.DistinctGPUs = true
		}
	}
	return f.job.validate(flags)
}

// config returns the benchmark's configuration for a GPU or for the host, and
// the same as the result file records it.
func (f *sweepFlags) config(gpu bool) (bench.Config, results.Config, error) {
	r, err := f.sizes.resolve(gpu)
	if err != nil {
		return bench.Config{}, results.Config{}, err
	}
	c := f.bench
	if f.onlyNCCL && gpu {
		c.Algos = append([]string{bench.NCCL}, slices.DeleteFunc(slices.Clone(c.Algos), func(algo string) bool { return algo != f.gate.RelativeTo })...)
	}
	if !c.AlsoNCCL && !slices.Contains(c.Algos, bench.NCCL) && !slices.Contains(c.Algos, bench.All) {
		if c.NCCLSetup != "" && c.NCCLSetup != bench.Plain {
			return c, results.Config{}, exit.Usagef("-R picks the buffers of nccl, which is not measured: add --algo nccl, or drop it, since ours are always registered")
		}
		if c.NCCLSetup = ""; c.CTAPolicy != 0 {
			return c, results.Config{}, exit.Usagef("-x sets the blocks of nccl, which is not measured: add --algo nccl, or limit ours with --max-blocks")
		}
	}
	c.Sizes, c.ShrinkToFit, c.Delivery = r.sizes, f.sizes.openEnded(), f.tuning.delivery
	if c.Placements = []string{f.placement}; f.placement == bothPlacements {
		c.Placements = []string{bench.OutOfPlace, bench.InPlace}
	}
	c.Transport = f.tuning.applyTo(f.job.transport)
	recorded := record(c, r)
	recorded.Timestamps = f.ncclTests.timestamps
	return c, recorded, f.checkLimits(c, r)
}

func (f *sweepFlags) checkLimits(c bench.Config, r sizeRange) error {
	for _, t := range c.Types {
		if err := r.holds(t); err != nil {
			return err
		}
	}
	if err := f.checkCases(c, 1); err != nil {
		return err
	}
	if c.Iters*c.AggIters > maxIters {
		return exit.Usagef("-n %d × -m %d is over the limit of %d calls in a sample", c.Iters, c.AggIters, maxIters)
	}
	return c.Validate()
}

// checkCases holds the sweep to maxCases, where a call has so many ranks.
func (f *sweepFlags) checkCases(c bench.Config, ranks int) error {
	cases := 0
	for _, one := range c.Collectives {
		own := len(c.Sizes) * len(c.Types) * max(f.cycles, 1)
		if one.Reduces {
			own *= len(c.Ops)
		}
		if one.Rooted && c.Root == bench.AllRoots {
			own *= ranks
		}
		cases += own
	}
	if cases > maxCases {
		return exit.Usagef("collectives × roots × sizes × types × operators × cycles is %d, over the limit of %d", cases, maxCases)
	}
	return nil
}

// checkParts refuses what only the job's size shows to be wrong.
func (f *sweepFlags) checkParts(c bench.Config, jobRanks int) error {
	ranks := len(c.Split.Parts(jobRanks)[0])
	if ranks == 1 && !f.job.allowSingle {
		return exit.WithFix(exit.Usagef("the split %v leaves each of the %d ranks in a part of its own, with no peer", c.Split, jobRanks),
			"Start more ranks, choose another split, or pass --allow-single-rank.")
	}
	return f.checkCases(c, ranks)
}

func record(c bench.Config, r sizeRange) results.Config {
	t := c.Transport
	pattern := lists.If(slices.Contains(c.Collectives, collective.AllToAllV), c.Pattern.String())
	return results.Config{
		Algos: c.Algos, Datatypes: names(c.Types), Ops: names(c.Ops), Placements: c.Placements,
		MinBytes: r.min, MaxBytes: r.max, StepFactor: r.factor, StepBytes: r.step,
		Timing: c.Timing, Graph: c.Graph, Average: c.Average, Blocking: c.Blocking,
		Iters: c.Iters, AggIters: c.AggIters, Warmup: c.Warmup, Samples: c.Samples,
		Check: c.Check, Seed: c.Seed, Unalign: c.Unalign,
		MaxBlocks: t.MaxBlocks, Beside: spellBeside(c.Beside, c.Product),
		Lanes: t.Lanes, Slots: t.Slots, SlotBytes: t.SlotBytes, Delivery: c.Delivery, NCCLSetup: c.NCCLSetup,
		GroupSize: t.GroupSize, Split: c.Split.String(), Pattern: pattern, TimeoutS: t.Timeout.Seconds(),
		CTAPolicy: c.CTAPolicy, PerIteration: c.PerIteration, Skipped: c.SkippedIterations,
	}
}
