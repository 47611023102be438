package admin

import (
	"slices"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/layout"
)

// template is a valid document, cut at its markers. Each place lies between two of the texts.
type template struct {
	texts  []string
	places []layout.Place
}

// cut finds the markers of known kinds in the document at key.
func cut(key, doc string) template {
	var t template
	var text strings.Builder
	marked := layout.Markers(key, doc)
	var copyValue func(key, value string)
	copyValue = func(key, value string) {
		unquoted, _ := codec.Unquote(value)
		kind, _ := layout.ParseMarker(unquoted, key)
		place := layout.Place{Key: key, Kind: kind}
		switch {
		case kind != 0 && slices.Contains(marked, place):
			t.texts, t.places = append(t.texts, text.String()), append(t.places, place)
			text.Reset()
		case isObject(value) && slices.ContainsFunc(marked, func(p layout.Place) bool { return isBeneath(p.Key, key) }):
			members, _ := codec.Members(value)
			separator := "{"
			for _, m := range members {
				text.WriteString(separator + codec.Quote(m.Name) + ":")
				copyValue(layout.Child(key, m.Name), m.Value)
				separator = ","
			}
			if len(members) == 0 {
				text.WriteString(separator)
			}
			text.WriteString("}")
		default:
			text.WriteString(value)
		}
	}
	copyValue(key, doc)
	t.texts = append(t.texts, text.String())
	return t
}

func isObject(value string) bool { return strings.HasPrefix(strings.TrimSpace(value), "{") }

// move is an object's change from one root key to another.
type move struct{ from, to string }

// document returns the document at a key of the target, with its markers moved there, and their new places.
func (m move) document(key, doc string) (string, []layout.Place) {
	t := cut(m.from+key[len(m.to):], doc)
	if m.from == m.to || len(t.places) == 0 {
		return doc, t.places
	}
	var moved strings.Builder
	for i := range t.places {
		place := &t.places[i]
		place.Key = m.to + place.Key[len(m.from):]
		moved.WriteString(t.texts[i] + codec.Quote(layout.Marker(place.Key, place.Kind)))
	}
	return moved.String() + t.texts[len(t.places)], t.places
}

// marksElsewhere reports whether the document at key has what looks like another key's marker at, or on the way
// to, the place of target. That is so after a value was copied or renamed by hand.
func marksElsewhere(key, doc, target string) (found bool) {
	_ = codec.Strings(doc, func(names []string, text string) {
		place := key
		for _, name := range names {
			place = layout.Child(place, name)
		}
		found = found || (place == target || isBeneath(target, place)) && strings.Contains(codec.Quote(text), layout.MarkerSign)
	})
	return found
}
