// Package variables picks the environment variables that a result records, knows which
// of them are part of a set-up, and keeps secrets out of variables, labels and arguments.
package variables

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// byDefault are the variables that users tune, and a few that identify the job.
var byDefault = strings.Fields(`
	NCCL_* UCX_* FI_* I_MPI_* MPIR_CVAR_* MPICH_* OMPI_MCA_*
	CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_DEVICE_MAX_CONNECTIONS CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING
	CUDA_MPS_ACTIVE_THREAD_PERCENTAGE NVIDIA_VISIBLE_DEVICES SLURM_JOB_ID SLURM_GPU_BIND SLURM_CPU_BIND_TYPE GOMAXPROCS`)

// byLaunchers are those among byDefault that a launcher sets for one job or rank.
var byLaunchers = strings.Fields(`
	OMPI_MCA_orte_* OMPI_MCA_prte_* OMPI_MCA_ess* OMPI_MCA_pmix* OMPI_MCA_plm* OMPI_MCA_ras* OMPI_MCA_oob* OMPI_MCA_grpcomm*
	OMPI_MCA_routed* OMPI_MCA_initial_* OMPI_MCA_num_procs OMPI_MCA_cpu_type OMPI_MCA_mpi_oversubscribe OMPI_MCA_PREFIXES
	OMPI_MCA_shmem_RUNTIME_QUERY_hint OMPI_MCA_opal_precondition_transports OMPI_MCA_mca_base_env_list* OMPI_MCA_rmaps_base_oversubscribe
	MPIR_CVAR_CH3_INTERFACE_HOSTNAME MPICH_INTERFACE_HOSTNAME
	I_MPI_HYDRA_* I_MPI_INFO_* I_MPI_PIN_INFO I_MPI_PIN_MAPPING I_MPI_PIN_UNIT I_MPI_MPIRUN I_MPI_CMD I_MPI_RANK_CMD I_MPI_ROOT
	I_MPI_INTERNAL_* I_MPI_RETURN_WIN_MEM_NUMA
	FI_PSM2_UUID FI_PSM3_UUID FI_OPX_UUID FI_CXI_COLL_JOB_* FI_CXI_HWCOLL_* NCCL_COMM_ID NCCL_HOSTID`)

// perRank are those that launchers rightly set for each rank or host.
var perRank = slices.Concat(byLaunchers, strings.Fields(`
	CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HOSTNAME RANK LOCAL_RANK GROUP_RANK ROLE_RANK YALI_OWN_RANK
	SLURM_* SLURMD_* PMI_* PMIX_* OMPI_COMM_* MPI_LOCAL* NCCL_DEBUG_FILE NCCL_TOPO_DUMP_FILE NCCL_GRAPH_DUMP_FILE NCCL_TESTS_DEVICE`))

// jobSecrets admit a process to a job. Not even a fingerprint of them is recorded.
var jobSecrets = []string{"YALI_TOKEN", "TORCHELASTIC_RUN_ID"}

// OneHost is what this program sets for the ranks that it starts itself, to keep
// Open MPI from looking for networks. It is no tuning of the user's.
var OneHost = []string{"OMPI_MCA_btl=^tcp,ofi,openib,usnic,uct", "OMPI_MCA_mtl=^ofi,psm,psm2"}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// Tunes reports whether a recorded variable is part of the set-up. Those that
// name the job or a rank's GPU, or only say what to log and to pass, are not. Nor is a
// split or a pattern, which the result states however it was asked for.
func Tunes(name string) bool {
	return name == "SLURM_GPU_BIND" || name == "SLURM_CPU_BIND_TYPE" ||
		!matches(perRank, name) && !matches([]string{"NCCL_DEBUG*", "NCCL_TESTS_MIN_BW", "NCCL_TESTS_SPLIT*", "NCCL_TESTS_ALLTOALLV_*"}, name)
}

// OfNCCL returns those that tune NCCL.
func OfNCCL(recorded map[string]string) map[string]string {
	own := maps.Clone(recorded)
	maps.DeleteFunc(own, func(name, _ string) bool { return !strings.HasPrefix(name, "NCCL_") || !Tunes(name) })
	return own
}

var (
	// A user sees a label as it is typed, but not what a variable holds. So there a URL or a long
	// hex number, which no setting is spelt as, counts as a secret, unless the name says it is a hash.
	noSetting = regexp.MustCompile(`://|[[:xdigit:]]{20}|[[:cntrl:]]`)
	hashName  = regexp.MustCompile(`(?i)commit|sha|rev|hash|digest|version|image`)
)

const longestValue = 1024

// Recorded picks from NAME=value pairs those that may go in a result: the default
// ones and those that the user asked for by a name, which may end in *. Results get
// published, so even those lose a value that looks like a secret.
func Recorded(environ, asked []string) map[string]string {
	recorded := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case !matches(asked, name) && !matches(byDefault, name), slices.Contains(jobSecrets, name):
		case !slices.Contains(asked, name) && (matches(byLaunchers, name) || slices.Contains(OneHost, pair) || secretName(name)):
		case len(value) > longestValue || noSetting.MatchString(value) && !hashName.MatchString(name):
			recorded[name] = Withheld
		default:
			recorded[name] = Public(name, value)
		}
	}
	return recorded
}

// Differences returns a warning for each variable that the ranks should agree on
// and do not. It takes what each rank recorded.
func Differences(byRank []map[string]string) (warnings []string) {
	names := map[string]string{}
	for _, recorded := range byRank {
		maps.Copy(names, recorded)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		state := func(recorded map[string]string) string {
			if value, set := recorded[name]; set {
				return fmt.Sprintf("%q", value)
			}
			return "not set"
		}
		if matches(perRank, name) {
			continue
		}
		first := state(byRank[0])
		if rank := slices.IndexFunc(byRank, func(other map[string]string) bool { return state(other) != first }); rank > 0 {
			warnings = append(warnings, fmt.Sprintf("ranks differ in %s: it is %s on rank 0, but %s on rank %d; the result records rank 0's",
				name, first, state(byRank[rank]), rank))
		}
	}
	return warnings
}
