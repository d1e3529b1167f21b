package fleet

import (
	"cmp"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"yali-bench/internal/runs"
	"yali-bench/internal/units"
)

// A namer says which hosts a run or a file is of. A file that does not say, as an
// empty one cannot, often has them in its name.
type namer struct {
	expected map[string]string              // by short name
	shapes   map[string]bool                // of all known hosts, if the files are named after theirs
	byStem   bool                           // a file's name is its host's and no more
	perRun   int                            // how many hosts most runs have
	oneName  bool                           // all runs name the same host, as containers may
	stems    map[string]int                 // how many files have each
	merged   map[string]map[string][]string // the hosts in merged files, by path and label
}

// short returns a host's name without its domain, as Slurm and nccl-tests have it.
func short(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host, _, _ = strings.Cut(host, ".")
	}
	return strings.ToLower(host)
}

var (
	number = regexp.MustCompile(`\d+`)
	word   = regexp.MustCompile(`[\pL\pN]+`)
)

// shape is the same for names that differ only in their numbers.
func shape(host string) string { return number.ReplaceAllString(host, "0") }

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func newNamer(files []*runs.File, expected []string) *namer {
	n := &namer{expected: map[string]string{}, shapes: map[string]bool{}, stems: map[string]int{}, merged: map[string]map[string][]string{}, perRun: 1}
	for _, host := range expected {
		n.expected[short(host)], n.shapes[shape(host)] = host, true
	}
	for _, f := range files {
		n.stems[stem(f.Path)]++
		n.merged[f.Path] = f.MergedHosts()
	}
	stating := slices.DeleteFunc(runs.RunsOf(files), func(r *runs.Run) bool { return n.stated(r) == nil })
	if len(stating) == 0 {
		n.byStem = true
		for _, f := range files {
			n.perRun = max(n.perRun, len(f.Hosts))
		}
		return n
	}
	n.perRun = len(n.stated(largest(units.GroupBy(stating, func(r *runs.Run) int { return len(n.stated(r)) }))[0]))
	n.oneName = n.perRun == 1 && len(units.GroupBy(stating, (*runs.Run).Machine)) == 1 && repeatEachOther(files)
	for _, run := range stating {
		for _, host := range n.stated(run) {
			n.shapes[shape(host)], n.shapes[shape(short(host))] = true, true
		}
	}
	// A way to read names is trusted if it is right about most files that can tell.
	mostly := func(read func(path string) []string) bool {
		right := 0
		for _, run := range stating {
			if slices.Equal(sortedShort(read(run.Source)), sortedShort(n.stated(run))) {
				right++
			}
		}
		return 2*right > len(stating)
	}
	if n.byStem = mostly(func(path string) []string { return []string{stem(path)} }); !mostly(n.inName) {
		n.shapes = nil
	}
	return n
}

func sortedShort(hosts []string) []string {
	return slices.Sorted(slices.Values(units.DistinctOf(hosts, short)))
}

// largest returns the first of the longest groups.
func largest[T any](groups [][]T) []T {
	return slices.MaxFunc(groups, func(a, b []T) int { return len(a) - len(b) })
}

// repeatEachOther reports whether enough files to judge have a row in common.
func repeatEachOther(files []*runs.File) bool {
	count := map[runs.Key]int{}
	for _, f := range files {
		for _, row := range runs.Speeds(f.Runs...) {
			if count[row.Key()]++; count[row.Key()] >= minNodes {
				return true
			}
		}
	}
	return false
}

// stated returns a run's hosts, if it names them all. Our CSV names only the first.
func (n *namer) stated(run *runs.Run) []string {
	hosts := run.Hosts()
	if len(hosts) < run.Environment.Hosts {
		return nil
	}
	return n.spelt(hosts)
}

// spelt puts hosts in order, and spells them as they are expected.
func (n *namer) spelt(hosts []string) []string {
	for i, host := range hosts {
		hosts[i] = cmp.Or(n.expected[short(host)], host)
	}
	slices.SortFunc(hosts, units.CompareNames)
	return slices.Compact(hosts)
}

// inName returns the words of a file's name, or else of its folder's, that are
// expected or look like a known host.
func (n *namer) inName(path string) (hosts []string) {
	for _, name := range []string{filepath.Base(path), filepath.Base(filepath.Dir(path))} {
		words := word.FindAllStringIndex(name, -1)
		for first := 0; first < len(words); first++ {
			for last := len(words) - 1; last >= first; last-- {
				text := name[words[first][0]:words[last][1]]
				if n.shapes[shape(text)] || strings.EqualFold(n.expected[short(text)], text) {
					hosts, first = append(hosts, text), last
				}
			}
		}
		if hosts != nil {
			break
		}
	}
	return n.spelt(hosts)
}

// ofFile returns a name for what is in a file, and the hosts if its name tells them all.
func (n *namer) ofFile(path string, count int) (name string, hosts []string) {
	name = stem(path)
	if n.stems[name] > 1 {
		name = strings.TrimSuffix(path, filepath.Ext(path))
	}
	if hosts = n.inName(path); len(hosts) == count {
		return strings.Join(hosts, "+"), hosts
	}
	if n.byStem && count == 1 && name == stem(path) && hostText.MatchString(name) {
		return name, n.spelt([]string{name})
	}
	return name, nil
}

// of returns the name of the node that a run is of, and its hosts if they are known.
func (n *namer) of(run *runs.Run) (name string, hosts []string) {
	stated := n.stated(run)
	switch {
	case stated == nil && run.Label != "":
		hosts = n.spelt(n.merged[run.Source][run.Label])
		return cmp.Or(strings.Join(hosts, "+"), run.Label), hosts
	case stated == nil:
		return n.ofFile(run.Source, max(run.Environment.Hosts, 1))
	}
	return n.ofStated(run.Source, stated)
}

// ofUnread is of for a file that gave no run. One that is cut short may name too few hosts.
func (n *namer) ofUnread(f *runs.File) (name string, hosts []string) {
	if hosts = n.spelt(slices.Clone(f.Hosts)); len(hosts) == n.perRun {
		return n.ofStated(f.Path, hosts)
	}
	// A folder may be a rack's, and a name that is not expected a stray file's.
	if name, hosts = n.ofFile(f.Path, n.perRun); (f.Folder || len(n.expected) > 0) && n.inName(f.Path) == nil {
		hosts = nil
	}
	return name, hosts
}

// ofStated takes a file's word for its hosts, unless they are containers, whose names are not their nodes'.
func (n *namer) ofStated(path string, stated []string) (name string, hosts []string) {
	if n.oneName || len(n.expected) > 0 && n.expected[short(stated[0])] == "" {
		if name, hosts = n.ofFile(path, len(stated)); hosts != nil && n.expected[short(hosts[0])] != "" {
			return name, hosts
		} else if n.oneName {
			return name, stated
		}
	}
	return strings.Join(stated, "+"), stated
}
