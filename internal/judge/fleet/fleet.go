// Package fleet holds runs of many nodes against each other, and names the nodes that
// are slow, below normal, wrong, different, stale or missing.
//
// Runs are gathered into nodes, and sorted into tests whose figures compare. Of each row a
// node's newest measurement counts. The checks leave faults on the nodes, and blame turns
// those into findings.
package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/normal"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
)

// Options are what the nodes are held to.
type Options struct {
	Tolerance float64           // the slowdown against the reference that passes, as a fraction
	MinBusBW  float64           // a floor on each node's peak in GB/s; 0 is none
	Expect    []string          // the hosts that should be there
	Reference *normal.Reference // what is normal; nil is the published figures
}

const (
	minNodes = 3                   // the fewest among which one can be told from the others
	maxAge   = 14 * 24 * time.Hour // how much older than the others' a node's newest run may be
	session  = 12 * time.Hour      // runs of a node that are closer than this were made together
)

// A node is one host, or one set of hosts that ran together.
type node struct {
	name    string
	hosts   []string           // empty if they are unknown
	file    string             // of its newest run, if it has any
	runs    []*runs.Run        // the oldest first
	past    map[*runs.Run]bool // those that newer ones stand for
	entries []*entry           // one for each test that it ran

	change      *float64         // that of its worst row; nil if none was compared
	held        []normal.Verdict // on what is normal, those that have a reference, the lowest first
	reason      findings.Reason
	faults      []fault
	differences []string // of its set-up from most others'
}

// A fault is what is the matter with a node. Whom it is blamed on depends on the others.
type fault struct {
	findings.Fault
	change *float64
	// unblamed says why the fault is no evidence against the node as it is now, if it is not.
	unblamed string
}

// Judge answers for the files, of which any may be unreadable.
func Judge(files []*runs.File, o Options) *findings.Report {
	r := &findings.Report{Command: "fleet", Noun: "node", Tolerance: o.Tolerance, Rule: o.rule()}
	ledger, names := findings.NewLedger(files), newNamer(files, o.Expect)
	nodes := gather(files, names, ledger)
	classes := classify(nodes)
	for _, n := range nodes {
		n.checkRuns()
	}
	checkAges(nodes)
	var tests []*test
	for _, c := range classes {
		c.checkSetups()
		for _, t := range c.tests {
			t.compare(o.Tolerance)
			t.checkAges()
			for _, e := range t.entries {
				e.checkFloor(o.MinBusBW)
			}
			t.findDifferences()
		}
		c.checkRows(r)
		tests = append(tests, c.tests...)
	}
	checkNormal(r, nodes, o.Reference)
	nodes = withFiles(r, nodes, files, names, ledger)

	blame(r, nodes, names)
	for _, n := range nodes {
		n.settle(ledger)
		r.Subjects = append(r.Subjects, n.subject())
	}
	r.Scope = scope(nodes)
	checkExpected(r, nodes, names, o.Expect, "no file has a run on it")
	note(r, nodes, tests, names)
	describe(r, nodes)
	show(r, tests)
	r.Close(ledger, slices.AppendSeq(slices.Clone(o.Expect), maps.Values(names.spelling)))
	return r
}

func (o Options) rule() string {
	floor := lists.If(o.MinBusBW > 0, fmt.Sprintf(" Each must reach %.6g GB/s.", o.MinBusBW))
	return fmt.Sprintf("A node is slow if its newest time at some size is over the reference by more than %.4g%% and by more than %d times the spread, "+
		"and other times bear that out.%s", 100*o.Tolerance, findings.Spreads, floor)
}

// settle enters in the ledger what became of the node's runs.
func (n *node) settle(l *findings.Ledger) {
	if len(n.faults) > 0 {
		l.Covered(n.runs...)
		return
	}
	var few []*runs.Row
	for _, r := range n.readings() {
		if l.Judged(r.Key, r.entry.runs...); !r.judged() && !n.isHeld(r.row) {
			few = append(few, r.row)
		}
	}
	l.Covered(lists.Where(n.runs, func(r *runs.Run) bool { return n.past[r] || !slices.ContainsFunc(runs.Rows(r), findings.Measures) })...)
	if few != nil && n.compared() { // or else its subject says so
		l.ExcuseRows(few, findings.TooFew, fmt.Sprintf("%s has %s that too few other nodes have, first %s", n.name, units.Count(len(few), "row"), runs.Describe(few[0].Key())))
	}
}

// compared reports whether some time of the node was held against its peers or against what is normal.
func (n *node) compared() bool { return n.change != nil || n.held != nil }

func (n *node) readings() []*reading {
	return lists.FlatMap(n.entries, func(e *entry) []*reading { return e.readings })
}

func (n *node) subject() findings.Subject {
	s := findings.Subject{Name: n.name, Verdict: findings.OK, Hosts: n.hosts, Source: n.file, Change: n.change, Remark: lists.Joined("; ", n.differences...)}
	for _, r := range n.readings() {
		if s.BusBW == nil || stats.BusBW(r.row.Row) > *s.BusBW {
			s.BusBW = r.row.BusBW
		}
	}
	if len(n.faults) > 0 {
		s.Verdict = n.faults[0].Kind
	} else if !n.compared() {
		s.Verdict, s.Reason = findings.Unjudged, cmp.Or(n.reason, findings.TooFew)
	}
	return s
}

func hostsOf(nodes []*node) []string {
	return lists.Distinct(lists.FlatMap(nodes, func(n *node) []string { return n.hosts }))
}

func scope(nodes []*node) string {
	if slices.ContainsFunc(nodes, func(n *node) bool { return len(n.hosts) > 1 }) {
		return fmt.Sprintf("%s on %s", units.Count(len(nodes), "run"), units.Count(len(hostsOf(nodes)), "host"))
	}
	return units.Count(len(nodes), "node")
}

// checkExpected finds the hosts that have no file, and notes those that nobody expected.
func checkExpected(r *findings.Report, nodes []*node, names *namer, expected []string, evidence string) {
	seen := hostsOf(nodes)
	unnamed := slices.IndexFunc(nodes, func(n *node) bool { return len(n.hosts) == 0 && n.entries != nil })
	var missing []findings.Finding
	for _, host := range lists.Without(expected, seen) {
		f := findings.Finding{Kind: findings.Missing, Message: host + " is missing: " + evidence}
		switch {
		case unnamed >= 0:
			f.Message = fmt.Sprintf("%s may be missing: no run names it, but the host of %s is unknown", host, nodes[unnamed].name)
		case names.unsure(host):
			f.Message = host + " may be missing: without their domains, the names in the runs and in --expect do not match one to one"
		default:
			f.Hosts = []string{host}
		}
		missing = append(missing, f)
		r.Subjects = append(r.Subjects, findings.Subject{Name: host, Verdict: findings.Missing, Hosts: []string{host}})
	}
	if r.Add(missing...); missing != nil {
		r.Scope += fmt.Sprintf(" (%d expected)", len(expected))
	}
	if extra := lists.Without(seen, expected); len(expected) > 0 && len(extra) > 0 {
		r.Note("--expect does not list %s", findings.Few(extra))
	}
}

func largestFirst[T any](groups [][]T) [][]T {
	slices.SortStableFunc(groups, func(a, b []T) int { return len(b) - len(a) })
	return groups
}
