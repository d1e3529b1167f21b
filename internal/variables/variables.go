// Package variables picks the environment variables that a result records.
package variables

import (
	"regexp"
	"slices"
	"strings"
)

// allowedVariables are those that change a measurement or identify its job.
// Results get published, so these are whole names, never prefixes.
var allowedVariables = strings.Fields(`
	CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_DEVICE_MAX_CONNECTIONS CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING
	CUDA_MPS_ACTIVE_THREAD_PERCENTAGE NVIDIA_VISIBLE_DEVICES
	NCCL_ALGO NCCL_PROTO NCCL_BUFFSIZE NCCL_NTHREADS NCCL_MIN_CTAS NCCL_MAX_CTAS NCCL_MIN_NCHANNELS NCCL_MAX_NCHANNELS
	NCCL_P2P_DISABLE NCCL_P2P_LEVEL NCCL_SHM_DISABLE NCCL_NVLS_ENABLE NCCL_CUMEM_ENABLE NCCL_WIN_ENABLE NCCL_MNNVL_ENABLE
	NCCL_NET NCCL_NET_GDR_LEVEL NCCL_IB_DISABLE NCCL_IB_HCA NCCL_SOCKET_IFNAME NCCL_DEBUG NCCL_MULTI_RANK_GPU_ENABLE
	NCCL_TESTS_MIN_BW
	OMPI_MCA_pml OMPI_MCA_btl OMPI_MCA_coll OMPI_MCA_mpi_yield_when_idle MPICH_GPU_SUPPORT_ENABLED
	UCX_TLS UCX_NET_DEVICES FI_PROVIDER
	SLURM_JOB_ID SLURM_GPU_BIND SLURM_CPU_BIND_TYPE
	GOMAXPROCS`)

// plainValue matches short words between punctuation, as settings are spelt. A
// token has a longer word, and a URL with a password has other characters.
var plainValue = regexp.MustCompile(`^(\w{0,16}[-,;:.^=/ ])*\w{0,16}$`)

// Recorded picks from NAME=value pairs those that may go in a result.
func Recorded(environ []string) map[string]string {
	recorded := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if !slices.Contains(allowedVariables, name) {
			continue
		}
		if !plainValue.MatchString(value) || strings.Contains(value, "://") {
			value = "(withheld)"
		}
		recorded[name] = value
	}
	return recorded
}
