package topology

// Neighbours returns the ranks that use the same CPUs and memory as this one, itself included.
// They may be on several hosts, if those are containers.
func (p *Placement) Neighbours() []int { return machine(p.job.surveys, p.rank) }
