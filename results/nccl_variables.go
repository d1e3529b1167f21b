package results

import (
	"maps"
	"regexp"
	"strings"

	"yali-bench/internal/job/variables"
)

// variableForm is how NCCL tells of a variable under NCCL_DEBUG=INFO. A number ends with a full stop.
var variableForm = regexp.MustCompile(`NCCL INFO (NCCL_\w+) set by environment to (\S+)`)

// readVariable gives the variable in a line, if there is one, to the open run or else to the next.
func (s *stream) readVariable(text string) {
	if !strings.Contains(text, " set by environment to ") {
		return
	}
	if m := variableForm.FindStringSubmatch(text); m != nil {
		s.variables = append(s.variables, m[1]+"="+strings.TrimSuffix(m[2], "."))
	}
	if s.nccl != nil && s.nccl.stage != atFooter {
		s.nccl.addVariables(s.variables)
		s.variables = nil
	}
}

// addVariables takes NAME=value pairs, and keeps those that tune NCCL, without their secrets.
func (n *ncclRun) addVariables(pairs []string) {
	found := variables.OfNCCL(variables.Recorded(pairs, nil))
	if env := &n.run.Environment; env.Variables != nil {
		maps.Copy(env.Variables, found)
	} else if len(found) > 0 {
		env.Variables = found
	}
}
