//go:build !amd64

package mpi

import "github.com/ebitengine/purego"

func (c *cCall) run() int32 {
	for ; c.times > 0; c.times-- {
		if result, _, _ := purego.SyscallN(c.fn, c.args[:]...); int32(result) != 0 {
			return int32(result)
		}
		c.args[0], c.args[1] = c.args[0]+c.steps[0], c.args[1]+c.steps[1]
	}
	return 0
}
