package shape_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/shape"
)

func TestAVisitorFindsAtomsThroughRecursionAndMaps(t *testing.T) {
	type tree struct {
		Kids   []*tree
		ByName map[string]tree
		When   time.Time
		Ref    automap.Ref[sample]
	}
	ref := automap.RefTo[sample]
	root := tree{Kids: []*tree{nil, {Ref: ref("kid")}}, ByName: map[string]tree{"k": {Ref: ref("named")}}, Ref: ref("top")}

	depths := map[string]int{}
	model.Inline(reflect.TypeFor[tree]()).Refs.Each(reflect.ValueOf(&root).Elem(), func(atom reflect.Value, path []shape.Step, store func()) {
		depths[atom.Interface().(automap.Ref[sample]).ID()] = len(path)
		atom.Set(reflect.ValueOf(ref("changed")))
		store()
	})
	assert.Equal(t, map[string]int{"kid": 2, "named": 2, "top": 1}, depths)
	assert.Equal(t, "changed", root.ByName["k"].Ref.ID())
}

func TestATypeWithNoSuchAtomHasNoVisitor(t *testing.T) {
	assert.Nil(t, model.Inline(reflect.TypeFor[[]time.Time]()).Refs)
	assert.Nil(t, model.Inline(reflect.TypeFor[map[automap.Ref[sample]]int]()).Refs, "map keys are not visited")
}
