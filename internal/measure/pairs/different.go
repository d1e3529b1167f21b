package pairs

import (
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/runs"
	"yali-bench/results"
)

// A setUp is what one host has, as a run of its own would record it.
type setUp struct {
	ranks    []int
	outside  string // those with no place in the NVLink fabric
	inFabric bool
	run      *runs.Run
}

// setUpOf counts the GPUs that a host's ranks see, so one that was merely given fewer ranks lacks nothing.
func (c *Cluster) setUpOf(ranks []int) setUp {
	env, links := results.Environment{Device: topology.Host}, []string(nil)
	for _, rank := range ranks {
		if env.CPU = c.local[rank].CPU; c.local[rank].GPUs == nil {
			env.Ranks = append(env.Ranks, results.Rank{})
		}
		for _, uuid := range c.local[rank].GPUs {
			if !slices.ContainsFunc(env.Ranks, func(r results.Rank) bool { return r.UUID == uuid }) {
				env.Device, env.Ranks = topology.CUDA, append(env.Ranks, results.Rank{GPU: c.Ranks[rank].GPU, UUID: uuid})
			}
		}
		for _, peer := range c.group(rank) {
			if peer > rank {
				links = append(links, topology.Link(c.GPUs[rank], c.GPUs[peer], c.Via))
			}
		}
	}
	env.Link = strings.Join(lists.Distinct(links), ", ")
	outside := lists.Where(ranks, func(rank int) bool { return c.local[rank].Fabric.Outside })
	return setUp{ranks, lists.If(outside != nil, c.rankList(outside)), c.local[ranks[0]].Fabric.Clique != "", &runs.Run{Run: &results.Run{Environment: env}}}
}

// lacks says what a host has less of than a peer of its model.
func (h setUp) lacks(peer setUp) []findings.Lack {
	reference := *peer.run.Run
	if len(h.ranks) != len(peer.ranks) { // they use other links
		reference.Environment.Link = ""
	}
	lacks := findings.Lacks(h.run, &runs.Run{Run: &reference})
	if h.outside != "" && peer.inFabric {
		lacks = append(lacks, findings.Lack{Has: "no place in the NVLink fabric for " + h.outside, Had: "one"})
	}
	return lacks
}

// differences returns a finding for each host that has less than a credible number of its peers.
func (c *Cluster) differences() (found []findings.Finding) {
	if !c.described {
		return nil
	}
	all := lists.Map(c.byHost(), c.setUpOf)
	// Most hosts are alike, so only one of each kind is held against the rest.
	for _, kind := range lists.GroupBy(all, func(h setUp) string {
		env := h.run.Environment
		return fmt.Sprint(runs.GPUs(h.run.Run), env.CPU, env.Link, len(env.Ranks), len(h.ranks), h.outside != "", h.inFabric)
	}) {
		peers := lists.Where(all, func(other setUp) bool { return !findings.OtherModel(kind[0].run, other.run) })
		better := lists.Where(peers, func(other setUp) bool { return kind[0].lacks(other) != nil })
		if len(better) < findings.Credible(len(peers)) {
			continue
		}
		for _, host := range kind {
			name := c.hostsOf(host.ranks)
			found = append(found, findings.Finding{Kind: findings.Different, Hosts: name, Message: name[0] + " " + findings.Lacking(host.lacks(better[0]), "its peers have")})
		}
	}
	return found
}
