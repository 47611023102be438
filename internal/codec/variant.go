package codec

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Variants is the types that an interface can hold in storage. Each is stored as its own JSON object, with one more
// member in front that has its name.
type Variants struct {
	Interface reflect.Type
	// Member is the name of the member that tells the variant.
	Member string

	inOrder []*variant
	byName  map[string]*variant
	byType  map[reflect.Type]*variant
}

type variant struct {
	name string
	// typ is the type in the interface, which may be a pointer.
	typ reflect.Type
	// namesItself says that the type's own marshaler writes Member, so that it may also want to read it.
	namesItself bool
	// opening is how a stored value starts, up to the end of its name. It is empty unless the type is a plain struct.
	opening string
}

// NewVariants checks the variants of an interface, given by their names. Its error has the remedy.
func NewVariants(iface reflect.Type, member string, types map[string]reflect.Type) (*Variants, error) {
	switch {
	case iface.Kind() != reflect.Interface:
		return nil, fmt.Errorf("%s is no interface: give a map from names to an interface type", iface)
	case iface == reflect.TypeFor[any]():
		return nil, errors.New("variants of any would apply to every any in the model: declare an interface type for them")
	case member == "" || !utf8.ValidString(member):
		return nil, errors.New(`the member that tells the variant needs a name in UTF-8, such as "type"`)
	case len(types) == 0:
		return nil, errors.New("the map is empty: give a value of each type that the interface can hold")
	}
	all := &Variants{Interface: iface, Member: member, byName: map[string]*variant{}, byType: map[reflect.Type]*variant{}}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		v := &variant{name: name, typ: types[name]}
		if err := all.check(v); err != nil {
			return nil, fmt.Errorf("the variant %q %w", name, err)
		}
		if t := Deref(v.typ); t.Kind() == reflect.Struct && !Custom(t) {
			v.opening = "{" + Quote(member) + ":" + Quote(name)
		}
		all.byName[name], all.byType[v.typ], all.inOrder = v, v, append(all.inOrder, v)
	}
	return all, nil
}

// check returns the end of a sentence on what is wrong with a new variant. It sets namesItself.
func (all *Variants) check(v *variant) error {
	switch {
	case v.name == "" || !utf8.ValidString(v.name):
		return errors.New("needs a name in UTF-8 that is not empty")
	case v.typ == nil:
		return errors.New("is nil: give a value of its type, such as Circle{} or &Circle{}")
	case all.byType[v.typ] != nil:
		return fmt.Errorf("is a %s, as %q is, and a value can be stored under one name only: keep one, or declare a second type", v.typ, all.byType[v.typ].name)
	}
	t := Deref(v.typ)
	notAnObject := fmt.Errorf("is a %s, whose JSON is not an object, so it has no room for %q: wrap it in a struct", v.typ, all.Member)
	switch {
	case EncodesItself(t):
		return all.checkMarshaler(v, notAnObject)
	case t.Kind() != reflect.Struct && t.Kind() != reflect.Map:
		return notAnObject
	case t.Kind() == reflect.Struct && StructOf(t).Lookup(all.Member) != nil:
		return fmt.Errorf(`has the field %s under the name %q, which automap writes itself: remove the field, store it under another name with automap:"name=...", or choose another member`,
			StructOf(t).Lookup(all.Member).Name, all.Member)
	}
	return nil
}

// checkMarshaler is check for a type that encodes itself. It goes by what that writes for made-up values.
func (all *Variants) checkMarshaler(v *variant, notAnObject error) error {
	t := Deref(v.typ)
	samples := slices.DeleteFunc([]*node{plain.encode(reflect.New(t).Elem()), plain.encode(Sample(t))}, func(n *node) bool { return n == nil })
	if len(samples) > 0 && !slices.ContainsFunc(samples, func(n *node) bool { return n.kind() == '{' }) {
		return notAnObject
	}
	v.namesItself = slices.ContainsFunc(samples, func(n *node) bool { return n.member(all.Member) != nil })
	return nil
}

// Types returns the types of the variants, in the order of their names.
func (all *Variants) Types() []reflect.Type {
	var types []reflect.Type
	for _, v := range all.inOrder {
		types = append(types, v.typ)
	}
	return types
}

// TypeIn returns the type that the members of an object name, or nil.
func (all *Variants) TypeIn(members []Member) reflect.Type {
	if v := all.namedIn(members); v != nil {
		return v.typ
	}
	return nil
}

// namedIn returns the variant that the members of an object name, or nil. As for any member, the last of several counts.
func (all *Variants) namedIn(members []Member) *variant {
	for _, m := range slices.Backward(members) {
		if m.Name == all.Member {
			name, _ := Unquote(m.Value)
			return all.byName[name]
		}
	}
	return nil
}

// marshal writes the value in the interface v.
func (all *Variants) marshal(enc *jsontext.Encoder, v reflect.Value) error {
	if v.IsNil() {
		return enc.WriteToken(jsontext.Null)
	}
	held := all.byType[v.Elem().Type()]
	if held == nil {
		return variantError(fmt.Sprintf("a %s is no variant of %s: add it to WithVariants, which has %v", v.Elem().Type(), all.Interface, all.Types()))
	}
	out, err := json.Marshal(Addressable(v.Elem()).Addr().Interface(), enc.Options())
	if err != nil {
		return err
	}
	members, err := Members(string(out))
	if err != nil {
		return variantError(fmt.Sprintf("the %s in a %s is nil, or its JSON is no object", held.typ, all.Interface))
	}
	if slices.ContainsFunc(members, all.isMember) && (!held.namesItself || all.namedIn(members) != held) {
		return variantError(fmt.Sprintf("a %s has a member %q of its own, where the name %q is to be stored: remove it, or give WithVariants another member", held.typ, all.Member, held.name))
	}
	members = slices.Insert(slices.DeleteFunc(members, all.isMember), 0, Member{all.Member, Quote(held.name)})
	return enc.WriteValue(jsontext.Value(Object(members)))
}

func (all *Variants) isMember(m Member) bool { return m.Name == all.Member }

// unmarshal decodes a value that is not null into the interface v.
func (all *Variants) unmarshal(raw []byte, v reflect.Value, options json.Options) error {
	members, _ := Members(string(raw))
	stored := all.namedIn(members)
	if !slices.ContainsFunc(members, all.isMember) {
		return variantError(fmt.Sprintf("a stored %s is no object with the member %q, which names its variant: store that member with the struct that wrote it", all.Interface, all.Member))
	} else if stored == nil {
		return variantError(fmt.Sprintf("the %q of a stored %s names an unknown variant: add it to WithVariants, which has %q", all.Member, all.Interface, slices.Sorted(maps.Keys(all.byName))))
	}
	if !stored.namesItself {
		members = slices.DeleteFunc(members, all.isMember)
	}
	value := reflect.New(stored.typ)
	if err := json.Unmarshal([]byte(Object(members)), value.Interface(), options); err != nil {
		return err
	}
	v.Set(value.Elem())
	return nil
}

// variantError is a value that is no variant. Its text has nothing of the value, and so nothing private.
type variantError string

func (e variantError) Error() string { return string(e) }

// WithoutIDs implements fault.Discreet.
func (e variantError) WithoutIDs() string { return string(e) }
