package automap

import (
	"bytes"
	"reflect"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
)

func null() []byte { return []byte("null") }

// marshal encodes the content of a field type. Each such call starts the codec afresh, so the codec could not see a
// cycle that goes through one.
func marshal[V any](v V) ([]byte, error) {
	d := model.Inline(reflect.TypeFor[*V]())
	// An item of a list is two or more levels of JSON.
	if err := d.Shape.CheckDepth(valueOf(&v), 10*fault.MaxDepth); err != nil {
		return nil, err
	}
	return d.Codec.Marshal(&v)
}

func unmarshal[V any](data []byte) (v V, err error) {
	err = codec.For(reflect.TypeFor[V]()).Unmarshal(data, valueOf(&v))
	return v, err
}

func marshalSlice[T any](items []T) ([]byte, error) {
	if len(items) == 0 {
		return []byte("[]"), nil
	}
	// A []byte would become base64, where a list of small numbers is meant.
	if reflect.TypeFor[T]().Kind() == reflect.Uint8 {
		each := make([]*T, len(items))
		for i := range items {
			each[i] = &items[i]
		}
		return marshal(each)
	}
	return marshal(items)
}

// marshalLoaded writes a lazy field's items, or null if it is not loaded.
func marshalLoaded[T any](c *cell, items func() []T) ([]byte, error) {
	if !loaded(c) {
		return null(), nil
	}
	return marshalSlice(items())
}

// unmarshalEdit records the edit that JSON asks of a lazy field. null asks for none, and so does what the field
// holds already, as given by current.
func unmarshalEdit[V any](c *cell, data []byte, current func() ([]byte, error), edit func(V) field.Edit) error {
	if bytes.Equal(bytes.TrimSpace(data), null()) {
		return nil
	}
	v, err := unmarshal[V](data)
	if err != nil {
		return err
	}
	h := field.HandleIn(c)
	if !loaded(c) {
		h.Push(edit(v))
		return nil
	}
	before := h.State
	held, heldErr := current()
	h.Push(edit(v))
	if asked, err := current(); err == nil && heldErr == nil && bytes.Equal(held, asked) {
		h.State = before
	}
	return nil
}
