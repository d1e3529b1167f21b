package health

import (
	"cmp"
	"io/fs"
	"net"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"yali-bench/internal/base/fault"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/driver/dl"
	"yali-bench/internal/job/variables"
)

// A system is all that a process can learn of its host's cards.
type system struct {
	files     fs.FS // the root file system
	lookupEnv func(name string) (string, bool)
	opens     func(device string) bool // whether the process may open a file of dev/
	hasVerbs  func() bool
	// addressed reports whether the interface that sysfs shows is one of this process, with an IP address.
	addressed func(name, hardwareAddress string) bool
}

func thisSystem() system {
	if root, made := fault.Lookup("sysfs", fault.AnyRank); made {
		host, _ := os.Hostname()
		return madeSystem(os.DirFS(strings.ReplaceAll(root, "%h", host)), os.LookupEnv)
	}
	return system{
		files: os.DirFS("/"), lookupEnv: os.LookupEnv,
		opens: func(device string) bool { return unix.Access("/"+device, unix.R_OK|unix.W_OK) == nil },
		hasVerbs: func() bool {
			_, err := dl.Open("libibverbs.so.1")
			return err == nil
		},
		addressed: func(name, hardwareAddress string) bool {
			// A process that has only entered a network namespace still sees the sysfs of the one it left.
			i, err := net.InterfaceByName(name)
			if err != nil || i.Flags&net.FlagLoopback == 0 && i.HardwareAddr.String() != hardwareAddress {
				return false
			}
			addresses, _ := i.Addrs()
			return len(addresses) > 0
		},
	}
}

// madeSystem is the host that a tree of files describes, for tests.
func madeSystem(files fs.FS, lookupEnv func(string) (string, bool)) system {
	exists := func(name string) bool {
		_, err := fs.Stat(files, name)
		return err == nil
	}
	return system{files, lookupEnv, exists, func() bool { return exists("lib/libibverbs.so.1") }, func(string, string) bool { return true }}
}

// text returns a file's trimmed content, or "" if it cannot be read.
func (s system) text(name string) string {
	data, _ := fs.ReadFile(s.files, name)
	return strings.TrimSpace(string(data))
}

// number returns the positive number that a file starts with, as in "400 Gb/sec (4X NDR)", or 0.
func (s system) number(name string) float64 {
	first, _, _ := strings.Cut(s.text(name), " ")
	n, _ := strconv.ParseFloat(first, 64)
	return max(0, n)
}

// names lists a folder, in order.
func (s system) names(dir string) (names []string) {
	entries, _ := fs.ReadDir(s.files, dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// target returns the last name in the path that a link leads to, or "".
func (s system) target(link string) string {
	to, _ := fs.ReadLink(s.files, link)
	_, name := path.Split(to)
	return name
}

// inFiles returns NCCL's settings from the user's file and the system's. As in NCCL, the first to set one wins.
func (s system) inFiles() map[string]string {
	home, _ := s.lookupEnv("HOME")
	own, _ := s.lookupEnv("NCCL_CONF_FILE")
	if own = cmp.Or(own, home+"/.nccl.conf"); !path.IsAbs(own) {
		own = "/proc/self/cwd/" + own
	}
	settings := map[string]string{}
	for line := range strings.Lines(s.text(path.Clean(own)[1:]) + "\n" + s.text("etc/nccl.conf")) {
		name, value, found := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		_, earlier := settings[name]
		if _, set := s.lookupEnv(name); found && !earlier && !set && strings.HasPrefix(name, "NCCL_") {
			settings[name] = value
		}
	}
	return settings
}

// configured is inFiles as a result may record it.
func (s system) configured() map[string]string {
	return variables.Recorded(lists.Pairs(s.inFiles()), nil)
}

// setting returns a variable as NCCL would read it.
func (s system) setting(name string) string {
	if value, set := s.lookupEnv(name); set {
		return value
	}
	return s.inFiles()[name]
}
