package layout_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/layout"
)

// markersIn returns the key and the kind's name of each marker in a document.
func markersIn(key, doc string) (found []string) {
	for _, place := range layout.Markers(key, doc) {
		found = append(found, place.Key+" is "+place.Kind.String())
	}
	return found
}

func TestTheMarkerOfEachKind(t *testing.T) {
	for _, c := range []struct {
		name, traits, keyType string
		hasItems              bool
	}{
		{"List", `{"type":"hash"}`, "hash", true},
		{"LazyList", `{"type":"hash","lazy":true}`, "hash", true},
		{"AppendList", `{"type":"list","lazy":true,"append":true}`, "list", false},
		{"Counter", `{"type":"string","lazy":true,"live":"counter"}`, "string", false},
		{"Value", `{"type":"string","lazy":true,"live":"value"}`, "string", false},
		{"Set", `{"type":"set","lazy":true,"live":"set"}`, "set", false},
		{"SortedSet", `{"type":"zset","lazy":true,"live":"sortedset"}`, "zset", false},
		{"Map", `{"type":"hash","lazy":true,"live":"map"}`, "hash", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			kind := layout.KindNamed(c.name)
			assert.Equal(t, c.name, kind.String())
			assert.EqualValues(t, c.keyType, kind.KeyType())
			assert.Equal(t, c.hasItems, kind.HasItems())

			marker := "b:foo:f " + c.traits
			assert.Equal(t, marker, layout.Marker("b:foo:f", kind))
			parsed, ok := layout.ParseMarker(marker, "b:foo:f")
			assert.True(t, ok)
			assert.Equal(t, kind, parsed)

			member := `"f":` + strconv.Quote(marker)
			assert.Equal(t, member, layout.MarkerMember("f", "b:foo:f", kind))
			assert.Equal(t, []string{"b:foo:f is " + c.name}, markersIn("b:foo", `{"id":"foo",`+member+"}"))
		})
	}
}

func TestEveryRowOfKindsIsFoundByItsNameAndItsMarker(t *testing.T) {
	for kind := layout.Kind(1); kind < layout.KindCount; kind++ {
		assert.Equal(t, kind, layout.KindNamed(kind.String()))
		document := "{" + layout.MarkerMember("f", "b:foo:f", kind) + "}"
		assert.Equal(t, []layout.Place{{Key: "b:foo:f", Kind: kind}}, layout.Markers("b:foo", document), "%s", kind)
	}
}

func TestOtherNamesHaveNoKind(t *testing.T) {
	for _, name := range []string{"", "list", "Ref", "Root", "List[int]"} {
		assert.Zero(t, layout.KindNamed(name), name)
	}
}

func TestMarkerMemberEscapesItsNameAndKey(t *testing.T) {
	assert.Equal(t, `"a\"b":"app\n\\:é:a\"b {\"type\":\"hash\"}"`, layout.MarkerMember(`a"b`, "app\n\\:é:a\"b", layout.KindNamed("List")))
}

// A later release may add kinds. Their keys still belong to the object.
func TestAMarkerOfAnUnknownKindIsAMarker(t *testing.T) {
	for _, traits := range []string{`{"type":"stream"}`, `{"type":"hash","lazy":true,"live":"bloom"}`} {
		kind, ok := layout.ParseMarker("b:foo:f "+traits, "b:foo:f")
		assert.True(t, ok, traits)
		assert.Zero(t, kind, traits)

		places := layout.Markers("b:foo", `{"f":`+strconv.Quote("b:foo:f "+traits)+"}")
		if assert.Len(t, places, 1, traits) {
			assert.Equal(t, "b:foo:f", places[0].Key)
			assert.Zero(t, places[0].Kind)
		}
	}
}

func TestTextThatOnlyLooksLikeAMarker(t *testing.T) {
	for name, text := range map[string]string{
		"another object's key": `b:bar:f {"type":"hash"}`,
		"another field's key":  `b:foo:g {"type":"hash"}`,
		"a longer key":         `b:foo:ff {"type":"hash"}`,
		"a key beneath":        `b:foo:f:1 {"type":"hash"}`,
		"the owner's key":      `b:foo {"type":"hash"}`,
		"text before the key":  `see b:foo:f {"type":"hash"}`,
		"no key":               `{"type":"hash"}`,
		"no space":             `b:foo:f{"type":"hash"}`,
		"two spaces":           `b:foo:f  {"type":"hash"}`,
		"no traits":            `b:foo:f `,
		"traits with no type":  `b:foo:f {"lazy":true}`,
	} {
		_, ok := layout.ParseMarker(text, "b:foo:f")
		assert.False(t, ok, name)
		assert.Empty(t, markersIn("b:foo", `{"f":`+strconv.Quote(text)+"}"), name)
	}
}

func TestMarkersInADocument(t *testing.T) {
	const list = ` {\"type\":\"hash\"}"`
	for name, c := range map[string]struct {
		doc   string
		found []string
	}{
		"none":                  {`{"id":"foo","f":null}`, nil},
		"two, in their order":   {`{"z":"b:foo:z` + list + `,"n":[1],"a":"b:foo:a` + list + `}`, []string{"b:foo:z is List", "b:foo:a is List"}},
		"in a nested object":    {`{"a":{"b":"b:foo:a:b` + list + `}}`, []string{"b:foo:a:b is List"}},
		"with white space":      {"{ \"f\" :\n\"b:foo:f" + list + " }", []string{"b:foo:f is List"}},
		"under an escaped name": {`{"a:b":"b:foo:a%3Ab` + list + `}`, []string{"b:foo:a%3Ab is List"}},
		"a name left unescaped": {`{"a:b":"b:foo:a:b` + list + `}`, nil},
		"at the wrong depth":    {`{"a":{"b":"b:foo:b` + list + `}}`, nil},
		"in an array":           {`{"f":["b:foo:f` + list + `]}`, nil},
		"the whole document":    {`"b:foo` + list, nil},
		"naming the meta key":   {`{"":{"meta":"b:foo::meta` + list + `}}`, nil},
		"before damage":         {`{"f":"b:foo:f` + list + `,"g":`, nil},
	} {
		assert.Equal(t, c.found, markersIn("b:foo", c.doc), name)
	}
}
