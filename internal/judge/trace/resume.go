package trace

import (
	"bytes"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A decoder can step over a Python frame. With with_stack, PyTorch writes their names with
// quotes and control characters as they are, which is no JSON.
type decoder struct {
	*jsontext.Decoder
	source io.Reader
	before int64 // what to add to the Decoder's offsets
}

// skipFrame goes on at the next event, if the one that could not be read is such a frame.
func (d *decoder) skipFrame() bool {
	const opening, reopening, longest = "\n  {\n", `{"traceEvents": [`, 64 << 10
	text := bytes.NewBuffer(slices.Clone(d.UnreadBuffer()))
	if _, err := io.CopyN(text, d.source, int64(longest-text.Len())); err != nil && err != io.EOF || d.StackDepth() != 2 {
		return false
	}
	comma, rest, _ := bytes.Cut(text.Bytes(), []byte(opening))
	frame, rest, found := bytes.Cut(rest, []byte(opening))
	if !found || len(comma) > len(",") || !bytes.Contains(frame, []byte(`"cat": "python_function"`)) {
		return false
	}
	d.before += d.InputOffset() + int64(len(comma)+len(opening)+len(frame)-len(reopening))
	d.source = io.MultiReader(bytes.NewReader(slices.Concat([]byte(reopening+opening), rest)), d.source)
	d.Reset(d.source, lenient)
	for d.StackDepth() < 2 {
		d.ReadToken() // of reopening, which cannot fail
	}
	return true
}
