package transport

// publish is a release store. On amd64 every store is one, and an atomic store
// would also stall until the line has come back from the rank that polls it.
// The call keeps the compiler from moving or dropping the store.
//
//go:noinline
func (f *hostFlag) publish(seq uint64) { *f = hostFlag(seq) }

// pause spaces out polls, which would otherwise take the line from its writer
// and flush the pipeline when it changes.
func pause()

// claim asks for the cache lines from addr on, ready to be written.
func claim(addr uintptr, bytes int64)
