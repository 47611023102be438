package layout

import (
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
)

// Kind is a way to store a field in a key of its own: a row of the table below. The zero Kind is a field that stays
// in its document. No code outside this file names a kind. It asks a Kind's methods instead.
type Kind uint8

// descriptor is all that the core and the command know about a kind.
type descriptor struct {
	// name is that of the field type in package automap.
	name string
	// traits is the JSON that follows the key in the field's marker. It starts with {"type":" and is unique.
	traits   string
	loading  loading
	encoding Encoding
	storage
}

var kinds = [...]descriptor{
	{},
	{"List", `{"type":"hash"}`, withOwner, Items, inHash},
	{"LazyList", `{"type":"hash","lazy":true}`, onDemand, Items, inHash},
	{"AppendList", `{"type":"list","lazy":true,"append":true}`, onDemand, JSON, inList},
	{"Counter", `{"type":"string","lazy":true,"live":"counter"}`, live, Integer, inString},
	{"Value", `{"type":"string","lazy":true,"live":"value"}`, live, BytesOrJSON, inString},
	{"Set", `{"type":"set","lazy":true,"live":"set"}`, live, BytesOrCanonical, inSet},
	{"SortedSet", `{"type":"zset","lazy":true,"live":"sortedset"}`, live, BytesOrCanonical, inSortedSet},
	{"Map", `{"type":"hash","lazy":true,"live":"map"}`, live, BytesOrJSON, inHash},
	{"Stream", `{"type":"stream","lazy":true,"live":"stream"}`, never, JSON, inStream},
}

// loading says when Fetch reads a field.
type loading uint8

const (
	withOwner loading = iota
	onDemand
	// live is onDemand, unless the field is tagged eager.
	live
	never
)

// Encoding says how a Go value in a field becomes stored text.
type Encoding uint8

const (
	// Items are documents in an Envelope, and can have fields with keys of their own.
	Items Encoding = iota + 1
	// JSON is one JSON value.
	JSON
	// Integer is an int64 in decimal.
	Integer
	// BytesOrJSON is the bytes of a string or a []byte, and JSON for any other type.
	BytesOrJSON
	// BytesOrCanonical is BytesOrJSON with one spelling for equal values, since the server compares them.
	BytesOrCanonical
)

// storage describes a type of Redis key: the ops that work on it, and what one element of its data is.
type storage struct {
	keyType backend.KeyType
	// read gives all the data, or a range of positions if the key is ordered. scan pages through one that is not.
	read, scan, length, add backend.Kind
	// ordered elements have positions. A key with neither positions nor a scan holds a single element.
	ordered bool
	// named and scored say what an element has beside its value. distinct says that no two are the same.
	named, scored, distinct bool
}

var (
	inString    = storage{keyType: backend.TypeString, read: backend.Get, length: backend.Get, add: backend.Set}
	inList      = storage{keyType: backend.TypeList, read: backend.LRange, length: backend.LLen, add: backend.RPush, ordered: true}
	inHash      = storage{keyType: backend.TypeHash, read: backend.HGetAll, scan: backend.HScan, length: backend.HLen, add: backend.HSet, named: true, distinct: true}
	inSet       = storage{keyType: backend.TypeSet, read: backend.SMembers, scan: backend.SScan, length: backend.SCard, add: backend.SAdd, distinct: true}
	inSortedSet = storage{keyType: backend.TypeZSet, read: backend.ZRange, length: backend.ZCard, add: backend.ZAdd, ordered: true, scored: true, distinct: true}
	// The Name of an element of a stream is its id, by which it is read in place of a position.
	inStream = storage{keyType: backend.TypeStream, length: backend.XLen, add: backend.XPut, ordered: true, named: true}
)

// findKind returns the first kind whose descriptor matches, or 0.
func findKind(matches func(*descriptor) bool) Kind {
	for k := 1; k < len(kinds); k++ {
		if matches(&kinds[k]) {
			return Kind(k)
		}
	}
	return 0
}

// KindNamed returns the kind of the field type with that name, or 0.
func KindNamed(name string) Kind { return findKind(func(d *descriptor) bool { return d.name == name }) }

// KindIn returns a kind that is stored in a key of the given type, or 0.
func KindIn(t backend.KeyType) Kind {
	return findKind(func(d *descriptor) bool { return d.keyType == t })
}

func (k Kind) String() string { return kinds[k].name }

// KeyType is the type of the key that holds a field of this kind.
func (k Kind) KeyType() backend.KeyType { return kinds[k].keyType }

// Encoding is how the field's values are stored.
func (k Kind) Encoding() Encoding { return kinds[k].encoding }

// HasItems reports whether the key is a hash of items, which can have keys beneath them. Such keys change only
// together with the object's rev.
func (k Kind) HasItems() bool { return kinds[k].encoding == Items }

// Lazy reports whether Fetch leaves the field unloaded. Of the kinds, only List is not lazy.
func (k Kind) Lazy() bool { return kinds[k].loading != withOwner }

// Live reports whether the field is a live one, which the eager tag can load with its owner.
func (k Kind) Live() bool { return kinds[k].loading == live }

// IsStream reports whether the field is a stream, which is never loaded whole. It has no ReadAll and no ReadRange: see
// stream.go.
func (k Kind) IsStream() bool { return kinds[k].keyType == backend.TypeStream }

// Ordered reports whether the server keeps the elements in an order. But for a stream, it can read them by position.
func (k Kind) Ordered() bool { return kinds[k].ordered }

// Single reports whether the key holds one element at most.
func (k Kind) Single() bool { return !kinds[k].ordered && kinds[k].scan == "" }

// Keyed reports whether the user gives each element a Name. The field's JSON is then an object.
func (k Kind) Keyed() bool { return kinds[k].named && !k.HasItems() && !k.IsStream() }

// Scored reports whether each element has a Score.
func (k Kind) Scored() bool { return kinds[k].scored }

var itemKinds = []Kind{KindNamed("List"), KindNamed("LazyList")}

// Compatible lists the kinds whose data a field of kind k can use.
func (k Kind) Compatible() []Kind {
	if k.HasItems() {
		return slices.Clip(itemKinds)
	}
	return []Kind{k}
}

// ReadAll returns the op that reads the whole of a key.
func (k Kind) ReadAll(key string) backend.Op {
	if k.Ordered() {
		return Op(kinds[k].read, key, "0", "-1")
	}
	return Op(kinds[k].read, key)
}

// ReadRange returns the op that reads count elements of an Ordered key, from the position start on.
func (k Kind) ReadRange(key string, start, count int) backend.Op {
	return Op(kinds[k].read, key, strconv.Itoa(start), strconv.Itoa(start+count-1))
}

// Scan returns the op that reads about count elements of a key that is neither Ordered nor Single.
func (k Kind) Scan(key, cursor string, count int) backend.Op {
	return Op(kinds[k].scan, key, cursor, strconv.Itoa(count))
}

// Length returns the op that counts the elements of a key. For a Single kind it reads the element itself.
func (k Kind) Length(key string) backend.Op { return Op(kinds[k].length, key) }

// Add returns the op that puts elements into a key. AppendArgs makes its arguments.
func (k Kind) Add(key string, args []string) backend.Op { return Op(kinds[k].add, key, args...) }

// AddNew is Add for values that the application gives, which have no id yet if the key is a stream.
func (k Kind) AddNew(key string, args []string) backend.Op {
	if k.IsStream() {
		return Op(backend.XAdd, key, args...)
	}
	return k.Add(key, args)
}

// Adds reports whether an op of that kind is the one that AddNew returns.
func (k Kind) Adds(op backend.Kind) bool { return op == k.AddNew("", nil).Kind }

// Clear returns the op that empties a key.
func (k Kind) Clear(key string) backend.Op { return Op(backend.Unlink, key) }

// Assign returns the ops that make a key hold just the given elements, whatever it held before.
func (k Kind) Assign(key string, args []string) []backend.Op {
	switch {
	case len(args) == 0:
		return []backend.Op{k.Clear(key)}
	case k.Single():
		return []backend.Op{k.Add(key, args)}
	}
	return []backend.Op{k.Clear(key), k.Add(key, args)}
}

// Op returns the op with the given kind, key and arguments.
func Op(kind backend.Kind, key string, args ...string) backend.Op {
	return backend.Op{Kind: kind, Key: key, Args: args}
}
