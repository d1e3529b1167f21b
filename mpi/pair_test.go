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
