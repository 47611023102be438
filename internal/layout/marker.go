package layout

import (
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/codec"
)

// Kind is a way to store a field in a key of its own. The zero Kind is a field that stays in its document.
type Kind uint8

// The kinds, named after automap's field types.
const (
	List Kind = iota + 1
	LazyList
	AppendList
	Counter
	Value
	Set
	SortedSet
	Map
)

var kinds = [...]struct {
	name, traits string
	key          backend.KeyType
}{
	List:       {"List", `{"type":"hash"}`, backend.TypeHash},
	LazyList:   {"LazyList", `{"type":"hash","lazy":true}`, backend.TypeHash},
	AppendList: {"AppendList", `{"type":"list","lazy":true,"append":true}`, backend.TypeList},
	Counter:    {"Counter", `{"type":"string","lazy":true,"live":"counter"}`, backend.TypeString},
	Value:      {"Value", `{"type":"string","lazy":true,"live":"value"}`, backend.TypeString},
	Set:        {"Set", `{"type":"set","lazy":true,"live":"set"}`, backend.TypeSet},
	SortedSet:  {"SortedSet", `{"type":"zset","lazy":true,"live":"sortedset"}`, backend.TypeZSet},
	Map:        {"Map", `{"type":"hash","lazy":true,"live":"map"}`, backend.TypeHash},
}

// KindNamed returns the kind of the field type with that name, or 0.
func KindNamed(name string) Kind {
	for k := List; k <= Map; k++ {
		if kinds[k].name == name {
			return k
		}
	}
	return 0
}

func (k Kind) String() string { return kinds[k].name }

// KeyType is the type of the key that holds a field of this kind.
func (k Kind) KeyType() backend.KeyType { return kinds[k].key }

// HasItems reports whether the key is a hash of items, which can have keys beneath them. Such keys change only
// together with the object's rev.
func (k Kind) HasItems() bool { return k == List || k == LazyList }

// Live reports whether k is one of the live kinds.
func (k Kind) Live() bool { return k >= Counter }

// Compatible lists the kinds whose data a field of kind k can use.
func (k Kind) Compatible() []Kind {
	if k.HasItems() {
		return []Kind{List, LazyList}
	}
	return []Kind{k}
}

// ReadAll returns the op that reads the whole of a key of this kind.
func (k Kind) ReadAll(key string) backend.Op {
	switch k.KeyType() {
	case backend.TypeHash:
		return backend.Op{Kind: backend.HGetAll, Key: key}
	case backend.TypeList:
		return backend.Op{Kind: backend.LRange, Key: key, Args: []string{"0", "-1"}}
	case backend.TypeSet:
		return backend.Op{Kind: backend.SMembers, Key: key}
	case backend.TypeZSet:
		return backend.Op{Kind: backend.ZRange, Key: key, Args: []string{"0", "-1"}}
	default:
		return backend.Op{Kind: backend.Get, Key: key}
	}
}

// Add returns the op that puts data into a key of this kind.
func (k Kind) Add(key string, args []string) backend.Op {
	op := backend.Op{Kind: backend.Set, Key: key, Args: args}
	switch k.KeyType() {
	case backend.TypeHash:
		op.Kind = backend.HSet
	case backend.TypeList:
		op.Kind = backend.RPush
	case backend.TypeSet:
		op.Kind = backend.SAdd
	case backend.TypeZSet:
		op.Kind = backend.ZAdd
	default:
	}
	return op
}

// MarkerSign is part of every document that holds a marker.
const MarkerSign = ` {\"type\":\"`

// Marker returns the text that stands in a document for the field stored at key.
func Marker(key string, k Kind) string { return key + " " + kinds[k].traits }

// markerEnds holds what follows the key in each kind's marker, as JSON.
var markerEnds = func() (ends [len(kinds)]string) {
	for k := List; k <= Map; k++ {
		ends[k] = codec.Quote(Marker("", k))[1:]
	}
	return ends
}()

// MarkerMember returns a marker as automap writes it into a document: a JSON member with the given name.
func MarkerMember(name, key string, k Kind) string {
	member := codec.AppendEscaped(append(make([]byte, 0, 256), '"'), name)
	member = codec.AppendEscaped(append(member, `":"`...), key)
	return string(append(member, markerEnds[k]...))
}

// ParseMarker reports whether text is a marker for key. The kind is 0 if this release does not know its traits.
func ParseMarker(text, key string) (Kind, bool) {
	traits, ok := strings.CutPrefix(text, key+" ")
	if !ok || !strings.HasPrefix(traits, `{"type":"`) {
		return 0, false
	}
	for k := List; k <= Map; k++ {
		if kinds[k].traits == traits {
			return k, true
		}
	}
	return 0, true
}

// Place is a field that a document marks as stored in a key of its own.
type Place struct {
	Key  string
	Kind Kind
}

// Markers finds the markers in the document at key, with no model. A damaged document has none.
func Markers(key, doc string) []Place {
	if !strings.Contains(doc, MarkerSign) {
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
