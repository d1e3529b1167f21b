package plan

// A Form is a set of facts that a GPU's kernel is compiled for. The values are those of
// Form in kernels/cuda/types.cuh, which documents them.
type Form uint16

const (
	formWhole Form = 1 << iota
	formMoves
	formScatters
	formGathers
	formTwoVectors
	formStreams
	formStaggers
	formEveryone
	formLoops
	formFenced
	formFewLanes
	formUneven
)

// streamBytes is how much all ranks must write together for a direct move to tell L2
// not to keep it. With two ranks that gains nothing.
const streamBytes = 1 << 30

// form has only what p's kernel looks at, so that few are compiled.
func (p Plan) form(pinned bool) (f Form) {
	set := func(form Form, wanted bool) {
		if wanted {
			f |= form
		}
	}
	set(formFenced, p.Fenced)
	set(formUneven, p.Collective.Uneven)
	switch p.Kernel {
	case "packet_short":
		route := p.Routes(0)[0]
		set(formMoves, !p.Collective.Reduces)
		set(formScatters, route.SendStride > 0)
		set(formGathers, route.ReceiveStride > 0)
		set(formTwoVectors, p.ChunkBytes > int64(p.Threads)*vectorBytes)
		set(formStaggers, pinned)
		set(formWhole, p.Shape().Part()%vectorBytes == 0)
		set(formEveryone, p.Ranks == 2 && !p.Collective.Rooted)
	case "direct_pair":
		set(formLoops, p.Chunks > int64(p.Lanes))
	case "direct_bulk":
		set(formFewLanes, p.Lanes <= fewBulkLanes)
	case Direct:
		set(formStreams, !p.Collective.Reduces && p.Ranks > 2 && p.Bytes*int64(p.Ranks) >= streamBytes)
	case Ring, "ring_one_step", Packet, "packet_two_steps":
		set(formWhole, p.Shape().Part()%vectorBytes == 0)
	}
	return f
}

// Unaligned returns the plan that runs in p's place on buffers that are not aligned to a
// vector. It works with p on other ranks, except for direct_packets, whose ranks all have the same offsets.
func (p Plan) Unaligned() Plan {
	switch p.Form &= formFenced | formUneven; p.Kernel {
	case "direct_bulk", "packet_short", "direct_pair", "packet_pair":
		p.Kernel, p.SharedBytes = p.Algo, 0
	case "direct_packets":
		p.Kernel = "packet_two_steps"
	case "ring_pair":
		p.Kernel = "ring_one_step"
	}
	return p
}
