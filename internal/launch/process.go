package launch

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"strconv"
)

// ancestors yields the parent of process pid, then its parent, and so on.
func ancestors(pid int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for p := parent(pid); p > 0 && yield(p); p = parent(p) {
		}
	}
}

// parent returns 0 if pid has no parent, or is gone.
func parent(pid int) int {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	// The state and the parent follow the command's name, which may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	ppid, _ := strconv.Atoi(string(fields[1]))
	return ppid
}

// executable returns the file that pid runs, or "" if that cannot be seen.
func executable(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return path
}

// copiesUnder returns the descendants of root that run this process's executable.
func copiesUnder(root int) []int {
	var pids []int
	self := executable(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || executable(pid) != self {
			continue
		}
		for ancestor := range ancestors(pid) {
			if ancestor == root {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
