package document

import (
	"errors"
	"fmt"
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
)

var errTooDeep = fmt.Errorf("it is nested more than %d levels deep", fault.MaxDepth)

// InItem says which item an error is about, and keeps its location.
func InItem(id string, err error) error {
	if located, ok := errors.AsType[*fault.Located](err); ok {
		if located.Key != "" {
			return err
		}
		return fault.At("", located.Field, InItem(id, located.Err))
	}
	return fmt.Errorf("item %.80q: %w", id, err)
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
		if value == "" || value == "null" {
			return nil
		}
		if isString && place.Kind != layout.Value && strings.Contains(value, layout.MarkerSign) {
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
	switch place.Kind {
	case layout.Counter, layout.Value:
	case layout.Map:
		members, err = codec.Members(inline)
	default:
		var elements []string
		elements, err = codec.Elements(inline)
		members = make([]codec.Member, len(elements))
		for i, element := range elements {
			members[i].Value = element
		}
	}
	if err != nil {
		return corrupt("the field holds no marker, and nothing that a %s can take: %w", place.Kind, err)
	}
	var args []string
	seen := map[string]int{}
	for i, m := range members {
		var more []string
		if place.Kind.HasItems() {
			more, err = p.detachItem(place.Item, key, i, m.Value, to)
		} else {
			more, err = detachValue(place.Field, m)
		}
		if err != nil {
			return InItem(strconv.Itoa(i), err)
		}
		identity := more[0]
		if place.Kind == layout.SortedSet {
			identity = more[1]
		}
		switch at, repeated := seen[identity]; {
		case !repeated || place.Kind == layout.AppendList:
			seen[identity], args = len(args), append(args, more...)
		case place.Kind.HasItems():
			return InItem(strconv.Itoa(i), corrupt("an earlier item has the same id"))
		default:
			copy(args[at:], more)
		}
	}
	if len(args) > 0 {
		to.Ops = append(to.Ops, place.Kind.Add(key, args))
	}
	return nil
}

func (p *Parser) detachItem(d *model.Doc, hash string, i int, inline string, to *snapshot.Adoption) ([]string, error) {
	if p.depth++; p.depth > fault.MaxDepth {
		return nil, corrupt("%w", errTooDeep)
	}
	defer func() { p.depth-- }()
	doc := &snapshot.Doc{Field: strconv.Itoa(i), JSON: inline, Value: reflect.New(d.Elem).Elem()}
	found, err := decodePlain(d, inline, doc.Value)
	if err != nil {
		return nil, err
	}
	if d.ID != nil {
		if doc.Field, err = d.ID.Get(doc.Value); err != nil || layout.CheckID(doc.Field) != nil {
			return nil, corrupt("%s is empty or too long", d.ID.Label)
		}
	}
	if err := p.adopt(d, layout.Child(hash, doc.Field), doc, found); err != nil {
		return nil, err
	}
	if doc.Adoption != nil {
		to.Ops, to.Next = append(to.Ops, doc.Adoption.Ops...), max(to.Next, doc.Adoption.Next)
	}
	to.Next = max(to.Next, int64(i)+1)
	return []string{doc.Field, layout.Envelope(int64(i), doc.JSON)}, nil
}

// detachValue returns the arguments that store one inline entry, member or value.
func detachValue(f *model.Field, m codec.Member) ([]string, error) {
	var before []string
	switch f.Kind {
	case layout.Map:
		before = []string{m.Name}
	case layout.SortedSet:
		pair, err := codec.Members(m.Value)
		parts := map[string]string{}
		for _, part := range pair {
			parts[part.Name] = part.Value
		}
		score, badScore := strconv.ParseFloat(parts["score"], 64)
		if err != nil || badScore != nil {
			return nil, corrupt(`it is not an object with a "member" and a "score"`)
		}
		before, m.Value = []string{strconv.FormatFloat(score, 'g', -1, 64)}, parts["member"]
	default:
	}
	list, docs := f.Item.NewList(1)
	if _, err := decodePlain(f.Item, m.Value, docs.Index(0)); err != nil {
		return nil, err
	}
	// The stored JSON is kept where it will do, since it may have members that the type does not know.
	if !f.Raw && !isMember(f) && f.Kind != layout.Counter {
		return append(before, m.Value), nil
	}
	text, err := EncodeValue(f, list.Index(0))
	if err != nil {
		return nil, corrupt("it cannot be stored in a %s", f.Kind)
	}
	return append(before, text), nil
}
