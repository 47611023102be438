package codec

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	goccy "github.com/goccy/go-json"
	goccytext "github.com/goccy/go-json/jsontext"
	goccyv2 "github.com/goccy/go-json/v2"
)

// The fast path is goccy/go-json. It is tried first for the types that suitsFastPath allows, and only its successes
// count: after an error or a panic, the JSON module starts afresh and gives the verdict.

// maxPooledBytes bounds the buffers that the fast library keeps between calls. It never shrinks one, so a busy
// process would otherwise hold the memory of its largest document for good.
const maxPooledBytes = 1 << 20

// fastEncoding is the fast library's spelling of the options with which the JSON module encodes.
var fastEncoding = []goccyv2.Options{goccyv2.JoinOptions(goccy.DefaultOptionsV1(),
	goccytext.AllowInvalidUTF8(false), goccytext.EscapeForHTML(false), goccytext.EscapeForJS(false))}

// fastDecoding is the same for the module's strict options, except that it refuses a repeated member. The libraries
// differ in what the second occurrence keeps of the first.
var fastDecoding = []goccyv2.Options{goccyv2.JoinOptions(fastEncoding[0],
	goccy.ReportErrorsWithLegacySemantics(false), goccytext.AllowDuplicateNames(false))}

// decodeFast decodes data into the zero value v, and leaves v zero if it does not succeed. The library works on a
// copy of data, and copies each string again, so v shares no memory with either.
func decodeFast(data []byte, v reflect.Value) (ok bool) {
	if len(data) > maxPooledBytes {
		return false
	}
	defer func() {
		if !ok {
			_ = recover()
			v.SetZero()
		}
	}()
	return goccyv2.Unmarshal(data, v.Addr().Interface(), fastDecoding...) == nil
}

// appendFast appends the JSON of what ptr points to. Its result counts only if it succeeds.
func appendFast(dst []byte, ptr any) ([]byte, bool) {
	w := appendWriters.Get().(*appendWriter)
	w.out = dst
	ok := w.encode(ptr)
	out := w.out
	w.out = nil
	appendWriters.Put(w)
	return out, ok && !tooDeep(out[len(dst):])
}

// maxNesting is the number of levels past which the JSON module neither writes nor reads JSON.
const maxNesting = 10_000

// tooDeep reports whether the module would refuse the fast library's output for its depth. That library counts the
// levels of a MarshalJSON method's result without those around it.
func tooDeep(encoded []byte) bool {
	return len(encoded) > 2*maxNesting && bytes.Count(encoded, []byte("["))+bytes.Count(encoded, []byte("{")) > maxNesting &&
		!jsontext.Value(encoded).IsValid(jsontext.AllowDuplicateNames(true))
}

var appendWriters = sync.Pool{New: func() any { return new(appendWriter) }}

// appendWriter takes the fast library's output, which comes in one piece once the whole value is encoded.
type appendWriter struct{ out []byte }

// dropBuffer is the panic with which an appendWriter leaves the library after it has taken a large output. The
// library pools its buffer whenever Write returns, and has no other way to be told not to.
type dropBuffer struct{}

func (w *appendWriter) encode(ptr any) (ok bool) {
	defer func() {
		if !ok {
			_, ok = recover().(dropBuffer)
		}
	}()
	return goccyv2.MarshalWrite(w, ptr, fastEncoding...) == nil
}

func (w *appendWriter) Write(encoded []byte) (int, error) {
	w.out = append(w.out, encoded...)
	if len(encoded) > maxPooledBytes {
		panic(dropBuffer{})
	}
	return len(encoded), nil
}
