package main

import (
	"testing"

	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/mpi"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func TestEveryRankHasTheAveragesFromTheGPU(t *testing.T) {
	mpitest.NeedGPU(t)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		averages, err := average(world)
		expect.NoError(t, err)
		expect.Equal(t, []float32{0, 1, 2, 3}, averages)
	})
}
