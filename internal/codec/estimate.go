package codec

import (
	"reflect"
	"sync"
)

// estimator guesses the length of a value's JSON from the lengths of its strings, slices and maps. It is cheap enough
// for each document of each write, and only decides whether a value is worth measuring.
type estimator struct {
	// fixed is what each value of the type takes, whatever it holds.
	fixed int
	// kind is reflect.Invalid if a value takes no more than that.
	kind   reflect.Kind
	elem   *estimator
	fields []estimatedField
}

// estimatedField is a field whose length varies.
type estimatedField struct {
	index int
	*estimator
}

var estimators sync.Map // reflect.Type → *estimator

func estimatorOf(t reflect.Type) *estimator {
	if e, ok := estimators.Load(t); ok {
		return e.(*estimator)
	}
	e := compileEstimator(t, map[reflect.Type]*estimator{})
	estimators.Store(t, e)
	return e
}

// compileEstimator uses started to end the recursion of a type that contains itself.
func compileEstimator(t reflect.Type, started map[reflect.Type]*estimator) *estimator {
	if e := started[t]; e != nil {
		return e
	}
	e := &estimator{fixed: len("0,"), kind: t.Kind()}
	started[t] = e
	switch {
	case EncodesItself(t):
		e.kind = reflect.Invalid
	case e.kind == reflect.String, e.kind == reflect.Interface:
	case e.kind == reflect.Struct:
		for f := range t.Fields() {
			if !Visible(f) {
				continue
			}
			field, _ := parseTag(f)
			inner := compileEstimator(f.Type, started)
			e.fixed += len(field.JSONName)
			if inner.kind == reflect.Invalid {
				e.fixed += inner.fixed
			} else {
				e.fields = append(e.fields, estimatedField{f.Index[0], inner})
			}
		}
		if e.fields == nil {
			e.kind = reflect.Invalid
		}
	case e.kind == reflect.Pointer, e.kind == reflect.Slice, e.kind == reflect.Array, e.kind == reflect.Map:
		e.elem = compileEstimator(t.Elem(), started)
	default:
		e.kind = reflect.Invalid
	}
	return e
}

// of returns the estimate for v. Once that is past enough, it looks no further.
func (e *estimator) of(v reflect.Value, enough int) int {
	size := e.fixed
	switch e.kind {
	case reflect.String:
		size += v.Len()
	case reflect.Struct:
		for _, f := range e.fields {
			size += f.of(v.Field(f.index), enough-size)
		}
	case reflect.Pointer:
		if !v.IsNil() {
			size += e.elem.of(v.Elem(), enough-size)
		}
	case reflect.Interface:
		if !v.IsNil() {
			size += estimatorOf(v.Elem().Type()).of(v.Elem(), enough-size)
		}
	case reflect.Slice, reflect.Array:
		if e.elem.kind == reflect.Invalid {
			return size + v.Len()*e.elem.fixed
		}
		for i := 0; size <= enough && i < v.Len(); i++ {
			size += e.elem.of(v.Index(i), enough-size)
		}
	case reflect.Map:
		size += e.entries(v, enough-size)
	default:
	}
	return size
}

func (e *estimator) entries(v reflect.Value, enough int) (size int) {
	if v.Len() == 0 {
		return 0
	}
	key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for it := v.MapRange(); size <= enough && it.Next(); {
		if key.Kind() == reflect.String {
			key.SetIterKey(it)
			size += key.Len()
		}
		elem.SetIterValue(it)
		size += len(`"":`) + e.elem.of(elem, enough-size)
	}
	return size
}
