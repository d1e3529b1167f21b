package bench

import (
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/ranks"
)

func TestGPUNCCLVariantsAreTimedAndChecked(t *testing.T) {
	mpitest.NeedGPU(t)
	mpitest.Run(t, 2, func(t *testing.T, world ranks.Comm) {
		cfg := brief("cuda", 4<<20)
		cfg.Algos, cfg.NoLimit, cfg.Beside, cfg.Timing = []string{NCCL}, true, true, Events
		b := open(t, world, cfg)
		c := b.Cases()[0]
		v, err := b.Vary(Setting{Algo: "tree", Proto: "ll", Blocks: 3})
		expect.NoError(t, err)
		samples, err := b.Compare(c, []*Variant{v}, 2)
		expect.NoError(t, err)
		blocks, err := v.Launches(c)
		expect.NoError(t, err)
		expect.Equal(t, []int{2, 3}, []int{len(samples[0]), blocks})

		b.cfg.Seed += uint64(world.Rank()) // so that each sends other inputs than its peer expects
		_, err = b.Compare(c, []*Variant{v}, 2)
		wantError(t, err, exit.WrongData, "NCCL with tree ll ×3")
	})
}
