package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"yali-bench/internal/output"
	"yali-bench/internal/units"
)

func (r *planReport) writeJSON(w io.Writer) error { return output.WriteJSON(w, r) }

func (r *planReport) writeTable(w io.Writer) error {
	var text bytes.Buffer
	r.describe(&text)
	text.WriteByte('\n')
	header := []string{"size", "algo", "lanes", "chunks", "chunk"}
	if r.GPU() {
		header = append(header, "kernel", "threads", "delivery", "stages", "rendezvous", "shared")
	}
	rows := [][]string{header}
	for _, p := range r.Plans {
		row := []string{units.Exact(p.Bytes), p.Algo, plain(p.Lanes), plain(p.Chunks), units.Exact(p.ChunkBytes),
			p.Kernel, plain(p.Threads), p.Delivery, plain(p.Stages), cmp.Or(p.Rendezvous, "-"), units.Bytes(int64(p.SharedBytes))}
		rows = append(rows, row[:len(header)])
	}
	output.Align(&text, rows)
	_, err := text.WriteTo(w)
	return err
}

// describe writes the machine and each algorithm's scratch.
func (r *planReport) describe(text *bytes.Buffer) {
	if r.GPU() {
		fmt.Fprintf(text, "%d ranks, %d to a GPU of sm_%d with %d SMs and %s of shared memory for a block\n",
			r.Ranks, r.RanksPerGPU, r.Arch, r.SMs, units.Bytes(int64(r.SharedBytes)))
		if r.Pinned {
			text.WriteString("The slots are in pinned host memory.\n")
		}
	} else {
		fmt.Fprintf(text, "%d ranks on the host\n", r.Ranks)
	}
	for _, algo := range r.Algos() {
		area := r.Areas[algo]
		fmt.Fprintf(text, "%-7s lanes: %d", algo, area.Lanes)
		if area.Slots > 0 {
			fmt.Fprintf(text, "; slots for each lane and peer: %d of %s; scratch on each rank: %s",
				area.Slots, units.Exact(area.SlotBytes), units.Bytes(area.Bytes(r.Ranks)))
		}
		text.WriteByte('\n')
	}
}
