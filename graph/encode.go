package graph

import (
	"cmp"
	"reflect"

	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// encoded is a document's new text, and its value for the snapshot. It is zero if the document means what its base means.
type encoded struct {
	document.Text
	value reflect.Value
}

// encode encodes the document in a slot.
func (p *planner) encode(d *model.Doc, s *slot, at document.Location) (encoded, error) {
	drops := s.base != nil && s.dropped.IsIn(s.base.JSON)
	if s.base != nil && s.source == nil && !drops && s.base.Value.IsValid() && d.Shape.Equal(s.value, s.base.Value) {
		return encoded{}, nil
	}
	if err := document.CheckSize(d, s.value, s.base); err != nil {
		return encoded{}, err
	}
	var value reflect.Value
	if s.room != nil {
		value = s.room.Value
	} else {
		value = reflect.New(d.Elem).Elem()
	}
	d.Shape.Copy(value, s.value)
	text, err := document.Encode(d, at, value)
	if err == nil && s.source != nil {
		text.JSON, err = s.source.carry(d, at.Key(), value, text.JSON, s.dropped)
		text = at.Wrap(text.JSON)
	} else if err == nil && drops {
		text = at.Wrap(document.Merge(d, at.Key(), value, s.dropped.From(s.base.JSON), text.JSON))
	}
	if err != nil || s.base != nil && text.JSON == s.base.JSON {
		return encoded{}, err
	}
	if s.base != nil && s.source == nil && !drops {
		// What the model makes of the stored document shows whether that has anything more.
		known := p.reencode(d, at, s.base)
		if text.JSON == known {
			return encoded{}, nil
		}
		if known != s.base.JSON {
			text = at.Wrap(document.Merge(d, at.Key(), value, s.base.JSON, text.JSON))
		}
	}
	if p.Decode || d.Shape.Custom || d.Shape.Opaque {
		value.SetZero()
		err = document.Unreadable(d, p.parser.Decode(d, at.Key(), &snapshot.Doc{JSON: text.JSON, Value: value}))
		if err == nil {
			err = checkFetchedID(d, value, cmp.Or(s.field, p.Instance.ID))
		}
	}
	return encoded{text, value}, err
}

// checkFetchedID refuses a document that would be fetched with another id than it is stored under, and so as damaged.
func checkFetchedID(d *model.Doc, fetched reflect.Value, keyRead string) error {
	if d.ID == nil {
		return nil
	}
	if id, err := d.ID.Get(fetched); err != nil || id != keyRead {
		return fault.At("", d.ID.Label, fault.New(fault.ErrInvalid, "a %s would be fetched with another id than it is saved with: check its marshalers, or give it the id that they make", d.Elem))
	}
	return nil
}

// reencode returns the encoding of a stored document's value, or "" if it has none.
func (p *planner) reencode(d *model.Doc, at document.Location, base *snapshot.Doc) string {
	value := base.Value
	// A marshaler may change its value, and the snapshot is shared.
	if !value.IsValid() || d.Shape.Custom {
		value = reflect.New(d.Elem).Elem()
		if p.parser.Decode(d, at.Key(), &snapshot.Doc{JSON: base.JSON, Value: value}) != nil {
			return ""
		}
	}
	text, _ := document.Encode(d, at, value)
	return text.JSON
}
