package trace

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"yali-bench/results"
)

// A savedReport has the members of a JSON object by which a report of ours is known.
type savedReport struct{ command, calls jsontext.Value }

// read returns the calls of the average rank, as callsTable wrote them.
func (s savedReport) read() (calls []results.Call, _ error) {
	var saved []struct {
		results.Call
		Count  float64 `json:"count"`
		Weight float64 `json:"weight"`
	}
	if string(s.command) != `"`+command+`"` {
		return nil, errNoEvents
	} else if err := json.Unmarshal(s.calls, &saved); err != nil || len(saved) == 0 {
		return nil, fmt.Errorf("it is a report whose calls cannot be read: %v", cmp.Or[any](err, "there are none"))
	}
	for i, c := range saved {
		c.Calls = cmp.Or(c.Weight, c.Count)
		wait := *cmp.Or(c.WaitUS, new(0.0))
		if c.Count < 1 || c.Calls <= 0 || c.Calls > c.Count || wait < 0 || wait > c.TimeUS || max(c.Count, c.TimeUS, float64(c.Bytes)) > mostBytes ||
			c.Members != nil && !isGroup(c.Members, c.Ranks) {
			return nil, fmt.Errorf("the count, times, size or members of its call %d are not possible", i+1)
		}
		if c.TimeUS *= c.Calls / c.Count; c.WaitUS != nil {
			*c.WaitUS *= c.Calls / c.Count
		}
		calls = append(calls, c.Call)
	}
	return calls, nil
}
