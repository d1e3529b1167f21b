package bench

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Split cuts a job into parts that run at the same time, as NCCL_TESTS_SPLIT does:
// ranks of one colour are a part. The zero Split leaves the job whole.
type Split struct {
	operation string // one of splitOperations, by its word
	operand   int
}

var splitOperations = []struct{ word, symbol string }{{"AND", "&"}, {"OR", "|"}, {"MOD", "%"}, {"DIV", "/"}}

// ParseSplit reads an operation in any case and a number as C writes it, or in binary after 0b.
func ParseSplit(text string) (Split, error) {
	spec := strings.ToUpper(strings.TrimSpace(text))
	for _, o := range splitOperations {
		number, found := strings.CutPrefix(spec, o.word)
		if !found {
			number, found = strings.CutPrefix(spec, o.symbol)
		}
		if !found {
			continue
		}
		operand, err := strconv.ParseUint(strings.TrimSpace(number), 0, 64)
		if err != nil || strings.Contains(number, "_") {
			return Split{}, fmt.Errorf("split %q needs a whole number after %s, such as 8, 0x7 or 0b111", text, o.word)
		}
		return newSplit(o.word, operand, text)
	}
	return Split{}, fmt.Errorf("unknown split %q: use AND, OR, MOD or DIV and a number, such as \"MOD 8\"", text)
}

// ParseSplitMask reads NCCL_TESTS_SPLIT_MASK, which is hexadecimal with or without 0x.
func ParseSplitMask(text string) (Split, error) {
	mask, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "0x"), 16, 64)
	if err != nil {
		return Split{}, fmt.Errorf("split mask %q is not a hexadecimal number, such as 0x7", text)
	}
	return newSplit("AND", mask, text)
}

func newSplit(operation string, operand uint64, text string) (Split, error) {
	s := Split{operation: operation}
	switch {
	case s.masks(): // no rank has higher bits
		s.operand = int(operand & math.MaxInt32)
	case operand == 0:
		return Split{}, fmt.Errorf("split %q divides by zero", text)
	default:
		s.operand = int(min(operand, math.MaxInt32))
	}
	return s, nil
}

func (s Split) masks() bool { return s.operation == "AND" || s.operation == "OR" }

// String returns one spelling for each split, such as "AND 0x7" or "MOD 8", and "" for none.
func (s Split) String() string {
	switch {
	case s == Split{}:
		return ""
	case s.masks():
		return fmt.Sprintf("%s %#x", s.operation, s.operand)
	}
	return fmt.Sprint(s.operation, " ", s.operand)
}

// Colour returns the number that rank shares with the others of its part.
func (s Split) Colour(rank int) int {
	switch s.operation {
	case "AND":
		return rank & s.operand
	case "OR":
		return rank | s.operand
	case "MOD":
		return rank % s.operand
	case "DIV":
		return rank / s.operand
	}
	return 0
}

// Parts returns the ranks of each part of a job, in the order of their lowest ranks.
// No part is larger than the first.
func (s Split) Parts(ranks int) (parts [][]int) {
	index := map[int]int{}
	for rank := range ranks {
		i, known := index[s.Colour(rank)]
		if !known {
			i, index[s.Colour(rank)], parts = len(parts), len(parts), append(parts, nil)
		}
		parts[i] = append(parts[i], rank)
	}
	return parts
}
