package mpi

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A sigaction is the kernel's struct of that name on amd64 and arm64.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

const saOnStack = 0x08000000

// goSignals are those that the Go runtime and programs rely on for panics,
// preemption and a clean shutdown.
var goSignals = []unix.Signal{
	unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGURG,
	unix.SIGPROF, unix.SIGPIPE, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM,
}

// signalHandlers holds the actions of the standard signals, by number.
type signalHandlers [32]sigaction

func saveSignalHandlers() *signalHandlers {
	saved := new(signalHandlers)
	for sig := 1; sig < len(saved); sig++ {
		swapSigaction(sig, nil, &saved[sig])
	}
	return saved
}

// restore undoes what Open MPI, UCX, PSM and others do when they load or start.
// It takes goSignals back, and moves any other new handler to the alternate
// stack, since a goroutine's stack has no room for it.
func (saved *signalHandlers) restore() {
	for sig, now := range saveSignalHandlers() {
		switch {
		case now == saved[sig]:
		case slices.Contains(goSignals, unix.Signal(sig)):
			swapSigaction(sig, &saved[sig], nil)
		default:
			now.flags |= saOnStack
			swapSigaction(sig, &now, nil)
		}
	}
}

func swapSigaction(sig int, next, previous *sigaction) {
	unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)),
		uintptr(unsafe.Pointer(previous)), unsafe.Sizeof(next.mask), 0, 0)
}
