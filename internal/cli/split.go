package cli

import (
	"os"
	"slices"

	"github.com/spf13/pflag"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/job/split"
	"yali-bench/ranks"
)

// splitVariables are those of nccl-tests, where the first that is set counts.
var splitVariables = []struct {
	name  string
	parse func(string) (split.Rule, error)
}{{"NCCL_TESTS_SPLIT_MASK", split.ParseMask}, {"NCCL_TESTS_SPLIT", split.Parse}}

// splitFlags say how the job is cut into parts.
type splitFlags struct {
	given       split.Rule
	environment split.Rule // this rank's; zero where the flag is given
}

func (f *splitFlags) register(flags *pflag.FlagSet) {
	flags.Var(value[split.Rule]{&f.given, "SPEC", split.Parse, split.Rule.String}, "split",
		`run parts of the job at the same time: AND, OR, MOD or DIV and a number, such as "MOD 8" (default: NCCL_TESTS_SPLIT)`)
}

// implySplit reads the split from the environment, unless the flag gives one.
func (f *sweepFlags) implySplit(flags *pflag.FlagSet) (err error) {
	source := ""
	if flags.Changed("split") {
		source = "--split"
	} else if f.from.given() {
		source = "--from"
	}
	for _, v := range splitVariables {
		switch text := os.Getenv(v.name); {
		case text == "":
		case source != "":
			f.warnings = append(f.warnings, v.name+" has no effect, since "+source+" is set")
		default:
			if f.split.environment, err = v.parse(text); err != nil {
				return exit.Usagef("%s=%s: %w", v.name, text, err)
			}
			source = v.name
		}
	}
	return nil
}

// agree returns the job's rule, or a shared error. A launcher may pass a variable to
// only some ranks, so those without it follow the rest.
func (f *splitFlags) agree(world ranks.Comm) (split.Rule, error) {
	all, err := ranks.Gather(world, "compare the splits", f.environment.String())
	first := slices.IndexFunc(all, func(text string) bool { return text != "" })
	if err != nil || first < 0 {
		return f.given, err
	}
	if other := slices.IndexFunc(all, func(text string) bool { return text != "" && text != all[first] }); other >= 0 {
		return split.Rule{}, sharedError{exit.Usagef("ranks have different splits in their environment: %s on %s, but %s on %s",
			all[first], ranks.Name(world, first), all[other], ranks.Name(world, other))}
	}
	return split.Parse(all[first])
}
