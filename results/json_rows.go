package results

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A rowList checks its rows as they are decoded.
type rowList struct {
	rows []Row // nil if the member is absent
}

// rowFile is a Row as it is decoded.
type rowFile struct {
	Row
	Bytes   *int64     `json:"bytes"` // so that its absence shows
	Samples sampleList `json:"samples_us"`
	Ranks   sampleList `json:"ranks_us"`
}

func (l *rowList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	// Blocks are joined at the end, so a row is copied once and no room is wasted.
	const blockRows = 32
	var blocks [][]Row
	count := 0
	err := eachElement(dec, func(r *rowFile) error {
		if r.Bytes == nil {
			return errors.New("bytes is missing")
		}
		r.Row.Bytes, r.SamplesUS, r.RanksUS = *r.Bytes, r.Samples, r.Ranks
		if count%blockRows == 0 {
			blocks = append(blocks, make([]Row, 0, blockRows))
		}
		err := r.settle()
		blocks[count/blockRows] = append(blocks[count/blockRows], r.Row)
		count++
		return err
	})
	if l.rows = slices.Concat(blocks...); l.rows == nil {
		l.rows = []Row{}
	}
	return err
}

// A sampleList is most of a result file. It is read without reflection, into a
// slice of its own size.
type sampleList []float64

func (s *sampleList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '[' {
		_, rest, _ := bytes.Cut(dec.UnreadBuffer(), []byte("["))
		if list, _, closed := bytes.Cut(rest, []byte("]")); closed {
			if *s = numbers(list); *s != nil {
				_, err := dec.ReadValue() // checks the syntax
				return err
			}
		}
	}
	return json.UnmarshalDecode(dec, (*[]float64)(s))
}

// numbers reads numbers between commas. It returns nil if there is anything else.
func numbers(list []byte) []float64 {
	values := make([]float64, 0, bytes.Count(list, []byte(","))+1)
	for number := range bytes.SplitSeq(list, []byte(",")) {
		value, err := strconv.ParseFloat(string(bytes.TrimSpace(number)), 64)
		if err != nil {
			return nil
		}
		values = append(values, value)
	}
	return values
}
