package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// Dropped says which members go from a stored value, at any depth. It is a tree with the form of the value's type, but
// only the branches that lead to such a member. A nil tree drops nothing.
type Dropped struct {
	// For a struct, names holds the members that go, and fields the branches by their stored names.
	json   *codec.Struct
	names  []string
	fields map[string]*Dropped
	// each is the branch for the elements of a slice, a map, a list or a live field.
	each *Dropped
	// For an interface, byVariant holds the branch for each of its variants.
	variants  *codec.Variants
	byVariant map[reflect.Type]*Dropped
	// signs holds texts of which a JSON value has at least one, if it has a member that goes.
	signs []string
}

// drop adds a path of WithDropped to the model.
func (b *builder) drop(m *Model, path string) {
	dropped, problem := dropper{b.dialect, m}.add(m.Dropped, m.Elem, path, 0)
	if problem != nil {
		b.refuse(fmt.Sprintf("WithDropped(%q)", path), "%v", problem)
		return
	}
	m.Dropped, m.droppedPaths = dropped, append(m.droppedPaths, path)
}

// DropsFrom reports whether the index with that name has a field that is dropped, or is inside one.
func (m *Model) DropsFrom(index string) bool {
	return slices.ContainsFunc(m.droppedPaths, func(dropped string) bool {
		return slices.ContainsFunc(layout.IndexPaths(index), func(path string) bool { return strings.HasPrefix(path+".", dropped+".") })
	})
}

type dropper struct {
	*codec.Dialect
	model *Model
}

// add returns the tree for a value of type t with a path added. It leaves the given tree, which may be nil, as it is.
func (p dropper) add(to *Dropped, t reflect.Type, path string, depth int) (_ *Dropped, problem error) {
	// Another writer may have spelled any character of a name as an escape.
	d := &Dropped{signs: []string{`\u`, `\/`}}
	if to != nil {
		*d = *to
	}
	d.signs = append(slices.Clip(d.signs), codec.Quote(path[strings.LastIndex(path, ".")+1:]))
	switch kind := t.Kind(); {
	case depth > fault.MaxDepth:
		return nil, fmt.Errorf("it is nested more than %d levels deep", fault.MaxDepth)
	case kind == reflect.Pointer:
		return p.add(to, t.Elem(), path, depth+1)
	case KindOf(t).IsStream():
		return nil, errors.New("the entries of a Stream never change: remove the old ones with TrimThrough")
	case Detached(t):
		p.model.DropsValues = p.model.DropsValues || !KindOf(t).HasItems()
		d.each, problem = p.add(d.each, Parameter(t), path, depth+1)
	case (isSliceOrArray(t) || kind == reflect.Map) && !codec.Custom(t):
		d.each, problem = p.add(d.each, t.Elem(), path, depth+1)
	case p.VariantsOf(t) != nil:
		problem = p.addToVariants(d, p.VariantsOf(t), path, depth)
	case kind == reflect.Struct && codec.MayBeObject(t) && t != timeType && !isRef(t):
		problem = p.addToStruct(d, t, path, depth)
	default:
		return nil, fmt.Errorf("a %s is no struct, so it has no member %q that could be dropped", t, path)
	}
	return d, problem
}

func (p dropper) addToStruct(d *Dropped, t reflect.Type, path string, depth int) error {
	d.json = codec.StructOf(t)
	f, rest, leadsOn := cutField(d.json.Fields, path)
	switch known := d.json.Lookup(path); {
	case known != nil:
		return fmt.Errorf("%s still has the field %s: remove that first", t, known.Name)
	case leadsOn:
		branch, problem := p.add(d.fields[f.JSONName], f.Type, rest, depth+1)
		d.fields = with(d.fields, f.JSONName, branch)
		return problem
	case path == "":
		return errors.New("the path does not end in the name of a member")
	case strings.Contains(path, "."):
		name, _, _ := strings.Cut(path, ".")
		return fmt.Errorf("%s has no field that is stored as %q; %s", t, name, validNames(storedNames(d.json.Fields)))
	case codec.HasCatchAll(t):
		return fmt.Errorf("%s keeps all unknown members in a field of its own: delete the member there", t)
	}
	d.names = append(slices.Clip(d.names), path)
	return nil
}

// addToVariants adds a path to each variant that it suits. One that still has the member keeps it.
func (p dropper) addToVariants(d *Dropped, variants *codec.Variants, path string, depth int) error {
	if path == variants.Member {
		return fmt.Errorf("%q tells the variants of %s apart, and cannot go", path, variants.Interface)
	}
	d.variants = variants
	var firstProblem error
	suits := false
	for _, t := range variants.Types() {
		branch, problem := p.add(d.byVariant[t], t, path, depth+1)
		if problem == nil {
			d.byVariant, suits = with(d.byVariant, t, branch), true
		}
		firstProblem = cmp.Or(firstProblem, problem)
	}
	if suits {
		return nil
	}
	return firstProblem
}

// with returns a copy of the branches with one more.
func with[K comparable](branches map[K]*Dropped, key K, branch *Dropped) map[K]*Dropped {
	copied := map[K]*Dropped{}
	maps.Copy(copied, branches)
	copied[key] = branch
	return copied
}

// At returns the tree for the items, entries or values in a key. path is the names and item ids that lead to the key.
func (d *Dropped) At(path []string) *Dropped {
	for d != nil && len(path) > 0 {
		if d.each != nil {
			d = d.each
		} else {
			d = d.fields[path[0]]
		}
		path = path[1:]
	}
	if d == nil {
		return nil
	}
	return d.each
}

// IsIn reports whether a JSON value has a member that goes.
func (d *Dropped) IsIn(text string) bool { return d != nil && d.From(text) != text }

// From returns a JSON value without the members that go. If it has none, it is returned as it is.
func (d *Dropped) From(text string) string {
	if d == nil || !slices.ContainsFunc(d.signs, func(sign string) bool { return strings.Contains(text, sign) }) {
		return text
	}
	switch trimmed := strings.TrimSpace(text); {
	case strings.HasPrefix(trimmed, "["):
		return d.fromArray(text)
	case strings.HasPrefix(trimmed, "{"):
		return d.fromObject(text)
	}
	return text
}

func (d *Dropped) fromArray(text string) string {
	elements, _ := codec.Elements(text)
	kept := make([]string, len(elements))
	for i, element := range elements {
		kept[i] = d.each.From(element)
	}
	if slices.Equal(kept, elements) {
		return text
	}
	return codec.Array(kept)
}

func (d *Dropped) fromObject(text string) string {
	members, _ := codec.Members(text)
	if d.variants != nil {
		return d.byVariant[d.variants.TypeIn(members)].From(text)
	}
	var kept []codec.Member
	for _, m := range members {
		if !slices.Contains(d.names, m.Name) {
			kept = append(kept, codec.Member{Name: m.Name, Value: d.branch(m.Name).From(m.Value)})
		}
	}
	if slices.Equal(kept, members) {
		return text
	}
	return codec.Object(kept)
}

// branch returns the tree for a stored member of a struct or a map.
func (d *Dropped) branch(name string) *Dropped {
	if d.json == nil {
		return d.each
	}
	if f := d.json.Lookup(name); f != nil {
		return d.fields[f.JSONName]
	}
	return nil
}
