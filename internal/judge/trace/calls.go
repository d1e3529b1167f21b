// Package trace reads what a job recorded of its collectives.
package trace

import (
	"os"

	"github.com/go-json-experiment/json"

	"yali-bench/internal/base/exit"
	"yali-bench/results"
)

// Calls returns the calls of a job's average rank, and notes on what its files lack.
func Calls(paths ...string) (calls []results.Call, notes []string, _ error) {
	for _, path := range paths {
		var saved struct {
			Calls []struct {
				results.Call
				Count float64 `json:"count"`
			} `json:"calls"`
		}
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &saved)
		}
		if err != nil {
			return nil, nil, exit.Usagef("%s: %w", path, err)
		}
		for _, c := range saved.Calls {
			c.Calls = c.Count
			calls = append(calls, c.Call)
		}
	}
	return calls, nil, nil
}
