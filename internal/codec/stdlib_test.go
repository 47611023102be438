package codec

import (
	stdjson "encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tagged returns a pointer to a struct whose one field, F, has this json tag and value.
func tagged(tag string, value any) reflect.Value {
	holder := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "F", Type: reflect.TypeOf(value), Tag: reflect.StructTag("json:" + strconv.Quote(tag))},
	}))
	holder.Elem().Field(0).Set(reflect.ValueOf(value))
	return holder
}

// appender has AppendText and no other method.
type appender struct{ N int }

func (appender) AppendText(b []byte) ([]byte, error) { return append(b, "text"...), nil }

const refused = "an error"

func textOrRefusal(out []byte, err error) string {
	if err != nil {
		return refused
	}
	return string(out)
}

// difference is a field for which the codec writes something else than an encoding/json that is not built on json/v2.
type difference struct {
	tag        string
	value      any
	codec, std string
}

// differences are those that docs/models.md lists.
var differences = []difference{
	{",embed", struct{ A int }{1}, `{"A":1}`, `{"F":{"A":1}}`},
	{",embed,omitempty", &struct{ A int }{1}, `{"A":1}`, `{"F":{"A":1}}`},
	{",embed", map[string]int{"k": 1}, `{"k":1}`, `{"F":{"k":1}}`},
	{"a,format:unix", time.Unix(5, 0).UTC(), refused, `{"a":"1970-01-01T00:00:05Z"}`},
	{"a,format:hex", []byte{1}, refused, `{"a":"AQ=="}`},
	{"a", appender{1}, `{"a":"text"}`, `{"a":{"N":1}}`},
	{"a", map[appender]int{{}: 1}, `{"a":{"text":1}}`, refused},
	{"a'b", 1, `{"a":1}`, `{"F":1}`},
	{`a"b`, 1, `{"a":1}`, `{"F":1}`},
	{`a\b`, 1, `{"a":1}`, `{"F":1}`},
	{"a-b`c", 1, `{"a":1}`, `{"F":1}`},
	{"€", 1, `{"€":1}`, `{"F":1}`},
	{"a\tb", 1, `{"a\tb":1}`, `{"F":1}`},
	{"a,string ", 1, `{"a":"1"}`, `{"a":1}`},
}

var oddTags = []string{
	"", ",", "a,", "-", "-,", "-,omitempty", "a b", " a", "é", "$a", "1", "a.b:c", "'a'", "'a,b'", `"a"`, "1'b", "a, omitempty", "a,omitEmpty",
	"a,case:strict", "a,case:ignore", ",case:strict", "a,case:stricter", "a,case", "a_b,case:ignore",
	",inline", ",unknown", "a,embed", "a,inline", "a,unknown", ",inline,omitempty",
}

var oddValues = []any{1, struct{ A int }{1}, &struct{ A int }{1}, map[string]int{"k": 1}, map[int]int{1: 1}, stdjson.RawMessage(`{"k":1}`)}

// assertLikeStdlib checks that both write the same for the value, and read the same from that and from some others.
func assertLikeStdlib(t *testing.T, holder reflect.Value) {
	t.Helper()
	typ := holder.Type().Elem()
	want := textOrRefusal(stdjson.Marshal(holder.Interface()))
	assert.Equal(t, want, textOrRefusal(For(typ).Marshal(holder.Interface())), typ.String())
	for _, text := range []string{want, `{"a":2}`, `{"F":2}`, `{"ab":2}`, `{"-":2}`, `{"a":"2"}`, `{"a":null}`} {
		std, ours := reflect.New(typ), reflect.New(typ)
		stdErr, err := stdjson.Unmarshal([]byte(text), std.Interface()), For(typ).Unmarshal([]byte(text), ours.Elem())
		if assert.Equal(t, stdErr == nil, err == nil, "%s from %s: %v", typ, text, errors.Join(stdErr, err)) && err == nil {
			assert.Equal(t, std.Interface(), ours.Interface(), "%s from %s", typ, text)
		}
	}
}

func TestOddTagsMeanWhatTheyMeanToEncodingJSON(t *testing.T) {
	for _, tag := range oddTags {
		for _, value := range oddValues {
			assertLikeStdlib(t, tagged(tag, value))
		}
	}
	assertLikeStdlib(t, tagged(",embed", 1))
	assertLikeStdlib(t, tagged(",embed", stdjson.RawMessage(`{"k":1}`)))
}

func TestCaseStrictIsObeyed(t *testing.T) {
	holder := tagged("a,case:strict", 0)
	require.NoError(t, For(holder.Type().Elem()).Unmarshal([]byte(`{"A":1}`), holder.Elem()))
	assert.Zero(t, holder.Elem().Field(0).Int())
	require.NoError(t, stdjson.Unmarshal([]byte(`{"A":1}`), holder.Interface()))
	assert.Equal(t, stdIsV2, holder.Elem().IsZero(), "only json/v2 knows the option")
}

func TestTheListedDifferencesFromEncodingJSON(t *testing.T) {
	for _, d := range differences {
		holder := tagged(d.tag, d.value)
		if stdIsV2 {
			assertLikeStdlib(t, holder)
			continue
		}
		assert.Equal(t, d.codec, textOrRefusal(For(holder.Type().Elem()).Marshal(holder.Interface())), d.tag)
		assert.Equal(t, d.std, textOrRefusal(stdjson.Marshal(holder.Interface())), d.tag)
	}
}

func TestNumberMeansWhatItMeansToEncodingJSON(t *testing.T) {
	for _, n := range []stdjson.Number{"1.10", "-0", "1e400", "123456789012345678901234567890", "", "x"} {
		for _, tag := range []string{"a", "a,omitempty"} {
			for _, value := range []any{n, &n, []stdjson.Number{n}, map[stdjson.Number]stdjson.Number{n: n}} {
				assertLikeStdlib(t, tagged(tag, value))
			}
		}
		assertLikeStdlib(t, tagged("n,string", &n))
		assertLikeStdlib(t, tagged("n,string", []stdjson.Number{n}))
	}
	assert.False(t, Custom(numberType), "a live field stores a string type that is not Custom as its bytes")
}

func TestAnyKeepsALargeInteger(t *testing.T) {
	const text = `["s",true,null,1.5,{"k":[9007199254740993]}]`
	c := For(reflect.TypeFor[any]())
	var v any
	require.NoError(t, c.Unmarshal([]byte(text), reflect.ValueOf(&v).Elem()))
	assert.Equal(t, []any{"s", true, nil, 1.5, map[string]any{"k": []any{stdjson.Number("9007199254740993")}}}, v)
	assert.Equal(t, text, textOrRefusal(c.Marshal(&v)))
	assert.Equal(t, text, textOrRefusal(c.Canonical(&v)))
}

// assertMergeAgreesWithTheCodec checks Merge against what the codec does with a member of each name: one that it
// reads or writes must not be added to the fresh text, and any other must.
func assertMergeAgreesWithTheCodec(t *testing.T, holder reflect.Value) {
	t.Helper()
	typ := holder.Type().Elem()
	fresh := plain.encode(holder.Elem())
	if fresh == nil {
		return
	}
	names := []string{"a", "A", "ab", "a_b", "A_B", "a'b", "'a'", "a,b", "f", "F", "-", "k", "€", "X", "x", "Y", "unrelated"}
	for _, written := range fresh.children() {
		names = append(names, written.name)
	}
	for _, name := range names {
		stored := Object([]Member{{name, "2"}})
		decoded := plain.decode(typ, stored)
		want := fresh.text
		if decoded.IsValid() && decoded.IsZero() && fresh.member(name) == nil {
			want = withUnknown(fresh, []unknownMember{{Member: Member{name, "2"}, into: fresh}})
		}
		assert.Equal(t, want, plain.Merge(typ, stored, fresh.text), "%s with %s", typ, stored)
	}
}

func TestMergeReadsTagsAsTheCodecDoes(t *testing.T) {
	tags := append([]string{",embed", "a,format:unix"}, oddTags...)
	for _, d := range differences {
		tags = append(tags, d.tag)
	}
	for _, tag := range tags {
		for _, value := range oddValues {
			assertMergeAgreesWithTheCodec(t, tagged(tag, value))
		}
	}
}

func TestMergeFollowsEmbeddingAsTheCodecDoes(t *testing.T) {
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
		Deep struct {
			Part part `json:"ab"`
		}
		folded struct {
			Deep
			Other part `json:"AB"`
		}
		open struct {
			Rest map[string]part `json:",embed"` //nolint:staticcheck // The JSON module knows the option.
		}
	)
	assertMergeAgreesWithTheCodec(t, reflect.ValueOf(&diamond{}))
	assert.Equal(t, `{"ab":{"a":0},"AB":{"a":2,"b":2}}`, updated(t, `{"Ab":{"a":1,"b":2}}`, func(f *folded) { f.Other.A++ }))

	stored := textOrRefusal(For(reflect.TypeFor[open]()).Marshal(&open{map[string]part{"k": {A: 1}}}))
	stored = strings.Replace(stored, `"a":1`, `"a":1,"b":2`, 1)
	assert.Equal(t, strings.Replace(stored, `"a":1`, `"a":5`, 1), updated(t, stored, func(o *open) { o.Rest["k"] = part{A: 5} }))
}
