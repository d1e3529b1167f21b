package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/pflag"

	"yali-bench/internal/exit"
)

// dropInName is the name under which the program takes nccl-tests' defaults.
const dropInName = "all_reduce_perf"

// minBandwidthVariable is nccl-tests' floor on the average bus bandwidth.
const minBandwidthVariable = "NCCL_TESTS_MIN_BW"

// takeDropInDefaults must come before the flags are registered.
func (f *sweepFlags) takeDropInDefaults() {
	f.dropIn = true
	f.sizes.defaultBytes, f.sizes.defaultStep = 32<<20, 1<<20
	f.bench.Iters, f.bench.Warmup, f.bench.Average = 20, 1, "mean"
	f.output.format = "nccl"
}

// unsupportedFlags are the flags of nccl-tests that have no meaning here.
var unsupportedFlags = []struct{ short, long, instead string }{
	{"p", "parallel_init", "each rank has one thread"},
	{"y", "stream_null", "calls run on the communicator's own stream"},
	{"C", "report_cputime", "choose the clock with --timing"},
	{"S", "report_timestamps", "the result file has the start time"},
	{"R", "local_register", "buffers are always registered"},
	{"x", "cta_policy", "limit the blocks with --lanes"},
	{"D", "device_implementation", "choose the implementation with --algo"},
	{"V", "device_cta_count", "limit the blocks with --lanes"},
	{"M", "memory", "the result file has the scratch size"},
	{"I", "per_iter_timing", "use --timing latency"},
	{"K", "per_iter_skip", "use --timing latency and -w"},
}

// registerCompatibility adds the flags that exist only because nccl-tests has them.
func registerCompatibility(flags *pflag.FlagSet) {
	threads, root := 1, 0
	flags.VarP(value[int]{&threads, "N", parseThreads, plain[int]}, "nthreads", "t", "threads in each rank; only 1")
	flags.VarP(intValue(&root, -1, 1<<30), "root", "r", "accepted and ignored, since all-reduce has no root")
	for _, u := range unsupportedFlags {
		refuse := func(string) error {
			return fmt.Errorf("this flag of nccl-tests is not supported; %s", u.instead)
		}
		flags.FuncP(u.long, u.short, "", refuse)
		flags.Lookup(u.long).Hidden = true
	}
}

func parseThreads(text string) (int, error) {
	if text != "1" {
		return 0, errors.New("only -t 1 is supported; start one rank for each GPU")
	}
	return 1, nil
}

// parseCheck takes a truth value, or nccl-tests' count of checked calls.
func parseCheck(text string) (bool, error) {
	if n, err := strconv.ParseUint(text, 10, 31); err == nil {
		return n > 0, nil
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("use 0 or 1")
	}
	return on, nil
}

// parseBlocking takes nccl-tests' modes, which all wait for each call.
func parseBlocking(text string) (bool, error) {
	mode, err := strconv.ParseUint(text, 10, 2)
	if err != nil {
		return false, errors.New("use 0, 1, 2 or 3")
	}
	return mode != 0, nil
}

var parseAverage = parseChoice([]string{"max", "mean", "min", "rank0"},
	map[string]string{"0": "rank0", "1": "mean", "2": "min", "3": "max", "avg": "mean"})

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

// refuseDropInVariables fails if the environment asks all_reduce_perf to measure
// something else than we would.
func refuseDropInVariables() error {
	if mask := os.Getenv("NCCL_TESTS_SPLIT_MASK"); mask != "" {
		if bits, err := strconv.ParseUint(mask, 0, 64); err != nil || bits != 0 {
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
