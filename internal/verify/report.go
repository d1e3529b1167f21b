package verify

import (
	"fmt"

	"yali-bench/kernels"
)

// A Report sums up the checks since the last Collect.
type Report struct {
	// Wrong counts wrong elements and overwritten guard bytes.
	Wrong int64

	// The rest describes the first check that failed: its lowest wrong element,
	// or if there is none, its lowest wrong guard byte.
	Call      uint64
	Type      kernels.Type
	InGuard   bool
	Index     int64  // in a guard: bytes before the start if negative, else past the end
	Got, Want uint64 // bits
}

func (r Report) String() string {
	if r.Wrong == 0 {
		return "0 wrong"
	}
	if !r.InGuard {
		return fmt.Sprintf("%d wrong; the first is element %d: got %s, want %s", r.Wrong, r.Index, show(r.Type, r.Got), show(r.Type, r.Want))
	}
	where := fmt.Sprintf("%d after", r.Index+1)
	if r.Index < 0 {
		where = fmt.Sprintf("%d before", -r.Index)
	}
	return fmt.Sprintf("%d wrong; the first is guard byte %s the output: got %#02x, want %#02x", r.Wrong, where, r.Got, r.Want)
}

func show(t kernels.Type, bits uint64) string {
	var value any = bits
	if f, ok := floatFormat(t); ok {
		value = f.decode(bits)
		if t != kernels.Float64 {
			value = float32(f.decode(bits))
		}
	} else if signed(t) {
		value = extend(t, bits)
	}
	return fmt.Sprintf("%v (%#0*x)", value, 2*t.Size(), bits)
}

// A tally is a Report as both devices keep it. It mirrors Tally in check.cu.
type tally struct {
	wrong     int64
	call      uint64
	typ       uint64
	count     int64
	position  int64 // elements, then the guard before them, then the guard after
	got, want uint64
}

func (t tally) report() Report {
	r := Report{Wrong: t.wrong, Call: t.call, Type: kernels.Type(t.typ), Index: t.position, Got: t.got, Want: t.want}
	if t.wrong > 0 && t.position >= t.count {
		r.InGuard, r.Index = true, t.position-t.count-Guard
	}
	return r
}
