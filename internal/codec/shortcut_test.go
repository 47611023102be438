package codec

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

// withStoredNames returns a struct type that is stored as the given one is, and hides all its fields from other JSON.
func withStoredNames(t reflect.Type) reflect.Type {
	var fields []reflect.StructField
	// Reflection cannot repeat an unexported field, and the twin has none.
	for f := range twinOf(t).Fields() {
		if field, role := parseTag(f); Visible(f) && role == oneMember && field.Tag.Get("json") == field.JSONName && IsValidName(field.JSONName) {
			f.Tag = reflect.StructTag(fmt.Sprintf(`json:"-" automap:%q`, "name="+field.JSONName))
		}
		fields = append(fields, f)
	}
	return reflect.StructOf(fields)
}

func TestStoredNamesGiveWhatJSONTagsGiveOnRandomTypes(t *testing.T) {
	g, renamed, fast := loggedGenerator(t), 0, 0
	for renamed < scaled(100, 1_000) {
		tagged := g.typ(3)
		if tagged.Kind() != reflect.Struct || Custom(tagged) || !Renames(withStoredNames(tagged)) {
			continue
		}
		renamed++
		typ := withStoredNames(tagged)
		ours, module := plain.For(typ), plain.newCodec(typ)
		if ours.shortcut != nil {
			fast++
		}
		v := g.value(tagged)
		want, wantErr := For(tagged).Marshal(v.Addr().Interface())
		for _, c := range []*Codec{ours, module} {
			got, err := c.Marshal(pointerAs(typ, v).Interface())
			require.Equal(t, wantErr == nil, err == nil, "%s: %v", tagged, err)
			require.Equal(t, string(want), string(got), tagged)
			for _, text := range []string{string(want), g.mutate(string(want), string(want))} {
				expected, decoded := reflect.New(tagged).Elem(), reflect.New(typ).Elem()
				wantErr, err := For(tagged).Decode(text, expected), c.Decode(text, decoded)
				require.Equal(t, wantErr == nil, err == nil, "%s from %s: %v", tagged, text, err)
				if err == nil {
					require.Equal(t, expected.Interface(), pointerAs(tagged, decoded).Elem().Interface(), "%s from %s", tagged, text)
				}
			}
		}
	}
	require.Greater(t, fast, renamed/4, "too few of the types take the shortcut for this test to mean much")
}

type (
	figure interface{ isFigure() }
	dot    struct{}
	box    struct {
		Width int    `json:"width,omitempty"`
		Label string `json:"-" automap:"name=label"`
	}
)

func (dot) isFigure()  {}
func (*box) isFigure() {}

func TestTheShortcutForVariantsAgreesWithTheModule(t *testing.T) {
	typ, g := reflect.TypeFor[figure](), loggedGenerator(t)
	variants, err := NewVariants(typ, "type", map[string]reflect.Type{"dot": reflect.TypeFor[dot](), `do"t`: reflect.TypeFor[*box]()})
	require.NoError(t, err)
	d := NewDialect(plain.isList, variants)
	c := comparison{typ: typ, ours: d.For(typ), module: d.newCodec(typ)}
	for text, value := range map[string]figure{`{"type":"dot"}`: dot{}, `{"type":"do\"t","width":2,"label":"x"}`: &box{2, "x"}} {
		out, ok := c.ours.tryAppend([]byte("kept"), &value)
		require.True(t, ok)
		require.Equal(t, "kept"+text, string(out))
		var decoded, general figure
		require.True(t, c.ours.tryDecode([]byte(text), reflect.ValueOf(&decoded).Elem()))
		require.Equal(t, value, decoded)

		for range scaled(500, 10_000) {
			mutated := g.mutate(text, `{"type":"dot","width":1}`)
			if c.decode(t, mutated) && c.ours.tryDecode([]byte(mutated), reflect.ValueOf(&decoded).Elem()) {
				require.NoError(t, variants.unmarshal([]byte(mutated), reflect.ValueOf(&general).Elem(), c.module.lenient), mutated)
				require.Equal(t, general, decoded, mutated)
			}
		}
	}
}
