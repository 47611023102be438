package model

import (
	"reflect"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
)

// Warnings returns an error for each fault that New lets pass: a field that JSON cannot bring back, an index tag that
// does nothing, and an index whose text does not sort as its values do.
// It calls the methods of the fields' types on made-up values.
func (m *Model) Warnings() []error {
	var warnings []error
	m.walk(func(t reflect.Type, label string) bool {
		if isRef(t) {
			return false
		}
		if loss := codec.Loss(t); loss != "" {
			warnings = append(warnings, fault.At("", label, fault.New(fault.ErrInvalid, "%s", loss)))
			return false
		}
		// What a marshaler does with its fields is its own business.
		return !codec.EncodesItself(t)
	})
	for _, label := range m.idleTags {
		warnings = append(warnings, fault.At("", label, fault.New(fault.ErrInvalid,
			"the index tag does nothing, since %s has a marshaler: remove it, and give the field's path to WithIndex or WithUnique", m.Elem)))
	}
	for _, ix := range m.Indexes {
		for _, c := range ix.Columns {
			if err := c.checkSpelling(); err != nil {
				warnings = append(warnings, fault.At("", c.Label, err))
			}
		}
	}
	return warnings
}

// RefField is a field that holds Refs.
type RefField struct {
	Label  string
	Target reflect.Type
}

// RefFields returns the fields that hold Refs, at any depth of lists and lazy fields.
func (m *Model) RefFields() []RefField {
	var refs []RefField
	m.walk(func(t reflect.Type, label string) bool {
		if isRef(t) {
			refs = append(refs, RefField{label, Parameter(t)})
		}
		return !isRef(t)
	})
	return refs
}

// walk visits the root type and each type that is stored in it, with the label of the field that holds it. It passes
// through pointers, lists and lazy fields, and enters any other type if visit returns true.
func (m *Model) walk(visit func(t reflect.Type, label string) (enter bool)) {
	type use struct {
		typ   reflect.Type
		label string
	}
	// The fields of a named struct have the same labels wherever it is used, so seen ends its recursion. That of a type
	// such as "type T []struct{ Next T }" has ever longer labels, and is ended by within.
	seen, within := map[use]bool{}, map[reflect.Type]bool{}
	var step func(t reflect.Type, label string)
	step = func(t reflect.Type, label string) {
		if seen[use{t, label}] || within[t] && t.Kind() != reflect.Struct {
			return
		}
		seen[use{t, label}] = true
		outer := within[t]
		within[t] = true
		defer func() { within[t] = outer }()
		switch kind := t.Kind(); {
		case Detached(t):
			step(Parameter(t), label)
		case kind == reflect.Pointer:
			step(t.Elem(), label)
		case isRoot(t) || !visit(t, label):
		case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
			step(t.Elem(), label)
		case kind == reflect.Interface:
			for _, variant := range m.Dialect.Parts(t) {
				step(variant, label)
			}
		case kind == reflect.Struct:
			for _, f := range codec.StoredFields(t) {
				step(f.Type, ownerLabel(t, label)+"."+f.Name)
			}
		}
	}
	step(m.Elem, TypeName(m.Elem))
}
