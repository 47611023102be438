package model

import (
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
	// carrier is as carrierOf gives it.
	carrier reflect.Type
	elem    reflect.Type
	index   []int
	// exempt is the encoded zero value, which any number of objects may have. A pointer to it is a value like another.
	// fetchedExempt is what the zero value is once it has been stored and fetched.
	exempt, fetchedExempt string
	pointers              bool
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
	case ix.ordered && !spells(ix.elem, ix.class):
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
	ix.exempt, _ = ix.encode(zero)
	ix.fetchedExempt = ix.exempt
	if fetched := ix.asFetched(zero); fetched.IsValid() {
		ix.fetchedExempt, _ = ix.encode(fetched)
	}
}

// Signature changes when entries made for the index so far would no longer do.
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

// Former returns the index that has the given state in the registry, if its entries are not this one's. A writer
// makes the entries of both until Reindex has run, since a program with the earlier tag sees only those.
func (ix *Index) Former(state string) *Index {
	if state == layout.Unbuilt && ix.fold && ix.Unique {
		// The earlier tag is not known, and this is the one beside which a duplicate could get in.
		state = string(classText) + ",unique"
	}
	words := strings.Split(state, ",")
	former := *ix
	former.class, former.fold = class(words[0]), slices.Contains(words, "fold")
	former.ordered = former.class != classOf(ix.elem)
	switch {
	case former.class == ix.class && former.fold == ix.fold:
		return nil
	case former.ordered && (orders[former.class].encode == nil || !spells(ix.elem, former.class)):
		// The field has changed its type, so its values cannot be encoded as they were.
		return nil
	case ix.Unique && !slices.Contains(words, "unique"):
		// Entries that any number of objects may share would block this index's claims.
		return nil
	}
	former.setExempt()
	return &former
}

// Respelled reports whether a unique field has changed from one root to another in a way that only a former index
// may show, as in its letter case.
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
func (ix *Index) Exclusive(value string) bool {
	return ix.Unique && (ix.pointers || value != ix.exempt && value != ix.fetchedExempt)
}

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
		return encodeSpelled(v, orders[ix.class])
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
	if err := checkLength(text); err != nil {
		return "", err
	}
	if ix.fold {
		text = cases.Fold().String(text)
	}
	return layout.SortableText(text), err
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
