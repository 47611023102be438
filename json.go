package automap

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
)

func null() []byte { return []byte("null") }

// marshal encodes the content of a field type, given a pointer to it. Each such call starts the codec afresh, so the
// codec could not see a cycle that goes through one.
func marshal(pointer any) ([]byte, error) {
	// An item of a list is two or more levels of JSON.
	if err := model.Inline(reflect.TypeOf(pointer)).Shape.CheckDepth(valueOf(pointer), 10*fault.MaxDepth); err != nil {
		return nil, err
	}
	return codec.For(typeOf(pointer)).Marshal(pointer)
}

func unmarshal(data []byte, pointer any) error {
	return codec.For(typeOf(pointer)).Unmarshal(data, valueOf(pointer))
}

// marshalSlice writes an array, given a pointer to a slice.
func marshalSlice(pointer any) ([]byte, error) {
	items := valueOf(pointer)
	if items.Len() == 0 {
		return []byte("[]"), nil
	}
	// A []byte would become base64, where a list of small numbers is meant.
	if item := items.Type().Elem(); item.Kind() == reflect.Uint8 {
		each := reflect.New(reflect.SliceOf(reflect.PointerTo(item))).Elem()
		for i := range items.Len() {
			each.Set(reflect.Append(each, items.Index(i).Addr()))
		}
		return marshal(each.Addr().Interface())
	}
	return marshal(pointer)
}

// marshalLoaded writes a lazy field's items, or null if it is not loaded.
func marshalLoaded(c *cell, items func(*cell) reflect.Value) ([]byte, error) {
	if !loaded(c) {
		return null(), nil
	}
	list := items(c)
	if !list.IsValid() {
		return []byte("[]"), nil
	}
	pointer := reflect.New(list.Type())
	pointer.Elem().Set(list)
	return marshalSlice(pointer.Interface())
}

// unmarshalEdit records the edit that JSON asks of a lazy field, which has the cell c. null asks for none, and so does
// what the field holds already. The JSON is decoded into the zero value that pointer points to, and edit gets that.
func unmarshalEdit(lazyField json.Marshaler, c *cell, data []byte, pointer any, edit func(reflect.Value) field.Edit) error {
	if bytes.Equal(bytes.TrimSpace(data), null()) {
		return nil
	}
	if err := unmarshal(data, pointer); err != nil {
		return err
	}
	v := valueOf(pointer)
	h := field.HandleIn(c)
	before := *h
	held, heldErr := lazyField.MarshalJSON()
	h.Push(edit(v))
	if before.State != nil && before.State.Loaded && heldErr == nil {
		if asked, err := lazyField.MarshalJSON(); err == nil && bytes.Equal(held, asked) {
			h.State = before.State
			return nil
		}
	}
	err := field.KeepHiddenIn(typeOf(lazyField), h, &before)
	if err != nil {
		h.State = before.State
	}
	return public("UnmarshalJSON", err)
}

// unmarshalList decodes fresh items into the List that a pointer points to.
func unmarshalList(data []byte, pointer any) error {
	list := valueOf(pointer)
	items := reflect.New(reflect.SliceOf(list.Type().Elem()))
	if err := unmarshal(data, items.Interface()); err != nil {
		return err
	}
	fresh := items.Elem().Convert(list.Type())
	if list.Len() > 0 {
		if err := field.KeepHidden(fresh, list); err != nil {
			return public("UnmarshalJSON", err)
		}
	}
	list.Set(fresh)
	return nil
}
