package pairs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fvbommel/sortorder"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
)

// A part is what could spoil a pair: a rank, which stands for its GPU or its rail, or all
// of the group that starts with that rank.
type part struct {
	rank  int
	whole bool
}

// blame explains one kind of trouble on one medium. A silent rank explains its own time-outs.
func (s *Survey) blame(kind findings.Kind, over medium) (found []findings.Finding) {
	shows := func(p *Pair) bool {
		return p.Verdict == kind && s.mediumOf(p.Ranks) == over && (kind != TimedOut || !s.anySilent(p.Ranks))
	}
	if !slices.ContainsFunc(s.Pairs, shows) {
		return nil
	}
	tried := lists.Where(s.Pairs, func(p *Pair) bool {
		return shows(p) || !p.bad() && s.mediumOf(p.Ranks) == over && (kind != findings.Slow || !s.doubtful(p))
	})
	trials := make([]findings.Trial[part], len(tried))
	for i, p := range tried {
		a, b := p.Ranks[0], p.Ranks[1]
		groups := ordered(s.group(a)[0], s.group(b)[0])
		trials[i] = findings.Trial[part]{Hosts: slices.Compact([]part{{groups[0], true}, {groups[1], true}}), Within: []part{{a, false}, {b, false}}, Bad: p.bad()}
	}
	for _, cause := range findings.Blame(trials) {
		found = append(found, s.finding(cause, lists.Pick(tried, cause.Trials)))
	}
	return found
}

// onePartner reports whether bad pairs are all between the same two sides. A slow pair that
// was measured again may stand alone, where noise has blurred the others of one end.
func (s *Survey) onePartner(pairs []*Pair) bool {
	sides := lists.GroupBy(pairs, func(p *Pair) [2]int {
		ends := s.ends(p.Ranks)
		return ordered(s.side(ends[0])[0], s.side(ends[1])[0])
	})
	return len(sides) == 1 && (pairs[0].Verdict != findings.Slow || pairs[0].attempts == 1)
}

// about returns f with the ranks and their host to blame, or as between their hosts if those are several.
func (c *Cluster) about(ranks []int, f findings.Finding) findings.Finding {
	if hosts := c.hostsOf(ranks); len(hosts) > 1 {
		f.Between = [][]string{hosts[:1], hosts[1:]}
	} else {
		f.Hosts, f.Ranks = hosts, lists.Map(ranks, c.number)
	}
	return f
}

// finding tells of a cause by its middle pair.
func (s *Survey) finding(cause findings.Cause[part], pairs []*Pair) findings.Finding {
	slices.SortStableFunc(pairs, func(a, b *Pair) int { return cmp.Compare(*cmp.Or(a.Change, new(0.0)), *cmp.Or(b.Change, new(0.0))) })
	shown := pairs[len(pairs)/2]
	found, who := findings.Finding{Kind: shown.Verdict, Change: shown.Change}, ""
	if cause.Sides == nil {
		var ranks []int
		who, ranks = s.culprit(cause, pairs)
		found = s.about(ranks, found)
	} else {
		for _, side := range cause.Sides {
			found.Between = append(found.Between, lists.DistinctOf(side, func(p part) string { return s.groupName(s.groupOf[p.rank]) }))
		}
		who = "the switches between (" + strings.Join(lists.DistinctOf(findings.InOrder(found.Between), findings.Few), ") and (") + ")"
	}
	who += lists.If(len(pairs) > 1, fmt.Sprintf(", in %d pairs", len(pairs)))
	found.Message = who + ": " + s.trouble(shown)
	return found
}

// culprit names a cause's parts, and returns their ranks.
func (s *Survey) culprit(cause findings.Cause[part], pairs []*Pair) (who string, ranks []int) {
	whole := false
	if cause.Link || s.onePartner(pairs) { // which may be the bad one
		ranks = lists.FlatMap(pairs, func(p *Pair) []int { return p.Ranks[:] })
	} else {
		for _, p := range cause.Parts {
			ranks, whole = append(ranks, s.side(end{p.rank, p.whole})...), whole || p.whole
		}
	}
	ranks = slices.Compact(slices.Sorted(slices.Values(ranks)))
	groups, across := lists.DistinctOf(ranks, func(rank int) string { return s.groupName(s.groupOf[rank]) }), s.Across(pairs[0].Ranks)
	switch who = groups[0]; {
	case len(groups) > 1:
		who = fmt.Sprintf("the link between %s and %s", groups[0], groups[1])
		if rails := lists.DistinctOf(pairs, func(p *Pair) string { return fmt.Sprint(s.rail(p.Ranks[0])) }); len(s.group(ranks[0])) > 1 {
			who += " on rail " + strings.Join(slices.SortedFunc(slices.Values(rails), sortorder.NaturalCompare), ", ")
		}
	case whole && across:
	case whole:
		who += ", between its own ranks"
	case across:
		who += fmt.Sprintf(", rail %d (%s)", s.rail(ranks[0]), s.rankName(ranks[0]))
	case len(ranks) == 1:
		who += ", " + s.rankName(ranks[0])
	default:
		who += fmt.Sprintf(", the link between %s and %s", s.rankName(ranks[0]), s.rankName(ranks[1]))
	}
	if !cause.Link && (len(groups) > 1 || !whole && len(ranks) > 1) {
		who += ", or either end"
	}
	return who, ranks
}

func (c *Cluster) rankName(rank int) string {
	return fmt.Sprint("rank ", c.number(rank)) + lists.Prefixed(" with GPU ", c.Ranks[rank].PCI)
}

func (c *Cluster) hostsOf(ranks []int) []string {
	return lists.DistinctOf(ranks, func(rank int) string { return c.Ranks[rank].Host })
}

// trouble says what is wrong with a pair, if anything, or that it ended early.
func (s *Survey) trouble(p *Pair) string {
	if p.Failure != nil {
		return exit.OneLine(p.Failure)
	}
	var said []string
	if f := p.worst; p.bad() && p.Change != nil && *p.Change > s.Tolerance {
		usual := f
		usual.TimeUS = s.norms[p.keyOf(f)].Median
		figures := fmt.Sprintf("%s GB/s where like pairs have %s", figure(f.BusBW()), figure(usual.BusBW()))
		if f.Bytes < findings.BandwidthBytes {
			figures = fmt.Sprintf("%s µs where like pairs take %s", figure(f.TimeUS), figure(usual.TimeUS))
		}
		slower := findings.Percent(*p.Change) + " slower"
		if times := 1 + *p.Change; times >= 10 {
			slower = fmt.Sprintf("%.0f times as slow", times)
		}
		said = append(said, fmt.Sprintf("%s with %s at %s, %s", slower, f.Algo, units.Bytes(f.Bytes), figures))
	}
	if s.doubtful(p) {
		said = append(said, "within the noise")
	}
	if last := p.Last(); p.Verdict == TimedOut {
		said = append(said, fmt.Sprintf("stopped at %s, since a call of %s would take about %v and time out",
			units.Bytes(last.Bytes), units.Bytes(s.largest()), p.least(s.largest()).Round(time.Second/10)))
	} else if last.Bytes < s.largest() {
		said = append(said, fmt.Sprintf("stopped at %s to keep within -T", units.Bytes(last.Bytes)))
	}
	return strings.Join(said, "; ")
}

func figure(x float64) string { return strings.TrimSpace(units.Figure(x)) }

// Findings judges the pairs, and returns who is to blame.
func (s *Survey) Findings() []findings.Finding {
	s.judge()
	found := append(s.silences(), s.deadLinks()...)
	for _, kind := range []findings.Kind{findings.Wrong, findings.Failed, TimedOut, findings.Slow} {
		found = slices.Concat(found, s.blame(kind, inGroup), s.blame(kind, network), s.blame(kind, fabric))
	}
	if s.stuck && found == nil {
		found = append(found, findings.Finding{Kind: findings.Unexamined, Message: "Some ranks did not answer for a time. All do now, so the cause cannot be told."})
	}
	return found
}
