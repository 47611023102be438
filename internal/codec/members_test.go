package codec

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMembersOf(t *testing.T) {
	type (
		Leaf   struct{ X int }
		Shared struct {
			Leaf
			Y int
		}
		Left    struct{ Shared }
		Right   struct{ Shared }
		diamond struct {
			Left
			Right
		}
		shallowLast struct {
			Leaf
			Z int `json:"z,omitempty"`
		}
		namedLeaf struct {
			Leaf `json:"leaf"`
		}
	)
	for name, c := range map[string]struct {
		typ     reflect.Type
		members []string
	}{
		"the shallowest comes first":     {reflect.TypeFor[shallowLast](), []string{"z [1]", "X [0 0]"}},
		"an embedded struct with a name": {reflect.TypeFor[namedLeaf](), []string{"leaf [0]"}},
		"a struct embedded twice":        {reflect.TypeFor[diamond](), []string{"X [0 0 0 0]"}},
		"a name with a quote":            {tagged("a'b", 1).Type().Elem(), []string{"a [0]"}},
		"a name with a format":           {tagged("a,format:hex", []byte{}).Type().Elem(), []string{"a [0]"}},
		"a skipped field":                {tagged("-", 1).Type().Elem(), nil},
	} {
		var members []string
		for _, f := range membersOf(c.typ).Fields {
			members = append(members, fmt.Sprint(f.JSONName, " ", f.Index))
		}
		assert.Equal(t, c.members, members, name)
		assert.Nil(t, membersOf(c.typ).rest, name)
	}
}

func TestMembersOfKnowsWhichNamesMustMatchExactly(t *testing.T) {
	for tag, takesOtherCase := range map[string]bool{"ab": true, "AB": true, "ab,case:ignore": true, "ab,case:strict": false, "AB,case:strict": false} {
		assert.Equal(t, takesOtherCase, membersOf(tagged(tag, 1).Type().Elem()).Lookup("aB") != nil, tag)
	}
}

func TestAMapThatIsEmbeddedTakesTheOtherMembers(t *testing.T) {
	// A build obeys one of the two options, and ignores the other.
	var catchAlls int
	for _, tag := range []string{",embed", ",inline"} {
		m := membersOf(tagged(tag, map[string]int{}).Type().Elem())
		if m.rest != nil {
			catchAlls++
			assert.Empty(t, m.Fields, tag)
		} else {
			assert.Len(t, m.Fields, 1, tag)
		}
	}
	assert.Equal(t, 1, catchAlls)
}
