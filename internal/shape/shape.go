// Package shape copies, compares and walks the values of one document type, faster than the codec could.
//
// A detached field is stored under a key of its own, and so is left out of the document. Only the top struct can have
// one, and the structs reached from it through struct fields and pointers: not those in a slice, an array or a map.
package shape

import (
	"reflect"
	"slices"
	"time"

	"github.com/automap/automap/internal/codec"
)

// Rules tell which types need special care.
type Rules struct {
	// Detached reports whether a field of this type is detached, in a struct that can have such fields.
	Detached func(reflect.Type) bool
	// Plain reports whether a type encodes as its kind would, in spite of its methods.
	Plain func(reflect.Type) bool
	// Atom returns the comparison for a type that is copied by assignment and not looked into, or nil.
	Atom func(reflect.Type) func(a, b reflect.Value) bool
	// Variants returns the types that an interface can hold in storage, or nil if it can hold any. It may itself be nil.
	Variants func(reflect.Type) []reflect.Type
}

// Shape holds the compiled functions of a type.
type Shape struct {
	// Opaque says that Copy leaves memory shared and Equal is always false: the type has an interface without variants,
	// or a marshaler with hidden pointers.
	Opaque bool
	// Custom says that the type has marshalers of the user's, so what it encodes may not decode.
	Custom bool

	root  *node
	nodes []*node
	// unbounded says that the type is recursive or has an interface, so its values can be of any depth.
	unbounded bool
}

// node is a type as it occurs in the document. Nodes form a cycle where the type is recursive.
type node struct {
	typ    reflect.Type
	atom   func(a, b reflect.Value) bool
	elem   *node
	fields []member
	// variants has a node for each type that an interface can hold in storage.
	variants map[reflect.Type]*node
	// detached holds the indexes of the struct's detached fields.
	detached []int
	// flat says that assignment makes a deep copy. It is not final until compiled is set.
	flat, compiled bool
}

type member struct {
	index int
	*node
}

// context is a type, and what its position in the document means for it.
type context struct {
	typ reflect.Type
	// canDetach says that a struct at this position can have detached fields.
	canDetach bool
	// custom is set beneath a marshaler, which can see every field.
	custom bool
}

type compiler struct {
	Rules
	shape *Shape
	nodes map[context]*node
}

// Of compiles the shape of t. Without canDetach, no field is detached, and the whole value is the document.
func Of(t reflect.Type, canDetach bool, rules Rules) *Shape {
	c := compiler{rules, &Shape{}, map[context]*node{}}
	c.shape.root = c.compile(context{typ: t, canDetach: canDetach})
	return c.shape
}

var (
	timeType = reflect.TypeFor[time.Time]()
	zeroer   = reflect.TypeFor[interface{ IsZero() bool }]()
)

func (c *compiler) compile(at context) *node {
	if n, ok := c.nodes[at]; ok {
		c.shape.unbounded = c.shape.unbounded || !n.compiled
		return n
	}
	t := at.typ
	n := &node{typ: t, atom: c.Atom(t), flat: true}
	c.nodes[at] = n
	c.shape.nodes = append(c.shape.nodes, n)
	defer func() { n.compiled = true }()
	if t == timeType {
		n.atom = sameTime
	}
	if n.atom != nil {
		return n
	}
	if codec.Custom(t) && !c.Plain(t) {
		at.custom, at.canDetach, c.shape.Custom = true, false, true
	}
	switch t.Kind() {
	case reflect.Struct:
		c.compileStruct(n, at)
	case reflect.Pointer:
		n.flat = false
		n.elem = c.compile(context{t.Elem(), at.canDetach && t.Elem().Kind() == reflect.Struct, at.custom})
	case reflect.Array:
		n.elem = c.compile(context{t.Elem(), false, at.custom})
		n.flat = n.elem.isFlat()
	case reflect.Slice, reflect.Map:
		n.flat = false
		n.elem = c.compile(context{t.Elem(), false, at.custom})
		if t.Kind() == reflect.Map && !c.compile(context{t.Key(), false, at.custom}).isFlat() {
			c.shape.Opaque = true
		}
	case reflect.Interface:
		c.compileInterface(n, at)
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		c.shape.Opaque = true
	default:
	}
	return n
}

func (c *compiler) compileInterface(n *node, at context) {
	var types []reflect.Type
	if c.Variants != nil {
		types = c.Variants(at.typ)
	}
	// The value may be of any type. The codec refuses one that is no variant, but only after it has been walked.
	c.shape.unbounded = true
	// A marshaler may know what to do with a type that is no variant.
	if types == nil || at.custom {
		c.shape.Opaque, c.shape.Custom = true, true
	}
	n.variants, n.flat = map[reflect.Type]*node{}, types == nil
	for _, t := range types {
		n.variants[t] = c.compile(context{t, false, at.custom})
	}
}

// variant returns the node of the value in the interface v, or nil if that is nil or no variant.
func (n *node) variant(v reflect.Value) *node {
	if v.IsNil() {
		return nil
	}
	return n.variants[v.Elem().Type()]
}

func (n *node) isFlat() bool { return n.compiled && n.flat }

func (c *compiler) compileStruct(n *node, at context) {
	// A marshaler can read fields that JSON leaves out, and so can the IsZero method that the omitzero option calls.
	seesAll := at.custom || reflect.PointerTo(at.typ).Implements(zeroer)
	for f := range at.typ.Fields() {
		switch {
		case at.canDetach && f.IsExported() && c.Detached(f.Type):
			n.detached, n.flat = append(n.detached, f.Index[0]), false
		case codec.Visible(f) && (f.IsExported() || f.Type.Kind() == reflect.Struct), seesAll && f.IsExported():
			inner := c.compile(context{f.Type, at.canDetach && codec.Visible(f), at.custom})
			n.fields, n.flat = append(n.fields, member{f.Index[0], inner}), n.flat && inner.isFlat()
		case !seesAll:
		case pointerFree(f.Type):
			n.fields = append(n.fields, member{f.Index[0], c.compile(context{f.Type, false, true})})
		default:
			c.shape.Opaque = true
		}
	}
}

func pointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return !pointerFree(f.Type) })
	case reflect.Array:
		return pointerFree(t.Elem())
	default:
		return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
	}
}
