package mpi

// A cCall is a prepared call of a C function that takes six integers or addresses
// and returns an int. ccall_amd64.s knows its layout.
type cCall struct {
	fn   uintptr
	args [6]uintptr
}
