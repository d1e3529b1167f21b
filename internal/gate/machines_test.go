package gate

import (
	"testing"

	"yali-bench/internal/runs"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/resultstest"
)

func TestAFloorHoldsEachMachineButNotEachSizeOfALoop(t *testing.T) {
	on := func(host string, bytes int64, us float64) *runs.Run {
		return &runs.Run{Run: resultstest.On(resultstest.Run(resultstest.Row("ring", bytes, us)), host)}
	}
	floor := Options{MinBusBW: 100}
	expect.Error(t, Compare(nil, []*runs.Run{on("a", 1e6, 10), on("b", 1e6, 20), on("c", 1e6, 10)}, floor).Err(), "on b (", "75 GB/s")
	expect.NoError(t, Compare(nil, []*runs.Run{on("a", 1e6, 10), on("b", 1e3, 20)}, floor).Err())
}
