package trace

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/kernels"
)

// What PyTorch and NCCL call things in a profiler trace.

// args are an event's. A kernel has those of its call since PyTorch 2.2, unless a CUDA graph launched it.
type args struct {
	Correlation int64 `json:"correlation"`

	Collective string  `json:"Collective name"`
	Type       string  `json:"dtype"`
	In         int64   `json:"In msg nelems"`
	Out        int64   `json:"Out msg nelems"`
	InParts    numbers `json:"In split size"`
	OutParts   numbers `json:"Out split size"`
	Ranks      int     `json:"Group size"`
	Group      numbers `json:"Process Group Name"`
	Members    numbers `json:"Process Group Ranks"`
	Sequence   int64   `json:"Seq"`

	Shapes jsontext.Value `json:"Input Dims"` // with record_shapes
	Types  jsontext.Value `json:"Input type"`
}

// numbers are one, or a list, that PyTorch prints as text. It cuts a long list at "...".
type numbers string

func (n *numbers) UnmarshalJSON(text []byte) error {
	*n = numbers(strings.Trim(string(text), `"[] `))
	return nil
}

// first returns those before the cut.
func (n numbers) first() (all []int) {
	for word := range strings.SplitSeq(string(n), ",") {
		i, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil {
			break
		}
		all = append(all, i)
	}
	return all
}

// members returns a group's ranks, or nil if the list does not tell them. One that is cut must start evenly spaced.
func (n numbers) members(ranks int) []int {
	all := n.first()
	if len(all) >= 2 && len(all) < ranks && strings.Contains(string(n), "...") {
		even := lists.Map(lists.UpTo(ranks), func(i int) int { return all[0] + i*(all[1]-all[0]) })
		if _, last, _ := strings.Cut(string(n), "..., "); slices.Equal(all, even[:len(all)]) && (last == "" || last == strconv.Itoa(even[ranks-1])) {
			all = even
		}
	}
	if slices.Sort(all); !isGroup(all, ranks) {
		return nil
	}
	return all
}

// isGroup reports whether members are so many ranks, ascending.
func isGroup(members []int, ranks int) bool {
	return ranks > 0 && len(members) == ranks && members[0] >= 0 && slices.IsSorted(members) && len(lists.Unique(members)) == ranks
}

func isCollective(kernel string) bool {
	kernel = strings.TrimPrefix(kernel, "void ")
	return slices.ContainsFunc([]string{"nccl", "rccl", "msccl"}, func(library string) bool { return strings.HasPrefix(kernel, library) }) ||
		strings.Contains(kernel, "ncclKernel") || strings.Contains(kernel, "ncclDevKernel")
}

// Calls that are no collective of ours. A batch launches the calls that were recorded before it.
const send, receive, batch, unnamed = "send", "recv", "coalesced", "unknown"

// nameParts has each before those that it contains.
var nameParts = strings.Fields("allreduce allgather reducescatter alltoall sendrecv broadcast reduce gather scatter send recv")

var ourNames = map[string]string{"allreduce": collective.AllReduce.Name, "allgather": collective.AllGather.Name, "reducescatter": collective.ReduceScatter.Name}

// collectiveIn finds the collective in a name such as _allgather_base, or returns "".
func collectiveIn(name string) string {
	name = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	for _, part := range nameParts {
		if strings.Contains(name, part) {
			return cmp.Or(ourNames[part], part)
		}
	}
	return ""
}

// torchTypes has ours for the names of ScalarType and of C++ that ParseType does not know.
var torchTypes = map[string]string{
	"byte": "uint8", "unsigned char": "uint8", "bool": "uint8", "signed char": "int8", "long": "int64", "long int": "int64",
	"float8_e4m3fn": "f8e4m3", "float8_e5m2": "f8e5m2",
}

var otherTypeBytes = map[string]int64{
	"short": 2, "short int": 2, "uint16": 2, "complexhalf": 4, "complexfloat": 8, "complexdouble": 16,
	"float8_e4m3fnuz": 1, "float8_e5m2fnuz": 1, "float8_e8m0fnu": 1,
}

// typeOf returns a type's name and size, which is 0 if it is unknown.
func typeOf(name string) (string, int64) {
	name = strings.ToLower(strings.TrimPrefix(name, "c10::"))
	if t, err := kernels.ParseType(cmp.Or(torchTypes[name], name)); err == nil {
		return t.String(), int64(t.Size())
	}
	return name, otherTypeBytes[name]
}

// floatInName matches the types that a kernel's name can be trusted for: integers share theirs, and all operators too.
var floatInName = regexp.MustCompile(`(?i)_(f16|f32|f64|bf16|half|float|double|bfloat16|f8e4m3|f8e5m2)(_|\(|$)`)

func (all kinds) ofKernel(e *event) *kind {
	name, _, _ := strings.Cut(e.Name, "(")
	if k := all.stated(&e.Args); k != nil {
		return k
	}
	k := kind{collective: cmp.Or(collectiveIn(name), unnamed)}
	if match := floatInName.FindStringSubmatch(name); match != nil {
		k.datatype, _ = typeOf(match[1])
	}
	if e.Args.Ranks > 0 { // calls that share a kernel have one record, with their group and no size
		k.ranks, k.group = min(e.Args.Ranks, mostRanks), group{e.Args.Group, e.Args.Members}
	}
	return all.of(k)
}

// ofHost returns nil for what is no collective, such as the wait for one.
func (all kinds) ofHost(e *event) *kind {
	if e.Name == paramsEvent {
		return all.stated(&e.Args)
	}
	k := kind{collective: cmp.Or(collectiveIn(e.Name), lists.If(e.Name == "nccl:"+batch, batch)), input: true}
	if k.collective == "" {
		return nil
	}
	var shapes [][]int64
	var types []string
	if json.Unmarshal(e.Args.Shapes, &shapes) == nil && json.Unmarshal(e.Args.Types, &types) == nil && len(shapes) == 1 && len(types) == 1 {
		if k.datatype, k.bytes = typeOf(types[0]); k.bytes == 0 { // such as TensorList
			k.datatype = ""
		}
		for _, length := range shapes[0] {
			k.bytes = product(k.bytes, length)
		}
	}
	return all.of(k)
}

// stated returns nil if the arguments name no collective.
func (all kinds) stated(a *args) *kind {
	k := kind{collective: collectiveIn(a.Collective), ranks: max(0, min(a.Ranks, mostRanks)), group: group{a.Group, a.Members}}
	if k.collective == "" {
		return nil
	}
	k.datatype, k.bytes = typeOf(a.Type)
	k.bytes = product(k.bytes, max(a.In, a.Out))
	if k.collective == collective.AllToAll.Name && (a.In != a.Out || len(lists.Unique(a.InParts.first())) > 1 || len(lists.Unique(a.OutParts.first())) > 1) {
		k.collective = collective.AllToAllV.Name
	}
	return all.of(k)
}

// No job has more ranks or larger calls.
const mostRanks, mostBytes = 1 << 20, 1 << 50

// product returns 0, which stands for unknown, in place of a size that no call has.
func product(a, b int64) int64 {
	if a <= 0 || b <= 0 || a > mostBytes/b {
		return 0
	}
	return a * b
}
