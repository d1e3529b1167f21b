package pairs

import (
	"fmt"
	"slices"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/driver/cuda"
	"yali-bench/internal/driver/nvml"
	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/environment"
	"yali-bench/ranks"
	"yali-bench/results"
)

// A Cluster is the ranks of a job, in their groups: by default, one for each host.
type Cluster struct {
	Ranks  []results.Rank
	GPUs   []topology.GPU // by rank
	Groups [][]int        // the k-th rank of each is on rail k
	Via    string         // the job's path within a group
	Notes  []string

	groupOf   []int
	local     []local // by rank
	place     *topology.Placement
	losses    []topology.Loss // links that the job goes round
	described bool            // more is known than the ranks' hosts
	crowded   bool            // some ranks have to share CPUs
}

// A local is what a rank sees of its host.
type local struct {
	Crowded bool
	CPU     string
	GPUs    []string // the UUIDs of all that it could have taken
	Fabric  nvml.Fabric
}

// Describe is collective. groupOf numbers each rank's group, in the order of their lowest ranks.
func Describe(world ranks.Comm, place *topology.Placement, groupOf []int) (*Cluster, error) {
	env, err := environment.Describe(world, place)
	if err != nil {
		return nil, err
	}
	c := newCluster(env.Ranks, groupOf)
	for rank := range c.Ranks {
		c.Ranks[rank].Rank = world.Member(rank).Rank
	}
	c.GPUs, c.Via, c.Notes, c.described = place.GPUs(), place.Via, slices.Clone(place.Warnings), true
	if c.place, c.losses = place, place.Losses; place.Sharing == topology.MPS {
		c.Notes = append(c.Notes, "ranks share a GPU, so their figures are not those of links")
	}
	mine := local{Crowded: place.Crowded, CPU: topology.CPUModel()}
	if place.GPU != nil && len(c.Groups) > 1 {
		devices, _ := cuda.Devices() // the placement has had them
		mine.GPUs = lists.DistinctOf(devices, func(d cuda.Device) string { return d.UUID })
		mine.Fabric, _ = nvml.ReadFabric(c.GPUs[world.Rank()].PCI) // without NVML, hosts are taken to have none
	}
	if c.local, err = ranks.Gather(world, "describe the hosts", mine); err != nil {
		return nil, err
	}
	if rank := slices.IndexFunc(c.local, func(l local) bool { return l.Crowded }); rank >= 0 {
		c.crowded = true
		c.Notes = append(c.Notes, fmt.Sprintf("ranks on %s have to share CPUs, so their times include waiting for one", c.Ranks[rank].Host))
	}
	return c, nil
}

func newCluster(ranks []results.Rank, groupOf []int) *Cluster {
	groups := lists.GroupIndexes(len(ranks), func(rank int) int { return groupOf[rank] })
	return &Cluster{Ranks: ranks, GPUs: make([]topology.GPU, len(ranks)), Groups: groups, groupOf: groupOf, local: make([]local, len(ranks))}
}

// clusterOfHosts is a cluster of which only the ranks' hosts are known, or not even all those.
func clusterOfHosts(hosts []string) *Cluster {
	ranks := lists.Map(lists.UpTo(len(hosts)), func(rank int) results.Rank { return results.Rank{Rank: rank, Host: hosts[rank]} })
	return newCluster(ranks, lists.Numbered(hosts))
}

// A medium is what joins two ranks. A GPU or a host may be good on one and bad on another.
type medium int

const (
	inGroup medium = iota
	network
	fabric // NVLink between hosts
)

func (c *Cluster) mediumOf(ranks [2]int) medium {
	if clique := c.local[ranks[0]].Fabric.Clique; !c.Across(ranks) {
		return inGroup
	} else if clique != "" && clique == c.local[ranks[1]].Fabric.Clique {
		return fabric
	}
	return network
}

// Across reports whether two ranks are in different groups, and so talk through MPI.
func (c *Cluster) Across(ranks [2]int) bool { return c.groupOf[ranks[0]] != c.groupOf[ranks[1]] }

// number is what people call a rank: its own in the job, of which the cluster may be a part.
func (c *Cluster) number(rank int) int { return c.Ranks[rank].Rank }

func (c *Cluster) group(rank int) []int { return c.Groups[c.groupOf[rank]] }

func (c *Cluster) byHost() [][]int {
	return lists.GroupIndexes(len(c.Ranks), func(rank int) string { return c.Ranks[rank].Host })
}

func (c *Cluster) rail(rank int) int { return slices.Index(c.group(rank), rank) }

// groupName is the host's name, with the first rank where that has several groups.
func (c *Cluster) groupName(group int) string {
	first := c.Groups[group][0]
	for other, ranks := range c.Groups {
		if other != group && c.Ranks[ranks[0]].Host == c.Ranks[first].Host {
			return fmt.Sprintf("%s:%d", c.Ranks[first].Host, c.number(first))
		}
	}
	return c.Ranks[first].Host
}

// A class is the pairs that should be equally fast.
type class struct {
	name string
	// rails is how many pairs of the same two groups run at once. They may share a
	// network card, so a pair is held only against those with as many or more. In a group it is 0.
	rails int
}

func (c *Cluster) classOf(ranks [2]int, via string) class {
	a, b := c.Ranks[ranks[0]], c.Ranks[ranks[1]]
	models := lists.Joined(" and ", lists.Distinct([]string{min(a.GPU, b.GPU), max(a.GPU, b.GPU)})...)
	if c.Across(ranks) {
		name := "between hosts"
		if a.Host == b.Host {
			name = "between groups"
		} else if c.mediumOf(ranks) == fabric {
			name += " on one NVLink fabric"
		}
		return class{lists.Joined(", ", name, models), min(len(c.group(ranks[0])), len(c.group(ranks[1])))}
	}
	link := ""
	switch direct := c.designedNVLinks(ranks); {
	case via == topology.Pinned:
		link = "through pinned memory"
	case direct > 0:
		link = fmt.Sprintf("NVLink x%d", direct)
	case a.NUMA != nil && b.NUMA != nil && *a.NUMA != *b.NUMA &&
		!slices.ContainsFunc(c.group(ranks[0]), func(rank int) bool { return c.GPUs[rank].Ports.ToSwitch > 0 }):
		link = "across NUMA nodes"
	}
	return class{name: lists.Joined(", ", "in a host", models, link)}
}

// designedNVLinks returns how many NVLinks should join two GPUs directly. A GPU that has
// lost some must not get a class of its own, so it counts as the best joined of its group.
func (c *Cluster) designedNVLinks(ranks [2]int) int {
	count := func(rank int) (all, most int) {
		for _, links := range c.GPUs[rank].Ports.ToGPU {
			all, most = all+links, max(most, links)
		}
		return all, most
	}
	direct := c.GPUs[ranks[0]].Ports.ToGPU[c.GPUs[ranks[1]].PCI]
	a, _ := count(ranks[0])
	b, _ := count(ranks[1])
	for _, rank := range c.group(ranks[0]) {
		if all, most := count(rank); direct > 0 && all > min(a, b) {
			return most
		}
	}
	return direct
}
