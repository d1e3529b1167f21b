package results

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"yali-bench/internal/collective"
)

// An ncclRun is what one execution of an nccl-tests program reports, as text or
// as JSON. All the programs print alike, so it may be of any collective.
type ncclRun struct {
	run         *Run
	line        int    // where it starts
	algo        string // what was measured
	program     string // as the run states it
	mentioned   string // a program that the log named before the run
	excerpt     bool   // it has no preamble
	ranks       []Rank
	group       int // of the first rank
	hosts       int // if the run states it
	rows        []*ncclRow
	outOfBounds *int64 // from the summary
}

var errCPUTime = errors.New("the run timed the CPU's launches (-C 1), not the collective")

func newNCCLRun(at int) ncclRun {
	return ncclRun{run: foreignRun("nccl-tests", "cuda", "throughput"), line: at, algo: "nccl", excerpt: true}
}

// ncclVersion spells out a version code, whose layout changed with 2.9.
func ncclVersion(code int) string {
	switch {
	case code <= 0:
		return ""
	case code < 10000:
		return fmt.Sprintf("%d.%d.%d", code/1000, code/100%10, code%100)
	}
	return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}

// addRank keeps the ranks of the first group: with NCCL_TESTS_SPLIT, each group
// is an all-reduce of its own.
func (n *ncclRun) addRank(rank Rank, group int) {
	if len(n.ranks) == 0 {
		n.group = group
	}
	if n.run.Environment.Device == "host" { // the layout demands a GPU, so ours has a placeholder
		rank.GPU, rank.PCI, rank.Ordinal = "", "", nil
	}
	if group == n.group {
		n.ranks = append(n.ranks, rank)
	}
}

// otherPrograms start the names of nccl-tests' other programs.
var otherPrograms = []string{"all_gather", "alltoall", "broadcast", "gather", "hypercube", "reduce", "scatter", "sendrecv"}

func isOtherProgram(name string) bool {
	return slices.ContainsFunc(otherPrograms, func(other string) bool { return strings.HasPrefix(path.Base(name), other) })
}

func (n *ncclRun) mayBeAllReduce() bool { return !isOtherProgram(n.program) }
func (n *ncclRun) namesAllReduce() bool { return strings.HasPrefix(path.Base(n.program), allReduce) }

func (n *ncclRun) finish() (run *Run, skipped, err error) {
	other, err := n.otherCollective()
	if err != nil {
		return nil, nil, err
	}
	if other != "" {
		return nil, errorAt(n.line, "skipped %d rows of another collective: %s", len(n.rows), other), nil
	}
	n.settleRanks()
	n.settleChecks()
	for _, row := range n.rows {
		for _, t := range row.timings {
			if err := n.addTiming(row, t); err != nil {
				return nil, nil, err
			}
		}
	}
	n.run.deriveBandwidths()
	return n.run, nil, nil
}

// otherCollective returns what shows that the run is no all-reduce, or "".
func (n *ncclRun) otherCollective() (string, error) {
	if !n.mayBeAllReduce() {
		return path.Base(n.program), nil
	}
	// The count of a reduce-scatter is one rank's share.
	odd := func(r *ncclRow) bool { return r.other || r.count*int64(r.datatype.Size()) != r.bytes }
	if i := slices.IndexFunc(n.rows, odd); i >= 0 {
		why := "its count is not its size in elements"
		if n.rows[i].other {
			why = "it has a root or no operator"
		}
		if n.namesAllReduce() || slices.ContainsFunc(n.rows, func(r *ncclRow) bool { return r.bytes > 0 && !odd(r) }) {
			return "", errorAt(n.rows[i].line, "a row among all-reduce rows is not one: %s", why)
		}
		return why, nil
	}
	least, most := n.busRatio()
	listed := collective.AllReduce.BusFactor(len(n.ranks))
	switch {
	case n.namesAllReduce() || len(n.rows) == 0 || least > 1 || len(n.ranks) == 1 && least <= 0:
		return "", nil
	case len(n.ranks) > 0 && (listed < least || listed > most), most < 1 && least > 0:
		return "its busbw is not algbw × 2(n−1)/n", nil
	case most < 1:
		return "", nil // one rank
	case slices.ContainsFunc(n.rows, checksOnlyOutOfPlace):
		return "like sendrecv, it checks no in-place results", nil
	case slices.ContainsFunc(n.rows, checksInPlace):
		return "", nil
	case isOtherProgram(n.mentioned):
		return n.mentioned, nil
	case n.mentioned == "" && n.rows[0].rooted:
		n.run.warn("line %d: taken for all-reduce, but an unchecked sendrecv would print the same", n.line)
	}
	return "", nil
}

func (t ncclTiming) checked() bool { return t.wrong != nil || t.largestError != nil }

func checksInPlace(r *ncclRow) bool { return len(r.timings) == 2 && r.timings[1].checked() }

func checksOnlyOutOfPlace(r *ncclRow) bool {
	return len(r.timings) == 2 && r.timings[0].checked() && !r.timings[1].checked()
}

// busRatio bounds busbw/algbw by the fastest timing, which has the most digits.
func (n *ncclRun) busRatio() (least, most float64) {
	var best ncclTiming
	for _, row := range n.rows {
		for _, t := range row.timings {
			if t.algBW.value > best.algBW.value && !math.IsInf(t.algBW.value, 0) {
				best = t
			}
		}
	}
	if best.algBW.least() <= 0 {
		return 0, math.Inf(1)
	}
	return best.busBW.least() / best.algBW.most(), best.busBW.most() / best.algBW.least()
}

// settleRanks takes the listed ranks if the bandwidths agree with their number.
// Otherwise the bandwidths may leave only one number possible.
func (n *ncclRun) settleRanks() {
	least, most := n.busRatio()
	fits := func(ranks int) bool {
		return ranks > 0 && least <= collective.AllReduce.BusFactor(ranks) && collective.AllReduce.BusFactor(ranks) <= most
	}
	if fits(len(n.ranks)) {
		slices.SortStableFunc(n.ranks, func(a, b Rank) int { return cmp.Compare(a.Rank, b.Rank) })
		n.run.setRanks(n.ranks)
		n.settleHosts()
		return
	}
	if len(n.rows) == 0 {
		return
	}
	const mostTellable = 1024 // above it, neighbours differ by less than a log's digits
	ranks := 0
	if least < 2 {
		ranks = int(min(math.Ceil(2/(2-least)), mostTellable))
	}
	if fits(ranks) && !fits(ranks+1) {
		n.run.setRanks(numberedRanks(ranks))
		n.run.warn("line %d: taken as %d ranks, from busbw and algbw; the log lists %d", n.line, ranks, len(n.ranks))
		return
	}
	n.run.warn("line %d: the number of ranks is unknown", n.line)
}

// settleHosts finds what the list of ranks shows for certain. A GPU that is listed
// twice is shared, in a way that the log does not say, or else two hosts have one
// name, as containers often do.
func (n *ncclRun) settleHosts() {
	type gpu struct {
		host, pci string
		ordinal   int
	}
	seen, named, twice := map[gpu]bool{}, true, false
	for _, r := range n.ranks {
		if named = named && r.Ordinal != nil && r.PCI != ""; named {
			twice = twice || seen[gpu{r.Host, r.PCI, *r.Ordinal}]
			seen[gpu{r.Host, r.PCI, *r.Ordinal}] = true
		}
	}
	switch env := &n.run.Environment; {
	case twice && (env.Sharing == "" || env.Sharing == "distinct"):
		env.Hosts = 0
	case named && !twice:
		env.Sharing = cmp.Or(env.Sharing, "distinct")
	}
	n.run.Environment.Hosts = cmp.Or(n.hosts, n.run.Environment.Hosts)
}

// settleChecks carries the summary's verdict to the rows, since old releases
// print only each row's largest error and not whether it is too large.
func (n *ncclRun) settleChecks() {
	if n.outOfBounds == nil {
		return
	}
	size := func(t *ncclTiming) float64 {
		if t.largestError == nil {
			return -1
		}
		return *t.largestError
	}
	var worst *ncclTiming
	counted := false
	for _, row := range n.rows {
		for i := range row.timings {
			t := &row.timings[i]
			if t.largestError != nil && *n.outOfBounds == 0 {
				t.wrong = new(int64(0))
			}
			if worst == nil || size(t) > size(worst) || math.IsNaN(size(t)) {
				worst = t
			}
			counted = counted || t.wrong != nil && *t.wrong > 0
		}
	}
	if *n.outOfBounds > 0 && !counted && worst != nil {
		worst.wrong = n.outOfBounds
		n.run.warn("line %d: the run counts %d wrong results but not by row; they are put on the row with the largest error", n.line, *n.outOfBounds)
	}
}

// addTiming derives the bandwidths anew, since the printed ones are 0.00 at small
// sizes.
func (n *ncclRun) addTiming(r *ncclRow, t ncclTiming) error {
	if err := r.inconsistency(t); err != nil {
		if r.suspect {
			return err
		}
		n.run.warn("%v; the time is used", err)
	}
	row := Row{
		Algo: n.algo, Datatype: r.datatype.String(), Op: r.op, Placement: t.placement, Bytes: r.bytes, Count: r.count,
		TimeUS: t.us, Wrong: t.wrong, P50US: t.p50, P99US: t.p99, MaxUS: t.max, Iters: n.run.Config.Iters,
	}
	if len(n.run.Environment.Ranks) == 0 && t.busBW.value < math.Inf(1) {
		row.BusBW = new(t.busBW.value)
	}
	return n.run.add(row, r.line)
}
