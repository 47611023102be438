package model

import (
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/codec"
)

type inlineUse struct {
	typ          reflect.Type
	label, where string
}

// checkInline refuses what cannot be stored inside a document. where says why nothing in t can be detached.
func (b *builder) checkInline(t reflect.Type, label, where string) {
	use := inlineUse{t, label, where}
	if t.Kind() == reflect.Struct && t.Name() != "" && publicName(t) == "" && !redefined(t) {
		use.label = ""
	}
	if b.checked[use] {
		return
	}
	b.checked[use] = true
	switch kind := t.Kind(); {
	case isLazy(t):
		b.refuse(label, "a %s needs a place of its own, and has none %s: hold its owner in a List of pointers, or use a plain type", KindOf(t), where)
	case kind == reflect.Pointer && KindOf(t.Elem()) != 0:
		b.refuse(label, "a %s is held by value: remove the pointer", KindOf(t.Elem()))
	case isRoot(t):
		b.refuse(label, "automap.Root must be embedded, with no name")
	case redefined(t):
		b.refuse(label, "%s redefines a type of automap and so loses its methods: use the type itself, or an alias", t)
	case codec.Custom(t) && !isList(t) && b.dialect.Reaches(t, codec.Renames):
		b.refuse(label, "%s has a marshaler, which would pass over the name= tags in or beneath it: remove the marshaler or the tags", t)
	case kind == reflect.Struct && publicName(t) == "":
		b.checkInlineStruct(t, ownerLabel(t, label), where)
	case codec.Custom(t) && !isList(t):
	case b.dialect.VariantsOf(t) != nil:
		for _, variant := range b.dialect.Parts(t) {
			b.checkInline(variant, label, "inside a variant")
		}
	case kind == reflect.Interface && t.NumMethod() > 0:
		b.refuse(label, `the interface %s cannot be decoded: use a concrete type, name its types with WithVariants, or tag the field json:"-"`, t)
	case kind == reflect.Chan, kind == reflect.Func, kind == reflect.UnsafePointer, kind == reflect.Complex64, kind == reflect.Complex128:
		b.refuse(label, `JSON cannot hold a %s: tag the field json:"-"`, t)
	case kind == reflect.Map && t.Key().Kind() != reflect.String && !isInteger(t.Key()) && !isText(t.Key()):
		b.refuse(label, "JSON cannot hold a map with keys of type %s: use strings, integers or a TextMarshaler", t.Key())
	case kind == reflect.Map, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Pointer:
		b.checkInline(t.Elem(), label, where)
	}
}

func (b *builder) checkInlineStruct(t reflect.Type, owner, where string) {
	if !b.checkDeclaration(t, owner) {
		return
	}
	for _, f := range codec.StructOf(t).Fields {
		// What a marshaler does with its plain fields is its own business.
		if !codec.Custom(t) || codec.Reaches(f.Type, isLazy) {
			b.checkInline(f.Type, owner+"."+f.Name, where)
		}
	}
}

// checkDeclaration checks the tags and embedded fields of a struct. It reports whether the struct's methods are
// its own, and not those of an embedded field type.
func (b *builder) checkDeclaration(t reflect.Type, owner string) bool {
	own := true
	for _, f := range reflect.VisibleFields(t) {
		label, inner := owner+"."+f.Name, codec.Deref(f.Type)
		switch {
		case f.Type.PkgPath() == fieldPackage:
			continue
		case f.Anonymous && (KindOf(inner) != 0 || isRef(inner) || redefined(inner)):
			b.refuse(label, "a field type of automap cannot be embedded: give the field a name")
			own = false
		case f.Anonymous && !f.IsExported() && f.Type.Kind() == reflect.Pointer && codec.Visible(f) && !codec.Custom(t):
			b.refuse(label, "an embedded pointer to an unexported struct cannot be decoded: embed it by value, or export it")
		case (KindOf(inner) != 0 || isRef(inner)) && inlined(f):
			b.refuse(label, "a field type of automap has no members to embed, and would never be stored: give the field a JSON name")
		case !f.IsExported() && KindOf(inner) != 0:
			b.refuse(label, "an unexported %s would never be stored: export the field", KindOf(inner))
		}
		b.checkTags(t, f, label)
	}
	if renamed, other, found := codec.Rivals(t); found {
		b.refuse(owner+"."+renamed.Name, "the name %q is taken by %s too, in some letter case: give one of them another", renamed.JSONName, other.Name)
	}
	return own
}

// inlined reports whether a field's json tag asks for its members to go into the outer object.
func inlined(f reflect.StructField) bool {
	options := strings.Split(f.Tag.Get("json"), ",")
	return options[0] == "" && slices.Contains(options, "embed")
}

// checkItem refuses an item type whose lazy fields could lose their place or their writes.
func (b *builder) checkItem(f *Field) {
	item := f.Item
	switch {
	case item.ID == nil && item.hasLazy(nil):
		b.refuse(f.Label, "%s has lazy fields in or beneath it but no id, so a reorder would hand them to another item: give it an id field", item.Elem)
	case item.Type == item.Elem && slices.ContainsFunc(item.Static, func(p Place) bool { return p.Kind.Lazy() }):
		b.refuse(f.Label, "%s has lazy fields, so a copy made by range would lose writes: use %s[*%[1]s]", TypeName(item.Elem), f.Kind)
	}
}

func (d *Doc) hasLazy(within []*Doc) bool {
	return !slices.Contains(within, d) && slices.ContainsFunc(d.Static, func(p Place) bool {
		return p.Kind.Lazy() || p.Item.hasLazy(append(within, d))
	})
}
