package cli

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"yali-bench/internal/bench"
	"yali-bench/internal/collective"
	"yali-bench/internal/exit"
)

// minBandwidthVariable is nccl-tests' floor on the average bus bandwidth.
const minBandwidthVariable = "NCCL_TESTS_MIN_BW"

// standIn takes the defaults of nccl-tests if name is that of one of its programs.
// It must come before the flags are registered.
func (f *sweepFlags) standIn(name string) {
	if _, f.dropIn = collective.CutProgram(name); !f.dropIn {
		return
	}
	f.program = name
	f.sizes.defaultBytes, f.sizes.defaultStep = 32<<20, 1<<20
	f.bench.Iters, f.bench.Warmup, f.bench.Average = 20, 1, "mean"
	f.output.format = "nccl"
}

// minAverageBandwidth returns the value of minBandwidthVariable, or zero.
func minAverageBandwidth() (float64, error) {
	text := os.Getenv(minBandwidthVariable)
	if text == "" {
		return 0, nil
	}
	floor, err := parseNumber(text, 0, maxBandwidth)
	if err != nil {
		return 0, exit.Usagef("%s=%s: %w", minBandwidthVariable, text, err)
	}
	return floor, nil
}

// refuseOtherWork fails if the program's name or the environment asks for something
// else than we would measure.
func (f *sweepFlags) refuseOtherWork(*pflag.FlagSet) error {
	if !f.dropIn {
		return nil
	}
	if subject, _ := collective.CutProgram(f.program); subject != collective.AllReduce.Name {
		return exit.Usagef("started as %s, but of nccl-tests' programs it stands in only for %s", f.program, collective.AllReduce.Program())
	}
	if mask := os.Getenv("NCCL_TESTS_SPLIT_MASK"); mask != "" {
		if bits, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(mask), "0x"), 16, 64); err != nil || bits != 0 {
			return exit.Usagef("NCCL_TESTS_SPLIT_MASK=%s is not supported: all ranks take part in one all-reduce", mask)
		}
	}
	if split := os.Getenv("NCCL_TESTS_SPLIT"); split != "" {
		return exit.Usagef("NCCL_TESTS_SPLIT=%s is not supported: all ranks take part in one all-reduce", split)
	}
	if device := os.Getenv("NCCL_TESTS_DEVICE"); device != "" {
		return exit.Usagef("NCCL_TESTS_DEVICE=%s is not supported: choose GPUs with CUDA_VISIBLE_DEVICES", device)
	}
	return nil
}

// ncclSwitches take a path away from NCCL, or pick its algorithm. Each has the values
// at which it does not.
var ncclSwitches = []struct{ name, harmless string }{
	{"NCCL_P2P_DISABLE", "0"}, {"NCCL_SHM_DISABLE", "0"}, {"NCCL_IB_DISABLE", "0"}, {"NCCL_NVB_DISABLE", "0"},
	{"NCCL_P2P_LEVEL", "SYS"}, {"NCCL_NET", ""}, {"NCCL_NVLS_ENABLE", "1 2"}, {"NCCL_MNNVL_ENABLE", "1 2"},
	{"NCCL_ALGO", ""}, {"NCCL_PROTO", ""},
}

// implyNCCL has a stand-in measure NCCL where the environment steers that. A health
// check turns NVLink off in this way to test the network, which our figures would pass.
func (f *sweepFlags) implyNCCL(flags *pflag.FlagSet) error {
	var set []string
	for _, s := range ncclSwitches {
		if value := os.Getenv(s.name); value != "" && !slices.Contains(strings.Fields(s.harmless), value) {
			set = append(set, s.name)
		}
	}
	if !f.dropIn || set == nil {
		return nil
	}
	names := strings.Join(set, ", ")
	switch {
	case !flags.Changed("algo") && f.job.transport.Device != "host":
		f.bench.Algos, f.whyNCCL = []string{bench.NCCL}, "NCCL is measured, since the environment steers it with "+names
	case !slices.Contains(f.bench.Algos, bench.NCCL):
		f.warnings = append(f.warnings, "only NCCL heeds "+names+", and it is not measured, so that has no effect")
	}
	return nil
}
