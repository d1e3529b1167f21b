package bench

import (
	"fmt"
	"strings"
	"testing"
)

func TestSplitsAreReadAsNCCLTestsReadsThem(t *testing.T) {
	for _, c := range []struct{ text, spelt, parts string }{
		{"AND 0x0", "AND 0x0", "[[0 1 2 3 4]]"},
		{"&1", "AND 0x1", "[[0 2 4] [1 3]]"},
		{" and 0B10 ", "AND 0x2", "[[0 1 4] [2 3]]"},
		{"or0x1", "OR 0x1", "[[0 1] [2 3] [4]]"},
		{"| 2", "OR 0x2", "[[0 2] [1 3] [4]]"},
		{"Mod 3", "MOD 3", "[[0 3] [1 4] [2]]"},
		{"%010", "MOD 8", "[[0] [1] [2] [3] [4]]"},
		{"DIV\t3", "DIV 3", "[[0 1 2] [3 4]]"},
		{"/ 0x10", "DIV 16", "[[0 1 2 3 4]]"},
	} {
		s, err := ParseSplit(c.text)
		if parts := fmt.Sprint(s.Parts(5)); err != nil || s.String() != c.spelt || parts != c.parts {
			t.Errorf("%q is %q with parts %s and error %v, want %q with %s", c.text, s, parts, err, c.spelt, c.parts)
		}
	}
	for text, want := range map[string]string{"10": "AND 0x10", "0X7": "AND 0x7", "f": "AND 0xf", "0xffffffffffffffff": "AND 0x7fffffff"} {
		if s, err := ParseSplitMask(text); err != nil || s.String() != want {
			t.Errorf("the mask %q is %q with error %v, want %q", text, s, err, want)
		}
	}
}

func TestABadSplitIsQuotedInItsError(t *testing.T) {
	for _, text := range []string{"", "8", "XOR 1", "MOD", "MOD 0", "/0", "AND -1", "DIV 2x", "MOD 1_0", "MOD 1.5"} {
		if _, err := ParseSplit(text); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", text)) {
			t.Errorf("%q gives %v", text, err)
		}
	}
	for _, text := range []string{"", "0x", "g", "-1", "AND 7"} {
		if _, err := ParseSplitMask(text); err == nil {
			t.Errorf("the mask %q is accepted", text)
		}
	}
}
