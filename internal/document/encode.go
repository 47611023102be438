package document

import (
	"bytes"
	"reflect"
	"slices"
	"sync"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// Location is where a document is stored: at the key Root, or else in a Field of a Hash, with the order number I.
type Location struct {
	Root, Hash, Field string
	I                 int64
}

// Key returns the key that those beneath the document start with.
func (at Location) Key() string { return field.DocKey(at.Root, at.Hash, at.Field) }

// Text is a document's JSON, and the value that is stored for it. For an item, the one is a part of the other.
type Text struct{ JSON, Stored string }

// Wrap returns the text of a document with that JSON.
func (at Location) Wrap(json string) Text {
	if at.Hash == "" {
		return Text{json, json}
	}
	stored := layout.Envelope(at.I, json)
	return Text{stored[len(stored)-len(json)-1 : len(stored)-1], stored}
}

// encodeBuffers holds a *[]byte for an encoding to work in, so that it allocates only its result.
var encodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// keep lets a pooled buffer keep the room that it has grown to, unless one large document would then hold that for good.
func keep(buffer *[]byte, grown []byte) {
	if cap(grown) <= 1<<20 {
		*buffer = grown
	}
}

// Encode returns the text of the document for v, whose detached fields are zero.
func Encode(d *model.Doc, at Location, v reflect.Value) (Text, error) {
	buffer := encodeBuffers.Get().(*[]byte)
	defer encodeBuffers.Put(buffer)
	out := (*buffer)[:0]
	if at.Hash != "" {
		out = layout.AppendEnvelopeStart(out, at.I)
	}
	start := len(out)
	out, err := appendDocument(out, d, at, v)
	if err != nil {
		return Text{}, err
	}
	end := len(out)
	if at.Hash != "" {
		out = append(out, '}')
	}
	keep(buffer, out)
	stored := string(out)
	return Text{stored[start:end], stored}, nil
}

func appendDocument(dst []byte, d *model.Doc, at Location, v reflect.Value) ([]byte, error) {
	out, err := d.Append(dst, v)
	if err != nil {
		return nil, err
	}
	plain := out[len(dst):]
	if bytes.IndexByte(plain, '\\') >= 0 && bytes.Contains(plain, []byte(layout.MarkerSign)) {
		if _, label, declared := markedPlain(d, at.Key(), string(plain)); declared != nil {
			return nil, fault.At("", label, fault.New(fault.ErrInvalid, "the text is the very marker that would stand for this field, and would be taken for it"))
		}
	}
	if d.Struct == nil {
		return out, nil
	}
	if body, ok := cutPlaceholders(d, plain); ok {
		return appendMarkers(out[:len(dst)+len(body)], d.Struct, at.Key()), nil
	}
	return append(out[:len(dst)], mark(d.Struct, string(plain), v, at.Key())...), nil
}

// CheckSize refuses v if it alone is certain to be too large for a write. It copies and encodes nothing, so it comes
// before both. base is what is stored of v, or nil.
func CheckSize(d *model.Doc, v reflect.Value, base *snapshot.Doc) error {
	// Another program may have stored a document that large. It needs no write if it turns out to be unchanged.
	if !d.Codec.Exceeds(v, fault.MaxBytes) || base != nil && isTooLarge(d, base) {
		return nil
	}
	return fault.ErrTooManyBytes
}

func isTooLarge(d *model.Doc, stored *snapshot.Doc) bool {
	if len(stored.JSON) > fault.MaxBytes {
		return true
	}
	// A short document can decode to a large value, if it leaves out many members.
	v := stored.Value
	if !v.IsValid() {
		v = reflect.New(d.Elem).Elem()
		_ = DecodePlain(d, stored.JSON, v)
	}
	return d.Codec.Exceeds(v, fault.MaxBytes)
}

// CheckValueSize is CheckSize for what EncodeValue would make of an element.
func CheckValueSize(f *model.Field, element reflect.Value) error {
	v, err := f.Item.Open(element)
	switch {
	case err != nil:
		return err
	case f.Raw:
		return new(fault.Budget).Spend(0, v.Len())
	default:
		return CheckSize(f.Item, v, nil)
	}
}

// Merge returns fresh, which Encode made of v, with the members of stored that the model does not know.
func Merge(d *model.Doc, key string, v reflect.Value, stored, fresh string) string {
	merged := d.Merge(stored, fresh)
	if d.Struct == nil {
		return merged
	}
	return mark(d.Struct, merged, v, key)
}

// cutPlaceholders removes the closing brace, and what the codec wrote for the detached fields if those came last.
func cutPlaceholders(d *model.Doc, out []byte) ([]byte, bool) {
	if !d.Direct {
		return nil, false
	}
	out = out[:len(out)-1]
	var scratch [64]byte
	for _, f := range slices.Backward(d.Struct.Fields) {
		placeholder := `":null`
		if !f.Kind.Lazy() {
			placeholder = `":[]`
		}
		var ok bool
		if out, ok = bytes.CutSuffix(out, append(codec.AppendEscaped(append(scratch[:0], `,"`...), f.Name), placeholder...)); !ok {
			return nil, false
		}
	}
	return out, true
}

// appendMarkers appends the end of a document whose detached fields are all in the top struct.
func appendMarkers(dst []byte, s *model.Struct, key string) []byte {
	for _, f := range s.Fields {
		dst = layout.AppendMarkerMember(append(dst, ','), f.Name, key, f.Segment, f.Kind)
	}
	return append(dst, '}')
}

// mark rewrites the JSON of struct v, which may be missing or null, so that it ends in a marker for each detached
// field and has no other member for one.
func mark(s *model.Struct, text string, v reflect.Value, key string) string {
	members, _ := codec.Members(text)
	marked := map[*model.Field]bool{}
	kept := members[:0]
	for _, m := range members {
		f := s.Lookup(m.Name)
		if f != nil && f.Nested == nil {
			continue
		}
		if f != nil && f.Of(v).IsValid() {
			m.Value, marked[f] = mark(f.Nested, m.Value, f.Of(v), key+f.Segment), true
		}
		kept = append(kept, m)
	}
	for _, f := range s.Fields {
		if f.Nested != nil && !marked[f] && f.Of(v).IsValid() {
			kept = append(kept, codec.Member{Name: f.Name, Value: mark(f.Nested, "", f.Of(v), key+f.Segment)})
		}
	}
	for _, f := range s.Fields {
		if f.Nested == nil && f.Of(v).IsValid() {
			kept = append(kept, codec.Member{Name: f.Name, Value: codec.Quote(layout.Marker(key+f.Segment, f.Kind))})
		}
	}
	return codec.Object(kept)
}
