package pairs

import (
	"fmt"
	"slices"
	"strconv"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
)

func (s *Survey) anySilent(ranks [2]int) bool {
	return slices.Contains(s.Silent, ranks[0]) || slices.Contains(s.Silent, ranks[1])
}

// setUpLinks returns the links that MPI's collectives take: each rank's to those a power of two further on.
func (s *Survey) setUpLinks() (links [][2]int) {
	for rank := range s.Ranks {
		for distance := 1; distance < len(s.Ranks); distance *= 2 {
			links = append(links, [2]int{rank, (rank + distance) % len(s.Ranks)})
		}
	}
	return links
}

// usedLinks returns those that the run depends on, less the ones known to have failed: of the
// pairs, of rank 0's orders, and of shutting MPI down.
func (s *Survey) usedLinks() [][2]int {
	links := s.setUpLinks()
	for rank := 1; rank < len(s.Ranks); rank++ {
		links = append(links, [2]int{root, rank})
	}
	links = append(links, lists.Map(s.Pairs, func(p *Pair) [2]int { return p.Ranks })...)
	return slices.DeleteFunc(links, func(ranks [2]int) bool {
		p := s.byRanks[ordered(ranks[0], ranks[1])]
		return p != nil && p.Verdict == TimedOut
	})
}

// recordDead notes that nothing passes between two ranks.
func (s *Survey) recordDead(ranks [2]int) {
	if s.anySilent(ranks) {
		return
	}
	if p := s.byRanks[ranks]; p == nil {
		s.dead = append(s.dead, ranks)
	} else if p.Failure == nil {
		p.Failure = &Failure{Code: exit.Timeout, Stuck: true, Text: fmt.Sprintf("it was measured, but in the end nothing passed in %v", s.Transport.Timeout)}
	}
}

// deadLinks returns a finding for every two groups with a dead link that no pair shows.
func (s *Survey) deadLinks() (found []findings.Finding) {
	groups := func(ranks [2]int) [2]int { return ordered(s.groupOf[ranks[0]], s.groupOf[ranks[1]]) }
	shown := map[[2]int]bool{}
	for _, p := range s.Pairs {
		shown[groups(p.Ranks)] = shown[groups(p.Ranks)] || p.Verdict == TimedOut
	}
	for _, ranks := range s.dead {
		if at := groups(ranks); !shown[at] {
			shown[at] = true
			found = append(found, s.about(ranks[:], findings.Finding{Kind: TimedOut, Message: fmt.Sprintf(
				"the link between %s and %s: nothing passed in %v between rank %d and rank %d, though both answer others",
				s.groupName(at[0]), s.groupName(at[1]), s.Transport.Timeout, s.number(ranks[0]), s.number(ranks[1]))}))
		}
	}
	return found
}

// silences returns the findings of the ranks that no other could reach. A host is to blame if
// some of its ranks answer and others do not, or if it alone is lost to two or more others.
// Otherwise a link or a switch would explain as much.
func (s *Survey) silences() (found []findings.Finding) {
	var heard, lost []string
	for _, ranks := range s.byHost() {
		host, silent := s.Ranks[ranks[0]].Host, slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return !slices.Contains(s.Silent, rank) })
		switch {
		case host == "":
			return []findings.Finding{{Kind: TimedOut, Message: fmt.Sprintf(
				"%s never answered, so the host cannot be told from here: a rank that is cut off names itself on standard error", s.rankList(silent))}}
		case len(silent) == len(ranks):
			lost = append(lost, host)
			continue
		case len(silent) > 0:
			found = append(found, s.about(silent, findings.Finding{Kind: TimedOut, Message: fmt.Sprintf(
				"%s: %s stopped answering, though the host's other ranks answer", host, s.rankList(silent))}))
		}
		heard = append(heard, host)
	}
	if len(lost) == 1 && len(heard) > 1 {
		ranks := slices.DeleteFunc(slices.Sorted(slices.Values(s.Silent)), func(rank int) bool { return s.Ranks[rank].Host != lost[0] })
		return append(found, s.about(ranks, findings.Finding{Kind: TimedOut, Message: fmt.Sprintf(
			"%s: %s stopped answering the other hosts, which hear each other: it is frozen or cut off", lost[0], s.rankList(ranks))}))
	} else if len(lost) > 0 {
		found = append(found, findings.Finding{Kind: TimedOut, Between: [][]string{heard, lost}, Message: fmt.Sprintf(
			"between %s and %s: nothing passes any more, and whether a host, a link or a switch is at fault cannot be told", findings.Few(heard), findings.Few(lost))})
	}
	return found
}

func (c *Cluster) rankList(ranks []int) string {
	return "rank " + findings.Few(lists.DistinctOf(lists.Map(ranks, c.number), strconv.Itoa))
}
