package trace

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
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

func readLog(text *bufio.Reader) (all []*process, _ error) {
	byID := map[string][]*process{}
	for {
		raw, err := text.ReadSlice('\n')
		for rest, found := string(raw), true; found; { // another's output may share a line
			var before string
			before, rest, found = strings.Cut(rest, logMark)
			host, id, gpu := writerOf(before)
			if !found || id == "" {
				continue
			}
			// The job's own output may run into the host's name.
			i := slices.IndexFunc(byID[id], func(p *process) bool { return strings.HasSuffix(host, p.host) })
			if i < 0 {
				all = append(all, &process{host: strings.Clone(host), id: strings.Clone(id), byAddress: map[string]*communicator{}})
				i, byID[id] = 0, slices.Insert(byID[id], 0, all[len(all)-1])
			}
			message, _, _ := strings.Cut(rest, logMark)
			byID[id][i].read(message, gpu)
		}
		if err == io.EOF {
			break
		} else if err != nil && err != bufio.ErrBufferFull {
			return nil, err
		}
	}
	if all == nil {
		return nil, noTrace("it is neither a profiler trace nor a log of NCCL's")
	}
	if !slices.ContainsFunc(lists.FlatMap(all, func(p *process) []*communicator { return p.comms }), func(c *communicator) bool { return c.calls != nil }) {
		return nil, noTrace("it is NCCL's log, but has no calls: run the job with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL")
	}
	return all, nil
}

// writerOf reads the end of a text such as "[rank0]:node1:41:45 [0". The id is empty if it is none.
func writerOf(text string) (host, id, gpu string) {
	text, gpu = cutLast(text, " [")
	text, _ = cutLast(text, ":")
	text, id = cutLast(text, ":")
	if _, err := strconv.Atoi(id); err != nil {
		return "", "", ""
	}
	if code := strings.LastIndex(text, "\x1b["); code >= 0 { // a launcher's colour
		_, text, _ = strings.Cut(text[code:], "m")
	}
	before := strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.")
	return text[len(before):], id, gpu
}

func cutLast(text, separator string) (before, after string) {
	if i := strings.LastIndex(text, separator); i >= 0 {
		return text[:i], text[i+len(separator):]
	}
	return "", ""
}

// after returns the word that follows a label, or "" unless the word is whole.
func after(message, label string) string {
	_, rest, _ := strings.Cut(message, label)
	return rest[:max(0, strings.IndexAny(rest, " ]\r\n"))]
}

// numberAfter returns -1 if there is none.
func numberAfter(message, label string) int64 {
	if n, err := strconv.ParseInt(after(message, label), 10, 64); err == nil && n >= 0 {
		return n
	}
	return -1
}

func (p *process) read(message, gpu string) {
	address := after(" "+message, " comm ")
	name, _, isCall := strings.Cut(message, ": opCount ")
	count, datatype, op := numberAfter(message, " count "), numberAfter(message, " datatype "), numberAfter(message, " op ")
	switch {
	case strings.Contains(message, " - Init "):
		id, rank, ranks := after(message, " commId "), int(numberAfter(message, " rank ")), int(numberAfter(message, " nranks "))
		if c := p.byAddress[address]; rank >= 0 && rank < ranks && ranks <= mostRanks && (c == nil || c.calls != nil || c.ranks != ranks || id != "" && id != c.id) {
			p.open(address, &communicator{id: id, gpu: after(message, " cudaDev "), rank: rank, ranks: ranks})
		}
	case !isCall || collectiveIn(name) == "":
	case address == "" || min(count, datatype, op) < 0:
		p.broken++
	default:
		if p.byAddress[address] == nil {
			p.open(address, &communicator{gpu: gpu, rank: -1, ranks: int(min(max(0, numberAfter(message, "[nranks=")), mostRanks))})
		}
		call := loggedCall{collective: collectiveIn(name)}
		if datatype < int64(len(loggedTypes)) {
			call.datatype, call.bytes = loggedTypes[datatype].String(), product(count, int64(loggedTypes[datatype].Size()))
		}
		if of := collective.Find(call.collective); of != nil && of.Reduces && op < int64(len(loggedOps)) {
			call.op = loggedOps[op].String()
		}
		c := p.byAddress[address]
		if c.counts[call]++; c.counts[call] == 1 {
			c.calls = append(c.calls, call)
		}
	}
}

func (p *process) open(address string, c *communicator) {
	c.counts = map[loggedCall]uint32{}
	p.comms, p.byAddress[address] = append(p.comms, c), c
}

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
	if numbered := lists.Where(all, func(r *rank) bool { return r.number >= 0 }); len(lists.Firsts(numbered, func(r *rank) int { return r.number })) < len(lists.Firsts(numbered, func(r *rank) string { return r.name })) {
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
				size := l.bytes
				if of := collective.Find(l.collective); of != nil && of.Parted {
					size = product(size, int64(c.ranks))
				}
				r.add(call{kind: known.of(kind{l.collective, l.datatype, l.op, c.ranks, groups[c.id], false}), bytes: size}, op{count: c.counts[l]})
			}
		}
	}
	return lists.Where(all, func(r *rank) bool { return len(r.streams) > 0 })
}

func largest(comms []*communicator) *communicator {
	return slices.MaxFunc(comms, func(a, b *communicator) int { return cmp.Compare(a.ranks, b.ranks) })
}
