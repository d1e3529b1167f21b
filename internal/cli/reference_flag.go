package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"yali-bench/internal/judge/normal"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/output"
)

// referenceFlag says what is normal.
type referenceFlag struct{ paths []string }

func (f *referenceFlag) register(flags *pflag.FlagSet) {
	flags.Var(pathsValue(&f.paths), "reference", "what is normal: runs of a good machine, a table of more figures, or none; repeatable")
}

func (f *referenceFlag) load() (*normal.Reference, error) {
	reference, err := normal.Load(f.paths...)
	if err != nil {
		return nil, fmt.Errorf("--reference: %w", err)
	}
	return reference, nil
}

// sayNormal gives a set its lines on what is normal. A loss is a warning where standard output has no place for it.
func (a *app) sayNormal(set *runs.Set, reference *normal.Reference, sink *output.Sink) {
	set.Normal, set.Held = reference.Remarks(set)
	for _, remark := range set.Normal {
		if remark.Below && !sink.ForPeople() {
			a.warn([]string{"below normal: " + remark.Text})
		}
	}
}
