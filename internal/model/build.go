package model

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

type builder struct {
	root       reflect.Type
	dialect    *codec.Dialect
	tagsBefore string
	docs       map[reflect.Type]*Doc
	structs    map[reflect.Type]*Struct
	checked    map[inlineUse]bool
	lists      []*Field
	problems   []string
}

// Options is what a repository's options add to its model.
type Options struct {
	Indexes  []IndexOption
	Variants []*codec.Variants
	// Dropped holds paths of members.
	Dropped []string
	// TagsBefore is the separator of WithHashTagsBefore, which the signature of each index records.
	TagsBefore string
}

// New builds the model of a root type. Its error names every field and option that is wrong, and the remedy.
func New(t reflect.Type, options Options) (*Model, error) {
	if t.Kind() != reflect.Struct {
		return nil, fault.New(fault.ErrInvalid, "%s is not a struct: give NewRepository the struct type, with no pointer", t)
	}
	b := &builder{root: t, tagsBefore: options.TagsBefore, docs: map[reflect.Type]*Doc{}, structs: map[reflect.Type]*Struct{}, checked: map[inlineUse]bool{}}
	b.setDialect(options.Variants)
	m := &Model{Doc: b.doc(t, TypeName(t)), State: rootIndex(t)}
	if m.State == nil {
		b.refuse(TypeName(t), "embed automap.Root, by value and with no json tag")
	}
	if codec.IDField(t) == nil {
		b.refuse(TypeName(t), `there is no id: name a field "id" in JSON, or tag one automap:"id"`)
	}
	b.stamps(m)
	b.tagIndexes(m, t, route{Label: TypeName(t)}, nil)
	for _, option := range options.Indexes {
		b.optionIndex(m, option)
	}
	for _, path := range options.Dropped {
		b.drop(m, path)
	}
	for _, d := range b.docs {
		d.Static = d.Struct.static("", nil)
		d.Direct = d.Struct == nil || !slices.ContainsFunc(d.Struct.Fields, func(f *Field) bool { return f.Nested != nil || behindPointer(d.Elem, f.Index) })
	}
	for _, f := range b.lists {
		b.checkItem(f)
		m.ItemStreams = m.ItemStreams || f.Item.hasStream()
	}
	m.Streams = m.ItemStreams || m.hasStream()
	m.EagerLive = m.eagerLive(nil)
	if len(b.problems) > 0 {
		return nil, fault.New(fault.ErrInvalid, "%s", strings.Join(b.problems, "; "))
	}
	m.describeLists()
	return m, nil
}

func (b *builder) setDialect(variants []*codec.Variants) {
	b.dialect = withoutVariants
	if len(variants) > 0 {
		b.dialect = codec.NewDialect(isList, variants...)
	}
	for _, v := range variants {
		if b.dialect.VariantsOf(v.Interface) != v {
			b.refuse("WithVariants", "it is given twice for %s: put all its variants in one map", v.Interface)
		}
	}
}

// TypeName returns the name of t without its package and type arguments.
func TypeName(t reflect.Type) string {
	name, _, _ := strings.Cut(codec.Deref(t).Name(), "[")
	return name
}

func (b *builder) refuse(label, format string, args ...any) {
	if problem := label + ": " + fmt.Sprintf(format, args...); !slices.Contains(b.problems, problem) {
		b.problems = append(b.problems, problem)
	}
}

func rootIndex(t reflect.Type) []int {
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); isRoot(f.Type) && f.Anonymous && (name == "" || name == "-") && !behindPointer(t, f.Index) {
			return f.Index
		}
	}
	return nil
}

func behindPointer(t reflect.Type, index []int) bool {
	for _, i := range index {
		if t.Kind() == reflect.Pointer {
			return true
		}
		t = t.Field(i).Type
	}
	return false
}

// doc models a root or an item of a hash, whose fields can be detached in turn.
func (b *builder) doc(t reflect.Type, label string) *Doc {
	if d, ok := b.docs[t]; ok {
		return d
	}
	d := newDoc(t, codec.Deref(t).Kind() == reflect.Struct, b.dialect)
	d.ID = IDOf(t)
	b.docs[t] = d
	if d.Elem.Kind() == reflect.Struct {
		if f := codec.IDField(d.Elem); f != nil && d.ID == nil {
			b.refuse(ownerLabel(d.Elem, label)+"."+f.Name, "an id cannot be a %s: use a string, an integer or a TextMarshaler, with no pointer", f.Type)
		}
	}
	switch {
	case detaches(d.Elem, nil):
		d.Struct = b.structOf(d.Elem, label)
	case d.Elem.Kind() == reflect.Struct && publicName(d.Elem) == "":
		b.checkInline(d.Elem, label, "inside a plain slice, array or map")
	default:
		b.checkInline(d.Elem, label, "directly inside a list")
	}
	return d
}

// detaches reports whether t is a struct with a detached field in it, or in a struct that it holds or points to.
func detaches(t reflect.Type, within []reflect.Type) bool {
	if t.Kind() != reflect.Struct || publicName(t) != "" || slices.Contains(within, t) {
		return false
	}
	return slices.ContainsFunc(codec.StructOf(t).Fields, func(f codec.Field) bool {
		return KindOf(f.Type) != 0 || detaches(codec.Deref(f.Type), append(within, t))
	})
}

func (b *builder) structOf(t reflect.Type, label string) *Struct {
	if s, ok := b.structs[t]; ok {
		return s
	}
	s := &Struct{JSON: codec.StructOf(t)}
	b.structs[t] = s
	owner := ownerLabel(t, label)
	if b.checkDeclaration(t, owner) && codec.Custom(t) {
		b.refuse(owner, "a custom marshaler would hide its lists and lazy fields: remove it, or move them to another struct")
	}
	for _, jf := range s.JSON.Fields {
		f := &Field{
			Name: jf.JSONName, Label: owner + "." + jf.Name, Segment: layout.Child("", jf.JSONName),
			Type: jf.Type, Index: jf.Index, Kind: KindOf(jf.Type), Eager: hasTag(jf.StructField, "eager"),
		}
		f.Max, _ = maxOf(jf.StructField)
		switch {
		case f.Kind.HasItems():
			f.Item = b.doc(Parameter(f.Type), f.Label)
			b.lists = append(b.lists, f)
		case f.Kind != 0:
			f.Item = newDoc(Parameter(f.Type), false, b.dialect)
			takesBytes := f.Kind.Encoding() == layout.BytesOrJSON || f.Kind.Encoding() == layout.BytesOrCanonical
			f.Raw = takesBytes && !codec.Custom(f.Item.Type) && (f.Item.Type.Kind() == reflect.String || isBytes(f.Item.Type))
			b.checkInline(f.Item.Elem, f.Label, "inside a value of "+f.Kind.String())
		case detaches(codec.Deref(f.Type), nil):
			f.Nested = b.structOf(codec.Deref(f.Type), f.Label)
		default:
			b.checkInline(f.Type, f.Label, "inside a plain slice, array or map")
			continue
		}
		s.Fields = append(s.Fields, f)
	}
	return s
}

// ownerLabel names a struct in messages: by its type if that has a name, else by the field that leads to it.
func ownerLabel(t reflect.Type, label string) string {
	if name := TypeName(t); name != "" {
		return name
	}
	return label
}

func (s *Struct) static(rel string, within []*Struct) []Place {
	if s == nil || slices.Contains(within, s) {
		return nil
	}
	var places []Place
	for _, f := range s.Fields {
		if f.Nested != nil {
			places = append(places, f.Nested.static(rel+f.Segment, append(within, s))...)
		} else {
			places = append(places, Place{f, rel + f.Segment})
		}
	}
	return places
}

func (d *Doc) eagerLive(within []*Doc) bool {
	return !slices.Contains(within, d) && slices.ContainsFunc(d.Static, func(p Place) bool {
		return p.Eager && p.Kind.Live() || !p.Kind.Lazy() && p.Item.eagerLive(append(within, d))
	})
}

func (d *Doc) hasStream() bool {
	return slices.ContainsFunc(d.Static, func(p Place) bool { return p.Kind.IsStream() })
}
