package shape_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/model"
)

type embedded struct{ Deep []int16 }

// secret is a marshaler that shows a field which JSON would not.
type secret struct {
	Hidden []string `json:"-"`
}

func (s secret) MarshalJSON() ([]byte, error) { return json.Marshal(s.Hidden) }

type sample struct {
	embedded
	Text    string
	Flag    *bool
	Number  float64
	Small   uint8 `json:",omitempty"`
	Bytes   []byte
	When    time.Time
	Grid    [2][]string
	ByName  map[string]*sample
	Next    *sample
	Inline  []automap.List[int]
	Secret  secret
	Pointer automap.Ref[sample]
}

// draw fills v from few enough choices that two draws often agree.
func draw(t *rapid.T, v reflect.Value, depth int) {
	pick := func(choices ...any) {
		v.Set(reflect.ValueOf(rapid.SampledFrom(choices).Draw(t, "value")).Convert(v.Type()))
	}
	size := func() int { return rapid.IntRange(-1, max(2-depth/2, -1)).Draw(t, "size") }
	switch v.Interface().(type) {
	case time.Time:
		noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
		pick(noon, noon.Add(1), noon.In(time.FixedZone("", 3600)))
		return
	case automap.Ref[sample]:
		pick(automap.Ref[sample]{}, automap.RefTo[sample]("a"), automap.RefTo[sample]("b"))
		return
	}
	switch v.Kind() {
	case reflect.String:
		pick("", "a", "b")
	case reflect.Bool:
		pick(false, true)
	case reflect.Float64:
		pick(0.0, math.Copysign(0, -1), 1.5)
	case reflect.Pointer:
		v.SetZero()
		if size() > 0 {
			v.Set(reflect.New(v.Type().Elem()))
		}
	case reflect.Slice:
		v.SetZero()
		if size() >= 0 {
			n := max(size(), 0)
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
	case reflect.Map:
		v.SetZero()
		if size() >= 0 {
			v.Set(reflect.MakeMap(v.Type()))
		}
		for i := size(); i > 0 && !v.IsNil(); i-- {
			key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			draw(t, key, depth)
			draw(t, elem, depth+1)
			v.SetMapIndex(key, elem)
		}
		return
	case reflect.Struct, reflect.Array:
	default:
		pick(0, 1, 2)
	}
	for _, part := range parts(v) {
		draw(t, part, depth+1)
	}
}

// parts returns the settable values directly inside v.
func parts(v reflect.Value) (inner []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			inner = append(inner, v.Elem())
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			inner = append(inner, v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			inner = append(inner, parts(v.MapIndex(key))...)
		}
	case reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() {
				inner = append(inner, field)
			} else if f.Type == reflect.TypeFor[embedded]() {
				inner = append(inner, parts(field)...)
			}
		}
	}
	return inner
}

func everyPart(v reflect.Value) []reflect.Value {
	all := []reflect.Value{v}
	for i := 0; i < len(all); i++ {
		all = append(all, parts(all[i])...)
	}
	return all
}

func TestCopierAndComparerAgreeWithTheCodec(t *testing.T) {
	d := model.Inline(reflect.TypeFor[sample]())
	require.False(t, d.Shape.Opaque)
	rapid.Check(t, func(t *rapid.T) {
		encode := func(v reflect.Value) string {
			out, err := d.Marshal(v)
			require.NoError(t, err)
			return string(out)
		}
		original, clone := reflect.New(d.Elem).Elem(), reflect.New(d.Elem).Elem()
		draw(t, original, 0)
		want := encode(original)

		d.Shape.Copy(clone, original)
		require.Equal(t, want, encode(clone))
		require.True(t, d.Shape.Equal(original, clone), "a copy must not need encoding")

		for range 20 {
			all := everyPart(clone)
			part := all[rapid.IntRange(0, len(all)-1).Draw(t, "part")]
			if part.Kind() == reflect.Map {
				part.Clear()
			}
			draw(t, part, 2)
			require.Equal(t, want, encode(original), "a change to the copy reached the original")
			if d.Shape.Equal(original, clone) {
				require.Equal(t, want, encode(clone), "the comparer missed a change")
			}
			d.Shape.Copy(clone, original)
		}
	})
}

func TestTypesThatCannotBeSeenThroughAreOpaque(t *testing.T) {
	for typ, opaque := range map[reflect.Type]bool{
		reflect.TypeFor[struct{ V any }]():             true,
		reflect.TypeFor[struct{ V []*big.Int }]():      true,
		reflect.TypeFor[struct{ V netip.Addr }]():      true,
		reflect.TypeFor[struct{ V json.RawMessage }](): false,
		reflect.TypeFor[struct{ V time.Time }]():       false,
	} {
		s := model.Inline(typ).Shape
		zero := reflect.New(typ).Elem()
		require.Equal(t, opaque, s.Opaque, typ)
		require.Equal(t, !opaque, s.Equal(zero, zero), typ)
	}
}
