package mpi

import "time"

// SetTimeout changes the time-out of all of this process's later waits.
func (c *Comm) SetTimeout(timeout time.Duration) { c.p.timeout = timeout }
