package transport

import (
	"testing"

	"yali-bench/internal/mockgpu"
	"yali-bench/internal/mpitest"
	"yali-bench/internal/plan"
	"yali-bench/kernels"
	"yali-bench/mpi"
)

// pinnedDevice, as a job's device, is GPUs that go through pinned memory.
const pinnedDevice = "pinned"

func TestThroughPinnedMemoryOnTheGPU(t *testing.T) {
	mpitest.NeedGPU(t)
	for _, ranks := range []int{2, 3, 16} {
		testClaims(t, mpitest.Default(t), pinnedDevice, ranks)
	}
	testAcross(t, mpitest.Default(t), pinnedDevice, 5, 2)
}

func TestWithoutPeerAccessOnlyDirectIsRefused(t *testing.T) {
	mockgpu.Install(t, "ISLAND=1", "EXPORT=801")
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		_, err := Connect(world, Options{Via: "peer"})
		wantError(t, err, "no peer access", "--via pinned")
		_, err = Connect(world, Options{Via: "post"})
		wantError(t, err, `unknown path "post"`)

		c, err := Connect(world, Options{})
		must(t, err)
		buffer, err := c.Register(4000)
		must(t, err)
		_, err = c.Prepare(Spec{Algo: plan.Direct, Type: kernels.Float32, Count: 1000})
		wantError(t, err, "direct needs peer access", "The cause: rank 0", "no peer access from")
		for _, algo := range []string{plan.Ring, plan.Packet} {
			call, err := c.Prepare(Spec{Algo: algo, Type: kernels.Float32, Count: 1000})
			must(t, err)
			must(t, call.AllReduce(buffer.Addr(), buffer.Addr()))
		}
		must(t, c.Close())
	})
}
