package automap

import (
	"reflect"
	"slices"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/store"
)

// WithDropped names stored members that the struct no longer has, and that are not to be kept as other unknown members
// are. A path is stored names with dots between, as in "flats.fax", and leads through structs, slices, the values of
// maps, lists, live fields and variants. If the member was a list or a live field, its keys go too.
//
// An object that still holds such a member counts as changed, so its next Save removes the member, and All with Save
// purges a collection. Inside a lazy field, that happens only if the field is loaded.
func WithDropped(paths ...string) RepoOption {
	paths = slices.Clone(paths)
	return RepoOption{func(c *store.Config) error {
		c.Model.Dropped = append(c.Model.Dropped, paths...)
		return nil
	}}
}

// WithVariants lets the interface I be stored wherever a struct can be. variants has a value of each type that I can
// hold, under the name that is stored for it in the given member:
//
//	WithVariants("type", map[string]Shape{"circle": Circle{}, "text": &Text{}})
//
// stores a Circle as {"type":"circle",...}. Each type's JSON must be an object. A value of any other type makes a write
// ErrInvalid, and a stored name that is not in the map makes a read ErrCorrupt. The application's own JSON is not affected.
func WithVariants[I any](member string, variants map[string]I) RepoOption {
	return withVariants(member, reflect.ValueOf(variants))
}

func withVariants(member string, samples reflect.Value) RepoOption {
	iface, types := samples.Type().Elem(), map[string]reflect.Type{}
	for name, sample := range samples.Seq2() {
		types[name.String()] = reflect.TypeOf(sample.Interface())
	}
	return RepoOption{func(c *store.Config) error {
		variants, err := codec.NewVariants(iface, member, types)
		if err != nil {
			return invalid("WithVariants for %s: %w", iface, err)
		}
		c.Model.Variants = append(c.Model.Variants, variants)
		return nil
	}}
}
