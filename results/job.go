package results

import "fmt"

// A Weight is how much of a traced job some calls are, on its average rank.
type Weight struct {
	Calls float64 `json:"calls"`
	// TimeUS is what they took in all, or zero if the trace has no times. WaitUS is the part of it
	// that was spent waiting for the last rank, if the traces tell.
	TimeUS float64  `json:"time_us,omitempty"`
	WaitUS *float64 `json:"wait_us,omitempty"`
}

// check refuses a weight that no job has. There may be none.
func (w *Weight) check() error {
	const most = 1e30 // so that no product with a time overflows
	if w != nil && (w.Calls <= 0 || w.TimeUS < 0 || max(w.Calls, w.TimeUS) > most || w.WaitUS != nil && (*w.WaitUS < 0 || *w.WaitUS > most)) {
		return fmt.Errorf("its weight in the job, of %v calls in %v us, is not possible", w.Calls, w.TimeUS)
	}
	return nil
}

// A Call is a job's calls of one kind and size, as its trace tells of them.
type Call struct {
	Collective string `json:"collective"`
	Datatype   string `json:"datatype,omitempty"`
	Op         string `json:"op,omitempty"`      // empty if unknown, which is taken for the sum
	Bytes      int64  `json:"bytes,omitempty"`   // as a row's; zero if unknown
	Ranks      int    `json:"ranks,omitempty"`   // of its group; zero if unknown
	Members    []int  `json:"members,omitempty"` // that group's ranks in the job, ascending; nil if unknown
	Weight
}

// Total returns the weight of all the items. Their wait is known only if that of each is.
func Total[T any](items []T, weight func(T) Weight) (sum Weight) {
	wait, told := 0.0, len(items) > 0
	for _, item := range items {
		w := weight(item)
		sum.Calls, sum.TimeUS = sum.Calls+w.Calls, sum.TimeUS+w.TimeUS
		if told = told && w.WaitUS != nil; told {
			wait += *w.WaitUS
		}
	}
	if told {
		sum.WaitUS = &wait
	}
	return sum
}

// A Job is the one whose trace gave a run its calls. The rows have the weights of those that were measured.
type Job struct {
	Trace  string `json:"trace"` // its path
	Weight        // of all its calls
	// Doubts say where the launch's ranks may use other links than the job's did.
	Doubts     []string     `json:"doubts,omitempty"`
	Unmeasured []Unmeasured `json:"unmeasured,omitempty"`
}

// Unmeasured are calls of a job that have no row.
type Unmeasured struct {
	What string `json:"what"`
	Why  string `json:"why"`
	Weight
}
