// Package split divides a job's ranks into parts that run at the same time, by the
// rules of nccl-tests' NCCL_TESTS_SPLIT.
package split

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/base/lists"
)

// A Rule gives each rank a colour, and the ranks of one colour are a part. The zero
// Rule leaves the job whole.
type Rule struct {
	op      string
	operand uint64
}

const and, or, mod, div = "AND", "OR", "MOD", "DIV"

var (
	form      = regexp.MustCompile(`^(AND|OR|MOD|DIV|[&|%/])\s*([0-9A-FX]+)$`)
	operators = strings.NewReplacer("&", and, "|", or, "%", mod, "/", div)
)

// Parse reads an operator and a number, which may be hexadecimal (0x) or binary (0b).
func Parse(text string) (Rule, error) {
	if m := form.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text))); m != nil {
		op := operators.Replace(m[1])
		switch operand, err := strconv.ParseUint(m[2], 0, 64); {
		case err == nil && operand == 0 && (op == mod || op == div):
			return Rule{}, errors.New("ranks cannot be divided by 0")
		case err == nil:
			return Rule{op, operand}, nil
		}
	}
	return Rule{}, errors.New(`use AND, OR, MOD or DIV and a number, such as "MOD 8" or "AND 0x7"`)
}

// ParseMask reads the operand of an AND, which is hexadecimal even without 0x.
func ParseMask(text string) (Rule, error) {
	mask, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "0x"), 16, 64)
	if err != nil {
		return Rule{}, errors.New("use a hexadecimal number, such as 0x7")
	}
	return Rule{and, mask}, nil
}

// String is what Parse reads, or empty for the zero Rule.
func (r Rule) String() string {
	switch r.op {
	case and, or:
		return fmt.Sprintf("%s %#x", r.op, r.operand)
	case mod, div:
		return fmt.Sprint(r.op, " ", r.operand)
	}
	return ""
}

// Color returns what nccl-tests prints as a rank's group.
func (r Rule) Color(rank int) uint64 {
	switch r.op {
	case and:
		return uint64(rank) & r.operand
	case or:
		return uint64(rank) | r.operand
	case mod:
		return uint64(rank) % r.operand
	case div:
		return uint64(rank) / r.operand
	}
	return 0
}

// Parts returns the ranks of each part of a job, in the order of their lowest ranks.
// No part is larger than the first.
func (r Rule) Parts(ranks int) [][]int { return lists.GroupIndexes(ranks, r.Color) }

// CallRanks returns the number of ranks that sizes and bus bandwidths are for: those of
// the first part, or with no parts those of the whole job.
func CallRanks(parts [][]int, job int) int {
	if parts != nil {
		return len(parts[0])
	}
	return job
}

// Infer returns a rule that makes these parts: the same for all rules that do. It is
// the zero Rule for one part, and where there is none.
func Infer(parts [][]int) Rule {
	if len(parts) < 2 {
		return Rule{}
	}
	ranks, mask := len(slices.Concat(parts...)), 0
	for bit := 1; bit < ranks; bit *= 2 {
		if !slices.Contains(parts[0], bit) {
			mask |= bit
		}
	}
	for _, r := range []Rule{{mod, uint64(len(parts))}, {div, uint64(len(parts[0]))}, {and, uint64(mask)}} {
		if slices.EqualFunc(r.Parts(ranks), parts, slices.Equal) {
			return r
		}
	}
	return Rule{}
}

// Like returns a rule that cuts a job of so many ranks into equal parts, whose ranks lie as far
// apart as those of a group, which ascend. It reports whether there is one.
func Like(group []int, ranks int) (Rule, bool) {
	offsets, varied := lists.Map(group, func(rank int) int { return rank - group[0] }), 0
	for _, offset := range offsets {
		varied |= offset
	}
	for _, r := range []Rule{{div, uint64(len(group))}, {mod, uint64(max(1, ranks/len(group)))}, {and, ^uint64(varied)}} {
		if parts := r.Parts(ranks); slices.Equal(parts[0], offsets) && len(parts)*len(group) == ranks {
			return Infer(parts), true
		}
	}
	return Rule{}, false
}
