package model

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
)

// A list is a leaf if the model knows of no key beneath its items. Another version of the struct may have put some there.

// ItemsAt returns what the model knows of the items in a key beneath the document, or nil if that is no list or a
// leaf. rel is what the key adds to the document's.
func (d *Doc) ItemsAt(rel string) *Doc {
	for _, place := range d.Static {
		rest, beneath := strings.CutPrefix(rel, place.Rel)
		switch {
		case !beneath || !place.isListWithKeys():
		case rest == "":
			return place.Item
		case rest[0] == ':':
			_, inItem, _ := strings.Cut(rest[1:], ":")
			return place.Item.ItemsAt(":" + inItem)
		}
	}
	return nil
}

// isListWithKeys reports whether a place is a list, and no leaf.
func (p Place) isListWithKeys() bool { return p.Kind.HasItems() && p.Item.Struct != nil }

// describeLists sets LeafTag and LazyLists.
func (m *Model) describeLists() {
	digest := sha256.New()
	m.describe(digest, m.Doc, map[*Doc]int{})
	m.LeafTag = hex.EncodeToString(digest.Sum(nil)[:8])
}

// describe writes out the lists beneath a document that are no leaves. A type that has come before is given by its number.
func (m *Model) describe(out io.Writer, d *Doc, numbers map[*Doc]int) {
	if number, seen := numbers[d]; seen {
		_, _ = fmt.Fprint(out, number)
		return
	}
	numbers[d] = len(numbers)
	for _, place := range d.Static {
		m.LazyLists = m.LazyLists || place.Kind.HasItems() && place.Kind.Lazy()
		if place.isListWithKeys() {
			_, _ = fmt.Fprintf(out, "%q(", place.Rel)
			m.describe(out, place.Item, numbers)
			_, _ = fmt.Fprint(out, ")")
		}
	}
}
