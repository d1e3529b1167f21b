package output

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/printable"
	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
	"yali-bench/internal/job/split"
	"yali-bench/internal/job/variables"
	"yali-bench/internal/judge/runs"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/view/documents"
	"yali-bench/results"
)

// An ncclLog streams one algorithm in the layout of nccl-tests, which many
// scripts parse by position and by keyword. Each collective is a run of its own
// program, with a header and a footer.
type ncclLog struct {
	set    *runs.Set
	algo   string
	halves int // sizes left out for having only one placement

	// The collective in progress.
	collective string
	seen       []*runs.Row
	announced  bool
	config     results.Config // as announced, which settles the columns
}

func newNCCLLog(bool) stream { return new(ncclLog) }

// ncclColumns returns the table's header, with the columns that -I and -S add.
func ncclColumns(c results.Config) string {
	banner := "out-of-place                       in-place"
	names, measures := "     time   algbw   busbw  #wrong", "     (us)  (GB/s)  (GB/s)        "
	if c.PerIteration {
		banner = "   out-of-place (+ per-iteration)                                in-place (+ per-iteration)"
		names, measures = names+"    i_min    i_max    i_p99    i_cv%", measures+"     (us)     (us)     (us)      (%)"
	}
	names, measures = names+names, measures+measures
	if c.Timestamps {
		names, measures = names+"           timestamp", measures+"   %Y-%m-%d %H:%M:%S"
	}
	return fmt.Sprintf("#\n#%62s%s\n#       size         count      type   redop    root%s\n#        (B)    (elements)%26s%s\n",
		"", banner, names, "", strings.TrimRight(measures, " "))
}

func (n *ncclLog) begin(w *bytes.Buffer, set *runs.Set) {
	n.set, n.collective = set, set.Collectives()[0]
	if len(set.Rows) > 0 {
		n.collective = set.Rows[0].Collective
	}
	asked := slices.DeleteFunc(slices.Clone(set.Header.Config.Algos), func(algo string) bool {
		return !runs.IsBaseline(algo) && documents.ThroughBaseline(set.Header, n.collective)
	})
	if n.algo = ncclAlgo(n.own(set.Rows), asked); set.Header.Config.Iters > 0 && len(set.Setups) == 1 {
		n.announce(w, nil)
	}
}

// own returns those of the rows that are of the collective in progress.
func (n *ncclLog) own(rows []*runs.Row) []*runs.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *runs.Row) bool { return r.Collective != n.collective })
}

func (n *ncclLog) program() string {
	if c := collective.Find(n.collective); c != nil {
		return c.Program()
	}
	return word(n.collective)
}

// announce writes the header, once. Where the time budget picks the iterations, it
// gives those of the first row, which may be nil.
func (n *ncclLog) announce(w *bytes.Buffer, first *runs.Row) {
	if n.announced {
		return
	}
	n.announced = true
	run := n.set.Header
	if i := slices.IndexFunc(n.set.Setups, func(s *runs.Setup) bool { return slices.Contains(s.Rows, first) }); i >= 0 && first.Label != "" {
		run = n.set.Setups[i].Header
	}
	fmt.Fprintf(w, "# %s\n", unmistakable(implementation(run, n.collective, n.algo)))
	fmt.Fprintln(w, "# Collective test starting:", n.program())
	fmt.Fprintln(w, ncclSettings(run.Config, first))
	if n.config = run.Config; n.config.PerIteration {
		fmt.Fprintf(w, "# Per-Iteration Report: i_* has the slowest rank of each iteration, over all batches%s\n",
			lists.If(n.config.Skipped > 0, fmt.Sprintf("; summary skips first %d iterations of each", n.config.Skipped)))
	}
	fmt.Fprint(w, "#\n# Using devices\n")
	for _, r := range run.Environment.Ranks {
		fmt.Fprintf(w, "#  Rank %2d Group %2d Pid %6d on %10s device %2s [%s] %s\n", r.Rank, ncclGroup(run, r), r.PID, word(r.Host),
			lists.Optional(r.Ordinal, strconv.Itoa, "0"), busID(r.PCI), unmistakable(cmp.Or(r.GPU, "CPU")))
	}
	w.WriteString(ncclColumns(n.config))
}

// ncclGroup returns the number by which nccl-tests knows a rank's part.
func ncclGroup(run *results.Run, r results.Rank) uint64 {
	if rule, err := split.Parse(run.Config.Split); err == nil {
		return rule.Color(r.Rank)
	}
	return uint64(*cmp.Or(r.Part, new(0)))
}

// writeGroupTimes gives each part's time in the row with the peak bandwidth.
func writeGroupTimes(w *bytes.Buffer, rows []*runs.Row) {
	if len(rows) == 0 {
		return
	}
	peak := runs.Peak(rows)
	parts, ratios := peak.From.Environment.Parts(), peak.PartRatios()
	for i := 0; len(parts) == len(ratios) && i < len(parts); i++ {
		fmt.Fprintf(w, "# Group %2d took %s us for %d bytes, %.2f times the median group's time\n",
			ncclGroup(peak.From.Run, peak.From.Environment.Ranks[parts[i][0]]), fitted(peak.PartsUS[i], 7), peak.Bytes, ratios[i])
	}
}

func ncclSettings(c results.Config, first *runs.Row) string {
	step := integer(cmp.Or(c.StepBytes, max(c.MaxBytes-c.MinBytes, 1))) + "(bytes)" // a list has no step
	if c.StepFactor > 0 {
		step = units.Decimal(c.StepFactor) + "(factor)"
	}
	if c.AggIters = max(c.AggIters, 1); c.Iters == 0 && first != nil {
		c.Iters = first.Iters / c.AggIters
	}
	if c.Warmup < 0 {
		c.Warmup = 1 // the priming call
	}
	return fmt.Sprintf("# nThread 1 nGpus 1 minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %.0f graph: %d",
		c.MinBytes, c.MaxBytes, step, c.Warmup, max(c.Iters, 1), c.AggIters, oneIf(c.Check), c.Graph)
}

// ncclAlgo picks the one algorithm to show: auto if the run has it, else the
// first.
func ncclAlgo(rows []*runs.Row, asked []string) string {
	algos := lists.Map(runs.Subjects(rows), func(r *runs.Row) string { return r.Algo })
	if algos = append(algos, asked...); len(algos) == 0 || slices.Contains(algos, "auto") {
		return "auto"
	}
	return algos[0]
}

// implementation keeps our figure from being taken for NCCL's.
func implementation(run *results.Run, name, algo string) string {
	if name == collective.Hypercube.Name { // whose rounds only NCCL makes
		name = collective.AllGather.Name
	}
	what := "its own " + runs.TitleOf(name) + ", not NCCL"
	if runs.IsBaseline(algo) {
		what = "the " + strings.ToUpper(strings.TrimSuffix(algo, "-best")) + " library"
	}
	env, buffers := &run.Environment, ""
	if algo == "nccl" {
		buffers = lists.Joined(" ", "buffers="+word(cmp.Or(run.Config.NCCLSetup, "plain")), lists.Prefixed("policy=", units.Nonzero(run.Config.CTAPolicy)))
	}
	return fmt.Sprintf("%s measured %s: %s", lists.Joined(" ", cmp.Or(run.Tool.Name, "yali-bench"), run.Tool.Version), what,
		lists.Joined(" ", "algo="+word(algo), buffers, lists.Prefixed("device=", env.Device), lists.Prefixed("sharing=", env.Sharing), lists.Prefixed("timing=", run.Config.Timing),
			lists.Prefixed("hosts=", units.Nonzero(env.Hosts)), lists.Prefixed("groups=", units.Nonzero(env.Groups)), lists.Prefixed("via=", env.Via),
			lists.Prefixed("exchange=", env.Exchange), lists.Prefixed("average=", run.Config.Average),
			lists.If(run.Config.Pattern != "", "pattern="+word(run.Config.Pattern)),
			lists.Prefixed("unalign=", units.Nonzero(run.Config.Unalign)), lists.Prefixed("max_blocks=", units.Nonzero(run.Config.MaxBlocks)), lists.If(run.Config.Beside != "", "beside="+word(run.Config.Beside)),
			strings.Join(lists.Map(lists.Pairs(variables.OfNCCL(env.Variables)), func(pair string) string { return strings.ReplaceAll(pair, " ", "") }), " ")))
}

var ncclTypes = map[string]string{"float32": "float", "float16": "half", "float64": "double"}

func (n *ncclLog) rows(w *bytes.Buffer, rows []*runs.Row) error {
	for _, own := range runs.ByCollective(rows) {
		if own[0].Collective != n.collective {
			if n.announced || n.halves > 0 {
				cut := func(r *runs.Row) bool { return r.From.Source != "" && !r.From.Complete } // a live run has just finished it
				if err := n.conclude(w, n.seen, !slices.ContainsFunc(n.seen, cut)); err != nil {
					return err
				}
			}
			n.collective, n.seen, n.announced, n.halves = own[0].Collective, nil, false, 0
			if !slices.ContainsFunc(own, func(r *runs.Row) bool { return r.Algo == n.algo }) {
				n.algo = ncclAlgo(own, []string{own[0].Algo})
			}
		}
		if len(lists.GroupBy(own, func(r *runs.Row) string { return r.Label })) > 1 || own[0].Label != "" && len(n.set.Collectives()) == 1 {
			return exit.Usagef("the nccl format shows one set-up, and these runs have several: report them one by one")
		}
		n.seen = append(n.seen, own...)
		n.writeRows(w, own)
	}
	return nil
}

func (n *ncclLog) writeRows(w *bytes.Buffer, rows []*runs.Row) {
	for _, groups := range lists.GroupBy(runs.Groups(rows), func(g *runs.Group) string { return g.Call(false) }) {
		slices.SortStableFunc(groups, func(a, b *runs.Group) int { return cmp.Compare(a.Bytes, b.Bytes) })
		for _, g := range groups {
			here, there := g.Find(n.algo), g.Other().Find(n.algo)
			if here != nil && there == nil {
				n.halves++
			} else if here != nil && g.Placement == "out" {
				n.announce(w, here)
				op := word(g.Op)
				switch g.Collective {
				case collective.SendRecv.Name: // its program prints -o, which it does not use
					op = word(append(slices.Clip(here.From.Config.Ops), "sum")[0])
				case collective.Hypercube.Name:
					op = ""
				}
				fmt.Fprintf(w, " %11d  %12d  %8s  %6s  %6s%s%s%s\n",
					g.Bytes, here.Count, word(cmp.Or(ncclTypes[g.Datatype], g.Datatype)), op, cmp.Or(g.Root, "-1"), n.figures(here), n.figures(there), n.timestamp(there))
			}
		}
	}
}

func (n *ncclLog) figures(r *runs.Row) string {
	algBW := r.AlgBW
	if r.Collective == collective.Hypercube.Name && r.BusBW != nil { // its program leaves a rank's own part out of both
		algBW = *r.BusBW
	}
	text := fmt.Sprintf("  %7s  %6s  %6s  %6s", fitted(r.TimeUS, 7), fitted(algBW, 6), fitted(stats.BusBW(r.Row), 6), lists.Optional(r.Wrong, integer, "N/A"))
	if !n.config.PerIteration {
		return text
	}
	for _, figure := range []*float64{r.MinUS, r.MaxUS, r.P99US, r.CVPercent} {
		text += fmt.Sprintf("  %7s", lists.Optional(figure, func(x float64) string { return fitted(x, 7) }, "N/A"))
	}
	return text
}

// timestamp is in the local time of where the row was measured.
func (n *ncclLog) timestamp(r *runs.Row) string {
	if !n.config.Timestamps || r.Ended == nil {
		return ""
	}
	return "  " + r.Ended.Format(time.DateTime)
}

// fitted prints up to two decimals, as far as they fit, and never an exponent.
func fitted(x float64, width int) string {
	for decimals := 2; ; decimals-- {
		if text := strconv.FormatFloat(x, 'f', decimals, 64); len(text) <= width || decimals == 0 {
			return text
		}
	}
}

func (n *ncclLog) end(w *bytes.Buffer, all content) error {
	n.announce(w, nil)
	for _, line := range jobText(all.set) {
		fmt.Fprintln(w, strings.TrimSpace("# "+unmistakable(line)))
	}
	return n.conclude(w, n.own(all.set.Rows), all.set.Header.Complete)
}

// conclude writes the footer, which scripts take as the sign of a finished run. A run
// that failed or ended early gets one only to report its wrong data.
func (n *ncclLog) conclude(w *bytes.Buffer, rows []*runs.Row, complete bool) error {
	var shown []*runs.Row
	var wrong int64
	for _, r := range rows {
		if wrong += stats.Wrong(r.Row); r.Algo == n.algo {
			shown = append(shown, r)
		}
	}
	writeGroupTimes(w, shown)
	failures := n.set.Header.Failures
	for _, f := range failures {
		fmt.Fprintln(w, "# Test failure:", unmistakable(f.Message))
	}
	switch {
	case wrong != 0:
		fmt.Fprintf(w, "# Out of bounds values : %d FAILED\n", wrong)
	case !complete:
		fmt.Fprintln(w, "# Incomplete:", documents.Incomplete)
		return nil
	case failures != nil:
		return nil
	case n.halves > 0:
		flag := "--placement both"
		if c := collective.Find(n.collective); c != nil && !c.Overlaps {
			flag = "--format nccl, which alone times it in place"
		}
		return exit.Usagef("the nccl format needs both placements, and %s has only one in %s of %s: measure with %s",
			word(n.algo), units.Count(n.halves, "row"), word(n.collective), flag)
	default:
		fmt.Fprintln(w, "# Out of bounds values : 0 OK")
	}
	fmt.Fprintf(w, "# Avg bus bandwidth    : %.4f\n#\n# Collective test concluded: %s\n#\n", runs.MeanBusBW(shown), n.program())
	return nil
}

var (
	// keywords are what scripts search whole lines for.
	keywords  = regexp.MustCompile(`(?i)bandwidth|failed|(out-of|in)-place|test +failure|rank +\d|(^| )on( |$)|nthread|(alg|bus)bw|out of bounds`)
	notInWord = regexp.MustCompile(`[^\w.-]`)
	pciPrefix = regexp.MustCompile(`(?i)[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}`)
)

// unmistakable blanks out of free text what a script would take for a keyword.
func unmistakable(text string) string { return keywords.ReplaceAllString(printable.Line(text), "_") }

// word makes text one field.
func word(text string) string {
	return unmistakable(notInWord.ReplaceAllString(cmp.Or(text, "unknown"), "_"))
}

// busID returns a PCI address without its function.
func busID(address string) string {
	return cmp.Or(strings.ToLower(pciPrefix.FindString(address)), "0000:00:00")
}
