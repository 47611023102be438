package codec

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	goccy "github.com/goccy/go-json"
	goccyv2 "github.com/goccy/go-json/v2"
	"github.com/google/uuid"
)

var timeType = reflect.TypeFor[time.Time]()

// suitsFastPath reports whether t is made only of declarations on which the differential tests show the fast library
// to agree with the JSON module. To allow another, first teach those tests to generate it.
func suitsFastPath(t reflect.Type) bool {
	switch {
	case t == timeType:
		return true
	case t == numberType, hasUnsharedMethods(t):
		return false
	case Custom(t):
		return hasOrdinaryMethods(t)
	case containsItself(t):
		return false
	}
	switch kind := t.Kind(); kind {
	case reflect.Struct:
		return fieldsSuitFastPath(t, map[string]bool{})
	case reflect.Pointer:
		return t.Name() == "" && t.Elem().Kind() != reflect.Pointer && suitsFastPath(t.Elem())
	case reflect.Slice, reflect.Array:
		isNamedByte := t.Elem().Kind() == reflect.Uint8 && t.Elem() != reflect.TypeFor[byte]()
		// The fast library crashes on some structs with an array of no elements.
		return !isNamedByte && (kind == reflect.Slice || t.Len() > 0) && suitsFastPath(t.Elem())
	case reflect.Float32:
		// The fast library rounds twice, by way of a float64, and so reads some numbers as their neighbours.
		return false
	case reflect.Map:
		return t.Key().Kind() == reflect.String && !Custom(t.Key()) && suitsFastPath(t.Key()) && suitsFastPath(t.Elem())
	default:
		return reflect.Bool <= kind && kind <= reflect.Float64 || kind == reflect.String
	}
}

// mayKeepInput reports whether decoding t, which suits the fast path, calls a method that may keep the bytes that it is
// given. The fast library gives it part of a pooled buffer, which the next call fills with another document.
func mayKeepInput(t reflect.Type) bool {
	if !Custom(t) {
		return slices.ContainsFunc(Parts(t), mayKeepInput)
	}
	own := reflect.TypeFor[Codec]().PkgPath()
	isOurs := t.PkgPath() == own || t.PkgPath()+"/internal/codec" == own
	return !isOurs && t != timeType && t != reflect.TypeFor[uuid.UUID]()
}

func containsItself(t reflect.Type) bool {
	return slices.ContainsFunc(Parts(t), func(part reflect.Type) bool {
		return Reaches(part, func(inner reflect.Type) bool { return inner == t })
	})
}

// hasUnsharedMethods reports whether t has a JSON method that only one of the two libraries calls.
func hasUnsharedMethods(t reflect.Type) bool {
	return implementsAny(t,
		reflect.TypeFor[json.MarshalerTo](), reflect.TypeFor[json.UnmarshalerFrom](),
		reflect.TypeFor[goccyv2.MarshalerTo](), reflect.TypeFor[goccyv2.UnmarshalerFrom](),
		reflect.TypeFor[goccy.MarshalerContext](), reflect.TypeFor[goccy.UnmarshalerContext]())
}

// hasOrdinaryMethods reports whether t has one pair of methods, for JSON or for text, of which the one that encodes
// takes a value. automap's own field types do.
func hasOrdinaryMethods(t reflect.Type) bool {
	// The fast library has shortcuts for the methods of the standard library, also where a struct embeds them.
	domain, _, _ := strings.Cut(t.PkgPath(), "/")
	if !strings.Contains(domain, ".") || embedsMethods(t) {
		return false
	}
	if hasJSONMethods(t) {
		return t.Implements(reflect.TypeFor[json.Marshaler]()) && implementsAny(t, reflect.TypeFor[json.Unmarshaler]()) &&
			!encodesText(t) && !decodesText(t)
	}
	return t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && decodesText(t) &&
		!implementsAny(t, reflect.TypeFor[encoding.TextAppender]())
}

func embedsMethods(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool {
		return f.Anonymous && (Custom(Deref(f.Type)) || hasUnsharedMethods(Deref(f.Type)) || f.Type.Kind() == reflect.Interface)
	})
}

// fieldsSuitFastPath is suitsFastPath for the fields of a struct, and of the structs that it embeds. No two may have
// the same name in any letter case. taken holds the names so far, in lower case.
func fieldsSuitFastPath(t reflect.Type, taken map[string]bool) bool {
	if embedsMethods(t) {
		return false
	}
	for f := range t.Fields() {
		if !Visible(f) {
			continue
		}
		if f.Anonymous {
			if f.Type.Kind() != reflect.Struct || f.Tag.Get("json") != "" || !fieldsSuitFastPath(f.Type, taken) {
				return false
			}
			continue
		}
		field, _ := parseTag(f)
		name := strings.ToLower(field.JSONName)
		if taken[name] || !isOrdinaryName(field.JSONName) || !hasOrdinaryOptions(f) || !suitsFastPath(f.Type) {
			return false
		}
		taken[name] = true
	}
	return true
}

// isOrdinaryName reports whether a name has only ASCII letters, digits and the usual separators.
func isOrdinaryName(name string) bool {
	return name != "-" && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-.", r)
	})
}

func hasOrdinaryOptions(f reflect.StructField) bool {
	_, options, found := strings.Cut(f.Tag.Get("json"), ",")
	return !found || slices.Contains([]string{"omitempty", "omitzero", "omitempty,omitzero", "omitzero,omitempty"}, options)
}
