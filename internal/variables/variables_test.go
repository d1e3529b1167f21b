package variables

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyAllowedVariablesWithPlainValuesAreRecorded(t *testing.T) {
	kept := map[string]string{
		"CUDA_VISIBLE_DEVICES": "GPU-4b01c5d2-0f3e-7a19-88aa-0123456789ab,1", "NVIDIA_VISIBLE_DEVICES": "",
		"NCCL_IB_HCA": "^=mlx5_0:1,mlx5_1", "NCCL_ALGO": "allreduce:ring;Tree",
	}
	environ := []string{"HOME=/root", "NCCL_API_TOKEN=x", "NCCL_NET=tcp://me:pw@host", "UCX_TLS=" + strings.Repeat("k3", 20)}
	for name, value := range kept {
		environ = append(environ, name+"="+value)
	}
	want := map[string]string{"NCCL_NET": "(withheld)", "UCX_TLS": "(withheld)"}
	maps.Copy(want, kept)
	if diff := cmp.Diff(want, Recorded(environ, nil)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
