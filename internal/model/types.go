package model

import (
	"reflect"
	"strings"
	"sync"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/shape"
)

// The field types are generic and are declared above this package, so they are known by name.
var (
	publicPackage = strings.TrimSuffix(reflect.TypeFor[Model]().PkgPath(), "/internal/model")
	fieldPackage  = publicPackage + "/internal/field"
)

func publicName(t reflect.Type) string {
	if t.PkgPath() != publicPackage {
		return ""
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	return name
}

// KindOf returns the kind of a List or a lazy field type, and 0 for any other type.
func KindOf(t reflect.Type) layout.Kind { return layout.KindNamed(publicName(t)) }

// Detached reports whether t is a List or a lazy field type.
func Detached(t reflect.Type) bool { return KindOf(t) != 0 }

func isList(t reflect.Type) bool { return Detached(t) && !isLazy(t) }
func isLazy(t reflect.Type) bool { return KindOf(t).Lazy() }
func isRef(t reflect.Type) bool  { return publicName(t) == "Ref" }
func isRoot(t reflect.Type) bool { return publicName(t) == "Root" }

// redefined reports whether t was declared as a new type over one of automap's, and so has lost its methods.
func redefined(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.PkgPath() == publicPackage {
		return false
	}
	for f := range t.Fields() {
		if f.Type.PkgPath() == fieldPackage {
			return true
		}
	}
	return false
}

// Parameter returns the T of a List[T], a lazy field or a Ref[T]. For a Counter it is int64.
func Parameter(t reflect.Type) reflect.Type {
	if isList(t) {
		return t.Elem()
	}
	// Each of the others starts with a field of type [0]*T.
	return t.Field(0).Type.Elem().Elem()
}

var rules = shape.Rules{
	Detached: func(t reflect.Type) bool { return KindOf(t) != 0 || isRoot(t) },
	Plain:    isList,
	Atom: func(t reflect.Type) func(a, b reflect.Value) bool {
		if !isRef(t) {
			return nil
		}
		return func(a, b reflect.Value) bool { return refID(a) == refID(b) }
	},
}

func refID(v reflect.Value) string {
	ref, _ := reflect.TypeAssert[interface{ ID() string }](v)
	return ref.ID()
}

// withoutVariants is the dialect of each model that has no variants.
var withoutVariants = codec.NewDialect(isList)

var inlineDocs sync.Map // reflect.Type → *Doc

// Inline returns the model of a value without variants that is stored in one piece, with any List in it as an array.
func Inline(t reflect.Type) *Doc {
	if d, ok := inlineDocs.Load(t); ok {
		return d.(*Doc)
	}
	d, _ := inlineDocs.LoadOrStore(t, newDoc(t, false, withoutVariants))
	return d.(*Doc)
}

// newDoc models a document. With detach, its lists and lazy fields go to keys of their own.
func newDoc(t reflect.Type, detach bool, dialect *codec.Dialect) *Doc {
	elem, rules := codec.Deref(t), rules
	rules.Variants = dialect.Parts
	d := &Doc{Type: t, Elem: elem, Dialect: dialect, Codec: dialect.For(elem), Shape: shape.Of(elem, detach, rules)}
	d.HasMembers = dialect.Reaches(elem, func(t reflect.Type) bool { return codec.MayBeObject(t) && t != timeType && !isRef(t) && !isList(t) })
	d.IsVariant = dialect.VariantsOf(elem) != nil
	d.Refs = d.Shape.Visitor(isRef)
	d.EagerRefs = d.Refs != nil && dialect.Reaches(elem, hasEagerField)
	d.times = d.Shape.Visitor(func(t reflect.Type) bool { return t == timeType }).WithoutPaths()
	return d
}
