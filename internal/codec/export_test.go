package codec

import (
	"reflect"
	"testing"
)

// TakesFastPath is for the tests that import automap, and so cannot be in this package.
func TakesFastPath(typ reflect.Type) bool {
	return For(typ).fastDecodes != nil && For(typ).fastEncodes != nil
}

// CompareWithModule checks that the fast path and the module agree on the value of ptr, on text, and on damaged copies of text.
func CompareWithModule(t *testing.T, ptr any, text string) {
	t.Helper()
	v, g := reflect.ValueOf(ptr).Elem(), loggedGenerator(t)
	c := compare(v.Type())
	c.onlyEncodings = true
	encoded := c.encode(t, v)
	if !c.decode(t, text) || !c.decode(t, encoded) {
		t.Fatal("the undamaged text does not decode")
	}
	for range scaled(500, 10_000) {
		c.decode(t, g.mutate(text, encoded))
	}
}
