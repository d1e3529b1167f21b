package results

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A printed number is within slack of the one that was rounded to give it.
type printed struct{ value, slack float64 }

func (p printed) least() float64 { return p.value - p.slack }
func (p printed) most() float64  { return p.value + p.slack }

// roundingOf returns half a unit of a decimal number's last digit, and a little
// more for the arithmetic on it.
func roundingOf(number string) float64 {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	_, decimals, _ := strings.Cut(mantissa, ".")
	return 0.501 * math.Pow10(atoi(exponent)-len(decimals))
}

var (
	errNotNumber = errors.New("is not a number")
	errNotWhole  = errors.New("is not a whole number")
	errRounded   = errors.New("has lost digits to an exponent: format the column as a number and save it again")
	errAmbiguous = errors.New("may have decimals or thousands, and the file does not show which: save it without separators")

	// spacing is what locales put between thousands besides points and commas.
	spacing   = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "\u2009", "", "'", "", "’", "")
	spaced    = regexp.MustCompile(`^\d{1,3}(?:[ \x{a0}\x{202f}\x{2009}'’]\d{3})+(?:[.,]\d+)?$`)
	grouped   = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+(?:,\d+)?)$`)
	ambiguous = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
)

// decimalMarkOf returns the decimal mark that a cell shows beyond doubt, or "".
func decimalMarkOf(cell string) string {
	last := strings.LastIndexAny(cell, ".,")
	if last < 0 || isAmbiguous(cell) {
		return ""
	}
	if mark := cell[last : last+1]; strings.Count(cell, mark) == 1 {
		return mark
	}
	return ""
}

func isAmbiguous(cell string) bool {
	return len(cell) >= len("1.234") && len(cell) <= len("123.456") && ambiguous.MatchString(cell)
}

// plain rewrites a spreadsheet's number as Go reads it. It calls fileMark for the
// decimal mark only where the cell does not show it.
func plain(cell string, fileMark func() string) (string, error) {
	if cell == "" || isDigits(cell) {
		return cell, nil
	}
	if strings.ContainsFunc(cell, func(r rune) bool { return r == ' ' || r == '\'' || r > 127 }) && spaced.MatchString(cell) {
		return strings.Replace(spacing.Replace(cell), ",", ".", 1), nil
	}
	mark := decimalMarkOf(cell)
	if isAmbiguous(cell) {
		if mark = fileMark(); mark == "" {
			return "", errAmbiguous
		}
	}
	for _, thousands := range []string{".", ","} {
		if thousands != mark && strings.Contains(cell, thousands) {
			if !grouped.MatchString(cell) {
				return "", errNotNumber
			}
			cell = strings.ReplaceAll(cell, thousands, "")
			break
		}
	}
	return strings.Replace(cell, ",", ".", 1), nil
}

// finite reads a decimal number, and none of the other forms that Go takes.
func finite(number string) (float64, error) {
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || strings.ContainsAny(number, "xXnN_") {
		return 0, errNotNumber
	}
	return value, nil
}

// whole reads an integer, which may be written as 1024.00 or 1.024E+03.
func whole(number string) (int64, error) {
	if n, err := strconv.ParseInt(number, 10, 64); err == nil {
		return n, nil
	}
	switch value, err := finite(number); {
	case err != nil:
		return 0, err
	case value != math.Trunc(value) || math.Abs(value) > 1<<53:
		return 0, errNotWhole
	case roundingOf(number) > 1:
		return 0, errRounded
	default:
		return int64(value), nil
	}
}

func isDigits(word string) bool {
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r < '0' || r > '9' })
}
