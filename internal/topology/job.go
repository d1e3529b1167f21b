package topology

import (
	"fmt"
	"slices"

	"yali-bench/internal/plan"
)

// minArch is the first architecture with the memory model that the kernels need.
const minArch = 70

// A job is the place of every rank, as a pure function of their surveys.
type job struct {
	Request
	surveys []survey
	groupOf []int
	gpus    []GPU            // by rank; zero for a rank on the host
	tenants map[string][]int // the ranks on each GPU, by UUID
}

func newJob(surveys []survey, r Request) *job {
	j := &job{Request: r, surveys: surveys, groupOf: groups(surveys, r.GroupSize), gpus: make([]GPU, len(surveys))}
	options := make([][]option[string], len(surveys))
	for rank, v := range surveys {
		for _, g := range v.GPUs {
			if v.Opened == "" || v.Opened == g.UUID {
				options[rank] = append(options[rank], option[string]{g.UUID, g.Distance})
			}
		}
	}
	j.tenants = assign(options)
	for uuid, ranks := range j.tenants {
		slices.Sort(ranks)
		for _, rank := range ranks {
			j.gpus[rank], _ = surveys[rank].find(uuid)
		}
	}
	return j
}

// groups cuts each host's ranks, in order, into groups of at most size.
func groups(surveys []survey, size int) []int {
	groupOf := make([]int, len(surveys))
	seen, filling := map[int]int{}, map[int]int{} // by node
	count := 0
	for rank, v := range surveys {
		if n := seen[v.Node]; n == 0 || size > 0 && n%size == 0 {
			filling[v.Node] = count
			count++
		}
		seen[v.Node]++
		groupOf[rank] = filling[v.Node]
	}
	return groupOf
}

func (j *job) ranks(keep func(rank int) bool) []int {
	var ranks []int
	for rank := range j.surveys {
		if keep(rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// group returns the ranks that map the memory of rank, itself included.
func (j *job) group(rank int) []int {
	return j.ranks(func(r int) bool { return j.groupOf[r] == j.groupOf[rank] })
}

// machine returns the ranks that use the same CPUs and memory as rank. They
// include those in containers that MPI takes for other hosts.
func (j *job) machine(rank int) []int {
	me := j.surveys[rank]
	return j.ranks(func(r int) bool { return j.surveys[r].Node == me.Node || me.Boot != "" && j.surveys[r].Boot == me.Boot })
}

func (j *job) onGPU(rank int) bool { return len(j.surveys[rank].GPUs) > 0 }

// place returns the placement of rank, short of opening its GPU.
func (j *job) place(rank int) (*Placement, error) {
	if err := j.check(rank); err != nil {
		return nil, err
	}
	p := &Placement{
		Group: j.groupOf[rank], Groups: slices.Max(j.groupOf) + 1, GroupOf: j.groupOf,
		Limits: j.limits(rank), Crowded: j.crowded(rank), job: j, rank: rank,
	}
	p.Sharing, p.Warnings = j.sharing()
	if j.onGPU(rank) {
		p.GPU = &j.gpus[rank].Device
	}
	return p, nil
}

// check returns what is wrong with the place of rank itself.
func (j *job) check(rank int) error {
	if !j.onGPU(rank) {
		if others := j.ranks(j.onGPU); len(others) > 0 {
			return fmt.Errorf("there is no NVIDIA GPU here, but %s has one\n"+
				"Give every rank a GPU, or run them all with --device host", j.surveys[others[0]].Name)
		}
		return nil
	}
	mine := j.gpus[rank]
	if mine.Arch < minArch {
		return fmt.Errorf("%s is sm_%d, but sm_%d (Volta) or later is needed\n"+
			"Pick a newer GPU with CUDA_VISIBLE_DEVICES, or use --device host", mine, mine.Arch, minArch)
	}
	if first := j.tenants[mine.UUID][0]; j.Distinct && first != rank {
		return fmt.Errorf("distinct GPUs are required, but %s would be shared with %s; this rank sees %d\n"+
			"Look for a missing GPU with nvidia-smi, start fewer ranks, or allow sharing with --distinct-gpus=false",
			mine, j.surveys[first].Name, len(j.surveys[rank].GPUs))
	}
	for _, peer := range j.group(rank) {
		if j.onGPU(peer) && mine.isolatedFrom(j.gpus[peer]) {
			return fmt.Errorf("MIG keeps %s from mapping the memory of %s of %s\n"+
				"Turn MIG off, put the ranks on one instance, or go through MPI with --group-size 1", mine, j.gpus[peer], j.surveys[peer].Name)
		}
	}
	return nil
}

func (j *job) limits(rank int) plan.Limits {
	group, mine := j.group(rank), j.gpus[rank]
	l := plan.Limits{Ranks: len(group), SMs: mine.SMs, Arch: mine.Arch, SharedBytes: mine.SharedBytes}
	for _, peer := range group {
		g := j.gpus[peer]
		l.SMs, l.Arch, l.SharedBytes = min(l.SMs, g.SMs), min(l.Arch, g.Arch), min(l.SharedBytes, g.SharedBytes)
		l.RanksPerGPU = max(l.RanksPerGPU, len(j.tenants[g.UUID]))
	}
	return l
}

// crowded reports whether the ranks on the machine of rank cannot each have a CPU.
func (j *job) crowded(rank int) bool {
	ranks := j.machine(rank)
	options := make([][]option[int], len(ranks))
	for i, r := range ranks {
		for _, cpu := range parseList(j.surveys[r].CPUs) {
			options[i] = append(options[i], option[int]{id: cpu})
		}
	}
	return len(assign(options)) < len(ranks)
}

// sharing returns the label of the worst-placed rank, and what a reader of the
// figures has to know.
func (j *job) sharing() (label string, warnings []string) {
	if !j.onGPU(0) {
		if j.Device != Host {
			warnings = []string{"no NVIDIA GPU found: running on the host device, in shared memory (--device host selects it without this warning)"}
		}
		return Host, warnings
	}
	label = Distinct
	for _, g := range j.gpus {
		switch n := len(j.tenants[g.UUID]); {
		case n > 1 && !g.MPS:
			return TimeSliced, []string{fmt.Sprintf("%d ranks share one GPU without MPS, so they take turns and each hand-off costs milliseconds: "+
				"run the job under scripts/with-mps.sh", n)}
		case n > 1:
			label = MPS
		}
	}
	return label, nil
}

func (j *job) cacheBytes() int64 {
	var largest int64
	for rank, v := range j.surveys {
		if j.onGPU(rank) {
			largest = max(largest, int64(j.gpus[rank].L2Bytes))
		} else {
			largest = max(largest, v.CacheBytes)
		}
	}
	return largest
}
