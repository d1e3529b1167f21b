package results

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// respelt takes values as other programs write them back: 1024.0 for an integer,
// and a time with a space or with no colon in its zone. It is slower, so it is
// only a second try.
var respelt = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(wholeNumber[int]), json.UnmarshalFromFunc(wholeNumber[int64]), json.UnmarshalFromFunc(anyTime),
))

func wholeNumber[T int | int64](dec *jsontext.Decoder, into *T) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	number, err := dec.ReadValue()
	if err != nil {
		return err
	}
	n, err := whole(string(number))
	*into = T(n)
	return err
}

func anyTime(dec *jsontext.Decoder, into *time.Time) error {
	if dec.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z0700"} {
		if *into, err = time.Parse(layout, token.String()); err == nil {
			break
		}
	}
	return err
}
