package e2e

import (
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
)

// BenchmarkExitAfterASignal fails if a rank in a call outlasts SIGTERM by more than
// the half second that the manual promises.
func BenchmarkExitAfterASignal(b *testing.B) {
	const promise = 500 * time.Millisecond
	for _, l := range mpitest.Launchers(b) {
		b.Run(l.Name, func(b *testing.B) {
			var longest time.Duration
			for b.Loop() {
				j := start(b, l.Command(2, command(b, longSweep)...), faults(announce))
				longest = max(longest, j.timeToExit(syscall.SIGTERM, j.awaitSecondSize()))
				j.expect(anyFailure, "interrupted by SIGTERM")
			}
			if b.ReportMetric(longest.Seconds()*1e3, "ms-to-exit"); longest > promise {
				b.Errorf("a rank took %v, want at most %v", longest, promise)
			}
		})
	}
}

// timeToExit signals processes, and returns how long the last of them lives on.
func (j *job) timeToExit(sig syscall.Signal, pids []int) time.Duration {
	var exits []unix.PollFd
	for _, pid := range pids {
		fd, err := unix.PidfdOpen(pid, 0)
		expect.NoError(j.t, err)
		defer unix.Close(fd)
		exits = append(exits, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	start := time.Now()
	j.signal(sig, pids...)
	for i := range exits {
		for err := error(unix.EINTR); err == unix.EINTR; {
			_, err = unix.Poll(exits[i:i+1], int(mpitest.HangTime.Milliseconds()))
		}
	}
	return time.Since(start)
}
