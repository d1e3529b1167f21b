package accept

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/measure/pairs"
)

// mishaps returns the findings of a team that did not come to the end of its step, and leaves out
// the hosts that have a silent rank. Such a rank explains why the others timed out.
func (t *test) mishaps(m team, r result) (found []findings.Finding) {
	silent, step, first := lists.Set(r.silent), t.current.name, t.hosts[0].Name
	var unexplained team
	for _, h := range m {
		f := findings.Finding{Kind: pairs.TimedOut, Hosts: []string{h.Name}, Ranks: lists.Where(h.Ranks, func(rank int) bool { return silent[rank] })}
		if f.Ranks == nil {
			continue
		}
		switch t.leaveOut(h, findings.Unexamined); {
		case len(f.Ranks) < len(h.Ranks):
			f.Message = fmt.Sprintf("%s: rank %s stopped answering in the step %s, though the host's other ranks answer", h.Name, findings.Few(lists.Map(f.Ranks, strconv.Itoa)), step)
		case slices.Contains(r.frozen, h.index):
			f.Message = fmt.Sprintf("%s stopped answering in the step %s, to hosts that hear each other: it is frozen or cut off", h.Name, step)
		case slices.Contains(r.cutOff, h.index):
			f.Hosts, f.Ranks, f.Between = nil, nil, [][]string{{first}, {h.Name}}
			f.Message = fmt.Sprintf("the link between %s and %s: nothing passed in the step %s, though both answer others", first, h.Name, step)
		default:
			unexplained = append(unexplained, h)
			continue
		}
		found = append(found, f)
	}
	if unexplained != nil {
		found = append(found, findings.Finding{Kind: pairs.TimedOut, Message: fmt.Sprintf(
			"%s stopped answering %s in the step %s, and whether a host, a link or a switch is at fault cannot be told", findings.Few(unexplained.names()), first, step)})
	}
	if failed := r.Failure; found == nil && failed != nil && (r.Report == nil || r.Report.Passed()) {
		kind := cmp.Or(map[int]findings.Kind{exit.WrongData: findings.Wrong, exit.Timeout: pairs.TimedOut, exit.Usage: findings.Unexamined}[failed.Code], findings.Failed)
		f := findings.Finding{Kind: kind, Message: fmt.Sprintf("%s did not get through the step %s: %s", t.nameOf(m), step, failed.Text)}
		if len(m) == 1 && kind != findings.Unexamined {
			f.Hosts = m.names()
		}
		found = append(found, f)
	}
	return found
}

func (t *test) nameOf(m team) string {
	switch {
	case len(m) == 1:
		return m[0].Name
	case t.current.name == blocksStep:
		return fmt.Sprintf("the block from %s to %s", m[0].Name, m[len(m)-1].Name)
	}
	return "the job of " + units.Count(len(m), "host")
}

// leaveOut gives a host its verdict: wrong data before any other fault, and that before none of its own.
func (t *test) leaveOut(h *host, verdict findings.Kind) {
	if h.verdict == "" || h.verdict == findings.Unexamined || verdict == findings.Wrong {
		h.verdict, h.leftAt = verdict, t.current.name
	}
}

// doubt keeps hosts from passing that are part of a finding which does not blame them.
func (t *test) doubt(m team, leaveOut bool) {
	for _, h := range m {
		if h.doubted = cmp.Or(h.doubted, t.current.name); leaveOut {
			t.leaveOut(h, findings.Unexamined)
		}
	}
}

// recordAll records each team's findings. An error that every team has is likelier the launch's than theirs.
func (t *test) recordAll(teams []team, found [][]findings.Finding, rule string) {
	errors := []findings.Kind{findings.Failed, pairs.TimedOut}
	alike := len(teams) > 1 && !slices.ContainsFunc(found, func(own []findings.Finding) bool {
		return len(own) != 1 || own[0].Kind != found[0][0].Kind || own[0].Hosts != nil && !slices.Contains(errors, own[0].Kind)
	})
	if !alike {
		for i, m := range teams {
			t.record(m, found[i], rule)
		}
		return
	}
	f := found[0][0]
	f.Hosts, f.Message = nil, fmt.Sprintf("All %d hosts fail in the same way, so none is blamed: %s", t.current.hosts, f.Message)
	t.record(teams[0], []findings.Finding{f}, rule)
	for _, m := range teams {
		t.doubt(m, len(m) == 1)
	}
	t.current.ran = !slices.Contains(errors, f.Kind)
}

// record adds the findings of a team's step. It leaves out the hosts that they blame, and the smaller
// side of a bad link, which would spoil the rest.
func (t *test) record(m team, found []findings.Finding, rule string) {
	for _, f := range found {
		sides := lists.Map(f.Between, m.named)
		slices.SortStableFunc(sides, func(a, b team) int { return cmp.Compare(len(b), len(a)) })
		blamed := m.named(f.Hosts)
		for _, h := range blamed {
			t.leaveOut(h, f.Kind)
		}
		for i, side := range sides {
			t.doubt(side, i > 0)
		}
		if len(blamed)+len(slices.Concat(sides...)) == 0 {
			t.doubt(m, len(m) == 1)
		}
		f.Step, f.Source, f.Repeat = t.current.name, "", t.repeat(m, append(sides, blamed), rule)
		t.found.Findings = append(t.found.Findings, f) // the report sorts them
	}
}

func (m team) named(names []string) team {
	wanted := lists.Set(names)
	return lists.Where(m, func(h *host) bool { return wanted[h.Name] })
}

// repeat returns the command that makes a team's measurement again. Pairs need only
// a few hosts of each side of a finding, and a few others to be held against.
func (t *test) repeat(m team, sides []team, rule string) string {
	const few = 3
	s := sweepOf(t.current.name, t.gpu)
	switch t.current.name {
	case doctorStep:
		return t.Command(m.plain(), doctorStep)
	case soakStep:
		return t.Command(m.plain(), soakStep, "--duration", t.Duration.String(), "--max-stall", t.MaxStall.String())
	case pairsStep:
		others := lists.Where(lists.Without(m, slices.Concat(sides...)), func(h *host) bool { return h.verdict == "" })
		some := team(lists.FlatMap(append(sides, others), func(side team) []*host { return side[:min(len(side), few)] }))
		slices.SortFunc(some, func(a, b *host) int { return a.index - b.index })
		return t.Command(some.plain(), append([]string{pairsStep}, s.flags()...)...)
	}
	args := append([]string{"--collective", strings.Join(s.names(), ",")}, s.flags()...)
	if rule != "" { // the command places its ranks in blocks
		args = append(args, "--split", fmt.Sprint("MOD ", len(m[0].Ranks)))
	}
	return t.Command(m.plain(), args...)
}
