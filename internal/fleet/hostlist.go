package fleet

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"yali-bench/internal/units"
)

const maxHosts = 1 << 18

var (
	hostPattern = regexp.MustCompile(`(?:[^\s,\[]|\[[^\]]*\]?)+`)
	hostRange   = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9}))?$`)
	hostText    = regexp.MustCompile(`^[\pL\pN_.:-]*$`)
)

// ParseHosts reads names between commas or white space, each of which may have ranges
// as Slurm writes them: rack[1-2]-node[01-16,20].
func ParseHosts(list string) (hosts []string, err error) {
	for _, pattern := range hostPattern.FindAllString(strings.TrimPrefix(list, "\ufeff"), -1) {
		names, err := expand(pattern, maxHosts-len(hosts))
		if err != nil {
			return nil, fmt.Errorf("%.80q %w", pattern, err)
		}
		hosts = append(hosts, names...)
	}
	if hosts == nil { // as from a shell variable that is not set
		return nil, errors.New("the list names no host")
	}
	return units.Distinct(hosts), nil
}

func expand(pattern string, room int) ([]string, error) {
	head, rest, open := strings.Cut(pattern, "[")
	ranges, tail, closed := strings.Cut(rest, "]")
	switch {
	case !hostText.MatchString(head):
		return nil, errors.New(`is no host name; for a file of names, use "$(cat FILE)"`)
	case !open:
		return []string{head}, nil
	case !closed:
		return nil, errors.New("lacks a ]")
	}
	tails, err := expand(tail, room)
	if err != nil {
		return nil, err
	}
	var names []string
	for item := range strings.SplitSeq(ranges, ",") {
		ends := hostRange.FindStringSubmatch(strings.TrimSpace(item))
		if ends == nil {
			return nil, fmt.Errorf("has %q where a number or a range such as 01-16 should be", item)
		}
		first, _ := strconv.Atoi(ends[1])
		last, err := strconv.Atoi(ends[2])
		switch {
		case err != nil:
			last = first
		case last < first:
			return nil, fmt.Errorf("has the range %s, which runs backwards", item)
		}
		if len(names)+(last-first+1)*len(tails) > room {
			return nil, fmt.Errorf("makes more than %d hosts", maxHosts)
		}
		for n := first; n <= last; n++ {
			for _, tail := range tails {
				names = append(names, fmt.Sprintf("%s%0*d%s", head, len(ends[1]), n, tail))
			}
		}
	}
	return names, nil
}
