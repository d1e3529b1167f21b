// Package ptx embeds the kernels of kernels/cuda, as generate.sh compiles them.
package ptx

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/fault"
	"yali-bench/kernels"
)

//go:embed *.ptx
var files embed.FS

// Module returns the text of one kernel, for one type and operator, on a GPU of
// the given architecture (90 for sm_90). Its entry has the kernel's name.
func Module(kernel string, t kernels.Type, op kernels.Op, arch int) (string, error) {
	target := 70
	if arch >= 90 {
		target = 90
	}
	text, err := files.ReadFile(kernel + ".ptx")
	if err != nil {
		return "", fmt.Errorf("no kernel %q", kernel)
	}
	library, err := files.ReadFile(fmt.Sprintf("library_%d.ptx", target))
	if err != nil {
		return "", err
	}
	module := strings.Replace(string(text), ".target sm_70", fmt.Sprintf(".target sm_%d", target), 1)
	if arch >= 120 && kernel == "direct_bulk" {
		// These GPUs emulate the cluster form of the copy, at a cost of gigabytes.
		// The plain form needs PTX 8.6, which all their drivers have.
		module = strings.NewReplacer(".version 8.0", ".version 8.6", "bulk.shared::cluster", "bulk.shared::cta").Replace(module)
	}
	return expand(module, string(library), variants(kernel, t, op))
}

// variants lists the suffixes of the hook bodies to prefer.
func variants(kernel string, t kernels.Type, op kernels.Op) []string {
	combining := op
	if op == kernels.Avg {
		combining = kernels.Sum
	}
	all := []string{t.String(), op.String() + "_" + t.String(), combining.String() + "_" + accumulatedAs(t).String()}
	for _, name := range []string{"drop-wait", "stale-slot", "flip-bit"} {
		if kernel != "copy" && fault.Is(name, fault.AnyRank) {
			all = append(all, strings.ReplaceAll(name, "-", "_"))
		}
	}
	return all
}

func accumulatedAs(t kernels.Type) kernels.Type {
	switch t {
	case kernels.Int8:
		return kernels.Int32
	case kernels.Uint8:
		return kernels.Uint32
	case kernels.Float16, kernels.BFloat16, kernels.F8E4M3, kernels.F8E5M2:
		return kernels.Float32
	}
	return t
}

// localName matches the start of a register or label that nvcc names.
var localName = regexp.MustCompile(`%(p|rs|r|rd|f|fd)[<0-9]|\$L__`)

// expand replaces each hook line of module with a body from library: that of
// NAME__variant for the first of variants that has one, or else that of NAME.
// See kernels/cuda/hooks.cuh.
func expand(module, library string, variants []string) (string, error) {
	functions := map[string]string{}
	for _, f := range strings.Split(library, ".visible .func ")[1:] {
		name, _, _ := strings.Cut(f, "(")
		functions[name] = f
	}
	var out strings.Builder
	for line := range strings.Lines(module) {
		hook, ok := strings.CutPrefix(line, "hook ")
		if !ok {
			out.WriteString(line)
			continue
		}
		words := strings.Fields(strings.TrimRight(hook, ";\n"))
		name, operands := words[0], words[1:]
		if i := slices.IndexFunc(variants, func(v string) bool { return functions[name+"__"+v] != "" }); i >= 0 {
			name += "__" + variants[i]
		}
		f := functions[name]
		if strings.Count(f, "ret;") != 1 {
			return "", fmt.Errorf("the PTX library has no usable %s for any of %v", name, variants)
		}
		// The braces scope the body's names; the prefix keeps them off the operands'.
		body := localName.ReplaceAllStringFunc(f[strings.Index(f, "{"):], func(s string) string { return s[:1] + "h" + s[1:] })
		for i, operand := range slices.Backward(operands) {
			body = strings.ReplaceAll(body, "OPERAND"+strconv.Itoa(i), operand)
		}
		out.WriteString(strings.Replace(body, "ret;\n", "", 1))
	}
	return out.String(), nil
}
