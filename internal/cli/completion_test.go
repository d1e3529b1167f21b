package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A flag's error for a bad name says "one of" or "unknown" where its set is closed.
func TestEveryFlagWithAClosedSetOffersValuesThatItTakes(t *testing.T) {
	root, closed := Command(), 0
	for _, cmd := range append(root.Commands(), root) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			err := flag.Value.Set("no-such-name")
			if flag.Hidden || err == nil || !strings.Contains(err.Error(), "one of") && !strings.Contains(err.Error(), "unknown") {
				return
			}
			closed++
			complete, ok := cmd.GetFlagCompletionFunc(flag.Name)
			if !ok {
				t.Errorf("%s --%s offers files", cmd.Name(), flag.Name)
				return
			}
			offers, directive := complete(cmd, nil, "")
			if len(offers) < 2 || directive&cobra.ShellCompDirectiveNoFileComp == 0 {
				t.Errorf("%s --%s offers %q with directive %d", cmd.Name(), flag.Name, offers, directive)
			}
			for _, offer := range offers {
				if err := flag.Value.Set(offer); err != nil {
					t.Errorf("%s --%s offers %q: %v", cmd.Name(), flag.Name, offer, err)
				}
			}
			if _, listed, ok := strings.Cut(err.Error(), "is not one of "); ok {
				for name := range strings.SplitSeq(listed, ", ") {
					if !slices.Contains(offers, name) {
						t.Errorf("%s --%s does not offer %q", cmd.Name(), flag.Name, name)
					}
				}
			}
		})
	}
	if closed < 20 {
		t.Errorf("found only %d flags with a closed set", closed)
	}
}
