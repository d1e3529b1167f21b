package mpi

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A hydra is this rank's socket to Hydra, the launcher of MPICH and its kin. Its
// methods do nothing on nil, which stands for any other launcher.
type hydra struct {
	fd    int
	inode uint64 // MPI_Finalize closes the socket, and another file may take its number
}

func findHydra() *hydra {
	fd, err := strconv.Atoi(os.Getenv("PMI_FD"))
	var stat unix.Stat_t
	if err != nil || os.Getenv("MPI_LOCALRANKID") == "" || unix.Fstat(fd, &stat) != nil {
		return nil
	}
	return &hydra{fd, stat.Ino}
}

// flush waits until Hydra has read what this rank printed. It drops what it has
// not read when it hears of an abort.
func (h *hydra) flush() {
	const limit = 5 * time.Second // its own output may be blocked
	if h != nil {
		poll(limit, func() (bool, error) { return !unread(unix.Stdout) && !unread(unix.Stderr), nil })
	}
}

func unread(fd int) bool {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return false
	}
	bytes, _ := unix.IoctlGetInt(fd, unix.TIOCINQ)
	return bytes > 0
}

// abort sends what MPI_Abort would, on which Hydra exits with code. Where a rank
// merely exits, Hydra kills the rest and reports the bitwise or of all the statuses
// that it happens to collect in time: 9 if one of them is that of a killed rank.
func (h *hydra) abort(code int) {
	var stat unix.Stat_t
	if h != nil && unix.Fstat(h.fd, &stat) == nil && stat.Ino == h.inode {
		unix.Send(h.fd, fmt.Appendf(nil, "cmd=abort exitcode=%d\n", code), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
	}
}
