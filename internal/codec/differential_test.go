package codec

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

// comparison holds the codec of a type beside one that never takes the fast path.
type comparison struct {
	typ          reflect.Type
	ours, module *Codec
	// onlyEncodings is for a type that DeepEqual cannot compare, such as a lazy field, which holds a reflect.Value.
	onlyEncodings bool
}

func compare(typ reflect.Type) comparison {
	return comparison{typ: typ, ours: For(typ), module: newModuleCodec(typ)}
}

// encode checks that both give the same bytes or the same error for v, and returns the bytes.
func (c comparison) encode(t *testing.T, v reflect.Value) string {
	t.Helper()
	want, wantErr := c.module.Marshal(v.Addr().Interface())
	got, err := c.ours.Append([]byte("kept"), v.Addr().Interface())
	// Of several faults in a map, the module reports any one.
	if (err == nil) != (wantErr == nil) || string(got) != "kept"+string(want) {
		t.Fatalf("%s\nvalue  %#v\nours   %q, %v\nmodule %q, %v", c.typ, v, got, err, want, wantErr)
	}
	// The codec falls back on the module after a crash, which would hide that from the comparison.
	if c.ours.fastEncodes != nil && wantErr == nil {
		_, ok := appendFast(nil, v.Addr().Interface())
		require.True(t, ok, "the fast library fails on %s\nvalue %#v", c.typ, v)
	}
	return string(want)
}

// decode checks that both give the same value or the same error for text. It reports whether they took it.
func (c comparison) decode(t *testing.T, text string) bool {
	t.Helper()
	// A codec words its errors differently once it has needed the lenient options.
	c.module.needsLenient.Store(c.ours.needsLenient.Load())
	want, got := reflect.New(c.typ).Elem(), reflect.New(c.typ).Elem()
	wantErr, err := c.module.Unmarshal([]byte(text), want), c.ours.Decode(text, got)
	sameValue := c.onlyEncodings || reflect.DeepEqual(got.Interface(), want.Interface())
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && !sameValue {
		t.Fatalf("%s\ntext   %q\nours   %#v, %v\nmodule %#v, %v", c.typ, text, got, err, want, wantErr)
	}
	if err == nil {
		// DeepEqual does not tell 0 from -0, and the encoding does.
		require.Equal(t, c.encode(t, want), c.encode(t, got), "%s from %q", c.typ, text)
	}
	return err == nil
}

// random compares the encoding of two values, and the decoding of the first one's JSON under growing damage.
func (c comparison) random(t *testing.T, g generator) {
	t.Helper()
	text, other := c.encode(t, g.value(c.typ)), c.encode(t, g.value(c.typ))
	c.decode(t, text)
	for range 8 {
		if mutated := g.mutate(text, other); c.decode(t, mutated) {
			text = mutated
		}
	}
}

// scaled is testbed.Scale, which imports this package.
func scaled(small, full int) int {
	if os.Getenv("AUTOMAP_TEST_LONG") != "" {
		return full
	}
	return small
}

func loggedGenerator(t *testing.T) generator {
	t.Helper()
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return newGenerator(seed)
}

func TestTheFastPathAgreesOnRandomTypes(t *testing.T) {
	g, types, fast := loggedGenerator(t), scaled(300, 3_000), 0
	for range types {
		c := compare(g.typ(3))
		if c.ours.fastDecodes != nil {
			fast++
		}
		for range 4 {
			c.random(t, g)
		}
	}
	require.Greater(t, fast, types/2, "too few of the types take the fast path for this test to mean much")
}

func TestTheFastPathAgreesOnEachSampleInEachPosition(t *testing.T) {
	for _, leaf := range fastLeaves {
		require.NotNil(t, For(leaf).fastDecodes, leaf)
		inField := func(typ reflect.Type) reflect.Type {
			return reflect.StructOf([]reflect.StructField{{Name: "A", Type: typ}})
		}
		for format, typ := range map[string]reflect.Type{
			`%s`:                           leaf,
			`[%s]`:                         reflect.SliceOf(leaf),
			`{"k":%s}`:                     reflect.MapOf(reflect.TypeFor[string](), leaf),
			`{"a":%s}`:                     inField(reflect.PointerTo(leaf)),
			`{"A":%[1]s,"A":%[1]s}`:        inField(leaf),
			`{"A":%s,"A":null}`:            inField(leaf),
			`{"A":[%s],"a":[],"A":[null]}`: inField(reflect.SliceOf(leaf)),
		} {
			c := compare(typ)
			for _, sample := range sampleJSON {
				c.decode(t, fmt.Sprintf(format, sample))
			}
		}
	}
}

func TestTheFastPathAgreesOnNumbers(t *testing.T) {
	g := loggedGenerator(t)
	for _, typ := range typesOf(0.0, 0.0, 0.0, int64(0), uint64(0), int32(0)) {
		c := compare(typ)
		for range scaled(1000, 20_000) {
			c.decode(t, g.number())
			c.encode(t, g.value(typ))
		}
	}
}

// fuzzedTypes bounds the types of one fuzzing process, since reflect and both libraries keep each one for good.
const fuzzedTypes = 4096

// FuzzDecode gives any text to generated types.
func FuzzDecode(f *testing.F) {
	for seed := range uint16(200) {
		g := newGenerator(uint64(seed))
		typ := g.typ(3)
		text, _ := newModuleCodec(typ).Marshal(g.value(typ).Addr().Interface())
		f.Add(seed, g.mutate(string(text), string(text)))
	}
	f.Fuzz(func(t *testing.T, typeSeed uint16, text string) {
		compare(newGenerator(uint64(typeSeed%fuzzedTypes)).typ(3)).decode(t, text)
	})
}

// FuzzEncode gives generated values to generated types, and any text, number and marshaler's output to a fixed one.
func FuzzEncode(f *testing.F) {
	for i, text := range append(sampleStrings, sampleJSON...) {
		f.Add(uint16(i), uint64(i), text, sampleFloats[i%len(sampleFloats)])
	}
	f.Fuzz(func(t *testing.T, typeSeed uint16, valueSeed uint64, text string, number float64) {
		compare(newGenerator(uint64(typeSeed%fuzzedTypes)).typ(3)).random(t, newGenerator(valueSeed))
		for _, ptr := range []any{
			&text, &number, &[]rawJSON{{text}}, new(rawText(text)), &map[string]int{text: 1, "m": 2, "\uffff": 3},
		} {
			v := reflect.ValueOf(ptr).Elem()
			compare(v.Type()).encode(t, v)
		}
	})
}
