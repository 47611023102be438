package automap

import (
	"context"
	"iter"
	"reflect"
)

// Go compiles each generic function again for each model type, and each method of a generic type whether it is called
// or not. So a generic function of this package only passes its arguments to one that is not generic, and gives the
// result its type. A value goes down as a pointer or a slice in an any, and a type as a nil pointer to it. Results
// come back as reflect.Value.
//
// The functions here convert between the two sides. Those with a parameter P take a pointer type, since all pointer
// types share one compiled copy. go:noinline, here and elsewhere in the package, keeps a function from being copied
// into each generic caller.

// valueOf returns what a pointer points to. It is not valid for a nil pointer.
func valueOf(pointer any) reflect.Value { return reflect.ValueOf(pointer).Elem() }

// typeOf returns the type that a pointer points to. The pointer may be nil.
func typeOf(pointer any) reflect.Type { return reflect.TypeOf(pointer).Elem() }

// pointer reverses valueOf, and passes an error on.
//
//go:noinline
func pointer[P any](v reflect.Value, err error) (P, error) {
	if !v.IsValid() {
		var none P
		return none, err
	}
	return v.Addr().Interface().(P), err
}

// pointers is pointer for each of the values. Its result is nil only with an error.
//
//go:noinline
func pointers[P any](values []reflect.Value, err error) ([]P, error) {
	if values == nil && err != nil {
		return nil, err
	}
	objects := make([]P, len(values))
	for i, v := range values {
		objects[i], _ = pointer[P](v, nil)
	}
	return objects, err
}

// eachPointer is pointer for each value of a sequence.
//
//go:noinline
func eachPointer[P any](values iter.Seq2[reflect.Value, error]) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		values(func(v reflect.Value, err error) bool { return yield(pointer[P](v, err)) })
	}
}

// callback adapts the function that a caller gives to Update.
//
//go:noinline
func callback[P any](fn func(P) error) func(reflect.Value) error {
	return func(v reflect.Value) error {
		if fn == nil {
			return public("Update", invalid("the callback is nil"))
		}
		return fn(v.Addr().Interface().(P))
	}
}

// loader adapts the function that a caller gives to FetchOrCreate. It is nil if that is.
//
//go:noinline
func loader[P any](load func(context.Context) (P, error)) func(context.Context) (reflect.Value, error) {
	if load == nil {
		return nil
	}
	return func(ctx context.Context) (reflect.Value, error) {
		object, err := load(ctx)
		return valueOf(object), err
	}
}

// cloned returns a copy of a slice. reflect.Copy will not do: the compiler does not see that it keeps what the items
// point to, and leaves that on the caller's stack.
//
//go:noinline
func cloned[T any](items []T) reflect.Value { return reflect.ValueOf(append(items[:0:0], items...)) }

// itemsOf returns a slice with no spare capacity, or nil if it is not valid.
//
//go:noinline
func itemsOf[T any](list reflect.Value) []T {
	items, _ := unwrapValue(list).([]T)
	return items[:len(items):len(items)]
}

//go:noinline
func unwrapValue(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	return v.Interface()
}

// first returns the first item of a slice, if it has one.
//
//go:noinline
func first[T any](list reflect.Value) (item T, ok bool) {
	items := itemsOf[T](list)
	if len(items) == 0 {
		return item, false
	}
	return items[0], true
}

// each yields the items of each page, and then the error if the reading fails.
//
//go:noinline
func each[T any](read pages) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := read(func(page reflect.Value) bool {
			for _, item := range itemsOf[T](page) {
				if !yield(item, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}
