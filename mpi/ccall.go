package mpi

// A cCall is a prepared call of a C function that takes six integers or addresses
// and returns an int. ccall_amd64.s knows its layout.
type cCall struct {
	fn   uintptr
	args [6]uintptr
	// run calls fn times times, or until it returns other than zero. After each
	// call it counts times down and adds steps to the first two arguments.
	times int64
	steps [2]uintptr
}
