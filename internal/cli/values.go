package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/units"
)

// A value is a flag that is parsed and range-checked as it is set. It prints in
// one spelling, whichever was typed, so that ranks can compare their settings.
type value[T any] struct {
	target *T
	kind   string // the placeholder in the help
	parse  func(string) (T, error)
	format func(T) string
}

func (v value[T]) Type() string   { return v.kind }
func (v value[T]) String() string { return v.format(*v.target) }

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// accepts reports whether Set would take a text.
func (v value[T]) accepts(text string) bool {
	_, err := v.parse(text)
	return err == nil
}

func plain[T any](v T) string { return fmt.Sprint(v) }

// intValue is a whole number from lo to hi. A default below lo means "not
// given", and the help does not show it.
func intValue(target *int, lo, hi int) pflag.Value {
	parse := func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < lo || n > hi {
			return 0, fmt.Errorf("use a whole number from %d to %d", lo, hi)
		}
		return n, nil
	}
	return value[int]{target, "N", parse, func(n int) string {
		if n < lo {
			return ""
		}
		return strconv.Itoa(n)
	}}
}

// parseNumber accepts a number from lo to hi, which NaN is not.
func parseNumber(text string, lo, hi float64) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || !(x >= lo && x <= hi) {
		return 0, fmt.Errorf("use a number from %s to %s", units.Decimal(lo), units.Decimal(hi))
	}
	return x, nil
}

func numberValue(target *float64, kind string, lo, hi float64) pflag.Value {
	return value[float64]{target, kind, func(text string) (float64, error) { return parseNumber(text, lo, hi) }, units.Decimal}
}

// secondsValue is a number of seconds, or a duration such as 500ms or 2m.
func secondsValue(target *time.Duration, lo, hi time.Duration) pflag.Value {
	parse := func(text string) (time.Duration, error) {
		if d, err := time.ParseDuration(text); err == nil {
			text = units.Decimal(d.Seconds())
		}
		seconds, err := parseNumber(text, lo.Seconds(), hi.Seconds())
		if err != nil {
			return 0, fmt.Errorf("%w, in seconds or with a unit: ms, m or h", err)
		}
		return time.Duration(math.Round(seconds * float64(time.Second))), nil
	}
	return value[time.Duration]{target, "SECONDS", parse, func(d time.Duration) string { return units.Decimal(d.Seconds()) }}
}

// unset is the value of a size that was not given, where zero could be.
const unset = -1

func parseSize(text string) (int64, error) {
	size, err := units.ParseBytes(text)
	if size > maxBytes {
		return 0, fmt.Errorf("size %q is over the limit of %s", text, units.Bytes(maxBytes))
	}
	return size, err
}

func parsePositiveSize(text string) (int64, error) {
	size, err := parseSize(text)
	if err == nil && size == 0 {
		return 0, fmt.Errorf("size %q is less than a byte", text)
	}
	return size, err
}

func bytesValue(target *int64) pflag.Value {
	return value[int64]{target, "SIZE", parseSize, func(size int64) string {
		if size == unset {
			return ""
		}
		return plain(size)
	}}
}

// parseChoice returns a parser that accepts names and the keys of aliases, in
// any case, and gives one of names.
func parseChoice(names []string, aliases map[string]string) func(string) (string, error) {
	return func(text string) (string, error) {
		text = strings.ToLower(text)
		if name, ok := aliases[text]; ok {
			return name, nil
		}
		if !slices.Contains(names, text) {
			return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
		}
		return text, nil
	}
}

// choiceValue is one of names.
func choiceValue(target *string, names ...string) pflag.Value {
	return value[string]{target, strings.Join(names, "|"), parseChoice(names, nil), plain[string]}
}

// listValue is a comma-separated list, with repeats dropped. If all is not nil,
// the word "all" stands for it.
func listValue[T comparable](target *[]T, parseItem func(string) (T, error), all []T) pflag.Value {
	parse := func(text string) ([]T, error) {
		if all != nil && strings.EqualFold(text, "all") {
			return all, nil
		}
		var list []T
		for word := range strings.SplitSeq(text, ",") {
			if word = strings.TrimSpace(word); word == "" {
				return nil, errors.New("the list has an empty item")
			}
			item, err := parseItem(word)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return lists.Unique(list), nil
	}
	return value[[]T]{target, "LIST", parse, func(list []T) string { return strings.Join(names(list), ",") }}
}

// names returns each item as it prints.
func names[T any](list []T) []string { return lists.Map(list, plain[T]) }

// parseText refuses the empty text that a shell variable gives when it is not set.
func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

// repeatedValue gains one item each time that it is set.
func repeatedValue(target *[]string, kind string, parseItem func(string) (string, error)) pflag.Value {
	parse := func(text string) ([]string, error) {
		item, err := parseItem(text)
		return append(*target, item), err
	}
	return value[[]string]{target, kind, parse, func(items []string) string { return strings.Join(items, ",") }}
}

func pathsValue(target *[]string) pflag.Value { return repeatedValue(target, "FILE", parseText) }
