package causes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A brake is a variable that slows NCCL's large sizes when it has certain values.
type brake struct {
	name    string
	network bool // it acts only between hosts
	slows   func(value string) bool
	effect  string
}

// IsOn reports whether NCCL reads a variable's value as a number other than zero.
func IsOn(value string) bool {
	n, _ := strconv.ParseInt(strings.TrimSpace(value), 0, 64)
	return n != 0
}

func under(least int64) func(string) bool {
	return func(value string) bool {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 0, 64)
		return err == nil && 0 < n && n < least
	}
}

func oneOf(values ...string) func(string) bool {
	return func(value string) bool { return slices.Contains(values, strings.ToUpper(strings.TrimSpace(value))) }
}

// lacks returns the test for lists that leave something out, as in "Tree" or "^LL;allreduce:Simple".
func lacks(wanted string) func(string) bool {
	return func(value string) bool {
		return slices.ContainsFunc(strings.Split(strings.ToUpper(value), ";"), func(part string) bool {
			list, negated := strings.CutPrefix(strings.TrimSpace(part[strings.Index(part, ":")+1:]), "^")
			return list != "" && slices.Contains(strings.Split(list, ","), wanted) == negated
		})
	}
}

// fullBlocks is as many as NCCL takes by itself on any host with NVSwitch.
const fullBlocks = 24

var brakes = []brake{
	{"NCCL_P2P_DISABLE", false, IsOn, "sends through host memory"},
	{"NCCL_P2P_LEVEL", false, oneOf("LOC", "0"), "sends through host memory"},
	{"NCCL_MAX_NCHANNELS", false, under(fullBlocks), "limits NCCL's blocks"},
	{"NCCL_MAX_CTAS", false, under(fullBlocks), "limits NCCL's blocks"},
	{"NCCL_MAX_NRINGS", false, under(fullBlocks), "limits NCCL's blocks"},
	{"NCCL_MAX_P2P_NCHANNELS", false, under(fullBlocks), "limits the blocks of sends and receives"},
	{"NCCL_NTHREADS", false, under(512), "limits the threads of NCCL's blocks"},
	{"NCCL_BUFFSIZE", false, under(4 << 20), "shortens NCCL's steps"},
	{"NCCL_ALGO", false, lacks("RING"), "rules out the ring"},
	{"NCCL_PROTO", false, lacks("SIMPLE"), "rules out the protocol for large sizes"},
	{"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", false, under(25), "leaves NCCL few multiprocessors"},
	{"NCCL_IB_DISABLE", true, IsOn, "keeps NCCL from the RDMA cards"},
	{"NCCL_NET", true, oneOf("SOCKET"), "keeps NCCL from the RDMA cards"},
	{"NCCL_NET_GDR_LEVEL", true, oneOf("LOC", "0"), "turns GPUDirect RDMA off"},
	{"NCCL_NET_GDR_READ", true, oneOf("0"), "turns GPUDirect RDMA off for sending"},
}

// OfVariables returns those that slow NCCL.
func OfVariables(variables map[string]string, scope Scope) (found []Cause) {
	for _, b := range brakes {
		if value := variables[b.name]; scope.NCCL && b.slows(value) && (scope.Network || !b.network) {
			found = append(found, Cause{Text: fmt.Sprintf("%s=%s %s", b.name, value, b.effect), Fix: "Unset it, unless that is what you mean to measure.", Variable: true})
		}
	}
	return found
}
