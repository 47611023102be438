package evolve_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

func TestAnOddNameIsNeitherRepeatedNorMoved(t *testing.T) {
	// JSON cuts these names at the quote.
	type odd struct {
		automap.Root
		ID   string             `json:"id"`
		N    int                `json:"n's"`    //nolint:staticcheck // The odd name is the point.
		List automap.List[item] `json:"list's"` //nolint:staticcheck // The odd name is the point.
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		v := deploy[odd](t, bed)
		storePlain(bed, `{"id":"a","n":1,"extra":true}`)
		for _, id := range []string{"x", "y"} {
			v.edit(func(d *odd) { d.N, d.List = d.N+1, append(d.List, item{ID: id}) })
		}
		got, dump := v.get(), bed.Dump()
		assert.Equal(t, 3, got.N)
		assert.Equal(t, automap.List[item]{{ID: "x"}, {ID: "y"}}, got.List)
		assert.Contains(t, dump, bed.RootKey("doc", "a")+":list's", "a key has the name as the tag spells it")
		for _, member := range []string{`"n":`, `"list":`, `"list's":`, `"extra":`} {
			assert.Equal(t, 1, strings.Count(dump[bed.RootKey("doc", "a")].String, member), member)
		}
	})
}
