package layout

import (
	"strings"

	"github.com/automap/automap/internal/codec"
)

// MarkerSign is part of every document that holds a marker.
const MarkerSign = ` {\"type\":\"`

// HasMarkerSign reports whether a text holds MarkerSign. Most have many spaces and no backslash, so it looks for that first.
func HasMarkerSign(text string) bool {
	return strings.IndexByte(text, '\\') >= 0 && strings.Contains(text, MarkerSign)
}

// Marker returns the text that stands in a document for the field stored at key.
func Marker(key string, k Kind) string { return key + " " + kinds[k].traits }

// markerEnds holds what follows the key in each kind's marker, as JSON.
var markerEnds = func() (ends [len(kinds)]string) {
	for k := range kinds {
		ends[k] = codec.Quote(Marker("", Kind(k)))[1:]
	}
	return ends
}()

// AppendMarkerMember appends a marker as automap writes it into a document: a JSON member with the given name. The
// field's key is docKey followed by rel.
func AppendMarkerMember(dst []byte, name, docKey, rel string, k Kind) []byte {
	dst = codec.AppendEscaped(append(dst, '"'), name)
	dst = codec.AppendEscaped(append(dst, `":"`...), docKey)
	return append(codec.AppendEscaped(dst, rel), markerEnds[k]...)
}

// MarkerMember returns the JSON member that marks the field stored at key.
func MarkerMember(name, key string, k Kind) string {
	return string(AppendMarkerMember(make([]byte, 0, 256), name, key, "", k))
}

// ParseMarker reports whether text is a marker for key. The kind is 0 if this release does not know its traits.
func ParseMarker(text, key string) (Kind, bool) {
	traits, ok := strings.CutPrefix(text, key+" ")
	if !ok || !strings.HasPrefix(traits, `{"type":"`) {
		return 0, false
	}
	return findKind(func(d *descriptor) bool { return d.traits == traits }), true
}

// Place is a field that a document marks as stored in a key of its own.
type Place struct {
	Key  string
	Kind Kind
}

// Markers finds the markers in the document at key, with no model. A damaged document has none.
func Markers(key, doc string) []Place {
	if !HasMarkerSign(doc) {
		return nil
	}
	var places []Place
	err := codec.Strings(doc, func(names []string, text string) {
		if !strings.HasPrefix(text, key) {
			return
		}
		place := key
		for _, name := range names {
			if name == "" {
				return
			}
			place = Child(place, name)
		}
		if kind, ok := ParseMarker(text, place); ok {
			places = append(places, Place{place, kind})
		}
	})
	if err != nil {
		return nil
	}
	return places
}
