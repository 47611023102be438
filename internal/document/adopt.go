package document

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
	"github.com/automap/automap/internal/streamid"
)

var errTooDeep = fault.Errorf("it is nested more than %d levels deep", fault.MaxDepth)

// InItem says which item an error is about, and keeps its location.
func InItem(id string, err error) error {
	if located, ok := errors.AsType[*fault.Located](err); ok {
		if located.Key != "" {
			return err
		}
		return fault.At("", located.Field, InItem(id, located.Err))
	}
	return fault.Errorf("item %.80q: %w", id, err)
}

func incompatible(stored layout.Kind, declared string) error {
	if stored == 0 {
		return corrupt("the field's marker is of a kind that this release does not know")
	}
	return corrupt("the field is stored as a %s and cannot become a %s: change its type back, or give the new field another JSON name", stored, declared)
}

// adopt checks what is stored for each detached field. Where that is not a marker, it works out the Adoption.
func (p *Parser) adopt(d *model.Doc, key string, doc *snapshot.Doc, found map[string]string) error {
	var adoption snapshot.Adoption
	exact := true
	err := d.Places(doc.Value, func(place model.Place, _ reflect.Value) error {
		placeKey, value := key+place.Rel, found[place.Rel]
		text, isString := codec.Unquote(value)
		if kind, ok := layout.ParseMarker(text, placeKey); ok {
			if !slices.Contains(place.Kind.Compatible(), kind) {
				return fault.At(placeKey, place.Label, incompatible(kind, place.Kind.String()))
			}
			// Guards look for the marker by its exact bytes.
			exact = exact && strings.Contains(doc.JSON, layout.MarkerMember(place.Name, placeKey, kind))
			return nil
		}
		exact = false
		adoption.Ops = append(adoption.Ops, backend.Op{Kind: backend.Unlink, Key: placeKey})
		if place.Kind.IsStream() {
			adoption.Streams = append(adoption.Streams, placeKey)
		}
		if value == "" || value == "null" {
			return nil
		}
		takesText := place.Kind.Single() && place.Kind.Encoding() != layout.Integer
		if isString && !takesText && layout.HasMarkerSign(value) {
			return fault.At(placeKey, place.Label, corrupt("the field's marker names another key: the value was copied, or an id on its path has a colon, space, brace or percent sign that its writer did not escape"))
		}
		adoption.Inline = true
		return fault.At(placeKey, place.Label, p.detach(place, placeKey, value, &adoption))
	})
	if err != nil || exact {
		return err
	}
	doc.JSON, doc.Adoption = mark(d.Struct, doc.JSON, doc.Value, key), &adoption
	return nil
}

// detach adds the ops that move inline JSON to the key of its place.
func (p *Parser) detach(place model.Place, key, inline string, to *snapshot.Adoption) error {
	members := []codec.Member{{Value: inline}}
	var err error
	switch {
	case place.Kind.Single():
	case place.Kind.Keyed():
		members, err = codec.Members(inline)
	default:
		var elements []string
		elements, err = codec.Elements(inline)
		members = make([]codec.Member, len(elements))
		for i, element := range elements {
			members[i].Value = element
			if place.Kind.IsStream() {
				// A reader may see the entry before it is moved, so its id must not depend on the time of that.
				members[i].Name = streamid.ID{Sequence: uint64(i) + 1}.String()
			}
		}
	}
	if err != nil {
		return corrupt("the field holds no marker, and nothing that a %s can take: %w", place.Kind, err)
	}
	var args []string
	seen := map[string]int{}
	for i, m := range members {
		var e layout.Element
		if place.Kind.HasItems() {
			e, err = p.detachItem(place.Item, key, i, m.Value, to)
		} else {
			e, err = detachValue(place.Field, m)
		}
		if err != nil {
			return InItem(strconv.Itoa(i), err)
		}
		identity, distinct := place.Kind.Identity(e)
		switch at, repeated := seen[identity]; {
		case !repeated || !distinct:
			seen[identity] = len(args)
			args = place.Kind.AppendArgs(args, e)
		case place.Kind.HasItems():
			return InItem(strconv.Itoa(i), corrupt("an earlier item has the same id"))
		default:
			copy(args[at:], place.Kind.AppendArgs(nil, e))
		}
	}
	if len(args) > 0 {
		to.Ops = append(to.Ops, place.Kind.Add(key, args))
	}
	return nil
}

// detachItem returns the element that stores the inline item at position i, and adds the ops for the keys beneath it.
func (p *Parser) detachItem(d *model.Doc, hash string, i int, inline string, to *snapshot.Adoption) (e layout.Element, err error) {
	p.depth++
	if p.depth > fault.MaxDepth {
		return e, corrupt("%w", errTooDeep)
	}
	defer func() { p.depth-- }()
	doc := &snapshot.Doc{Field: strconv.Itoa(i), JSON: inline, Value: reflect.New(d.Elem).Elem()}
	found, err := decodePlain(d, inline, doc.Value)
	if err != nil {
		return e, err
	}
	if d.ID != nil {
		if doc.Field, err = d.ID.Get(doc.Value); err != nil || layout.CheckID(doc.Field) != nil {
			return e, corrupt("%s is empty or too long", d.ID.Label)
		}
	}
	if err := p.adopt(d, layout.Child(hash, doc.Field), doc, found); err != nil {
		return e, err
	}
	if doc.Adoption != nil {
		to.Ops, to.Next = append(to.Ops, doc.Adoption.Ops...), max(to.Next, doc.Adoption.Next)
		to.Streams = append(to.Streams, doc.Adoption.Streams...)
	}
	to.Next = max(to.Next, int64(i)+1)
	return layout.Element{Name: doc.Field, Value: layout.Envelope(int64(i), doc.JSON)}, nil
}

// detachValue returns the element that stores one inline entry, member or value.
func detachValue(f *model.Field, m codec.Member) (layout.Element, error) {
	e := layout.Element{Name: m.Name, Value: m.Value}
	if f.Kind.Scored() {
		members, err := codec.Members(m.Value)
		byName := map[string]string{}
		for _, member := range members {
			byName[member.Name] = member.Value
		}
		score, badScore := strconv.ParseFloat(byName["score"], 64)
		if err != nil || badScore != nil {
			return e, corrupt(`it is not an object with a "member" and a "score"`)
		}
		e.Value, e.Score = byName["member"], strconv.FormatFloat(score, 'g', -1, 64)
	}
	list, docs := f.Item.NewList(1)
	_, err := decodePlain(f.Item, e.Value, docs.Index(0))
	// The stored JSON is kept where any spelling will do, since it may have members that the type does not know.
	anySpelling := f.Kind.Encoding() == layout.JSON || f.Kind.Encoding() == layout.BytesOrJSON && !f.Raw
	if err != nil || anySpelling {
		return e, err
	}
	if e.Value, err = EncodeValue(f, list.Index(0)); err != nil {
		return e, corrupt("it cannot be stored in a %s", f.Kind)
	}
	return e, nil
}
