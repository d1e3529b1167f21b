package collective

import (
	"fmt"
	"testing"
)

func TestTheLimitMovesOnlyWhatItMust(t *testing.T) {
	// Three parts of 60 bytes, with root 1: the copy in place, then up and down through the host.
	for of, want := range map[*Collective]string{
		AllReduce:     "180 [240 240 240] [240 240 240]",
		AllGather:     "90 [60 60 60] [120 120 120]",
		ReduceScatter: "120 [120 120 120] [120 120 120]",
		Broadcast:     "90 [0 180 0] [180 0 180]",
		Reduce:        "120 [180 0 180] [180 180 0]",
		AllToAll:      "180 [120 120 120] [120 120 120]",
		SendRecv:      "180 [180 180 180] [180 180 180]",
		Gather:        "40 [60 0 60] [0 120 0]",
		Scatter:       "40 [0 120 0] [60 0 60]",
	} {
		s := Shape{Collective: of, Bytes: 180, Ranks: 3, Root: 1}
		up, down := s.HostBytes()
		if got := fmt.Sprint(s.CopyBytesInPlace(), up, down); got != want {
			t.Errorf("%v: got %s, want %s", of, got, want)
		}
	}
}
