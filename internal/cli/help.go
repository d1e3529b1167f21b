package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 100

const inputsHelp = `

Each argument is a file or a folder of files: our JSON or CSV, or the output of another benchmark,
such as nccl-tests.`

// flagGroups order the help of every command. Each flag is in one.
var flagGroups = []struct{ title, flags string }{
	{"Common flags", "ngpus ranks minbytes maxbytes stepfactor sizes duration calls quick matrix by expect expect-gpus since collective algo format output_file"},
	{"The calls", "from datatype op root placement stepbytes unalign check seed epoch"},
	{"Timing", "iters warmup_iters agg_iters samples run_cycles timing average cudagraph blocking per_iter_timing per_iter_skip report_timestamps beside"},
	{"The verdict", "baseline reference tolerance max-stall min-busbw relative-to max-noise allow-missing allow-incomplete allow-mismatch"},
	{"Ranks and devices", "device via distinct-gpus group-size split allow-single-rank timeout pcie sms arch shared-bytes ranks-per-gpu"},
	{"Tuning", "max-blocks lanes slots slot-bytes delivery local_register cta_policy"},
	{"Other flags", "label record-env progress color mpi-library nccl-library version help"},
}

// groupHelp has root and its commands list their flags in groups.
func groupHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("grouped", groupedUsages)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages", "{{grouped .LocalFlags", 1))
}

func groupedUsages(flags *pflag.FlagSet) string {
	var usages []string
	for _, group := range flagGroups {
		own := &pflag.FlagSet{}
		for name := range strings.FieldsSeq(group.flags) {
			if flag := flags.Lookup(name); flag != nil {
				own.AddFlag(flag)
			}
		}
		if own.HasFlags() {
			usages = append(usages, group.title+":\n"+own.FlagUsagesWrapped(helpWidth))
		}
	}
	return strings.Join(usages, "\n")
}
