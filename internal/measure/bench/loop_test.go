package bench

import (
	"fmt"
	"testing"

	"yali-bench/internal/driver/mem"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/ranks"
)

func TestALoopChecksEveryCallOfEveryLap(t *testing.T) {
	mpitest.RunOverSockets(t, 2, func(t *testing.T, world ranks.Comm) {
		const slots = 5
		for spoilt := 1; spoilt <= 2*slots+1; spoilt += 2 {
			t.Run(fmt.Sprint("call ", spoilt), func(t *testing.T) {
				cfg := brief("host", 4<<10)
				cfg.Algos, cfg.NoLimit, cfg.Span, cfg.Warmup = []string{"ring"}, true, slots*4<<10, 0
				b, left := open(t, world, cfg), 0
				tamper(b, func(c Case, call callFunc) callFunc {
					return func(dst, src uintptr) error {
						err := call(dst, src)
						if left--; left == 0 && world.Rank() == 1 {
							mem.Bytes(dst, c.Bytes)[500] ^= 1
						}
						return err
					}
				})
				loop, err := b.Loop(b.Cases()[0])
				expect.NoError(t, err)
				loop.Laps, loop.LapCalls, left = 1, 3, spoilt // which the slots are no multiple of
				for left > 0 {
					expect.NoError(t, loop.Wrong())
					expect.NoError(t, loop.Calls())
					_, err := loop.Check(func() {})
					expect.NoError(t, err)
				}
				if (loop.Wrong() != nil) != (world.Rank() == 1) {
					t.Errorf("rank %d has %v", world.Rank(), loop.Wrong())
				}
			})
		}
	})
}

func TestALoopInterruptsALongCheck(t *testing.T) {
	mpitest.RunOverSockets(t, 2, func(t *testing.T, world ranks.Comm) {
		cfg := brief("host", 20<<20)
		cfg.Algos, cfg.NoLimit, cfg.Span = []string{"ring"}, true, 1
		b, breaks := open(t, world, cfg), 0
		loop, err := b.Loop(b.Cases()[0])
		expect.NoError(t, err)
		expect.NoError(t, loop.Calls())
		_, err = loop.Check(func() { breaks++ })
		if expect.NoError(t, err); breaks != 2 || loop.Wrong() != nil { // in four passes over a buffer
			t.Errorf("%d breaks, and %v", breaks, loop.Wrong())
		}
	})
}
