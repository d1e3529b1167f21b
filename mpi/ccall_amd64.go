package mpi

import "unsafe"

// cgocall is how cgo and purego enter C: it runs fn(arg) on the thread's own stack.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, arg unsafe.Pointer) int32

// trampolineAddr is the address of code that makes the cCall it is given.
var trampolineAddr uintptr

// run loops on the C side. The locked instructions of each entry into C drain the
// store buffer, which can double the time of a small MPI_Allreduce.
func (c *cCall) run() int32 { return cgocall(trampolineAddr, unsafe.Pointer(c)) }
