// Package causes finds, in what machines report and in NCCL's variables, what would make a
// collective slow. Each cause states its evidence, and what is unknown is never one.
package causes

import (
	"fmt"
	"slices"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/judge/runs"
	"yali-bench/results"
)

// A Cause is one thing that is amiss.
type Cause struct {
	Host string // where it lies, if that is known
	Text string // stands alone
	Fix  string
	// Variable is the NAME=value that it is, if it is one. That is no fault of any host.
	Variable string
}

// A Scope says what a job relies on.
type Scope struct {
	Cards   bool // its hosts' cards should work
	NCCL    bool // it heeds NCCL's variables
	Network bool // it sends between hosts
	Wired   bool // its GPUs are known to have every NVLink connected
	// Collective is the only one that it calls, or nil.
	Collective *collective.Collective
}

// OfRow returns all that a run records which would slow one of its rows. Wired is as in Scope.
func OfRow(row *runs.Row, wired bool) []Cause {
	env := &row.From.Environment
	scope := Scope{NCCL: runs.IsNCCL(row.Algo), Network: Crosses(env), Wired: wired, Collective: collective.Find(row.Collective)}
	scope.Cards = scope.Network
	found := OfMachines(env.Machines, scope)
	if scope.Wired && env.Via != "pinned" && strings.Contains(env.Link, "PCIe") {
		found = append(found, Cause{Host: lists.If(env.Hosts <= 1, runs.FirstRank(env).Host), Text: fmt.Sprintf("some GPUs have only PCIe between them (%s)", env.Link), Fix: fixLinks})
	}
	for _, r := range lists.Where(env.Ranks, func(r results.Rank) bool { return r.Slow != "" }) {
		found = append(found, Cause{Host: r.Host, Text: fmt.Sprintf("rank %d on %s is slow: %s", r.Rank, r.Host, r.Slow), Fix: fixClocks})
	}
	return slices.Concat(found, OfVariables(env.Variables, scope))
}

// Crosses reports whether a job's calls may send between hosts: it has several, and no split keeps each part on one.
func Crosses(env *results.Environment) bool {
	parts := env.Parts()
	hosts := max(env.Hosts, len(lists.DistinctOf(env.Ranks, func(r results.Rank) string { return r.Host })))
	return hosts > 1 && (parts == nil || slices.ContainsFunc(parts, func(part []int) bool {
		return slices.ContainsFunc(part, func(rank int) bool {
			return env.Ranks[rank].Host != env.Ranks[part[0]].Host || env.Ranks[rank].Host == ""
		})
	}))
}

// Variables returns the variables among some causes, as NAME=value.
func Variables(found []Cause) []string {
	return lists.DistinctOf(found, func(c Cause) string { return c.Variable })
}

// OnlyVariables reports whether there are causes, and all are variables.
func OnlyVariables(found []Cause) bool {
	return len(found) > 0 && !slices.ContainsFunc(found, func(c Cause) bool { return c.Variable == "" })
}

// OfMachines holds each host's GPUs and cards against what they say they could do, and against the other hosts'.
func OfMachines(machines []results.Machine, scope Scope) (found []Cause) {
	links, rates := mostLinks(machines), bestRates(machines)
	for _, m := range machines {
		add := func(fix, format string, args ...any) {
			found = append(found, Cause{Host: m.Host, Text: fmt.Sprintf(format, args...), Fix: fix})
		}
		for _, g := range m.GPUs {
			checkGPU(add, fmt.Sprintf("GPU %s on %s", g.PCI, m.Host), g, links[g.Name], scope.Wired)
		}
		if scope.Cards {
			checkCards(add, m, rates)
		}
		if scope.Network && scope.NCCL {
			checkAccess(add, m)
		}
		for _, c := range OfVariables(m.Configured, scope) {
			c.Host, c.Text, c.Fix = m.Host, "nccl.conf on "+m.Host+": "+c.Text, "Take it out of /etc/nccl.conf or ~/.nccl.conf."
			found = append(found, c)
		}
	}
	return found
}

// A recorder takes a cause of one host.
type recorder func(fix, format string, args ...any)

// checkPCIe takes a link's generation for evidence only if it was in use.
func checkPCIe(add recorder, name string, p results.PCIe, busy bool) {
	const fix = "Check its slot and riser; lspci -vv shows the link's state."
	if 0 < p.Width && p.Width < p.MaxWidth {
		add(fix, "%s has %d of its %d PCIe lanes", name, p.Width, p.MaxWidth)
	}
	if busy && 0 < p.Generation && p.Generation < p.MaxGeneration {
		add(fix, "%s runs at PCIe generation %d, of %d that it and its slot have", name, p.Generation, p.MaxGeneration)
	}
}
