package soak

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/judge/findings"
)

// explain returns a stall's finding. The surest evidence goes first, and without any nobody is blamed.
func (j *journal) explain(s *stall) findings.Finding {
	f := findings.Finding{Kind: findings.Stall, At: timeOfDay(s.began()), Seconds: float64(s.lasted().Microseconds()) / 1e6}
	why := cmp.Or(lists.If(s.unended, "they had not gone on by the end of this report"), "for whom cannot be told")
	for _, theory := range []func(*stall, *findings.Finding) string{j.whoStoodStill, j.whoLostALink, j.whoDidNotAnswer} {
		if found := theory(s, &f); found != "" {
			why = found
			break
		}
	}
	changes := lists.DistinctOf(s.changes, hostChange.String)
	f.Message = fmt.Sprintf("%s: the calls waited %s%.3f s; %s%s", f.At.Format(dated), lists.If(s.unended, "at least "), f.Seconds, why,
		lists.Prefixed("; counters: ", findings.Few(changes)))
	return f
}

// whoStoodStill blames the ranks whose processes did not run for most of the stall, while another did.
func (j *journal) whoStoodStill(s *stall, f *findings.Finding) string {
	var still []int
	witnessed := false
	for rank := range j.ranks {
		var stood time.Duration
		for _, at := range j.stalls.still[rank] {
			stood = max(stood, at.overlap(s.span))
		}
		if witnessed = witnessed || stood < s.lasted()/2; stood > s.lasted()*3/4 {
			still = append(still, rank)
		}
	}
	if still == nil {
		return ""
	} else if !witnessed {
		return "all ranks stood still, as when a job is suspended"
	}
	f.Ranks, f.Hosts = lists.Pick(j.ranks, still), lists.Distinct(lists.Pick(j.hosts, still))
	return fmt.Sprintf("%s stood still: stopped, frozen or kept from the CPU", j.who(still))
}

func (j *journal) who(ranks []int) string {
	return fmt.Sprintf("rank %s (%s)", findings.Few(lists.Map(lists.Pick(j.ranks, ranks), strconv.Itoa)), findings.Few(lists.Distinct(lists.Pick(j.hosts, ranks))))
}

// whoLostALink blames a host if it alone lost one. Where several did, a cable or a switch explains as much.
func (j *journal) whoLostALink(s *stall, f *findings.Finding) string {
	hosts := lists.DistinctOf(s.changes, func(c hostChange) string { return lists.If(c.LostLink(), c.host) })
	switch len(hosts) {
	case 0:
		return ""
	case 1:
		f.Hosts = hosts
		return hosts[0] + " lost a link"
	case 2:
		f.Between = findings.InOrder([][]string{hosts[:1], hosts[1:]})
	}
	return findings.Few(hosts) + " each lost a link, as when a cable between them or a switch fails"
}

// whoDidNotAnswer goes by TCP's time-outs. It blames a host that is in all of them, with several others.
func (j *journal) whoDidNotAnswer(s *stall, f *findings.Finding) string {
	var links [][2]string
	for _, lost := range s.unanswered {
		if far := j.totals.addresses[lost[1]]; far != "" && far != lost[0] {
			links = append(links, [2]string{min(lost[0], far), max(lost[0], far)})
		}
	}
	switch links = lists.Unique(links); len(links) {
	case 0:
		return ""
	case 1:
		f.Between = findings.InOrder([][]string{{links[0][0]}, {links[0][1]}})
		return fmt.Sprintf("packets were lost between %s and %s", f.Between[0][0], f.Between[1][0])
	}
	for _, host := range links[0] {
		if !slices.ContainsFunc(links, func(l [2]string) bool { return !slices.Contains(l[:], host) }) {
			f.Hosts = []string{host}
			return fmt.Sprintf("packets were lost between %s and %d other hosts, and nowhere else", host, len(links))
		}
	}
	return "packets were lost between " + findings.Few(lists.Map(links, func(l [2]string) string { return l[0] + " and " + l[1] }))
}
