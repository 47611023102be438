package codec

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is one name and value of a JSON object. Value is JSON text.
type Member struct{ Name, Value string }

// Quote returns text as a JSON string. The text is valid UTF-8.
func Quote(text string) string {
	out, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+16), text)
	return string(out)
}

// AppendEscaped appends what Quote puts between the quotes.
func AppendEscaped(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			quoted := Quote(text)
			return append(dst, quoted[1:len(quoted)-1]...)
		}
	}
	return append(dst, text...)
}

// Unquote returns the text of a JSON string. It fails for any other value.
func Unquote(value string) (string, bool) {
	if !strings.HasPrefix(value, `"`) {
		return "", false
	}
	out, err := jsontext.AppendUnquote(nil, value)
	return string(out), err == nil
}

// Members splits a JSON object. Names may repeat.
func Members(object string) ([]Member, error) { return split(object, '{', "a JSON object") }

// Elements splits a JSON array.
func Elements(array string) ([]string, error) {
	members, err := split(array, '[', "a JSON array")
	values := make([]string, len(members))
	for i, m := range members {
		values[i] = m.Value
	}
	return values, err
}

// Object reverses Members.
func Object(members []Member) string {
	out := []byte{'{'}
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(AppendEscaped(append(out, '"'), m.Name), '"', ':')
		out = append(out, m.Value...)
	}
	return string(append(out, '}'))
}

// Array reverses Elements.
func Array(values []string) string { return "[" + strings.Join(values, ",") + "]" }

func newDecoder(text string, options ...jsontext.Options) *jsontext.Decoder {
	return jsontext.NewDecoder(strings.NewReader(text), append(options, jsontext.AllowDuplicateNames(true))...)
}

// split returns the members of an object, or the elements of an array as members with no name.
func split(text string, open jsontext.Kind, description string) ([]Member, error) {
	dec := newDecoder(text)
	if token, err := dec.ReadToken(); err != nil || token.Kind() != open {
		return nil, cmp.Or(EncodingError(text), errors.New("the value is not "+description))
	}
	var members []Member
	for kind := dec.PeekKind(); kind != '}' && kind != ']'; kind = dec.PeekKind() {
		var m Member
		if open == '{' {
			name, err := dec.ReadToken()
			if err != nil {
				return nil, redact(err, text)
			}
			m.Name = name.String()
		}
		value, err := dec.ReadValue()
		if err != nil {
			return nil, redact(err, text)
		}
		end := int(dec.InputOffset())
		m.Value = text[end-len(value) : end]
		members = append(members, m)
	}
	if _, err := dec.ReadToken(); err != nil {
		return nil, redact(err, text)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(EncodingError(text), errors.New("text follows "+description))
	}
	return members, nil
}

// Strings calls visit for each string that is reached from the top of doc through objects alone, with the names
// that lead to it.
func Strings(doc string, visit func(names []string, text string)) error {
	dec := newDecoder(doc)
	var walk func(names []string) error
	walk = func(names []string) error {
		if kind := dec.PeekKind(); kind != '{' && kind != '"' {
			return dec.SkipValue()
		}
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		if token.Kind() == '"' {
			if len(names) > 0 {
				visit(names, token.String())
			}
			return nil
		}
		for {
			if token, err = dec.ReadToken(); err != nil || token.Kind() == '}' {
				return err
			}
			if err := walk(append(names, token.String())); err != nil {
				return err
			}
		}
	}
	return redact(walk(nil), doc)
}
