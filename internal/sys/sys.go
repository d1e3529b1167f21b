// Package sys holds the calls to the operating system that several packages make.
package sys

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// SpinTime is the longest that a wait may poll before it calls Yield between polls.
// That costs little on a core of its own, and starves nobody on a shared one.
const SpinTime = 20 * time.Microsecond

// Yield offers the CPU to another thread, such as a rank that shares it. It
// does not run other goroutines.
func Yield() {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
}

// SameFile reports whether both paths exist and lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
