package verify

import (
	"bytes"
	"encoding/binary"

	"yali-bench/internal/driver/mem"
)

type hostDevice struct {
	tally tally
	// By the low byte of the address.
	guards, inputGuards [256 + Guard]byte

	meanwhile func() // or nil
	visited   int    // bytes since it was last called
}

// Meanwhile has a checker on the host call do after every few megabytes of its work, until stop is called.
func (c *Checker) Meanwhile(do func()) (stop func()) {
	h, onHost := c.device.(*hostDevice)
	if !onHost {
		return func() {}
	}
	h.meanwhile, h.visited = do, 0
	return func() { h.meanwhile = nil }
}

const meanwhileBytes = 32 << 20

func openHost(salt byte) *hostDevice {
	h := new(hostDevice)
	for addr := range h.guards {
		h.guards[addr], h.inputGuards[addr] = guardByte(uintptr(addr), salt), guardByte(uintptr(addr), ofInput.salt(salt))
	}
	return h
}

func (h *hostDevice) keep(column []byte) ([]byte, error) { return column, nil }
func (h *hostDevice) close() error                       { return nil }

func (h *hostDevice) collect() (t tally, _ error) {
	t, h.tally = h.tally, tally{}
	return t, nil
}

func (h *hostDevice) write(s span) error {
	h.pieces(s, func(actual, expected []byte, _ int64) { copy(actual, expected) })
	return nil
}

func (h *hostDevice) compare(s span) error {
	h.pieces(s, func(actual, expected []byte, position int64) {
		if !bytes.Equal(actual, expected) {
			h.record(s, actual, expected, position)
		}
	})
	return nil
}

// pieces visits each run and guard, with what it should hold and its position.
func (h *hostDevice) pieces(s span, visit func(actual, expected []byte, position int64)) {
	size := s.typ.Size()
	all := mem.Bytes(s.addr, s.count*int64(size))
	for run, rest := int64(0), all; len(rest) > 0; run++ {
		n := min(len(rest), runElements*size)
		visit(rest[:n], s.column[window(s.key, run)*size:][:n], run*runElements)
		rest = rest[n:]
		if h.visited += n; h.visited >= meanwhileBytes && h.meanwhile != nil {
			h.visited = 0
			h.meanwhile()
		}
	}
	expected := &h.guards
	if s.guards&ofInput != 0 {
		expected = &h.inputGuards
	}
	for side, addr := range [...]uintptr{s.addr - Guard, s.addr + uintptr(len(all))} {
		if s.guards&(guardBefore<<side) != 0 {
			visit(mem.Bytes(addr, Guard), expected[byte(addr):][:Guard], s.count+int64(side)*Guard)
		}
	}
}

func (h *hostDevice) record(s span, actual, expected []byte, position int64) {
	size := s.typ.Size()
	if position >= s.count {
		size = 1
	}
	for at := 0; at < len(actual); at += size {
		got, want := load(actual[at:at+size]), load(expected[at:at+size])
		if got == want {
			continue
		}
		if h.tally.wrong == 0 {
			h.tally = tally{call: s.call, label: uint64(s.label()), count: s.count, position: position + int64(at/size), got: got, want: want}
		}
		h.tally.wrong++
	}
}

func load(element []byte) uint64 {
	var bits [8]byte
	copy(bits[:], element)
	return binary.LittleEndian.Uint64(bits[:])
}
