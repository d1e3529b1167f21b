package nccl

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/driver/dl"
)

// The variables that NCCL reads anew for each communicator, and the one that names a tuner.
const (
	AlgoVariable  = "NCCL_ALGO"
	ProtoVariable = "NCCL_PROTO"
	TunerVariable = "NCCL_TUNER_PLUGIN"
)

// tuningVersion is the first that takes an algorithm for each collective, and that refuses
// one which it lacks instead of running the ring.
const tuningVersion Version = 22400

// CheckTunable fails for a library whose algorithms cannot be told apart.
func (l *Library) CheckTunable() error {
	if l.Version < tuningVersion || l.groupSimulateEnd.addr == 0 {
		return exit.WithFix(fmt.Errorf("tuning needs NCCL %v or later, and %s is %v", tuningVersion, l.Name, l.Version), "Set %s to a newer library", LibraryVariable)
	}
	return nil
}

// Estimate returns the µs that NCCL's model gives the one collective that enqueue makes, which
// does not run. Calls with one algorithm, protocol and number of channels get the very same
// figure. It fails if NCCL has no way to make the call, and may connect to peers.
func (c *Comm) Estimate(enqueue func() error) (float64, error) {
	info := &struct { // ncclSimInfo_t
		size           uintptr
		magic, version uint32
		timeUS         float32
	}{magic: 0x74685283, version: uint32(tuningVersion)}
	info.size = unsafe.Sizeof(*info)
	if err := c.call(c.lib.groupStart); err != nil {
		return 0, err
	}
	err := cmp.Or(enqueue(), c.call(c.lib.groupSimulateEnd, uintptr(unsafe.Pointer(info))))
	return max(0, float64(info.timeUS)), err
}

// Getenv returns a variable as NCCL sees it. Once there is a communicator, that includes
// what /etc/nccl.conf and ~/.nccl.conf set.
func (l *Library) Getenv(name string) string {
	return text(l.getenv, uintptr(unsafe.Pointer(unsafe.StringData(name+"\x00"))))
}

// Tuner returns the path of the tuner plugin that this process has loaded, or "". A network
// plugin may hold one, with no variable that says so.
func (l *Library) Tuner() string {
	named := l.Getenv(TunerVariable)
	if strings.EqualFold(named, "none") {
		return ""
	}
	mapped, _ := os.ReadFile("/proc/self/maps") // without it, no tuner is seen
	for line := range strings.Lines(string(mapped)) {
		_, path, _ := strings.Cut(strings.TrimSpace(line), " /")
		if name := filepath.Base(path); !strings.Contains(name, "nccl") && !strings.HasPrefix(name, filepath.Base(named)) || path == "" {
			continue
		}
		lib, err := dl.Open("/" + path)
		for version := 2; err == nil && version < 10; version++ {
			if _, missing := lib.Lookup(fmt.Sprint("ncclTunerPlugin_v", version)); missing == nil {
				return "/" + path
			}
		}
	}
	return ""
}
