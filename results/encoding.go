package results

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var (
	byteOrderMark = []byte("\uFEFF")
	// escapes matches a terminal's colour, cursor, character-set and title codes.
	escapes = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][0-9A-Z]|\][^\a\x1b\n]*(?:\a|\x1b\\))`)
)

// containers holds the first bytes of files that get mistaken for results.
var containers = []struct{ magic, advice string }{
	{"\x1f\x8b", "compressed with gzip: unpack it, or pass <(zcat FILE)"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it, or pass <(zstdcat FILE)"},
	{"\xfd7zXZ", "compressed with xz: unpack it, or pass <(xzcat FILE)"},
	{"PK\x03\x04", "a zip archive or a workbook: unpack it, or save it as CSV"},
	{"\xd0\xcf\x11\xe0", "a workbook: save it as CSV"},
}

// decode returns data as valid UTF-8 with no byte order marks, no terminal
// codes, and lines that end in LF or CRLF. It keeps every line's number.
func decode(data []byte) ([]byte, error) {
	for _, c := range containers {
		if bytes.HasPrefix(data, []byte(c.magic)) {
			return nil, errors.New("the file is " + c.advice)
		}
	}
	if e := encodingOf(data); e != nil {
		var err error
		if data, err = e.NewDecoder().Bytes(data); err != nil {
			return nil, fmt.Errorf("decode as %v: %w", e, err)
		}
	}
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return nil, errorAt(lineOf(data, i), "a NUL byte: the file is binary or damaged, or mixes UTF-16 with other text")
	}
	if bytes.Contains(data, byteOrderMark) { // joined files have several
		data = bytes.ReplaceAll(data, byteOrderMark, nil)
	}
	if bytes.IndexByte(data, '\x1b') >= 0 {
		data = escapes.ReplaceAll(data, nil)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the file is empty")
	}
	if !bytes.Contains(bytes.TrimSpace(data), []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	return data, nil
}

// encodingOf returns nil for UTF-8. Without a byte order mark, UTF-16 shows in
// the zero halves of its first two characters.
func encodingOf(data []byte) encoding.Encoding {
	zeros := func(i int) bool { return len(data) >= 4 && data[i] == 0 && data[i+2] == 0 && data[1-i] != 0 }
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")), zeros(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")), zeros(0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case utf8.Valid(data):
		return nil
	case bytes.HasPrefix(data, byteOrderMark):
		return unicode.UTF8 // replaces the stray bytes
	}
	return charmap.Windows1252
}

// lineOf returns the number of the line that holds text[offset].
func lineOf(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
