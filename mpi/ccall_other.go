//go:build !amd64

package mpi

import "github.com/ebitengine/purego"

func (c *cCall) run() int32 {
	for ; c.times > 0; c.times-- {
		if result, _, _ := purego.SyscallN(c.fn, c.args[:]...); int32(result) != 0 {
			return int32(result)
		}
		for i, arg := range c.buffers {
			c.args[arg] += c.steps[i]
		}
	}
	return 0
}
