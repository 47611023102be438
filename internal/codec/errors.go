package codec

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"
)

// decodeError describes its cause without the stored text that the cause may quote.
type decodeError struct {
	text  string
	cause error
}

func (e decodeError) Error() string { return e.text }
func (e decodeError) Unwrap() error { return e.cause }

// redact rewords the error of decoding data so that it does not quote the data, which may be private. Nil stays nil.
func redact[Data string | []byte](err error, data Data) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[variantError](err); ok {
		return cause
	}
	if cause := EncodingError(string(data)); cause != nil {
		return decodeError{cause.Error(), err}
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return decodeError{fmt.Sprintf("invalid JSON at byte %d", e.ByteOffset), err}
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok && e.GoType != nil {
		return decodeError{fmt.Sprintf("the JSON at %q does not fit the Go type %s", e.JSONPointer, e.GoType), err}
	}
	if e, ok := errors.AsType[*v1.UnmarshalTypeError](err); ok {
		return decodeError{fmt.Sprintf("the JSON at %q does not fit the Go type %s", e.Field, e.Type), err}
	}
	return decodeError{"the JSON is invalid or does not fit the Go type", err}
}

// withoutHooks takes off an error of encoding the words about a Dialect's hooks, which are no methods of the user's.
func withoutHooks(err error) error {
	for {
		wrapper, ok := errors.AsType[*v1.MarshalerError](err)
		if !ok || !strings.Contains(wrapper.Error(), "MarshalToFunc") {
			return err
		}
		err = wrapper.Err
	}
}

// EncodingError returns an error if the first thing that keeps text from being JSON is how its characters are
// encoded. An editor hides such faults, so the error names them. It does not quote the text.
func EncodingError(text string) error {
	if isWide(text) {
		return errors.New("the text looks like UTF-16 or UTF-32: store it as UTF-8, with no byte-order mark")
	}
	at, found := firstSyntaxError(text)
	if !found {
		return nil
	}
	rest := text[at:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case r == '\uFEFF':
		return fmt.Errorf("a byte-order mark is at byte %d: store the JSON without it", at)
	case r == utf8.RuneError && size == 1:
		return fmt.Errorf("invalid UTF-8 at byte %d", at)
	}
	// A \u escape is a lone surrogate if the decoder gets past it once invalid Unicode is allowed.
	next, stillFound := firstSyntaxError(text, jsontext.AllowInvalidUTF8(true))
	if strings.HasPrefix(rest, `\u`) && (!stillFound || next > at) {
		return fmt.Errorf("a lone surrogate is at byte %d: the escape is half of a UTF-16 pair, as when a string was cut inside an emoji", at)
	}
	return nil
}

// isWide reports whether text starts as JSON does in UTF-16 or UTF-32: with a byte-order mark, or with an ASCII
// character that is padded by zero bytes.
func isWide(text string) bool {
	for _, mark := range []string{"\xff\xfe", "\xfe\xff", "\x00\x00\xfe\xff"} {
		if strings.HasPrefix(text, mark) {
			return true
		}
	}
	start := text[:min(len(text), 4)]
	first := strings.Trim(start, "\x00")
	return first != "" && 2*strings.Count(start, "\x00") >= len(start) && strings.Contains("{[\"-0123456789tfn \t\r\n", first[:1])
}

// firstSyntaxError returns the offset at which text stops being a sequence of JSON values.
func firstSyntaxError(text string, options ...jsontext.Options) (at int, found bool) {
	dec := newDecoder(text, options...)
	for {
		_, err := dec.ReadValue()
		if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return min(int(e.ByteOffset), len(text)), true
		}
		if err != nil {
			return 0, false
		}
	}
}
