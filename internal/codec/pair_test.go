package codec_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/codec"
)

func TestPair(t *testing.T) {
	for name, c := range map[string]struct {
		// Each letter is an element.
		before, after    string
		exact, withEdits []int
	}{
		"empty":                   {"", "", []int{}, []int{}},
		"all new":                 {"", "ab", []int{-1, -1}, []int{-1, -1}},
		"unchanged":               {"abc", "abc", []int{0, 1, 2}, []int{0, 1, 2}},
		"reordered":               {"abc", "cab", []int{2, 0, 1}, []int{2, 0, 1}},
		"removed":                 {"abc", "ac", []int{0, 2}, []int{0, 2}},
		"inserted":                {"ab", "xab", []int{-1, 0, 1}, []int{-1, 0, 1}},
		"edited":                  {"abc", "axc", []int{0, -1, 2}, []int{0, 1, 2}},
		"edited and appended":     {"ab", "xby", []int{-1, 1, -1}, []int{0, 1, -1}},
		"edited and shortened":    {"abc", "ax", []int{0, -1}, []int{0, -1}},
		"edited and reordered":    {"abc", "xcb", []int{-1, 2, 1}, []int{-1, 2, 1}},
		"a duplicate stays put":   {"aa", "xa", []int{-1, 1}, []int{0, 1}},
		"duplicates in order":     {"aabb", "bbaa", []int{2, 3, 0, 1}, []int{2, 3, 0, 1}},
		"a duplicate that is new": {"a", "aa", []int{0, -1}, []int{0, -1}},
	} {
		before, after := strings.Split(c.before, ""), strings.Split(c.after, "")
		assert.Equal(t, c.exact, codec.Pair(before, after, false), name)
		assert.Equal(t, c.withEdits, codec.Pair(before, after, true), name)
	}
}

func TestUnknownMembersFollowTheirElement(t *testing.T) {
	type withID struct{ ID, A int }
	byID, byContent := reflect.TypeFor[[]*withID](), reflect.TypeFor[[]Rival]()
	for name, c := range map[string]struct {
		typ                   reflect.Type
		stored, fresh, merged string
	}{
		"by id, when moved and edited": {
			byID, `[{"ID":1,"A":1,"x":1},null,{"ID":2,"A":2,"x":2}]`, `[{"ID":2,"A":9},{"ID":1,"A":1}]`, `[{"ID":2,"A":9,"x":2},{"ID":1,"A":1,"x":1}]`,
		},
		"not to another id":                {byID, `[{"ID":1,"A":1,"x":1}]`, `[{"ID":2,"A":1}]`, `[{"ID":2,"A":1}]`},
		"by content":                       {byContent, `[{"A":1,"x":1},{"x":2,"a":2}]`, `[{"A":2}]`, `[{"A":2,"x":2}]`},
		"by position":                      {byContent, `[{"A":1,"x":1},{"A":2,"x":2}]`, `[{"A":9},{"A":2}]`, `[{"A":9,"x":1},{"A":2,"x":2}]`},
		"not when edited beside a removal": {byContent, `[{"A":1,"x":1},{"A":2,"x":2}]`, `[{"A":9}]`, `[{"A":9}]`},
	} {
		assert.Equal(t, c.merged, codec.NewDialect(func(reflect.Type) bool { return false }).Merge(c.typ, c.stored, c.fresh), name)
	}
}
