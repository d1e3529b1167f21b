package mpi

import (
	"runtime"
	"sync"
)

// spareThreads leaves the Go runtime with idle threads, so that it creates none
// while MPI loads and starts. UCX and Open MPI rewrite the code of libc's mmap at
// that time, and a thread that is being created would run it half rewritten.
func spareThreads() {
	const threads = 8
	var locked, ended sync.WaitGroup
	locked.Add(threads)
	for range threads {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	ended.Wait()
	// This stops the world, which waits for any thread that is still being created.
	runtime.ReadMemStats(new(runtime.MemStats))
}
