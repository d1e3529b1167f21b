package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
)

// loggedRanks returns a rank for each GPU of each process that made calls. Its number is the one
// that it has in the job's largest group, and the ranks that share a group's id are its members.
func loggedRanks(files []*file) (all []*rank) {
	var comms [][]*communicator // of each
	world := 0
	for _, f := range files {
		for _, p := range f.logged {
			for _, own := range lists.GroupBy(p.comms, func(c *communicator) string { return c.gpu }) {
				name := fmt.Sprintf("process %s on %s, GPU %s", p.id, p.host, own[0].gpu)
				all, comms = append(all, &rank{name: name, host: p.host, source: f.path, streams: map[group]*stream{}}), append(comms, own)
				world = max(world, largest(own).ranks)
			}
		}
	}
	members := map[string][]int{}
	for i, r := range all {
		if r.number, r.world = -1, world; largest(comms[i]).ranks == world {
			r.number = largest(comms[i]).rank
		}
		for _, c := range comms[i] {
			members[c.id] = append(members[c.id], r.number)
		}
	}
	numbered := lists.Firsts(lists.Where(all, func(r *rank) bool { return r.number >= 0 }), func(r *rank) string { return r.name })
	if len(lists.Firsts(numbered, func(r *rank) int { return r.number })) < len(numbered) {
		for _, r := range all { // no group has all the ranks, or the job was started again
			r.number, r.world = -1, 0
		}
		clear(members)
	}
	groups, known := map[string]group{}, kinds{}
	for id, ranks := range members {
		if id != "" {
			groups[id] = group{members: numbers(strings.Join(lists.Map(lists.Unique(ranks), strconv.Itoa), ", "))}
		}
	}
	for i, r := range all {
		for _, c := range comms[i] {
			for _, l := range c.calls {
				k := kind{collective: l.collective, datatype: l.datatype, op: l.op, bytes: l.bytes, ranks: c.ranks, group: groups[c.id]}
				if of := collective.Find(k.collective); of != nil && of.Parted {
					k.bytes = product(k.bytes, int64(k.ranks))
				}
				r.addUntimed(known.of(k), c.counts[l])
			}
		}
	}
	return lists.Where(all, func(r *rank) bool { return len(r.streams) > 0 })
}

func largest(comms []*communicator) *communicator {
	return slices.MaxFunc(comms, func(a, b *communicator) int { return cmp.Compare(a.ranks, b.ranks) })
}
