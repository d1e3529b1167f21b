package tune

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/driver/nccl"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/job/version"
	"yali-bench/internal/measure/bench"
	"yali-bench/ranks"
)

// blockVariables win over the blocks that a communicator is asked for.
var blockVariables = []string{minBlocksVariable, maxBlocksVariable, "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS", "NCCL_MIN_NRINGS", "NCCL_MAX_NRINGS"}

// pathVariables may keep LL128 off NVLink, or show that the user has a reason to.
var pathVariables = []string{nccl.ProtoVariable, "NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL"}

// Run tunes the cases of benches that measure NCCL alone, one for each stage of a workload. Its
// budget counts from started. It is collective, and returns the same report on every rank.
func Run(world ranks.Comm, stages []*bench.Bench, started time.Time, cfg Config) (*Report, error) {
	lib, env := stages[0].Library(), stages[0].Environment()
	t := &tuner{Config: cfg, machine: benches{world, stages, started}, mostBlocks: stages[0].MostBlocks()}
	for stage, b := range stages {
		t.calls = append(t.calls, lists.Map(b.Tunable(), func(c bench.Case) call { return call{c, stage, b.Hosts()} })...)
	}
	err := lib.CheckTunable()
	if err == nil && t.calls == nil {
		err = exit.Usagef("NCCL can make none of the calls here")
	}
	for _, failure := range stages[0].Failures() {
		err = exit.Errorf(exit.WrongData, "%s", failure.Message)
	}
	if err := ranks.Agree(world, "tune", err); err != nil {
		return nil, err
	}
	var warnings []string
	if t.given, warnings, err = surroundings(world, lib); err != nil {
		return nil, err
	}
	t.closeLinks = stages[0].OnNVLink() && !slices.ContainsFunc(pathVariables, func(name string) bool { return t.given[name] != "" })
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	r.Tool, r.Environment, r.Warnings, r.Seconds = version.Tool(), env, warnings, time.Since(started).Seconds()
	return r, nil
}

func (t *tuner) run() (*Report, error) {
	if err := t.search(); err != nil {
		return nil, err
	}
	f, err := t.final()
	if err != nil {
		return nil, err
	}
	return f.report(), nil
}

// surroundings returns the variables that bear on the search, as the first rank that has each
// sees it, and warnings of those and of any tuner.
func surroundings(world ranks.Comm, lib *nccl.Library) (given map[string]string, warnings []string, _ error) {
	names := slices.Concat([]string{nccl.AlgoVariable}, pathVariables, blockVariables)
	byRank, err := ranks.Gather(world, "compare NCCL's variables", append(lists.Map(names, lib.Getenv), lib.Tuner()))
	if err != nil {
		return nil, nil, err
	}
	first := func(i int) string {
		return cmp.Or(lists.Map(byRank, func(values []string) string { return values[i] })...)
	}
	given = map[string]string{}
	for i, name := range names {
		effect := ""
		switch given[name] = first(i); {
		case given[name] == "":
		case name == nccl.AlgoVariable || name == nccl.ProtoVariable:
			effect = "it overrides the table, so unset it to use that"
		case slices.Contains(blockVariables, name):
			effect = "it overrides the blocks that are tried and written, so unset it to have them"
		}
		if effect != "" {
			warnings = append(warnings, fmt.Sprintf("%s=%s is set, and counts as a default here: %s", name, variables.Public(name, given[name]), effect))
		}
	}
	if tuner := first(len(names)); tuner != "" {
		warnings = append(warnings, fmt.Sprintf("the tuner in %s is loaded, and counts as a default here: it may change the blocks that are tried, "+
			"and the example plugin would take its place. %s=none measures without it", tuner, nccl.TunerVariable))
	}
	return given, warnings, nil
}

// benches are the real machine.
type benches struct {
	world   ranks.Comm
	stages  []*bench.Bench
	started time.Time
}

// variants has one for each stage.
type variants []*bench.Variant

func (m benches) open(s bench.Setting) (variant, error) {
	var all variants
	for _, b := range m.stages {
		v, err := b.Vary(s)
		if err != nil {
			return nil, err // those of earlier stages end with the process
		}
		all = append(all, v)
	}
	return all, nil
}

func (m benches) compare(c call, field []variant, samples int) ([][]float64, error) {
	return m.stages[c.stage].Compare(c.Case, lists.Map(field, func(v variant) *bench.Variant { return v.(variants)[c.stage] }), samples)
}

func (m benches) elapsed() (time.Duration, error) {
	byRank, err := ranks.Gather(m.world, "agree on the time", time.Since(m.started))
	if err != nil {
		return 0, err
	}
	return byRank[0], nil
}

func (all variants) estimates(calls []call) ([]float64, error) {
	estimates := make([]float64, len(calls))
	for _, same := range lists.GroupIndexes(len(calls), func(i int) int { return calls[i].stage }) {
		own, err := all[calls[same[0]].stage].Estimates(lists.Map(same, func(i int) bench.Case { return calls[i].Case }))
		if err != nil {
			return nil, err
		}
		for k, i := range same {
			estimates[i] = own[k]
		}
	}
	return estimates, nil
}

func (all variants) launches(c call) (int, error) { return all[c.stage].Launches(c.Case) }

func (all variants) close() error {
	for _, v := range all {
		if err := v.Close(); err != nil {
			return err
		}
	}
	return nil
}
