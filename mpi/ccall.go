package mpi

// A cCall is a prepared call of a C function that takes up to twelve integers or
// addresses and returns an int. ccall_amd64.s knows its layout.
type cCall struct {
	fn   uintptr
	args [12]uintptr
	// run calls fn times times, or until it returns other than zero. After each call
	// it counts times down, and adds steps to the arguments that buffers indexes.
	times   int64
	buffers [2]int
	steps   [2]uintptr
}
