package model

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/cases"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// class is a set of types whose values are encoded alike. Its text is stored, in the signature of an index.
type class string

const (
	classText    class = "text"
	classInteger class = "integer"
	classFloat   class = "float"
	classBool    class = "bool"
	classTime    class = "time"
	classNumber  class = "number"
	classIP      class = "ip"
)

// Index is a root field that objects can be found by.
type Index struct {
	Name, Label string
	Unique      bool
	// Many says that the field is a slice, so that one object can have several values.
	Many bool

	fold  bool
	class class
	// ordered says that an order= tag gave the class, so that values are read from their text.
	ordered bool
	// neededOrder is the order= tag without which a range would be wrong, or "".
	neededOrder class
	// carrier is a struct type that asFetched puts a value in, to encode and decode it. It is nil if that cannot change
	// the value.
	carrier reflect.Type
	// elem is the type of one indexed value, without its pointer.
	elem  reflect.Type
	index []int
	// exempt holds the encodings of the zero value, as it is saved and as it is fetched. Any number of objects may
	// have those in a unique index. It is empty for pointers, where nil means "not set" and zero is an ordinary value.
	exempt   []string
	pointers bool
}

func classOf(t reflect.Type) class {
	switch kind := t.Kind(); {
	case t == timeType:
		return classTime
	case isInteger(t):
		return classInteger
	case kind == reflect.Float32, kind == reflect.Float64:
		return classFloat
	case kind == reflect.Bool:
		return classBool
	case kind == reflect.String, isRef(t), isText(t), isBytes(t):
		return classText
	}
	return ""
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func (b *builder) index(f codec.Field, label string) *Index {
	ix := &Index{
		Name: f.JSONName, Label: label, Unique: hasTag(f.StructField, "unique"), fold: hasTag(f.StructField, "fold"),
		elem: codec.Deref(f.Type), index: f.Index, pointers: f.Type.Kind() == reflect.Pointer,
	}
	tagged := orderTags(f.StructField)
	single := classOf(ix.elem) != "" || len(tagged) > 0 && codec.Custom(ix.elem) && ix.elem.Kind() == reflect.Array
	ix.Many = !single && (ix.elem.Kind() == reflect.Slice || ix.elem.Kind() == reflect.Array)
	if ix.Many {
		ix.elem, ix.pointers = codec.Deref(ix.elem.Elem()), ix.elem.Elem().Kind() == reflect.Pointer
	}
	ix.class, ix.ordered = classOf(ix.elem), len(tagged) > 0
	if ix.ordered {
		ix.class = tagged[0]
	}
	switch {
	case kindOf(f.Type) != 0:
		b.refuse(label, "a %s is stored apart from its root and cannot be indexed: use a plain field or slice", kindOf(f.Type))
	case len(tagged) > 1 || ix.ordered && orders[ix.class].encode == nil:
		b.refuse(label, "an index has one order: write order=number, order=time or order=ip")
	case ix.ordered && !canOrder(ix.elem, ix.class):
		b.refuse(label, "a %s does not spell %s: drop order=%s", ix.elem, orders[ix.class].expects, ix.class)
	case ix.class == "":
		b.refuse(label, "a %s cannot be indexed: use a string, number, boolean, time or Ref, or a slice of them", f.Type)
	case ix.fold && ix.class != classText:
		b.refuse(label, "fold needs a string, and no order")
	default:
		ix.carrier = carrierOf(f, ix.elem, ix.Many)
		ix.setExempt()
		if ix.class == classText {
			ix.neededOrder = neededOrder(ix.elem)
		}
	}
	return ix
}

func (ix *Index) setExempt() {
	if !ix.Unique || ix.pointers {
		return
	}
	zero := reflect.New(ix.elem).Elem()
	saved, _ := ix.encode(zero)
	ix.exempt = []string{saved}
	if v := ix.asFetched(zero); v.IsValid() {
		fetched, _ := ix.encode(v)
		ix.exempt = append(ix.exempt, fetched)
	}
}

// Signature names the encoding and the uniqueness of the index. An index that was built under another needs Reindex.
func (ix *Index) Signature() string {
	signature := string(ix.class)
	if ix.fold {
		signature += ",fold"
	}
	if ix.Unique {
		signature += ",unique"
	}
	return signature
}

// Former returns the index as an earlier tag defined it, given its state in the registry, or nil if no entries are to
// be made for that. A writer makes the entries of both until Reindex has run, since a program with the earlier tag
// sees only its own.
func (ix *Index) Former(state string) *Index {
	if state == layout.Unbuilt && ix.fold && ix.Unique {
		// The registry does not tell the earlier tag. Unique without fold is assumed, since a program with that tag
		// would miss the folded entries and store a duplicate.
		state = string(classText) + ",unique"
	}
	words := strings.Split(state, ",")
	former := *ix
	former.class, former.fold = class(words[0]), slices.Contains(words, "fold")
	former.ordered = former.class != classOf(ix.elem)
	switch {
	case former.class == ix.class && former.fold == ix.fold:
		return nil
	case former.ordered && (orders[former.class].encode == nil || !canOrder(ix.elem, former.class)):
		// The field has changed its type, so its values cannot be encoded as they were.
		return nil
	case ix.Unique && !slices.Contains(words, "unique"):
		// Objects may share a value in the earlier index, and those entries would look like duplicates in this one.
		return nil
	}
	former.setExempt()
	return &former
}

// Respelled reports whether the text of a unique field with fold or an order differs between two roots. A change such
// as "ada" to "Ada" leaves this index's entry as it is, but not that of a former index.
func (ix *Index) Respelled(before, after reflect.Value) bool {
	if !ix.Unique || !ix.fold && !ix.ordered {
		return false
	}
	plain := ix.Former(string(classText) + ",unique")
	if plain == nil {
		return false
	}
	was, _ := plain.Values(before)
	is, _ := plain.Values(after)
	return !slices.Equal(was, is)
}

// Exclusive reports whether at most one object may have the encoded value.
func (ix *Index) Exclusive(value string) bool { return ix.Unique && !slices.Contains(ix.exempt, value) }

// Values returns the distinct encoded values that the addressable root doc has in the index, in order.
func (ix *Index) Values(doc reflect.Value) ([]string, error) {
	elems := []reflect.Value{reach(doc, ix.index, false)}
	if all := reflect.Indirect(elems[0]); ix.Many && all.IsValid() {
		elems = make([]reflect.Value, all.Len())
		for i := range elems {
			elems[i] = all.Index(i)
		}
	}
	var values []string
	for _, elem := range elems {
		if v := reflect.Indirect(elem); v.IsValid() {
			switch encoded, err := ix.encode(v); {
			case err == nil:
				values = append(values, encoded)
			case !errors.Is(err, errNoText):
				return nil, fault.At("", ix.Label, err)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

func (ix *Index) encode(v reflect.Value) (string, error) {
	switch {
	case ix.ordered:
		return encodeOrdered(v, orders[ix.class])
	case ix.class == classTime:
		t, _ := reflect.TypeAssert[time.Time](v)
		return layout.SortableTime(t), nil
	case v.CanInt():
		return layout.SortableInt(v.Int()), nil
	case v.CanUint():
		return layout.SortableUint(v.Uint()), nil
	case v.CanFloat():
		return layout.SortableFloat(v.Float()), nil
	case ix.class == classBool:
		return layout.SortableBool(v.Bool()), nil
	}
	text, err := indexText(v)
	if err := cmp.Or(err, checkLength(text)); err != nil {
		return "", err
	}
	if ix.fold {
		text = cases.Fold().String(text)
	}
	return layout.SortableText(text), nil
}

func checkLength(text string) error {
	if len(text) > fault.MaxID {
		return fault.New(fault.ErrTooLarge, "an indexed value has %d bytes, and the limit is %d", len(text), fault.MaxID)
	}
	return nil
}

func indexText(v reflect.Value) (string, error) {
	switch {
	case v.Kind() == reflect.String:
		return v.String(), nil
	case isRef(v.Type()):
		return refID(v), nil
	case isText(v.Type()):
		return marshalText(v)
	default:
		return string(v.Bytes()), nil
	}
}
