package model

import (
	"math"
	"math/big"
	"reflect"
	"slices"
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
)

// Index is a root field that objects can be found by.
type Index struct {
	Name, Label string
	Unique      bool
	// Many says that the field is a slice, so that one object can have several values.
	Many bool

	fold  bool
	class class
	elem  reflect.Type
	index []int
	// exempt is the encoded zero value, which any number of objects may have. A pointer to it is a value like another.
	exempt   string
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
	if ix.Many = classOf(ix.elem) == "" && (ix.elem.Kind() == reflect.Slice || ix.elem.Kind() == reflect.Array); ix.Many {
		ix.elem, ix.pointers = codec.Deref(ix.elem.Elem()), ix.elem.Elem().Kind() == reflect.Pointer
	}
	switch ix.class = classOf(ix.elem); {
	case kindOf(f.Type) != 0:
		b.refuse(label, "a %s is stored apart from its root and cannot be indexed: use a plain field or slice", kindOf(f.Type))
	case ix.class == "":
		b.refuse(label, "a %s cannot be indexed: use a string, number, boolean, time or Ref, or a slice of them", f.Type)
	case ix.fold && ix.class != classText:
		b.refuse(label, "fold needs a string")
	default:
		ix.exempt, _ = ix.encode(reflect.New(ix.elem).Elem())
	}
	return ix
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

// Exclusive reports whether at most one object may have the encoded value.
func (ix *Index) Exclusive(value string) bool {
	return ix.Unique && (ix.pointers || value != ix.exempt)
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
			encoded, err := ix.encode(v)
			if err != nil {
				return nil, fault.At("", ix.Label, err)
			}
			values = append(values, encoded)
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

// Encode encodes a value from a query. It need not have the field's type, if it converts to that without loss.
func (ix *Index) Encode(value any) (string, error) {
	given := reflect.Indirect(reflect.ValueOf(value))
	if !given.IsValid() {
		return "", fault.At("", ix.Label, fault.New(fault.ErrInvalid, "a value in the query is nil"))
	}
	v := reflect.New(given.Type()).Elem()
	v.Set(given)
	switch class := classOf(v.Type()); {
	case ix.class == classFloat && (class == classFloat || class == classInteger):
		v = v.Convert(ix.elem)
	case ix.class == classInteger && class == classFloat && !math.IsNaN(v.Float()):
		if n, accuracy := big.NewFloat(v.Float()).Int64(); accuracy == big.Exact {
			v = reflect.ValueOf(n)
		}
	}
	if classOf(v.Type()) != ix.class || v.CanFloat() && math.IsNaN(v.Float()) {
		return "", fault.At("", ix.Label, fault.New(fault.ErrInvalid, "the field holds %s, and the %T in the query is not one", ix.elem, value))
	}
	encoded, err := ix.encode(v)
	return encoded, fault.At("", ix.Label, err)
}

func (ix *Index) encode(v reflect.Value) (string, error) {
	switch {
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
	if len(text) > fault.MaxID {
		return "", fault.New(fault.ErrTooLarge, "an indexed value has %d bytes, and the limit is %d", len(text), fault.MaxID)
	}
	if ix.fold {
		text = cases.Fold().String(text)
	}
	return layout.SortableText(text), err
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
