package trace

import (
	"bufio"
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/kernels"
)

// NCCL's log has a line for each call, and with INIT some for each communicator:
//
//	node1:41:41 [0] NCCL INFO AllGather: opCount 0 sendbuff 0x1 recvbuff 0x2 count 8 datatype 7 op 0 root 0 comm 0x3 [nranks=2] stream 0x4
//	node1:41:45 [0] NCCL INFO ncclCommInitRankConfig comm 0x3 rank 0 nranks 2 cudaDev 0 nvmlDev 0 busId 1 commId 0x5 - Init START
const logMark = "] NCCL INFO "

// By their numbers in nccl.h. A higher operator is a sum with a factor.
var (
	loggedTypes = []kernels.Type{
		kernels.Int8, kernels.Uint8, kernels.Int32, kernels.Uint32, kernels.Int64, kernels.Uint64,
		kernels.Float16, kernels.Float32, kernels.Float64, kernels.BFloat16, kernels.F8E4M3, kernels.F8E5M2,
	}
	loggedOps = []kernels.Op{kernels.Sum, kernels.Prod, kernels.Max, kernels.Min, kernels.Avg}
)

// A process is one that wrote to a log.
type process struct {
	host, id  string
	comms     []*communicator
	byAddress map[string]*communicator // the newest
	broken    int                      // lines of calls that could not be read
}

// A communicator is one rank's handle on a group.
type communicator struct {
	id, gpu     string // the id is the group's, if the log has it
	rank, ranks int    // -1 and 0 if unknown
	calls       []loggedCall
	counts      map[loggedCall]uint32
}

type loggedCall struct {
	collective, datatype, op string
	bytes                    int64 // of the count that the API takes
}

// A logReader sorts a log's messages by their writers.
//
// Processes with unbuffered output, as under torchrun, write a long line in pieces of one length. Where
// several do so at once, a line has the heads of their messages and the tail of one, and the other tails follow.
type logReader struct {
	all       []*process
	byID      map[string][]*process
	heads     []message // of calls, which wait for their tails
	headBytes int
	line      int
}

type message struct {
	writer    *process
	gpu, text string
	lead      int // the bytes of the host's name and all else before the text
	line      int
}

func readLog(text *bufio.Reader) ([]*process, error) {
	l := logReader{byID: map[string][]*process{}}
	for err := error(nil); err != io.EOF; {
		var line []byte
		if line, err = text.ReadSlice('\n'); err != nil && err != io.EOF && err != bufio.ErrBufferFull {
			return nil, err
		}
		l.read(string(line))
	}
	l.giveUp(len(l.heads))
	if l.all == nil {
		return nil, noTrace("it is neither a profiler trace nor a log of NCCL's")
	}
	if !slices.ContainsFunc(lists.FlatMap(l.all, func(p *process) []*communicator { return p.comms }), func(c *communicator) bool { return c.calls != nil }) {
		return nil, noTrace("it is NCCL's log, but has no calls: run the job with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL")
	}
	return l.all, nil
}

func (l *logReader) read(line string) {
	const patience = 64 // lines, or heads
	for l.line++; len(l.heads) > patience || len(l.heads) > 0 && l.heads[0].line < l.line-patience; {
		l.giveUp(1)
	}
	messages := l.split(line)
	if messages == nil {
		l.complete(line)
	}
	for i, m := range messages {
		last := i == len(messages)-1
		if !last {
			l.headBytes = m.lead + len(m.text)
		}
		name, _, isCall := strings.Cut(m.text, ": opCount ")
		if !isCall || collectiveIn(name) == "" {
			m.writer.readInit(m.text)
		} else if strings.Contains(m.text, "x across cluster]") { // Ray's one line for many that differ in their numbers
			m.writer.broken++
		} else if m.writer.readCall(m.text, m.gpu, len(l.heads) == 0) {
			continue
		} else {
			l.heads = append(l.heads, m)
		}
		if cut := l.headBytes - m.lead; last && cut > 0 && cut < len(m.text) && len(l.heads) > 0 {
			if head := &l.heads[len(l.heads)-1]; *head == m {
				head.text = m.text[:cut]
			}
			l.complete(m.text[cut:])
		}
	}
}

// complete gives a tail to the first head with which it makes a call of that writer's.
func (l *logReader) complete(tail string) {
	if i := slices.IndexFunc(l.heads, func(m message) bool { return m.writer.readCall(m.text+tail, m.gpu, false) }); i >= 0 {
		l.heads = slices.Delete(l.heads, i, i+1)
	}
}

func (l *logReader) giveUp(heads int) {
	for _, m := range l.heads[:heads] {
		m.writer.broken++
	}
	l.heads = l.heads[heads:]
}

// split returns a line's messages, of which each ends where the next one's host starts.
func (l *logReader) split(line string) (all []message) {
	for {
		before, rest, found := strings.Cut(line, logMark)
		if !found {
			return all
		}
		if host, id, gpu := writerOf(before); id != "" {
			m := message{writer: l.process(host, id), gpu: gpu, text: rest, line: l.line}
			start := max(0, strings.LastIndex(before, m.writer.host+":"+id+":"))
			if m.lead = len(before) - start + len(logMark); all != nil {
				previous := &all[len(all)-1]
				previous.text = previous.text[:len(previous.text)-len(rest)-m.lead]
			}
			all = append(all, m)
		}
		line = rest
	}
}

// process finds or adds one. Other output may have run into the host's name.
func (l *logReader) process(host, id string) *process {
	for _, p := range l.byID[id] {
		if strings.HasSuffix(p.host, host) {
			p.host = p.host[len(p.host)-len(host):]
		}
		if strings.HasSuffix(host, p.host) {
			return p
		}
	}
	p := &process{host: host, id: id, byAddress: map[string]*communicator{}}
	l.all, l.byID[id] = append(l.all, p), append(l.byID[id], p)
	return p
}

// writerOf reads the end of a text such as "[rank0]:node1:41:45 [0". The id is empty if it is none.
func writerOf(text string) (host, id, gpu string) {
	text, gpu = cutLast(text, " [")
	text, _ = cutLast(text, ":")
	text, id = cutLast(text, ":")
	if code := strings.LastIndex(text, "\x1b["); code >= 0 { // a launcher's colour
		_, text, _ = strings.Cut(text[code:], "m")
	}
	host = text[len(strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.")):]
	if _, err := strconv.Atoi(id); err != nil || host == "" {
		return "", "", ""
	}
	return host, id, gpu
}

func cutLast(text, separator string) (before, after string) {
	if i := strings.LastIndex(text, separator); i >= 0 {
		return text[:i], text[i+len(separator):]
	}
	return "", ""
}

var (
	initLine = regexp.MustCompile(`comm (0x[0-9a-f]+) rank (\d{1,6}) nranks (\d{1,6}) cudaDev (\d+) (?:.* commId (0x[0-9a-f]+) |.* parent (0x[0-9a-f]+) (.*color -?\d+) )?`)
	callLine = regexp.MustCompile(`^(\w+): opCount [0-9a-f]+ sendbuff \S+ recvbuff \S+ (?:acc \S+ )?count (\d{1,18}) datatype (\d{1,2}) op (\d{1,10}) ` +
		`root -?\d+ comm (0x[0-9a-f]+) (?:\[nranks=(\d{1,6})\] )?stream`)
)

// number reads digits that a pattern has matched, or none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// readInit opens a communicator, also at the address of an earlier one.
func (p *process) readInit(text string) {
	m := initLine.FindStringSubmatch(text)
	if m == nil {
		return
	}
	c := p.byAddress[m[1]]
	if c == nil || strings.Contains(text, " - Init ") && (c.calls != nil || c.ranks != number(m[3])) {
		c = &communicator{rank: number(m[2]), ranks: number(m[3]), gpu: m[4]}
		p.open(m[1], c)
	}
	if parent := p.byAddress[m[6]]; parent != nil && parent.id != "" { // from 2.23, one that is split off has no id of its own
		m[5] = parent.id + " " + m[7]
	}
	c.id = cmp.Or(c.id, m[5])
}

// readCall counts a call, and reports whether the text is one. Only a text that is surely
// one writer's may name a new communicator, which at an earlier one's address shows by its size.
func (p *process) readCall(text, gpu string, sure bool) bool {
	m := callLine.FindStringSubmatch(text)
	if m == nil {
		return false
	} else if c := p.byAddress[m[5]]; c == nil || m[6] != "" && number(m[6]) != c.ranks {
		if !sure {
			return false
		}
		p.open(m[5], &communicator{gpu: gpu, rank: -1, ranks: number(m[6])})
	}
	call, c := loggedCall{collective: collectiveIn(m[1])}, p.byAddress[m[5]]
	if t := number(m[3]); t < len(loggedTypes) {
		call.datatype, call.bytes = loggedTypes[t].String(), product(int64(number(m[2])), int64(loggedTypes[t].Size()))
	}
	if of := collective.Find(call.collective); of != nil && of.Reduces && number(m[4]) < len(loggedOps) {
		call.op = loggedOps[number(m[4])].String()
	}
	if c.counts[call]++; c.counts[call] == 1 {
		c.calls = append(c.calls, call)
	}
	return true
}

func (p *process) open(address string, c *communicator) {
	c.counts = map[loggedCall]uint32{}
	p.comms, p.byAddress[address] = append(p.comms, c), c
}
