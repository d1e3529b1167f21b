package transport

import (
	"testing"

	"yali-bench/internal/plan"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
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
		expect.Error(t, err, "no peer access", `Options.Via "pinned"`)
		_, err = Connect(world, Options{Via: "post"})
		expect.Error(t, err, `unknown path "post"`)

		c, err := Connect(world, Options{})
		expect.NoError(t, err)
		buffer, err := c.Register(4000)
		expect.NoError(t, err)
		_, err = c.Prepare(Spec{Algo: plan.Direct, Type: kernels.Float32, Count: 1000})
		expect.Error(t, err, "direct needs peer access", "The cause: rank 0", "no peer access from")
		for _, algo := range []string{plan.Ring, plan.Packet} {
			call, err := c.Prepare(Spec{Algo: algo, Type: kernels.Float32, Count: 1000})
			expect.NoError(t, err)
			expect.NoError(t, call.AllReduce(buffer.Addr(), buffer.Addr()))
		}
		expect.NoError(t, c.Close())
	})
}
