package model

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
)

// The functions here make a model's indexes from its tags and options.

// IndexOption is a call of WithIndex or WithUnique.
type IndexOption struct {
	// Fields are paths, each with any of ",fold", ",nfc" and ",order=" after it.
	Fields []string
	Unique bool
}

// String returns the option as it is written in Go.
func (o IndexOption) String() string {
	quoted := make([]string, len(o.Fields))
	for i, field := range o.Fields {
		quoted[i] = strconv.Quote(field)
	}
	if o.Unique {
		return "WithUnique(" + strings.Join(quoted, ", ") + ")"
	}
	return "WithIndex(" + strings.Join(quoted, ", ") + ")"
}

// maxColumns is the most fields that one index has.
const maxColumns = 16

// isEncodingWord reports whether a word of a tag or an option changes how a column is encoded.
func isEncodingWord(word string) bool {
	return word == "fold" || word == "nfc" || strings.HasPrefix(word, "order=")
}

func isIndexWord(word string) bool {
	return word == "index" || word == "unique" || isEncodingWord(word)
}

// addIndex gives the model an index. source names the field or the option that asks for it.
func (b *builder) addIndex(m *Model, ix *Index, source string) {
	if slices.ContainsFunc(m.Indexes, func(other *Index) bool { return other.Name == ix.Name }) {
		b.refuse(source, "there is an index on %q already, from a tag or an option: keep one. A unique index serves queries too", ix.Name)
		return
	}
	for _, other := range m.Indexes {
		if path, found := ix.Contradicts(other); found {
			b.refuse(source, "the index on %q serves the same queries on %q, and compares it in another way: give the field the same fold, nfc and order= in both", other.Name, path)
		}
	}
	m.Indexes = append(m.Indexes, ix)
}

// optionIndex adds the index that an option asks for.
func (b *builder) optionIndex(m *Model, o IndexOption) {
	if len(o.Fields) == 0 || len(o.Fields) > maxColumns {
		b.refuse(o.String(), "an index has 1 to %d fields", maxColumns)
		return
	}
	var columns []*Column
	for _, field := range o.Fields {
		c, problem := optionColumn(m.Elem, field, columns)
		if problem != nil {
			b.refuse(o.String(), "%v", problem)
			return
		}
		columns = append(columns, c)
	}
	b.addIndex(m, newIndex(columns, true, o.Unique, b.tagsBefore), o.String())
}

// optionColumn returns the column for one field of an option, given the columns before it.
func optionColumn(root reflect.Type, field string, before []*Column) (*Column, error) {
	words := strings.Split(field, ",")
	if i := slices.IndexFunc(words[1:], func(word string) bool { return !isEncodingWord(word) }); i >= 0 {
		return nil, fault.Errorf("unknown word %q after %q: use fold, nfc or order=ORDER, and give each field as an argument of its own", words[1+i], words[0])
	}
	r, err := routeTo(root, words[0])
	if err != nil {
		return nil, err
	}
	c, err := newColumn(r, words[1:], true)
	switch {
	case err != nil:
	case slices.ContainsFunc(before, func(other *Column) bool { return other.Path == c.Path }):
		err = errors.New("the field is named twice: keep one")
	case c.many() && slices.ContainsFunc(before, (*Column).many):
		err = errors.New("only one field of an index can be in a slice, and this is a second: index them apart")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Label, err)
	}
	return c, nil
}

// tagIndexes adds the indexes that the tags in struct t ask for, at any depth. r leads into t, through the structs within.
func (b *builder) tagIndexes(m *Model, t reflect.Type, r route, within []reflect.Type) {
	for _, f := range codec.StructOf(t).Fields {
		toField := r.to(t, f)
		b.tagIndex(m, toField)
		tagged := b.indexTagIn(f.Type, map[reflect.Type]bool{})
		if tagged == "" {
			continue
		}
		// The first release took such a model, and made no index.
		if codec.Custom(t) {
			m.idleTags = append(m.idleTags, tagged)
			continue
		}
		inside, inner, problem := toField.enter()
		if problem == nil && slices.Contains(within, inner) {
			problem = fault.Errorf("%s contains itself, so the field has no last path: remove the tag, and give a path to WithIndex", inner)
		}
		if problem != nil {
			b.refuse(tagged, "the index tag cannot work here: %v", problem)
		} else {
			b.tagIndexes(m, inner, inside, append(slices.Clip(within), inner))
		}
	}
}

// tagIndex adds the index that the tag of the route's last field asks for, if any.
func (b *builder) tagIndex(m *Model, r route) {
	words := tags(r.last().StructField)
	unique := slices.Contains(words, "unique")
	if unique || slices.Contains(words, "index") {
		c, problem := newColumn(r, words, false)
		switch named, _ := routeTo(m.Elem, r.Path); {
		case problem != nil:
			b.refuse(r.Label, "%v", problem)
		case named.Label != r.Label:
			b.refuse(r.Label, "its path %q leads to %s, whose name has a dot: store one of them under another name", r.Path, named.Label)
		default:
			b.addIndex(m, newIndex([]*Column{c}, false, unique, b.tagsBefore), r.Label)
		}
		return
	}
	switch i := slices.IndexFunc(words, isEncodingWord); {
	case i < 0:
	case strings.HasPrefix(words[i], "order="):
		b.refuse(r.Label, `order changes an index: write it after index or unique, as in automap:"index,order=number", or after the field's name in WithIndex`)
	default:
		b.refuse(r.Label, `%s changes an index: write automap:"unique,%[1]s" or automap:"index,%[1]s", or put it after the field's name in WithIndex`, words[i])
	}
}

// indexTagIn returns the label of a field with an index tag in a type or beneath it, or "" if there is none. The tags in
// another root type are for that one's own repository, and do not count.
func (b *builder) indexTagIn(t reflect.Type, seen map[reflect.Type]bool) (label string) {
	if seen[t] {
		return ""
	}
	seen[t] = true
	var inner []reflect.Type
	switch {
	case Detached(t):
		inner = []reflect.Type{Parameter(t)}
	case t.Kind() == reflect.Map:
		inner = []reflect.Type{t.Elem()}
	case t.Kind() != reflect.Struct:
		inner = b.dialect.Parts(t)
	case rootIndex(t) == nil:
		for _, f := range codec.StructOf(t).Fields {
			if slices.ContainsFunc(tags(f.StructField), isIndexWord) {
				return cmp.Or(TypeName(t), "struct") + "." + f.Name
			}
			inner = append(inner, f.Type)
		}
	}
	for i := 0; label == "" && i < len(inner) && (Detached(t) || !codec.Custom(t)); i++ {
		label = b.indexTagIn(inner[i], seen)
	}
	return label
}
