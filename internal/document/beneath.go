package document

import (
	"slices"

	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// Child is a key directly beneath a document.
type Child struct {
	layout.Place
	// Item describes the items in the key. It is nil if the model does not know them.
	Item *model.Doc
}

// Beneath lists the keys under the document at key, by its markers and by the model, which may be nil. Markers find
// fields that the model does not know, and the model finds those of a damaged document.
func Beneath(d *model.Doc, key, text string) []Child {
	return withModel(d, key, layout.Markers(key, text))
}

func withModel(d *model.Doc, key string, markers []layout.Place) []Child {
	var children []Child
	for _, marked := range markers {
		children = append(children, Child{Place: marked})
	}
	if d == nil {
		return children
	}
	for _, place := range d.Static {
		child := Child{layout.Place{Key: key + place.Rel, Kind: place.Kind}, place.Item}
		if i := slices.IndexFunc(children, func(c Child) bool { return c.Key == child.Key }); i < 0 {
			children = append(children, child)
		} else if child.Kind.HasItems() {
			children[i].Item = child.Item
		}
	}
	return children
}

// BeneathItem is Beneath for a field and value of the hash at key.
func BeneathItem(d *model.Doc, hash, id, stored string) []Child {
	if (d == nil || d.Struct == nil) && !layout.HasMarkerSign(stored) {
		return nil
	}
	_, text, _ := layout.OpenEnvelope(stored)
	return beneathID(d, hash, id, func(key string) []layout.Place { return layout.Markers(key, text) })
}

// BeneathQuoted is BeneathItem for an item of which only the strings that hold layout.MarkerSign were read. A user's
// text can pass for a marker here, so the result may name more keys beneath the item than it has.
func BeneathQuoted(d *model.Doc, hash, id string, quoted []string) []Child {
	return beneathID(d, hash, id, func(key string) (places []layout.Place) {
		for _, text := range quoted {
			if place, ok := layout.QuotedMarker(key, text); ok {
				places = append(places, place)
			}
		}
		return places
	})
}

// beneathID lists the keys under the item with that id. markers returns those of its markers that lead beneath a key.
func beneathID(d *model.Doc, hash, id string, markers func(key string) []layout.Place) []Child {
	if id == "" {
		return nil
	}
	key := layout.Child(hash, id)
	children := withModel(d, key, markers(key))
	// The JavaScript library puts an id into a key as it is.
	if unescaped := hash + ":" + id; unescaped != key {
		children = append(children, withModel(nil, unescaped, markers(unescaped))...)
	}
	return children
}
