package model

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/automap/automap/internal/codec"
)

// Stamp is a time field that automap sets, or takes a deadline from.
type Stamp struct {
	index []int
	// After is the duration in an expires tag.
	After time.Duration
}

// Get returns the time in the root doc, or the zero time.
func (s *Stamp) Get(doc reflect.Value) time.Time {
	v := reflect.Indirect(reach(doc, s.index, false))
	if !v.IsValid() {
		return time.Time{}
	}
	t, _ := reflect.TypeAssert[time.Time](v)
	return t
}

// Set stores t in the root doc, and returns a function that undoes that.
func (s *Stamp) Set(doc reflect.Value, t time.Time) (undo func()) {
	v := reach(doc, s.index, true)
	old := reflect.ValueOf(v.Interface())
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.ValueOf(&t))
	} else {
		v.Set(reflect.ValueOf(t))
	}
	return func() { v.Set(old) }
}

func tags(f reflect.StructField) []string {
	if tag := f.Tag.Get("automap"); tag != "" {
		return strings.Split(tag, ",")
	}
	return nil
}

func hasTag(f reflect.StructField, name string) bool { return slices.Contains(tags(f), name) }

// maxOf returns the number in a field's max= tag. ok is false unless it has exactly one, and that is valid.
func maxOf(f reflect.StructField) (limit int, ok bool) {
	for _, tag := range tags(f) {
		text, isMax := strings.CutPrefix(tag, "max=")
		if !isMax {
			continue
		}
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < 1 || limit > 0 {
			return 0, false
		}
		limit = int(n)
	}
	return limit, limit > 0
}

func hasEagerField(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return hasTag(f, "eager") })
}

// checkTags checks the automap tag of a field of struct t.
func (b *builder) checkTags(t reflect.Type, f reflect.StructField, label string) {
	stored := false
	for _, member := range codec.StructOf(t).Fields {
		if len(member.Index) < len(f.Index) && slices.Equal(member.Index, f.Index[:len(member.Index)]) && !codec.Custom(t) {
			// f is promoted from an embedded struct that has a JSON name, and is checked with that struct.
			return
		}
		stored = stored || slices.Equal(member.Index, f.Index)
	}
	for _, tag := range tags(f) {
		switch {
		case !slices.Contains([]string{"id", "eager", "created", "updated"}, tag) && !isIndexWord(tag) && !strings.HasPrefix(tag, "expires=") && !strings.HasPrefix(tag, "name=") && !strings.HasPrefix(tag, "max="):
			b.refuse(label, "unknown automap tag %q: use id, eager, index, unique, fold, nfc, order=ORDER, created, updated, expires=DURATION, max=NUMBER or name=NAME", tag)
		case strings.HasPrefix(tag, "name="):
			b.checkName(t, f, stored, label)
		case !stored:
			b.refuse(label, "the field is not in the JSON, so the tag %q has nothing to work on: export it and give it a JSON name", tag)
		case tag == "id":
			if !slices.Equal(codec.IDField(t).Index, f.Index) {
				b.refuse(label, "another field is tagged as the id too: keep one")
			}
		case strings.HasPrefix(tag, "max="):
			if !KindOf(f.Type).IsStream() {
				b.refuse(label, "max= is for a Stream: no other field drops what it holds")
			} else if _, ok := maxOf(f); !ok {
				b.refuse(label, "a Stream takes one max=, with a whole number from 1 to %d, as in max=1000", math.MaxInt32)
			}
		case tag == "eager" && KindOf(f.Type).IsStream():
			b.refuse(label, "a Stream is never loaded whole, so it cannot be eager: read it with After or Before")
		case tag == "eager":
			if !KindOf(f.Type).Live() && (isLazy(f.Type) || !isRef(contained(f.Type))) {
				b.refuse(label, "eager is for live fields and Refs: use a List for items that are always loaded")
			}
		case isIndexWord(tag):
			// tagIndexes judges it, since that depends on the way to t.
		case t != b.root && rootIndex(t) == nil:
			b.refuse(label, "the tag %q works only on the root's own fields: move the field there", tag)
		}
	}
}

// checkName checks the name= tag of a field of struct t.
func (b *builder) checkName(t reflect.Type, f reflect.StructField, stored bool, label string) {
	switch name, _ := codec.StoredName(f); {
	case !f.IsExported():
		b.refuse(label, "an unexported field cannot be stored: export it, and hide it from the application's JSON with json:\"-\"")
	case !codec.IsValidName(name):
		b.refuse(label, `%q cannot be a stored name: give one that is not empty or "-", with no quote, backslash or control character`, name)
	case strings.Count(","+f.Tag.Get("automap"), ",name=") > 1:
		b.refuse(label, "a field has one stored name: keep one name=")
	case codec.SpreadsMembers(f):
		b.refuse(label, "an embedded field has no name to replace: put name= on its fields, or give it a JSON name")
	case codec.HasCatchAll(t):
		b.refuse(label, "%s also has a field that takes all unknown members, so a request could set the stored name through that: move one of them to another struct", t)
	case !stored:
		if _, _, taken := codec.Rivals(t); !taken {
			b.refuse(label, `the struct that it is embedded from is not stored: remove json:"-" from that, and put it on each field`)
		}
	}
}

// stamps reads the tags that only a root's own fields have.
func (b *builder) stamps(m *Model) {
	for _, f := range codec.StructOf(m.Elem).Fields {
		label := TypeName(m.Elem) + "." + f.Name
		for _, tag := range tags(f.StructField) {
			name, duration, _ := strings.Cut(tag, "=")
			slot := map[string]**Stamp{"created": &m.Created, "updated": &m.Updated, "expires": &m.Expires}[name]
			if slot == nil {
				continue
			}
			if *slot != nil {
				b.refuse(label, "another field is tagged %s too: keep one", name)
			}
			if codec.Deref(f.Type) != timeType {
				b.refuse(label, "the tag %s needs a time.Time", name)
			}
			after, err := time.ParseDuration(duration)
			if name == "expires" && (err != nil || after < 0) {
				b.refuse(label, "expires needs a duration that is not negative, as in expires=1h30m or expires=0s")
			}
			*slot = &Stamp{f.Index, after}
		}
	}
}
