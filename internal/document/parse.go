// Package document turns one stored value into a Go value and back: a root, an item, or an entry of a lazy field.
package document

import (
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// Parser decodes documents. Its errors are ErrCorrupt. The zero value is ready, and is for one goroutine.
type Parser struct {
	scratch []byte
	depth   int
	// general turns the shortcuts off, so that a test can compare the two paths.
	general bool
}

func corrupt(format string, args ...any) error { return fault.New(fault.ErrCorrupt, format, args...) }

// Root parses the root document of the object with the given id.
func (p *Parser) Root(d *model.Doc, id, key, stored string) (*snapshot.Doc, error) {
	doc := &snapshot.Doc{Stored: stored, JSON: stored, Value: reflect.New(d.Elem).Elem()}
	err := p.Decode(d, key, doc)
	if err == nil {
		err = checkID(d, doc, id)
	}
	return doc, fault.At(key, "", err)
}

// List parses the items of the hash at key, given as field, value, field, value and so on.
func (p *Parser) List(place model.Place, key string, pairs backend.Reply) (*snapshot.List, error) {
	n := len(pairs) / 2
	if n == 0 {
		return &snapshot.List{Rel: place.Rel}, nil
	}
	list := snapshot.NewList(place.Rel, place.Item.Elem, n)
	if !placeByNumber(list.Docs, pairs) {
		for i, doc := range list.Docs {
			doc.Field, doc.Stored = pairs[2*i].Text, pairs[2*i+1].Text
		}
	}
	for i, exact := 0, 0; i < n; i++ {
		if i >= exact {
			exact = i + p.exactItems(place.Item, key, list.Docs[i:])
		}
		doc := list.Docs[i]
		if err := p.item(place.Item, key, doc, i < exact); err != nil {
			return nil, fault.At(key, place.Label, InItem(doc.Field, err))
		}
	}
	slices.SortFunc(list.Docs, func(a, b *snapshot.Doc) int { return layout.CompareItems(a.I, a.Field, b.I, b.Field) })
	return list, nil
}

// placeByNumber gives each item to the document at its order number, and reports whether they are numbered densely from 0,
// as those of most lists are. The documents then lie in memory in the order in which they are copied and compared.
func placeByNumber(docs []*snapshot.Doc, pairs backend.Reply) bool {
	for pair := range slices.Chunk(pairs[:2*len(docs)], 2) {
		field, stored := pair[0].Text, pair[1].Text
		at, _, ok := layout.CutEnvelope(stored)
		if !ok || at < 0 || at >= int64(len(docs)) || docs[at].Stored != "" {
			return false
		}
		docs[at].Field, docs[at].Stored = field, stored
	}
	return true
}

// exactItems decodes some of the leading items that are spelled as this model writes them, and returns how many.
func (p *Parser) exactItems(d *model.Doc, hash string, docs []*snapshot.Doc) int {
	if d.Struct == nil && d.Codec.IsFast() {
		return p.exactPlainItems(d, docs)
	}
	// The batch is small, since all of it after an item that fails is wasted.
	var ends [32]int
	n := 0
	for p.scratch = slices.Grow(p.scratch[:0], min(min(len(docs), len(ends))*len(docs[0].Stored), 64<<10)); n < min(len(docs), len(ends)); n++ {
		doc, key := docs[n], ""
		if d.Struct != nil {
			key = layout.Child(hash, doc.Field)
		}
		var ok bool
		if doc.I, doc.JSON, ok = layout.CutEnvelope(doc.Stored); !ok || !p.appendExact(d, key, doc.JSON) {
			break
		}
		ends[n] = len(p.scratch)
	}
	if n == 0 {
		return 0
	}
	done := d.Codec.UnmarshalEach(p.scratch, ends[:n], func(k int) reflect.Value { return docs[k].Value })
	if done < n {
		docs[done].Value.SetZero()
	}
	return done
}

// exactPlainItems is exactItems for items with no markers to cut off, which a fast codec decodes where they are.
func (p *Parser) exactPlainItems(d *model.Doc, docs []*snapshot.Doc) int {
	for n, doc := range docs {
		var ok bool
		if doc.I, doc.JSON, ok = layout.CutEnvelope(doc.Stored); !ok || !p.decodeExactPlain(d, doc) {
			return n
		}
	}
	return len(docs)
}

// decodeExactPlain decodes a document of a type with no detached field, if that needs nothing but the codec.
func (p *Parser) decodeExactPlain(d *model.Doc, doc *snapshot.Doc) bool {
	if !p.mayBeExact(d, doc.JSON) || layout.HasMarkerSign(doc.JSON) {
		return false
	}
	if d.Codec.Decode(doc.JSON, doc.Value) != nil {
		doc.Value.SetZero()
		return false
	}
	return true
}

func (p *Parser) mayBeExact(d *model.Doc, text string) bool {
	return !p.general && d.Direct && strings.HasPrefix(text, "{")
}

// item checks an item, and first decodes it if that is not done.
func (p *Parser) item(d *model.Doc, hash string, doc *snapshot.Doc, decoded bool) (err error) {
	if layout.CheckID(doc.Field) != nil {
		return corrupt("the hash field is not a valid id")
	}
	if !decoded {
		if doc.I, doc.JSON, err = layout.OpenEnvelope(doc.Stored); err != nil {
			return err
		}
		if err := p.decodeAny(d, layout.Child(hash, doc.Field), doc); err != nil {
			return err
		}
	}
	return checkID(d, doc, doc.Field)
}

func checkID(d *model.Doc, doc *snapshot.Doc, expected string) error {
	if d.ID == nil {
		return nil
	}
	if id, err := d.ID.Get(doc.Value); err != nil || id != expected {
		return corrupt("%s in the JSON is not the id that it is stored under", d.ID.Label)
	}
	return nil
}

// Decode fills doc.Value, which is zero, from doc.JSON. If the document at key lacks a marker, Decode adds it to
// doc.JSON and sets doc.Adoption.
func (p *Parser) Decode(d *model.Doc, key string, doc *snapshot.Doc) error {
	if d.Struct == nil && p.decodeExactPlain(d, doc) {
		return nil
	}
	if d.Struct != nil {
		p.scratch = slices.Grow(p.scratch[:0], len(doc.JSON))
		if p.appendExact(d, key, doc.JSON) && d.Codec.Unmarshal(p.scratch, doc.Value) == nil {
			return nil
		}
	}
	return p.decodeAny(d, key, doc)
}

// appendExact adds a document to the scratch without its markers, if it ends in exactly those that the model writes.
func (p *Parser) appendExact(d *model.Doc, key, text string) bool {
	if !p.mayBeExact(d, text) {
		return false
	}
	if d.Struct == nil {
		p.scratch = append(p.scratch, text...)
		return !layout.HasMarkerSign(text)
	}
	start := len(p.scratch)
	p.scratch = appendMarkers(p.scratch, d.Struct, key)
	markers := p.scratch[start:]
	p.scratch = p.scratch[:start]
	body := len(text) - len(markers)
	// A comma straight after the opening brace is not JSON, though what is left without the markers is.
	if body < 0 || text[body:] != string(markers) || !strings.Contains(text[:body], ":") || layout.HasMarkerSign(text[:body]) {
		return false
	}
	p.scratch = append(append(p.scratch, text[:body]...), '}')
	return true
}

// decodeAny handles any spelling of a document.
func (p *Parser) decodeAny(d *model.Doc, key string, doc *snapshot.Doc) error {
	if marked, label, declared := markedPlain(d, key, doc.JSON); declared != nil {
		return fault.At(marked.Key, label, incompatible(marked.Kind, declared.String()))
	}
	found, err := decodePlain(d, doc.JSON, doc.Value)
	if err != nil {
		return err
	}
	return p.adopt(d, key, doc, found)
}

// DecodePlain fills v with all of a document but its detached fields.
func DecodePlain(d *model.Doc, text string, v reflect.Value) error {
	_, err := decodePlain(d, text, v)
	return err
}

// decodePlain decodes all but the detached fields, and returns the JSON stored for those by their Place.Rel.
func decodePlain(d *model.Doc, text string, v reflect.Value) (map[string]string, error) {
	found := map[string]string{}
	if (d.Elem.Kind() == reflect.Struct || d.IsVariant) && strings.TrimSpace(text) == "null" && !codec.Custom(d.Elem) {
		return nil, corrupt("the document is null")
	}
	text, err := strip(d.Struct, text, "", found, 0)
	if err == nil {
		v.SetZero()
		err = d.Codec.Unmarshal([]byte(text), v)
	}
	if err != nil {
		return nil, corrupt("%w", err)
	}
	return found, nil
}

// strip puts null in the place of each detached field. Unlike a missing member, that allocates the embedded pointer
// that the field may be behind.
func strip(s *model.Struct, text, rel string, found map[string]string, depth int) (string, error) {
	if s == nil || depth > 0 && text == "null" {
		return text, nil
	}
	if depth > fault.MaxDepth {
		return "", errTooDeep
	}
	members, err := codec.Members(text)
	for i := 0; err == nil && i < len(members); i++ {
		m := &members[i]
		switch f := s.Lookup(m.Name); {
		case f == nil:
		case f.Nested != nil:
			m.Value, err = strip(f.Nested, m.Value, rel+f.Segment, found, depth+1)
		default:
			found[rel+f.Segment], m.Value = m.Value, "null"
		}
	}
	return codec.Object(members), err
}

// markedPlain finds a marker in a field of the document's structs that the model has as a plain one.
func markedPlain(d *model.Doc, key, text string) (marked layout.Place, label string, declared reflect.Type) {
	for _, marked := range layout.Markers(key, text) {
		t := d.Elem
		for segment := range strings.SplitSeq(marked.Key[len(key)+1:], ":") {
			var f *codec.Field
			name, _ := layout.Unescape(segment)
			if t.Kind() == reflect.Struct && !codec.Custom(t) {
				f = codec.StructOf(t).Lookup(name)
			}
			if f == nil || model.Detached(f.Type) {
				t = nil
				break
			}
			label, declared, t = model.TypeName(t)+"."+f.Name, f.Type, codec.Deref(f.Type)
		}
		if t != nil {
			return marked, label, declared
		}
	}
	return layout.Place{}, "", nil
}
