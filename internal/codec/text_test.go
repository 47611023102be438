package codec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/codec"
)

func TestQuoteAndUnquote(t *testing.T) {
	for text, escaped := range map[string]string{
		"":              ``,
		"a b":           `a b`,
		`say "a"`:       `say \"a\"`,
		`a\b`:           `a\\b`,
		"\b\f\n\r\t":    `\b\f\n\r\t`,
		"\x00":          `\u0000`,
		"\x1f":          `\u001f`,
		"</a>&\x7f":     "</a>&\x7f",
		"é\u2028\ufffd": "é\u2028\ufffd",
	} {
		assert.Equal(t, `"`+escaped+`"`, codec.Quote(text))
		assert.Equal(t, "kept"+escaped, string(codec.AppendEscaped([]byte("kept"), text)))
		unquoted, ok := codec.Unquote(`"` + escaped + `"`)
		assert.True(t, ok, escaped)
		assert.Equal(t, text, unquoted)
	}
}

func TestUnquoteTakesAnySpellingOfAStringAndNothingElse(t *testing.T) {
	text, ok := codec.Unquote(`"\u0061\/\ud83d\ude00"`)
	assert.True(t, ok)
	assert.Equal(t, "a/\U0001F600", text)
	for _, value := range []string{``, `a`, `1`, `null`, `["a"]`, `"a`, `"a"b`, `"\x"`, `"\ud83d"`, "\"\xff\"", "\"\n\""} {
		_, ok := codec.Unquote(value)
		assert.False(t, ok, "%q", value)
	}
}

func TestMembersAndObject(t *testing.T) {
	for _, c := range []struct {
		object  string
		members []codec.Member
		rebuilt string
	}{
		{`{}`, nil, `{}`},
		{`{"b":1.0,"a":null}`, []codec.Member{{Name: "b", Value: "1.0"}, {Name: "a", Value: "null"}}, `{"b":1.0,"a":null}`},
		{`{"a":1,"a":2}`, []codec.Member{{Name: "a", Value: "1"}, {Name: "a", Value: "2"}}, `{"a":1,"a":2}`},
		{" {\n\"a\" : [ 1, {} ] , \"\" : \"},\" } ", []codec.Member{{Name: "a", Value: "[ 1, {} ]"}, {Value: `"},"`}}, `{"a":[ 1, {} ],"":"},"}`},
		{`{"\u0061\"":"\u0061"}`, []codec.Member{{Name: `a"`, Value: `"\u0061"`}}, `{"a\"":"\u0061"}`},
	} {
		members, err := codec.Members(c.object)
		assert.NoError(t, err, c.object)
		assert.Equal(t, c.members, members)
		assert.Equal(t, c.rebuilt, codec.Object(c.members))
	}
}

func TestElementsAndArray(t *testing.T) {
	for _, c := range []struct {
		array    string
		elements []string
		rebuilt  string
	}{
		{`[]`, []string{}, `[]`},
		{`[1e3]`, []string{"1e3"}, `[1e3]`},
		{` [ "],", [1, 2] , {"a":1} ] `, []string{`"],"`, `[1, 2]`, `{"a":1}`}, `["],",[1, 2],{"a":1}]`},
	} {
		elements, err := codec.Elements(c.array)
		assert.NoError(t, err, c.array)
		assert.Equal(t, c.elements, elements)
		assert.Equal(t, c.rebuilt, codec.Array(c.elements))
	}
}

func TestTextThatCannotBeSplit(t *testing.T) {
	for text, message := range map[string]string{
		``:              "the value is not a JSON object",
		`null`:          "the value is not a JSON object",
		`["hunter2"]`:   "the value is not a JSON object",
		`{}"hunter2"`:   "text follows a JSON object",
		`{hunter2:1}`:   "invalid JSON at byte 1",
		`{"a":hunter2}`: "invalid JSON at byte 5",
		`{"a":1]`:       "invalid JSON at byte 6",
		`{"a":1`:        "invalid JSON at byte 6",
	} {
		_, err := codec.Members(text)
		assert.EqualError(t, err, message, text)
	}
	for text, message := range map[string]string{
		`{}`:          "the value is not a JSON array",
		`[][]`:        "text follows a JSON array",
		`[1,hunter2]`: "invalid JSON at byte 3",
	} {
		_, err := codec.Elements(text)
		assert.EqualError(t, err, message, text)
	}
}

func TestStrings(t *testing.T) {
	for doc, expected := range map[string][]string{
		`"top"`:                                 nil,
		`[{"a":"x"}]`:                           nil,
		`{"a":1,"b":null,"c":["x",{"d":"y"}]}`:  nil,
		`{"a":"x","a":"y"}`:                     {"a=x", "a=y"},
		`{"a":{"b":{"c":"x"},"d":"y"},"e":"z"}`: {"a/b/c=x", "a/d=y", "e=z"},
		`{"\u0061":"\"","b":{},"c":""}`:         {`a="`, "c="},
	} {
		var found []string
		err := codec.Strings(doc, func(names []string, text string) { found = append(found, strings.Join(names, "/")+"="+text) })
		assert.NoError(t, err, doc)
		assert.Equal(t, expected, found, doc)
	}
	for _, doc := range []string{`{`, `{"a":`, `{"a":"x`, `{"a":{"b":[}}`} {
		assert.ErrorContains(t, codec.Strings(doc, func([]string, string) {}), "invalid JSON at byte", doc)
	}
}
