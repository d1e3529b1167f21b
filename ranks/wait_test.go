package ranks

import (
	"testing"
	"time"

	"yali-bench/internal/testkit/expect"
)

func TestATimeOutNamesOnlyAFewRanks(t *testing.T) {
	err := &TimeoutError{Limit: time.Second}
	expect.Error(t, err, "timed out after 1s waiting for ranks that are all alive")
	for rank := range 11 {
		err.Missing = append(err.Missing, Member{Rank: rank, Host: "a"})
	}
	expect.Error(t, err, "waiting for rank 0 (a), rank 1 (a), ")
	expect.Error(t, err, ", rank 7 (a) and 3 more")
}
