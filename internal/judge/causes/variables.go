package causes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/results"
)

// A brake is a variable that slows NCCL's large sizes when it has certain values.
type brake struct {
	name   string
	acts   bool // on the calls in question
	slows  func(value string) bool
	effect string
}

func (s Scope) brakes() []brake {
	// NCCL has algorithms and protocols for some collectives, and makes the others of sends and receives.
	tuned := slices.Contains([]*collective.Collective{collective.AllGather, collective.Broadcast}, s.Collective) || s.Collective == nil || s.Collective.Reduces
	sent := !tuned || s.Collective == nil
	few := under(24) // NCCL takes as many blocks by itself on any host with NVSwitch
	if s.Network {
		few = under(16)
	}
	return []brake{
		{"NCCL_P2P_DISABLE", true, isOn, "sends through host memory"},
		{"NCCL_P2P_LEVEL", true, isLocal, "sends through host memory"},
		{"NCCL_MAX_NCHANNELS", true, few, "limits NCCL's blocks"},
		{"NCCL_MAX_CTAS", true, few, "limits NCCL's blocks"},
		{"NCCL_MAX_NRINGS", true, few, "limits NCCL's blocks"},
		{"NCCL_MAX_P2P_NCHANNELS", sent, few, "limits the blocks of sends and receives"},
		{"NCCL_NTHREADS", tuned, under(512), "limits the threads of NCCL's blocks"},
		{"NCCL_BUFFSIZE", true, under(4 << 20), "shortens NCCL's steps"},
		{"NCCL_ALGO", tuned, lacks(s.Collective, "RING"), "rules out the ring"},
		{"NCCL_PROTO", tuned, lacks(s.Collective, "SIMPLE"), "rules out the protocol for large sizes"},
		{"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", true, under(25), "leaves NCCL few multiprocessors"},
		{"NCCL_IB_DISABLE", s.Network, isOn, "keeps NCCL from the RDMA cards"},
		{"NCCL_NET", s.Network, oneOf("SOCKET"), "keeps NCCL from the RDMA cards"},
		{"NCCL_NET_GDR_LEVEL", s.Network, isLocal, "turns GPUDirect RDMA off"},
		{"NCCL_NET_GDR_READ", s.Network, oneOf("0"), "turns GPUDirect RDMA off for sending"},
	}
}

// OfVariables returns those that slow NCCL.
func OfVariables(variables map[string]string, scope Scope) (found []Cause) {
	for _, b := range scope.brakes() {
		if value := variables[b.name]; scope.NCCL && b.acts && b.slows(value) {
			found = append(found, Cause{Text: fmt.Sprintf("%s=%s %s", b.name, value, b.effect), Fix: "Unset it, unless that is what you mean to measure.", Variable: b.name + "=" + value})
		}
	}
	return found
}

// TestsCards reports whether a run's variables make NCCL send through the cards even within a host.
func TestsCards(run *results.Run) bool {
	return isOn(valueIn(run, "NCCL_SHM_DISABLE")) && (isOn(valueIn(run, "NCCL_P2P_DISABLE")) || isLocal(valueIn(run, "NCCL_P2P_LEVEL")))
}

// BarsNVLS reports whether a run's variables keep all-reduce from in-switch reduction.
func BarsNVLS(run *results.Run) bool {
	return valueIn(run, "NCCL_NVLS_ENABLE") == "0" || lacks(collective.AllReduce, "NVLS")(valueIn(run, "NCCL_ALGO"))
}

func valueIn(run *results.Run, name string) string {
	configured := lists.Map(run.Environment.Machines, func(m results.Machine) string { return m.Configured[name] })
	return cmp.Or(run.Environment.Variables[name], cmp.Or(configured...))
}

func number(value string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(value), 0, 64)
	return n
}

func isOn(value string) bool { return number(value) != 0 }

var isLocal = oneOf("LOC", "0")

func under(least int64) func(string) bool {
	return func(value string) bool { return 0 < number(value) && number(value) < least }
}

func oneOf(values ...string) func(string) bool {
	return func(value string) bool { return slices.Contains(values, strings.ToUpper(strings.TrimSpace(value))) }
}

// lacks returns the test for lists that keep something from a collective, as in "Tree" or "^LL;allreduce:Simple".
// The last list that speaks of it counts. If it is nil, any does.
func lacks(c *collective.Collective, wanted string) func(string) bool {
	return func(value string) (lacking bool) {
		for part := range strings.SplitSeq(strings.ToUpper(strings.ReplaceAll(value, " ", "")), ";") {
			name, _, named := strings.Cut(part, ":")
			list, negated := strings.CutPrefix(strings.TrimPrefix(part, name+":"), "^")
			if list != "" && (!named || c == nil || strings.EqualFold(name, c.Camel)) {
				lacking = c == nil && lacking || slices.Contains(strings.Split(list, ","), wanted) == negated
			}
		}
		return lacking
	}
}
