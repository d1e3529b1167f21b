//go:build !amd64

package mpi

import "github.com/ebitengine/purego"

func (c *cCall) run() int32 {
	result, _, _ := purego.SyscallN(c.fn, c.args[:]...)
	return int32(result)
}
