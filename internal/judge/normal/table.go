package normal

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"yali-bench/internal/base/units"
	"yali-bench/internal/collective"
)

//go:embed normal.csv
var publishedFile []byte

var published = sync.OnceValue(func() table {
	t, _ := readTable(publishedFile) // a test reads it too
	return t
})

// A table has what one host is known to reach.
type table map[line]curve

// A line names a curve.
type line struct {
	gpu        string // as model spells it
	gpus       int
	collective string
	nvls       bool
}

// A curve has bus bandwidths by size, the smallest first.
type curve []point

type point struct {
	bytes int64
	gbs   float64
}

// model spells a GPU's name as old and new drivers agree on it.
func model(name string) string {
	return strings.TrimPrefix(strings.ToUpper(strings.Join(strings.Fields(name), " ")), "NVIDIA ")
}

func (t table) has(gpu string) bool {
	gpu = model(gpu)
	for l := range t {
		if l.gpu == gpu {
			return true
		}
	}
	return false
}

// at returns the figure for a size: none below the curve, its last one above it, and
// in between that of a straight line over the logarithm of the size.
func (c curve) at(size int64) float64 {
	const rounding = 0.999 // a size is cut down to whole elements for each rank
	switch next := slices.IndexFunc(c, func(p point) bool { return p.bytes >= size }); {
	case len(c) == 0 || float64(size) < rounding*float64(c[0].bytes):
		return 0
	case next < 0:
		return c[len(c)-1].gbs
	case next == 0:
		return c[0].gbs
	default:
		a, b := c[next-1], c[next]
		return a.gbs + (b.gbs-a.gbs)*math.Log(float64(size)/float64(a.bytes))/math.Log(float64(b.bytes)/float64(a.bytes))
	}
}

// separator finds the one that a spreadsheet took in place of the comma.
var separator = regexp.MustCompile(`(?im)^"?gpu"?([;\t])`)

var errNoTable = errors.New("it is no table of figures")

// readTable reads a file like normal.csv. It returns errNoTable for one whose heading does not start with gpu.
func readTable(data []byte) (table, error) {
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // what it cannot decode has no heading
	file := csv.NewReader(bytes.NewReader(data))
	if m := separator.FindSubmatch(data); m != nil {
		file.Comma = rune(m[1][0])
	}
	file.Comment, file.FieldsPerRecord, file.LazyQuotes = '#', -1, true
	var heading []string
	for t := (table{}); ; {
		fields, err := file.Read()
		for i, field := range fields {
			if fields[i] = strings.TrimSpace(field); file.Comma == ';' { // which a decimal comma brings with it
				fields[i] = strings.ReplaceAll(fields[i], ",", ".")
			}
		}
		switch {
		case err == nil && (strings.Join(fields, "") == "" || strings.HasPrefix(fields[0], "#")): // as a spreadsheet saves them
		case heading == nil && (err != nil || !strings.EqualFold(fields[0], "gpu")):
			return nil, errNoTable
		case heading == nil:
			heading = fields
		case err == io.EOF && len(t) > 0:
			return t, nil
		case err == io.EOF:
			return nil, errors.New("it has a heading and no figures")
		case err != nil:
			return nil, err
		default:
			if err := t.add(heading, fields); err != nil {
				number, _ := file.FieldPos(0)
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
}

func (t table) add(heading, fields []string) error {
	if len(fields) != len(heading) {
		return fmt.Errorf("it has %s, and the heading %d", units.Count(len(fields), "field"), len(heading))
	}
	var l line
	var figures curve
	for i, field := range fields {
		var err error
		switch column := strings.ToLower(heading[i]); column {
		case "gpu", "source":
		case "gpus":
			l.gpus, _ = strconv.Atoi(field)
		case "nvls":
			if l.nvls = strings.EqualFold(field, "yes"); !l.nvls && field != "" && !strings.EqualFold(field, "no") {
				err = errors.New("use yes or nothing")
			}
		case "collective":
			var c *collective.Collective
			if c, err = collective.ParseNamed(field); err == nil {
				l.collective = c.Name
			}
		default:
			figures, err = figures.with(column, field)
		}
		if err != nil {
			return fmt.Errorf("%.40q under %.40q: %w", field, heading[i], err)
		}
	}
	if fields[0] == "" || l.gpus < 2 || l.collective == "" || figures == nil {
		return errors.New("it needs a gpu, 2 or more gpus, a collective and a figure")
	}
	for name := range strings.SplitSeq(fields[0], "|") {
		l.gpu = model(name)
		t[l] = figures
	}
	return nil
}

// with returns the curve with one more point, unless the figure is empty.
func (c curve) with(size, figure string) (curve, error) {
	if figure == "" {
		return c, nil
	}
	n, err := units.ParseBytes(size)
	if err != nil || n < leastBytes {
		return nil, errors.New("a column is gpu, gpus, collective, nvls, source or a size from 1M")
	}
	gbs, err := strconv.ParseFloat(figure, 64)
	if err != nil || !(gbs > 0) || math.IsInf(gbs, 0) {
		return nil, errors.New("use a bus bandwidth in GB/s")
	}
	return slices.SortedStableFunc(slices.Values(append(c, point{n, gbs})), func(a, b point) int { return cmp.Compare(a.bytes, b.bytes) }), nil
}
