package codec

import (
	"errors"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Dialect is the JSON in which a model is stored. It differs from the application's own, which For gives, in the fields
// with a name= tag and in the interfaces that have Variants.
type Dialect struct {
	// isList tells which Custom types are plain arrays. Their methods write the application's JSON.
	isList   func(reflect.Type) bool
	variants map[reflect.Type]*Variants
	codecs   sync.Map // reflect.Type → *Codec
	// standIns holds what standIn has found.
	standIns sync.Map // reflect.Type → reflect.Type, or nil
}

// NewDialect returns a dialect with those variants, each for another interface.
func NewDialect(isList func(reflect.Type) bool, variants ...*Variants) *Dialect {
	d := &Dialect{isList: isList, variants: map[reflect.Type]*Variants{}}
	for _, v := range variants {
		d.variants[v.Interface] = v
	}
	return d
}

// plain is the dialect for judging a type by itself, apart from any model.
var plain = NewDialect(func(reflect.Type) bool { return false })

// VariantsOf returns the variants of an interface, or nil.
func (d *Dialect) VariantsOf(t reflect.Type) *Variants { return d.variants[t] }

// Parts is the function of that name, and also gives the variants of an interface.
func (d *Dialect) Parts(t reflect.Type) []reflect.Type {
	if variants := d.variants[t]; variants != nil {
		return variants.Types()
	}
	return Parts(t)
}

// Reaches is the function of that name, and also looks into variants.
func (d *Dialect) Reaches(t reflect.Type, match func(reflect.Type) bool) bool {
	return reaches(t, d.Parts, match)
}

// differs reports whether a t is stored as other JSON than the application's.
func (d *Dialect) differs(t reflect.Type) bool {
	return Reaches(t, func(t reflect.Type) bool { return d.variants[t] != nil || Renames(t) })
}

// For returns the codec with which a t is stored.
func (d *Dialect) For(t reflect.Type) *Codec {
	if c, ok := d.codecs.Load(t); ok {
		return c.(*Codec)
	}
	c := For(t)
	if d.differs(t) {
		c = d.newCodec(t)
		c.shortcut = d.shortcutFor(t)
	}
	d.codecs.Store(t, c)
	return c
}

func (d *Dialect) newCodec(t reflect.Type) *Codec {
	marshalers, unmarshalers := numberHooks()
	// The module panics on an interface if it is given nil marshalers, so there is one that no value matches.
	type neverStored struct{}
	marshalers = json.JoinMarshalers(marshalers, json.MarshalToFunc(func(*jsontext.Encoder, neverStored) error { return errSkipHook }))
	base := json.JoinOptions(baseOptions(), json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(d.unmarshal), unmarshalers)))
	return newCodec(t, json.JoinOptions(base, d.marshalingBefore(marshalers)), d.marshalingBefore(withUTC(marshalers)))
}

// standIn returns the type that a t is encoded and decoded as, which has its memory layout. It is nil for t itself.
func (d *Dialect) standIn(t reflect.Type) reflect.Type {
	known, ok := d.standIns.Load(t)
	if !ok {
		if d.isList(t) && d.differs(t) {
			known = reflect.SliceOf(t.Elem())
		} else if Renames(t) && !Custom(t) {
			known = twinOf(t)
		}
		d.standIns.Store(t, known)
	}
	standIn, _ := known.(reflect.Type)
	return standIn
}

// pointerAs returns a pointer to the addressable v, as a value of a type with the same memory layout.
func pointerAs(t reflect.Type, v reflect.Value) reflect.Value {
	return reflect.NewAt(t, v.Addr().UnsafePointer())
}

// marshalingBefore returns the option by which the module asks the dialect about each value, and then the other hooks.
func (d *Dialect) marshalingBefore(others *json.Marshalers) json.Options {
	hook := func(enc *jsontext.Encoder, pointer any) error {
		v := reflect.ValueOf(pointer).Elem()
		if variants := d.variants[v.Type()]; variants != nil {
			return variants.marshal(enc, v)
		}
		switch standIn := d.standIn(v.Type()); {
		case v.Kind() == reflect.Interface:
			// The content of an any comes back as maps, which the application's JSON would show whole. So it is stored as
			// that JSON has it, and a hidden field stays hidden.
			return json.MarshalEncode(enc, pointer, json.WithMarshalers(others))
		case standIn == nil:
			return errSkipHook
		case v.Kind() == reflect.Slice && v.Len() == 0:
			return enc.WriteValue(jsontext.Value("[]"))
		default:
			return json.MarshalEncode(enc, pointerAs(standIn, v).Interface())
		}
	}
	return json.WithMarshalers(json.JoinMarshalers(json.MarshalToFunc(hook), others))
}

// unmarshal is the hook by which the module asks the dialect about each value that it decodes.
func (d *Dialect) unmarshal(dec *jsontext.Decoder, pointer any) error {
	v := reflect.ValueOf(pointer).Elem()
	if variants := d.variants[v.Type()]; variants != nil {
		raw, err := dec.ReadValue()
		v.SetZero()
		if err != nil || raw.Kind() == 'n' || (variantShortcut{d, variants}).tryDecode(raw, v) {
			return err
		}
		return variants.unmarshal(raw, v, dec.Options())
	}
	standIn := d.standIn(v.Type())
	if standIn == nil {
		return errSkipHook
	}
	if v.Kind() == reflect.Slice {
		v.SetZero()
	}
	err := json.UnmarshalDecode(dec, pointerAs(standIn, v).Interface())
	if misfit, ok := errors.AsType[*json.SemanticError](err); ok && misfit.GoType == standIn {
		misfit.GoType = v.Type()
	}
	return err
}

// decode returns text as a t, or the zero Value if it is none. A panic counts as a refusal, since the methods are
// given input that no program stored.
func (d *Dialect) decode(t reflect.Type, text string) (v reflect.Value) {
	defer func() { _ = recover() }()
	decoded := reflect.New(t).Elem()
	if d.For(t).Unmarshal([]byte(text), decoded) != nil {
		return reflect.Value{}
	}
	return decoded
}

// encode returns the JSON of an addressable value, or nil if it is not valid, fails or panics.
func (d *Dialect) encode(v reflect.Value) (encoded *node) {
	if !v.IsValid() {
		return nil
	}
	defer func() { _ = recover() }()
	out, err := d.For(v.Type()).Marshal(v.Addr().Interface())
	if err != nil {
		return nil
	}
	return newNode(string(out))
}
