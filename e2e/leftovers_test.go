package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mpitest"
)

// processes returns the job's live processes, which all inherit its TMPDIR.
func (j *job) processes() []int {
	var pids []int
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if environment, _ := os.ReadFile(path); bytes.Contains(environment, []byte("TMPDIR="+j.tmp+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

var sharedFile = regexp.MustCompile(`(?m)/dev/shm/\S+$`)

// watch notes the shared memory that a rank holds, since /dev/shm as a whole
// belongs to other jobs too.
func (j *job) watch(pid int) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	expect.NoError(j.t, err)
	j.shared = append(j.shared, sharedFile.FindAllString(string(maps), -1)...)
	j.pids = append(j.pids, pid)
}

// checkLeftovers fails the test if a process, a file or shared memory outlives the job.
func (j *job) checkLeftovers() {
	j.t.Helper()
	// The kernel may still be taking a killed rank apart when the launcher exits.
	mpitest.Eventually(func() bool { return len(j.processes())+len(j.segments()) == 0 })
	if left := j.leftovers(); len(left) > 0 {
		j.t.Errorf("left behind: %q", left)
	}
}

func (j *job) leftovers() []string {
	left := slices.Concat(filesUnder(j.dir), filesUnder(j.tmp), j.segments())
	for _, pid := range j.processes() {
		left = append(left, fmt.Sprint("process ", pid))
	}
	left = slices.DeleteFunc(left, func(path string) bool { return path == filepath.Join(j.dir, resultFile) })
	for _, path := range j.shared {
		// The CUDA driver's files are for all of a user's processes.
		if _, err := os.Stat(path); err == nil && !strings.HasPrefix(path, "/dev/shm/cuda.shm.") {
			left = append(left, path)
		}
	}
	return left
}

func filesUnder(dir string) []string {
	var files []string
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

// segments returns the System V shared memory that watched ranks created.
func (j *job) segments() []string {
	const idColumn, creatorColumn = 1, 4
	var segments []string
	table, _ := os.ReadFile("/proc/sysvipc/shm")
	for line := range strings.Lines(string(table)) {
		columns := strings.Fields(line)
		if creator, err := strconv.Atoi(columns[creatorColumn]); err == nil && slices.Contains(j.pids, creator) {
			segments = append(segments, "System V segment "+columns[idColumn])
		}
	}
	return segments
}
