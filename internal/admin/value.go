package admin

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/layout"
)

// element is one piece of a field. For an item, Rank and Value are the two parts of its envelope.
type element struct {
	layout.Element
	Rank int64
}

// size is about the memory that the element takes.
func (e element) size() int { return spool.Entry{Name: e.Name, Value: e.Value}.Size() + len(e.Score) }

// entry returns an element of a hash or a set for sorting. A set's member sorts as a hash's field does.
func (e element) entry(kind layout.Kind) spool.Entry {
	if kind.Stride() == 1 {
		return spool.Entry{Name: e.Value}
	}
	return spool.Entry{Rank: e.Rank, Name: e.Name, Value: e.Value}
}

// elementIn reverses element.entry.
func elementIn(kind layout.Kind, e spool.Entry) element {
	if kind.Stride() == 1 {
		return element{Element: layout.Element{Value: e.Name}}
	}
	return element{layout.Element{Name: e.Name, Value: e.Value}, e.Rank}
}

func isJSON(text string) bool { return utf8.ValidString(text) && json.Valid([]byte(text)) }

func checkRoot(key, doc string) error {
	if strings.HasPrefix(doc, "\ufeff") {
		return damaged(key, "the root starts with a byte order mark, which JSON does not allow")
	}
	if !isJSON(doc) || !isObject(doc) {
		return damaged(key, "the root is not a JSON object")
	}
	return nil
}

// hasLoneSurrogate reports whether a document that passes isJSON escapes half of a UTF-16 pair. The library cannot read
// such a document, and layout.Markers finds nothing in it, so its fields would seem to be empty and their keys orphans.
func hasLoneSurrogate(doc string) bool {
	return strings.Contains(doc, `\u`) && codec.Strings(doc, func([]string, string) {}) != nil
}

const loneSurrogate = `has a lone surrogate, an escape from \ud800 to \udfff without its other half`

// checkStoredRoot is checkRoot for a root whose markers are to be followed in the store.
func checkStoredRoot(key, doc string) error {
	err := checkRoot(key, doc)
	if err == nil && hasLoneSurrogate(doc) {
		return damaged(key, "the root %s", loneSurrogate)
	}
	return err
}

// parseStoredElement is parseElement for an element whose markers are to be followed in the store.
func parseStoredElement(place layout.Place, stored layout.Element) (element, error) {
	e, err := parseElement(place, stored)
	if err == nil && place.Kind.HasItems() && hasLoneSurrogate(e.Value) {
		return element{}, damaged(place.Key, "item %.80q %s", stored.Name, loneSurrogate)
	}
	return e, err
}

// parseElement checks what is stored for an element as far as that can be done without a model.
func parseElement(place layout.Place, stored layout.Element) (element, error) {
	if place.Kind.IsStream() {
		return parseStreamEntry(place.Key, stored)
	}
	switch place.Kind.Encoding() {
	case layout.Items:
		return parseItem(place.Key, stored.Name, stored.Value)
	case layout.JSON:
		if !isJSON(stored.Value) {
			return element{}, damaged(place.Key, "an entry is not JSON")
		}
	case layout.Integer:
		if _, ok := layout.ParseInt(stored.Value); !ok {
			return element{}, damaged(place.Key, "the counter is not an integer")
		}
	default:
	}
	return element{Element: stored}, nil
}

func parseItem(hash, id, stored string) (element, error) {
	if layout.CheckID(id) != nil {
		return element{}, damaged(hash, "the field %.80q is not a valid id", id)
	}
	i, doc, ok := layout.CutEnvelope(stored)
	if !ok || !isJSON(doc) {
		var err error
		if i, doc, err = layout.OpenEnvelope(stored); err != nil {
			return element{}, damaged(hash, `item %.80q is not a JSON object with an integer "i" and a "json"`, id)
		}
	}
	if layout.Escape(id) != id {
		for _, child := range document.BeneathItem(nil, hash, id, stored) {
			if !strings.HasPrefix(child.Key, layout.Child(hash, id)+":") {
				return element{}, damaged(hash, "item %.80q has keys in which its id is not escaped", id)
			}
		}
	}
	return element{layout.Element{Name: id, Value: doc}, i}, nil
}
