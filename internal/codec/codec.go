// Package codec turns Go values into JSON and back, with the meaning that encoding/json gives to a type, except
// that nothing is replaced or rounded in silence. It is the only importer of the JSON libraries.
//
// The JSON module, go-json-experiment/json, defines that meaning. A faster library does the work where it is known to
// give the same bytes and values: see fast.go.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"
)

// Codec encodes and decodes one type.
type Codec struct {
	// The lenient options accept every struct that encoding/json accepts. The strict ones decode faster and say
	// where an error is.
	strict, lenient, canonical json.Options
	// needsLenient is set once the strict options have refused data that the lenient ones decode.
	needsLenient atomic.Bool
	// fastDecodes is the type that the fast path may decode, and fastEncodes the pointer type that it may encode.
	// Each is nil if it may not.
	fastDecodes, fastEncodes reflect.Type
	// shortcut, if set, is a way to the fast path for a type that a Dialect stores in its own way.
	shortcut shortcut
	estimate *estimator
}

var codecs sync.Map // reflect.Type → *Codec

// For returns the codec of t by its json tags, which is how the application sees it. A Dialect says how it is stored.
func For(t reflect.Type) *Codec {
	if c, ok := codecs.Load(t); ok {
		return c.(*Codec)
	}
	c := newModuleCodec(t)
	// suitsFastPath judges the fields as they are stored, which a name= tag makes other than this codec's.
	if !Reaches(t, Renames) && suitsFastPath(t) {
		c.fastEncodes = reflect.PointerTo(t)
		if !mayKeepInput(t) {
			c.fastDecodes = t
		}
	}
	stored, _ := codecs.LoadOrStore(t, c)
	return stored.(*Codec)
}

// newModuleCodec returns a codec of t that uses the JSON module alone.
func newModuleCodec(t reflect.Type) *Codec {
	base := baseOptions()
	marshalers, unmarshalers := numberHooks()
	// Hooks slow every value down, so only a type that can hold a number of unknown size gets them.
	if Reaches(t, func(t reflect.Type) bool { return t.Kind() == reflect.Interface || t == numberType }) {
		base = json.JoinOptions(base, json.WithUnmarshalers(unmarshalers))
		// The module panics on an interface if it is given nil marshalers.
		if marshalers != nil {
			base = json.JoinOptions(base, json.WithMarshalers(marshalers))
		}
	}
	return newCodec(t, base, json.WithMarshalers(withUTC(marshalers)))
}

func baseOptions() json.Options {
	return json.JoinOptions(v1.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false))
}

// newCodec returns a codec with the base options. Canonical has the second ones too.
func newCodec(t reflect.Type, base, canonical json.Options) *Codec {
	return &Codec{
		estimate:  estimatorOf(t),
		strict:    json.JoinOptions(base, v1.ReportErrorsWithLegacySemantics(false)),
		lenient:   base,
		canonical: json.JoinOptions(base, canonical),
	}
}

func withUTC(others *json.Marshalers) *json.Marshalers {
	return json.JoinMarshalers(others, json.MarshalToFunc(marshalUTC))
}

// IsFast reports whether the type is decoded on the fast path, on which UnmarshalEach saves nothing over Decode.
func (c *Codec) IsFast() bool { return c.fastDecodes != nil || c.shortcut != nil }

// Marshal encodes the value that ptr points to.
func (c *Codec) Marshal(ptr any) ([]byte, error) { return c.Append(nil, ptr) }

// Append is Marshal into the end of dst. If it fails, it returns dst at its old length.
func (c *Codec) Append(dst []byte, ptr any) ([]byte, error) {
	if out, ok := c.tryAppend(dst, ptr); ok {
		return out, nil
	}
	out, err := c.marshalByModule(ptr)
	if dst == nil {
		return out, err
	}
	return append(dst, out...), err
}

// tryAppend is Append on the fast path. Its result counts only if it succeeds.
func (c *Codec) tryAppend(dst []byte, ptr any) ([]byte, bool) {
	switch {
	case c.shortcut != nil:
		return c.shortcut.tryAppend(dst, reflect.ValueOf(ptr).Elem())
	case c.fastEncodes != nil && reflect.TypeOf(ptr) == c.fastEncodes:
		return appendFast(dst, ptr)
	}
	return nil, false
}

// tryDecode is Unmarshal on the fast path. It leaves v zero if it does not succeed.
func (c *Codec) tryDecode(data []byte, v reflect.Value) bool {
	if c.shortcut != nil {
		return c.shortcut.tryDecode(data, v)
	}
	return v.Type() == c.fastDecodes && decodeFast(data, v)
}

func (c *Codec) marshalByModule(ptr any) ([]byte, error) {
	out, err := json.Marshal(ptr, c.lenient)
	if err != nil {
		err = withoutHooks(err)
		_, strictErr := json.Marshal(ptr, c.strict)
		if path := errorPath(strictErr); path != "" {
			return nil, fmt.Errorf("at %q: %w", path, err)
		}
		return nil, err
	}
	return out, nil
}

// Canonical is Marshal with one spelling for equal values: members sorted, times in UTC, no negative zero.
func (c *Codec) Canonical(ptr any) ([]byte, error) {
	out, err := json.Marshal(ptr, c.canonical)
	if err != nil {
		return nil, withoutHooks(err)
	}
	return jsontext.AppendFormat(nil, out, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true))
}

// Unmarshal decodes data into v, which is addressable and zero. Its error does not quote the data.
func (c *Codec) Unmarshal(data []byte, v reflect.Value) error {
	if c.tryDecode(data, v) {
		return nil
	}
	// The data may be in the fast library's pooled buffer, as when that calls the method of a List. The module would
	// pass it on to methods that may keep it.
	if len(data) <= maxPooledBytes {
		data = bytes.Clone(data)
	}
	return c.unmarshalByModule(data, v)
}

// Decode is Unmarshal for a string. The value keeps no reference to the text.
func (c *Codec) Decode(text string, v reflect.Value) error {
	if c.tryDecode(unsafe.Slice(unsafe.StringData(text), len(text)), v) { //nolint:gosec // tryDecode only reads the bytes.
		return nil
	}
	// The module gives parts of its input to the type's methods, which may keep or change them.
	return c.unmarshalByModule([]byte(text), v)
}

func (c *Codec) unmarshalByModule(data []byte, v reflect.Value) error {
	ptr := v.Addr().Interface()
	if c.needsLenient.Load() {
		return redact(json.Unmarshal(data, ptr, c.lenient), data)
	}
	err := json.Unmarshal(data, ptr, c.strict)
	if err == nil {
		return nil
	}
	v.SetZero()
	if json.Unmarshal(data, ptr, c.lenient) != nil {
		return redact(err, data)
	}
	c.needsLenient.Store(true)
	return nil
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// UnmarshalEach is Unmarshal for JSON objects that follow one another in data, at less cost for each. The k-th
// ends at ends[k], and goes into value(k). It returns how many it decoded before the first that it could not.
func (c *Codec) UnmarshalEach(data []byte, ends []int, value func(k int) reflect.Value) int {
	if !c.IsFast() {
		return c.unmarshalEachByModule(data, ends, value)
	}
	start := 0
	for k, end := range ends {
		if c.Unmarshal(data[start:end], value(k)) != nil {
			return k
		}
		start = end
	}
	return len(ends)
}

func (c *Codec) unmarshalEachByModule(data []byte, ends []int, value func(k int) reflect.Value) int {
	options := c.strict
	if c.needsLenient.Load() {
		options = c.lenient
	}
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(data), options)
	for k, end := range ends {
		if json.UnmarshalDecode(dec, value(k).Addr().Interface()) != nil || dec.InputOffset() != int64(end) {
			return k
		}
	}
	return len(ends)
}

// errorPath returns where in the JSON an error of the module is, or "" if it does not say.
func errorPath(err error) jsontext.Pointer {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return e.JSONPointer
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return e.JSONPointer
	}
	return ""
}

func marshalUTC(enc *jsontext.Encoder, t time.Time) error {
	text, err := t.UTC().MarshalText()
	if err != nil {
		return err
	}
	return enc.WriteToken(jsontext.String(string(text)))
}
