package mpi_test

import (
	"testing"

	"yali-bench/internal/testkit/expect"
	"yali-bench/mpi"
)

func TestAPairNeedsNoOtherRank(t *testing.T) {
	underEach(t, 3, func(t *testing.T, world *mpi.Comm) {
		me := world.Rank()
		for _, peer := range []int{0, 1, 2, 3} {
			pair, err := world.Pair(peer)
			if peer == me || peer == 3 {
				expect.Error(t, err, "cannot pair")
				continue
			}
			expect.NoError(t, err)
			ranks, err := mpi.Gather(pair, "step", me)
			expect.NoError(t, err)
			expect.Equal(t, []int{min(me, peer), max(me, peer)}, ranks)
			expect.Equal(t, world.Name(peer), pair.Name(1-pair.Rank()))
			expect.NoError(t, pair.Close())
		}
	})
}

func TestAPairThatOutlivesTheWorldGivesErrors(t *testing.T) {
	underEach(t, 2, func(t *testing.T, world *mpi.Comm) {
		pair, err := world.Pair(1 - world.Rank())
		expect.NoError(t, err)
		call, err := pair.Prepare("broadcast", "", "", 4, 0)
		expect.NoError(t, err)
		_, addr := mapped[byte](t, 4)
		expect.NoError(t, world.Close())
		expect.Error(t, call.Run(addr, addr), "close the world last")
		expect.Error(t, pair.Close(), "close the world last")
	})
}
