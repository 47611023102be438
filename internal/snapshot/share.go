package snapshot

import (
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/shape"
)

// batch is documents that share their memory. size is zero until they are first shared.
type batch struct {
	docs []Doc
	size int
}

// Share makes the object fit for a cache, and estimates the bytes that it keeps alive. It comes before any other
// goroutine can see the object.
//
// A driver may cut all the strings of a reply out of one buffer, which also holds the lazy fields that were read with the
// object. An id may likewise be a small part of a caller's text. So an object that is to last gets copies of its own.
func (o *Object) Share() {
	own := []*string{&o.ID, &o.Rev, &o.Revs, &o.Fence, &o.Deleted, &o.Manifest, &o.Look, &o.Found}
	o.Entries = slices.Clone(o.Entries)
	for i := range o.Entries {
		own = append(own, &o.Entries[i].Index, &o.Entries[i].Value, &o.Entries[i].Token)
	}
	o.Size = len(o.Key) + detach(own) + len(o.Entries)*int(reflect.TypeFor[layout.Entry]().Size())
	if !o.Saved {
		o.Root.detach()
	}
	o.Size += o.Root.measure()
}

// Shared reports whether Share has been called.
func (o *Object) Shared() bool { return o.Size > 0 }

// detach replaces some strings with copies, and returns their length.
func detach(texts []*string) (size int) {
	for _, text := range texts {
		size += len(*text)
	}
	var all strings.Builder
	all.Grow(size)
	for _, text := range texts {
		all.WriteString(*text)
		*text = all.String()[all.Len()-len(*text):]
	}
	return size
}

// detach gives a document that was read copies of its texts.
func (d *Doc) detach() {
	// Where JSON is what Stored has, it stays a part of that.
	body := strings.TrimSuffix(d.Stored, "}")
	switch {
	case d.JSON == d.Stored:
		detach([]*string{&d.Field, &d.Stored})
		d.JSON = d.Stored
	case strings.HasSuffix(body, d.JSON):
		detach([]*string{&d.Field, &d.Stored})
		d.JSON = d.Stored[len(body)-len(d.JSON) : len(body)]
	default:
		detach([]*string{&d.Field, &d.Stored, &d.JSON})
	}
	if d.Adoption != nil {
		for _, op := range d.Adoption.Ops {
			for i, arg := range op.Args {
				op.Args[i] = strings.Clone(arg)
			}
		}
	}
}

// stepsPerByte bounds the work of measuring a decoded document, by the length of its text.
const stepsPerByte = 64

// measure counts a document's text, and at least as much again for its decoded form. What is measured already is shared
// with an earlier snapshot, and is not touched.
func (d *Doc) measure() int {
	size := int(reflect.TypeFor[Doc]().Size()+d.Value.Type().Size()) + len(d.Field) + len(d.Stored)
	size += max(len(d.Stored), shape.Footprint(d.Value, stepsPerByte*len(d.Stored)))
	for _, l := range d.Lists {
		size += l.measure()
	}
	return size
}

func (l *List) measure() int {
	if l.size > 0 {
		return l.size
	}
	l.size = int(reflect.TypeFor[List]().Size())
	if b := l.batch; b != nil && b.size == 0 {
		for i := range b.docs {
			b.docs[i].detach()
			b.size += b.docs[i].measure()
		}
	}
	if l.batch != nil {
		l.size += l.batch.size
	}
	for _, d := range l.Docs {
		if !d.inBatch {
			l.size += d.measure()
		}
	}
	return l.size
}
