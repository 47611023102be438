package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// EncodesItself reports whether t has a method that takes over its encoding.
func EncodesItself(t reflect.Type) bool {
	return implementsAny(t, reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo]()) || encodesText(t)
}

func encodesText(t reflect.Type) bool {
	return implementsAny(t, reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender]())
}

func decodesItself(t reflect.Type) bool {
	return implementsAny(t, reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[json.UnmarshalerFrom]()) || decodesText(t)
}

func decodesText(t reflect.Type) bool {
	return implementsAny(t, reflect.TypeFor[encoding.TextUnmarshaler]())
}

// StoredFields returns the fields of StructOf, and any field that takes the members which match none of those.
func StoredFields(t reflect.Type) []Field {
	fields, catchAlls := collect(t, parseTag, nil, []reflect.Type{t})
	return append(dominant(fields), dominant(catchAlls)...)
}

// Loss says why a value of type t does not come back from its JSON, and gives the remedy. It returns "" unless that is
// clear. It judges t itself, and not the types of its fields or elements.
func Loss(t reflect.Type) string {
	encodes, decodes := EncodesItself(t), decodesItself(t)
	switch {
	case !encodes && !decodes && allUnexported(t):
		return fmt.Sprintf(`%s has no exported field and no marshaler, so it is stored as {}: give it MarshalJSON and UnmarshalJSON, use another type, or tag the field json:"-"`, t)
	case !encodes && allUnexported(t):
		return fmt.Sprintf("%s has no exported field and no method to encode it, so it is stored as {}: give it MarshalJSON or MarshalText", t)
	case encodes && !decodes && (allUnexported(t) || refusesOwnJSON(t)):
		return fmt.Sprintf("%s has a method to encode it and none to decode it: give it UnmarshalJSON or UnmarshalText", t)
	case !encodes && t.Kind() == reflect.Map && !keyComesBack(t.Key()):
		return fmt.Sprintf("the map key %s has a method to encode it and none to decode it: give it UnmarshalText", t.Key())
	case t.Kind() != reflect.Struct:
		return ""
	}
	for f := range t.Fields() {
		if loss := embeddedLoss(t, f); loss != "" {
			return loss
		}
	}
	return ""
}

// keyComesBack is false for a map key that is written as text, and has no way to be read from it.
func keyComesBack(key reflect.Type) bool {
	if !encodesText(key) || decodesText(key) {
		return true
	}
	m := reflect.New(reflect.MapOf(key, reflect.TypeFor[bool]())).Elem()
	m.Set(reflect.MakeMap(m.Type()))
	m.SetMapIndex(Sample(key), reflect.ValueOf(true))
	return !refuses(m)
}

// refusesOwnJSON reports whether a type cannot decode what it writes, for its zero value or for a sample.
func refusesOwnJSON(t reflect.Type) bool { return refuses(reflect.New(t).Elem()) || refuses(Sample(t)) }

// refuses reports whether v can be encoded, and the result cannot be decoded.
func refuses(v reflect.Value) bool {
	encoded := plain.encode(v)
	return encoded != nil && !plain.decode(v.Type(), encoded.text).IsValid()
}

// allUnexported reports whether t is a struct that holds data, and shows none of it to JSON.
func allUnexported(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || holdsNoData(t) {
		return false
	}
	hidesData := false
	for f := range t.Fields() {
		if Visible(f) {
			return false
		}
		hidesData = hidesData || f.Name != "_" && f.Tag.Get("json") != "-" && !holdsNoData(Deref(f.Type))
	}
	return hidesData
}

// holdsNoData reports whether nothing is lost if a t comes back zero.
func holdsNoData(t reflect.Type) bool {
	locks := []reflect.Type{
		reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[sync.Once](), reflect.TypeFor[sync.WaitGroup](),
	}
	// A url.URL comes back whole unless it has a user name, and the field for that cannot be tagged.
	return t.Size() == 0 || slices.Contains(locks, t) || t.PkgPath() == "net/url" && t.Name() == "Userinfo"
}

// embeddedLoss is Loss for what the field f of struct t does by being embedded.
func embeddedLoss(t reflect.Type, f reflect.StructField) string {
	inner := Deref(f.Type)
	if !f.Anonymous || inner.Kind() == reflect.Interface {
		return ""
	}
	if !EncodesItself(t) && isEmbeddedValue(f) {
		return fmt.Sprintf("the embedded %s has no exported field, so the JSON of %s has nothing of it: give the field a name, and a type with a marshaler", inner, t)
	}
	if !Custom(t) || !Custom(inner) {
		return ""
	}
	if hidden := hiddenBy(t, f); len(hidden) > 0 {
		return fmt.Sprintf("%s takes its JSON methods from the embedded %s, which leaves out %s: give the embedded field a name, or write MarshalJSON and UnmarshalJSON for the struct",
			t, inner, strings.Join(hidden, ", "))
	}
	// A struct that only wraps another has that one's fault.
	if t.NumField() == 1 && inner.Kind() == reflect.Struct && f.Type == inner && sameJSON(Sample(t), Sample(t).Field(0)) {
		return Loss(inner)
	}
	return ""
}

// isEmbeddedValue reports whether f is an embedded struct that has only unexported fields, and yet is meant to be
// stored: it has a marshaler, or is defined over a type of another package. Any other may hold state that is not.
func isEmbeddedValue(f reflect.StructField) bool {
	t := Deref(f.Type)
	if _, role := parseTag(f); role != promoted || !Visible(f) || !allUnexported(t) {
		return false
	}
	return EncodesItself(t) || t.Field(0).PkgPath != "" && t.Field(0).PkgPath != t.PkgPath()
}

// hiddenBy returns the names of the fields of t that do not come back because the embedded field's methods stand in
// for t's. Reflection cannot tell a promoted method from a struct's own, so this tries a sample.
func hiddenBy(t reflect.Type, embedded reflect.StructField) []string {
	// alone has only the embedded field set, and whole has the others too.
	alone, whole := reflect.New(t).Elem(), reflect.New(t).Elem()
	fill(Settable(alone.Field(embedded.Index[0])), sampleDepth)
	others := StoredFields(t)
	for f := range t.Fields() {
		if isEmbeddedValue(f) {
			others = append(others, Field{StructField: f})
		}
		if Visible(f) || f.Name == embedded.Name {
			fill(Settable(whole.Field(f.Index[0])), sampleDepth)
		}
	}
	others = slices.DeleteFunc(others, func(f Field) bool { return f.Index[0] == embedded.Index[0] || !isSet(whole, f) })
	encoded := plain.encode(whole)
	if len(others) == 0 || encoded == nil {
		return nil
	}
	decoded := plain.decode(t, encoded.text)
	if decoded.IsValid() && slices.ContainsFunc(others, func(f Field) bool { return isSet(decoded, f) }) {
		return nil
	}
	notWritten := sameJSON(whole, alone) && sameJSON(whole, alone.Field(embedded.Index[0]))
	notRead := !EncodesItself(t) && decoded.IsValid()
	if !notWritten && !notRead {
		return nil
	}
	names := make([]string, len(others))
	for i, f := range others {
		names[i] = f.Name
	}
	return names
}

func isSet(v reflect.Value, f Field) bool {
	field, err := v.FieldByIndexErr(f.Index)
	return err == nil && !field.IsZero()
}

// sameJSON reports whether two samples have one encoding. Null does not count, since it says nothing of the value.
func sameJSON(a, b reflect.Value) bool {
	first, second := plain.encode(Settable(a)), plain.encode(Settable(b))
	return first != nil && second != nil && first.text == second.text && first.text != "null"
}
