package bench

import "yali-bench/internal/measure/health"

// ReadMachines adds to Environment what each host reports, while its GPUs copy within their own
// memory. It is collective. Call it after the last case, when the devices are hot and nothing is timed.
func (b *Bench) ReadMachines() (err error) {
	defer b.phase("check")()
	var load func() error
	if b.gpu != nil {
		probe, err := b.newCopyProbe()
		if err := agree(b.world, "load the copy", err); err != nil {
			return err
		}
		load = probe.once
	}
	b.env.Machines, err = health.Describe(b.world, b.whole, load)
	return err
}
