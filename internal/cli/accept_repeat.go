package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/measure/accept"
)

// launchFlags are those that every command of a job takes, and that bear on how it runs.
var launchFlags = []string{"device", "via", "distinct-gpus", "group-size", "timeout", "mpi-library", "nccl-library"}

// commandOn returns a line that starts this program on some hosts, in the words of this job's launcher
// and with those of its launchFlags that were given.
func (a *app) commandOn(hosts []accept.Host, args []string, given *pflag.FlagSet) string {
	const mostNamed = 32
	words := append([]string{a.args[0]}, args...)
	given.Visit(func(flag *pflag.Flag) {
		if slices.Contains(launchFlags, flag.Name) {
			words = append(words, "--"+flag.Name+"="+variables.Public(flag.Name, flag.Value.String()))
		}
	})
	l, each, all := a.launcher, len(hosts[0].Ranks), lists.Sum(hosts, func(h accept.Host) int { return len(h.Ranks) })
	line := strings.Join(lists.Map(words, shellWord), " ") + lists.If(all == 1, " --allow-single-rank")
	slots := l.Family != launch.Unknown && l.OffersMPI() && !launch.BySelf()
	list := strings.Join(lists.Map(hosts, func(h accept.Host) string { return shellWord(h.Name) + lists.If(slots, fmt.Sprint(":", len(h.Ranks))) }), ",")
	who, remark := list, ""
	if len(hosts) > mostNamed {
		who = fmt.Sprintf("the %d hosts that took this step", len(hosts))
		list, remark = `"$HOSTS"`, " # HOSTS lists "+who
	}
	switch {
	case l.Name == launch.Srun:
		return fmt.Sprintf("srun%s -w %s -n %d --ntasks-per-node=%d%s %s%s", lists.Prefixed(" --mpi=", os.Getenv("SLURM_MPI_TYPE")), list, all, each,
			lists.Prefixed(" --gpus-per-node=", os.Getenv("SLURM_GPUS_ON_NODE")), line, remark)
	case slots:
		return fmt.Sprintf("mpirun -np %d -host %s %s%s", all, list, line, remark)
	}
	return fmt.Sprintf("%s -g %d # on %s%s", line, each, who, lists.If(len(hosts) > 1, ", with RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT"))
}
