package layout_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

func collection(t *testing.T, prefix, name string, hashTags bool) layout.Collection {
	t.Helper()
	c, err := layout.NewCollection(prefix, name, layout.HashTags{On: hashTags})
	require.NoError(t, err)
	return c
}

func TestEscapeAndUnescape(t *testing.T) {
	for text, segment := range map[string]string{
		"foo":          "foo",
		"a:b":          "a%3Ab",
		"100%":         "100%25",
		"%3A":          "%253A",
		"{tag}":        "%7Btag%7D",
		" a b ":        "%20a%20b%20",
		"\x00\t\r\n":   "%00%09%0D%0A",
		"\x1f!~\x7f":   "%1F!~%7F",
		`*?[]\"/+,.-_`: `*?[]\"/+,.-_`,
		"é:日本":         "é%3A日本",
	} {
		assert.Equal(t, segment, layout.Escape(text))
		got, ok := layout.Unescape(segment)
		assert.True(t, ok, segment)
		assert.Equal(t, text, got)
	}
}

// If two segments stood for one text, two keys would claim one object.
func TestUnescapeRefusesWhatEscapeDoesNotWrite(t *testing.T) {
	for name, segment := range map[string]string{
		"lower-case hex":      "a%3ab",
		"a needless escape":   "%61",
		"an escaped letter":   "%C3%A9",
		"a lone percent sign": "100%",
		"half an escape":      "%3",
		"no hex digits":       "%zz",
		"a bare colon":        "a:b",
		"a bare space":        "a b",
		"bare braces":         "{a}",
		"a bare control byte": "a\x00",
	} {
		_, ok := layout.Unescape(segment)
		assert.False(t, ok, name)
	}
}

func TestRootAndOwner(t *testing.T) {
	for _, c := range []struct {
		prefix, name, id string
		plain, tagged    string
	}{
		{"", "building", "foo", "building:foo", "building:{foo}"},
		{"app:", "building", "foo", "app:building:foo", "app:building:{foo}"},
		{"a b%*", "my: house", "7", "a b%*my%3A%20house:7", "a b%*my%3A%20house:{7}"},
		{"", "b", "foo:flats", "b:foo%3Aflats", "b:{foo%3Aflats}"},
		{"", "b", "foo::meta", "b:foo%3A%3Ameta", "b:{foo%3A%3Ameta}"},
		{"", "b", ":indexes", "b:%3Aindexes", "b:{%3Aindexes}"},
		{"", "b", "{foo}", "b:%7Bfoo%7D", "b:{%7Bfoo%7D}"},
		{"", "b", "}{", "b:%7D%7B", "b:{%7D%7B}"},
		{"", "b", "%3A", "b:%253A", "b:{%253A}"},
		{"", "b", "a\r\n\x00", "b:a%0D%0A%00", "b:{a%0D%0A%00}"},
		{"", "b", `a {"type":"hash"}`, `b:a%20%7B"type"%3A"hash"%7D`, `b:{a%20%7B"type"%3A"hash"%7D}`},
		{"", "b", "*", "b:*", "b:{*}"},
	} {
		for hashTags, root := range map[bool]string{false: c.plain, true: c.tagged} {
			keys := collection(t, c.prefix, c.name, hashTags)
			assert.Equal(t, root, keys.Root(c.id))
			for _, suffix := range []string{"", ":flats", ":flats:101:mail", "::meta", "::w:TOKEN"} {
				id, rest, ok := keys.Owner(root + suffix)
				assert.True(t, ok, root+suffix)
				assert.Equal(t, []string{c.id, suffix}, []string{id, rest})
			}
		}
	}
}

func TestKeysThatNoObjectOwns(t *testing.T) {
	plain, tagged := collection(t, "app:", "b", false), collection(t, "app:", "b", true)
	for name, c := range map[string]struct {
		keys layout.Collection
		key  string
	}{
		"no prefix":                 {plain, "b:foo"},
		"a longer name":             {plain, "app:bb:foo"},
		"no id":                     {plain, "app:b:"},
		"an index":                  {plain, "app:b::index:email"},
		"the registry":              {tagged, "app:b::indexes"},
		"an id in another escape":   {plain, "app:b:%66oo"},
		"an id that is not UTF-8":   {plain, "app:b:\xff"},
		"an id that is too long":    {plain, "app:b:" + strings.Repeat("x", 1025)},
		"an unexpected hash tag":    {plain, "app:b:{foo}"},
		"a missing hash tag":        {tagged, "app:b:foo"},
		"an empty hash tag":         {tagged, "app:b:{}"},
		"an unclosed hash tag":      {tagged, "app:b:{foo"},
		"an unopened hash tag":      {tagged, "app:b:foo}"},
		"text after the hash tag":   {tagged, "app:b:{foo}x"},
		"a colon inside the braces": {tagged, "app:b:{a:b}"},
	} {
		_, _, ok := c.keys.Owner(c.key)
		assert.False(t, ok, name)
	}
}

func TestKeysBesideTheRoot(t *testing.T) {
	keys := collection(t, "app:", "building", true)
	for expected, key := range map[string]string{
		"app:building:":                 keys.Base(),
		"app:building::index:email":     keys.Index("email"),
		"app:building::index:a%3Ab":     keys.Index("a:b"),
		"app:building::index:,age":      keys.Index(",age"),
		"app:building::indexes":         keys.Registry(),
		"building:foo:flats":            layout.Child("building:foo", "flats"),
		"building:{foo}:flats:%7B1%7D":  layout.Child("building:{foo}:flats", "{1}"),
		"building:foo:%3Ameta":          layout.Child("building:foo", ":meta"),
		"building:foo::meta":            layout.MetaKey("building:foo"),
		"building:{foo}::w:TOKEN":       layout.Lease("building:{foo}", "TOKEN"),
		"building:foo::w:bad%3A%20text": layout.Lease("building:foo", "bad: text"),
	} {
		assert.Equal(t, expected, key)
	}
}

func TestCollectionsThatAreRefused(t *testing.T) {
	for _, c := range []struct{ prefix, name, message string }{
		{"app:", "", "WithName"},
		{"{app:", "b", "has a brace"},
		{"app}:", "b", "has a brace"},
		{"\xff", "b", "not valid UTF-8"},
		{"", "\xff", "not valid UTF-8"},
	} {
		_, err := layout.NewCollection(c.prefix, c.name, layout.HashTags{})
		assert.ErrorIs(t, err, fault.ErrInvalid, "%q", c)
		assert.ErrorContains(t, err, c.message)
	}
}

func TestCheckID(t *testing.T) {
	for name, c := range map[string]struct {
		id  string
		err error
	}{
		"one byte":                    {"a", nil},
		"reserved bytes":              {"\x00 :{}%", nil},
		"1,024 bytes":                 {strings.Repeat("x", 1024), nil},
		"1,024 bytes before escaping": {strings.Repeat(":", 1024), nil},
		"empty":                       {"", fault.ErrInvalid},
		"half a character":            {"a\xc3", fault.ErrInvalid},
		"1,025 bytes":                 {strings.Repeat("x", 1025), fault.ErrTooLarge},
		"513 characters of two bytes": {strings.Repeat("é", 513), fault.ErrTooLarge},
	} {
		assert.ErrorIs(t, layout.CheckID(c.id), c.err, name)
	}
}
