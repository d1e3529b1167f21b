package mpi

import "unsafe"

// cgocall is how cgo and purego enter C: it runs fn(arg) on the thread's own stack.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, arg unsafe.Pointer) int32

// trampolineAddr is the address of code that makes the cCall it is given.
var trampolineAddr uintptr

// run skips purego's general path, which copies 32 arguments several times and
// would show in the time of a small MPI_Allreduce.
func (c *cCall) run() int32 { return cgocall(trampolineAddr, unsafe.Pointer(c)) }
