package results

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// ncclText is a run of nccl-tests as its lines come in.
type ncclText struct {
	ncclRun
	stage   stage
	listed  map[[2]int]bool // the groups and ranks of its rank lines
	banner  string          // the line above the column names
	columns []column        // nil until a whole header is seen
	partial *ncclRow        // the row that still lacks values
}

// A stage is a part of nccl-tests' output. They come in this order, so a line
// of an earlier stage starts a new run.
type stage int

const (
	atVersion stage = iota + 1
	atName
	atSettings
	atDevices
	atHeader
	atRows
	atFooter
)

// statements are the lines around the table. A line is tried against a pattern
// only if it has the key.
var statements = []struct {
	key     string
	pattern *regexp.Regexp
	stage   stage // 0 if it can come anywhere
	apply   func(t *ncclText, match []string)
}{
	{"ccl-tests version", regexp.MustCompile(`# ([nr])ccl-tests version (\S+)(?:.* [nr]ccl-library=(\d+))?`), atVersion, func(t *ncclText, m []string) {
		if t.run.Tool.Version, t.run.Environment.NCCL = m[2], ncclVersion(atoi(m[3])); m[1] == "r" {
			t.markRCCL()
		}
	}},
	{rcclBanner, regexp.MustCompile(`Version (\S+)`), 0, func(t *ncclText, m []string) {
		t.run.Tool.Version = m[1]
		t.markRCCL()
	}},
	{" measured ", implementationForm, atVersion, (*ncclText).applyImplementation},
	{"test starting:", regexp.MustCompile(`Collective test starting: (\S+)`), atName, func(t *ncclText, m []string) { t.program = m[1] }},
	{"nThread", regexp.MustCompile(`nThread \d+ nGpus \d+ .*`), atSettings, func(t *ncclText, m []string) { t.applySettings(m[0]) }},
	{"Blocking Enabled", anything, 0, func(t *ncclText, _ []string) { t.run.Config.Blocking = true }},
	{"summary skips", regexp.MustCompile(`summary skips first (\d+)`), 0, func(t *ncclText, m []string) { t.run.Config.Skipped = atoi(m[1]) }},
	{"NCCL version", regexp.MustCompile(`NCCL version (\d+\.\d+\.\d+)`), 0, func(t *ncclText, m []string) { t.run.Environment.NCCL = m[1] }},
	{"-place", regexp.MustCompile(`#.*(?:out-of-place|in-place).*`), 0, func(t *ncclText, m []string) { t.banner = m[0] }},
	{"Out of bounds values", regexp.MustCompile(`values *: *(\d+)`), atFooter, func(t *ncclText, m []string) {
		t.outOfBounds = new(int64(atoi(m[1])))
	}},
}

var (
	anything    = regexp.MustCompile(``)
	settingForm = regexp.MustCompile(`(minBytes|maxBytes|step|warmup iters|agg iters|iters|validation|graph|unalign):? (\d+)(\(factor\))?`)
	rankForm    = regexp.MustCompile(`# +Rank +(\d+)(?: Group +(\d+))?(?: Pid +(\d+))? on +(\S+) device +(-?\d+) \[([^\]]*)\] *(.*)`)
	// implementationForm is the line by which our own --format nccl says what ran.
	implementationForm = regexp.MustCompile(`# (\S+)(?: (.*?))? measured .*: (algo=\S.*)`)
	programForm        = regexp.MustCompile(`\b[a-z_]+_perf`)
)

func (s *stream) readNCCL(l line) error {
	s.readVariable(l.text)
	l.text = s.nccl.cutSummary(l.text)
	if words, at := findRow(l.text, s.hosts, s.nccl.inTable()); at >= 0 {
		if at == 1 && words[0] == "#" {
			if s.nccl.inTable() {
				s.nccl.run.note(l.number, "skipped a row in a comment")
			}
			return nil
		}
		return s.startRow(l, words[at:])
	}
	if stated, err := s.readStatement(l); stated || err != nil {
		return err
	}
	if strings.Contains(l.text, "_perf") && !strings.Contains(l.text, "concluded") {
		s.program = cmp.Or(programForm.FindString(l.text), s.program)
	}
	if !s.nccl.inTable() || strings.HasPrefix(strings.TrimSpace(l.text), "#") {
		return nil
	}
	words := strings.Fields(s.hosts.cutDebug(l.text))
	if s.nccl.partial != nil {
		s.lastRow.number = l.number
		return s.nccl.continueRow(l, words)
	}
	return s.strayed(l, s.nccl.continueRow(l, s.nccl.takeTail(words)))
}

func (t *ncclText) inTable() bool { return t != nil && (t.stage == atHeader || t.stage == atRows) }

// enter returns the run that a line of some stage belongs to.
func (s *stream) enter(next stage, at int) (*ncclText, error) {
	t := s.nccl
	goesOn := t != nil && (t.stage < next || t.stage == next && (next == atDevices || next == atRows))
	skips := goesOn && (t.stage < atSettings || t.stage < atHeader && next > atHeader)
	switch {
	case s.overlap != 0 && t != nil && next > atSettings && (!goesOn || skips):
		return nil, onLine(at, errMixed) // a line out of its order: the interrupted job is still alive
	case goesOn:
	default:
		interrupts := t != nil && next <= atSettings && t.stage != atFooter && !t.excerpt
		t = &ncclText{ncclRun: newNCCLRun(at), listed: map[[2]int]bool{}}
		s.start(t, at, interrupts)
		t.addVariables(s.variables)
		s.nccl, t.mentioned, s.program, s.variables = t, s.program, "", nil
	}
	t.stage = next
	t.excerpt = t.excerpt && next >= atHeader
	return t, nil
}

// readStatement reports whether a line is one of those around the table.
func (s *stream) readStatement(l line) (bool, error) {
	if rank, group, ok := parseRankLine(l.text); ok {
		t, err := s.enter(atDevices, l.number)
		if err != nil {
			return true, err
		}
		if t.listed[[2]int{group, rank.Rank}] {
			return true, errorAt(l.number, "rank %d is listed twice: %w", rank.Rank, errMixed)
		}
		t.listed[[2]int{group, rank.Rank}] = true
		t.addRank(rank, group)
		return true, nil
	}
	if names := headerNames(l.text); names != nil {
		banner := ""
		if s.nccl != nil {
			banner = s.nccl.banner
		}
		t, err := s.enter(atHeader, l.number)
		if err != nil {
			return true, err
		}
		s.lastRow = l
		return true, t.setHeader(names, banner, l.number)
	}
	for _, st := range statements {
		if !strings.Contains(l.text, st.key) {
			continue
		}
		match := st.pattern.FindStringSubmatch(l.text)
		if match == nil {
			continue
		}
		if st.stage == atFooter {
			if err := cmp.Or(s.inTable(l), s.nccl.endRow()); err != nil {
				return true, err
			}
		}
		if st.stage != 0 {
			if _, err := s.enter(st.stage, l.number); err != nil {
				return true, err
			}
		}
		if s.nccl != nil && (st.stage != 0 || s.nccl.stage != atFooter) {
			st.apply(s.nccl, match)
		}
		return !s.nccl.inTable(), nil // in the table, it may follow a piece of a row
	}
	return false, nil
}

func (t *ncclText) applyImplementation(m []string) {
	stated := map[string]string{}
	for word := range strings.FieldsSeq(m[3]) {
		key, value, _ := strings.Cut(word, "=")
		stated[key] = value
	}
	c, e := &t.run.Config, &t.run.Environment
	t.run.Tool, t.algo = Tool{Name: m[1], Version: m[2]}, stated["algo"]
	c.Timing, c.Average, c.NCCLSetup = stated["timing"], stated["average"], stated["buffers"]
	c.CTAPolicy, c.Pattern = atoi(stated["policy"]), strings.ReplaceAll(stated["pattern"], "_", " ")
	c.Unalign, c.MaxBlocks, c.Beside = atoi(stated["unalign"]), atoi(stated["max_blocks"]), strings.ReplaceAll(stated["beside"], "_", " ")
	t.addVariables(strings.Fields(m[3]))
	if t.algo == "nccl" && c.NCCLSetup == "" { // from a release that raced them
		t.algo = "nccl-best"
	}
	e.Device, e.Sharing, e.Via, e.Exchange = stated["device"], stated["sharing"], stated["via"], stated["exchange"]
	t.hosts, e.Groups = atoi(stated["hosts"]), atoi(stated["groups"])
}

func (t *ncclText) applySettings(text string) {
	c, stated := &t.run.Config, map[string]int{}
	for _, m := range settingForm.FindAllStringSubmatch(text, -1) {
		stated[m[1]+m[3]] = atoi(m[2])
	}
	c.MinBytes, c.MaxBytes = int64(stated["minBytes"]), int64(stated["maxBytes"])
	c.StepBytes, c.StepFactor = int64(stated["step"]), float64(stated["step(factor)"])
	c.Warmup, c.Iters, c.AggIters = stated["warmup iters"], stated["iters"], stated["agg iters"]
	c.Check, c.Graph, c.Unalign = stated["validation"] != 0, stated["graph"], cmp.Or(stated["unalign"], c.Unalign)
}

func parseRankLine(text string) (rank Rank, group int, ok bool) {
	if !strings.Contains(text, " device ") {
		return Rank{}, 0, false
	}
	m := rankForm.FindStringSubmatch(text)
	if m == nil {
		return Rank{}, 0, false
	}
	rank = Rank{Rank: atoi(m[1]), PID: atoi(m[3]), Host: m[4], Ordinal: new(atoi(m[5])), PCI: m[6], GPU: strings.TrimSpace(m[7])}
	return rank, atoi(m[2]), true
}

// atoi reads digits that a pattern matched. No digits give 0, and too many give
// the largest int.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func (t *ncclText) finish(asked choice) (*Run, error) {
	if t.stage == atFooter && t.excerpt && len(t.rows) == 0 && *t.outOfBounds == 0 {
		return nil, nil // a summary alone
	}
	switch {
	case t.partial != nil:
		t.run.note(t.partial.line, cutInRow)
	case t.stage == atFooter:
		t.run.Complete = true
	case t.excerpt && len(t.rows) > 0:
		t.run.Complete = true
		t.run.note(t.line, anExcerpt)
	case len(t.rows) == 0 && t.program != "":
		t.run.note(t.line, "%.80s starts here, and has no row", t.program)
	default:
		t.run.note(t.line, endsEarly)
	}
	return t.ncclRun.finish(asked)
}
