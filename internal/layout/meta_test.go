package layout_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// revs returns one rev for each letter, which it repeats.
func revs(letters string) (joined string) {
	for _, letter := range letters {
		joined += strings.Repeat(string(letter), 16)
	}
	return joined
}

func parseMeta(fieldsAndValues ...string) layout.Meta {
	var reply backend.Reply
	for _, text := range fieldsAndValues {
		reply = append(reply, backend.Text(text))
	}
	return layout.ParseMeta(reply)
}

func metaOp(kind backend.Kind, args ...string) backend.Op {
	return backend.Op{Kind: kind, Key: "b:foo::meta", Args: args}
}

func TestParseMeta(t *testing.T) {
	for name, c := range map[string]struct {
		hash []string
		meta layout.Meta
	}{
		"no hash": {},
		"each field": {
			[]string{"rev", "R", "revs", "RQ", "next", "12", "fence", "F", "deleted", "T{}"},
			layout.Meta{Rev: "R", Revs: "RQ", Next: 12, Fence: "F", Deleted: "T{}"},
		},
		"index entries": {
			[]string{"ix:email:a@b", "T", "ix:a%3Ab:c:d", "U", "ix:name:", "V"},
			layout.Meta{Entries: []layout.Entry{
				{Index: "email", Value: "a@b", Token: "T"}, {Index: "a:b", Value: "c:d", Token: "U"}, {Index: "name", Token: "V"},
			}},
		},
		"unknown fields":         {[]string{"later", "1", "REV", "R", "email:a", "T"}, layout.Meta{}},
		"damaged entries":        {[]string{"ix:email", "T", "ix:%zz:a", "T"}, layout.Meta{}},
		"a field with no value":  {[]string{"rev", "R", "fence"}, layout.Meta{Rev: "R"}},
		"next is no number":      {[]string{"next", "x"}, layout.Meta{Next: 1 << 32}},
		"next is negative":       {[]string{"next", "-1"}, layout.Meta{Next: 1 << 32}},
		"next is at its limit":   {[]string{"next", "9007199254740992"}, layout.Meta{Next: 1 << 53}},
		"next is past its limit": {[]string{"next", "9007199254740993"}, layout.Meta{Next: 1 << 32}},
	} {
		assert.Equal(t, c.meta, parseMeta(c.hash...), name)
	}
}

func TestNextIsTrustedOnlyBesideARev(t *testing.T) {
	assert.EqualValues(t, 5, parseMeta("rev", "R", "next", "5").NextOrder())
	assert.EqualValues(t, 0, parseMeta("rev", "R").NextOrder())
	assert.EqualValues(t, 1<<32, parseMeta("next", "5").NextOrder())
}

func TestAdvance(t *testing.T) {
	for name, c := range map[string]struct {
		before layout.Meta
		next   int64
		after  layout.Meta
		hset   []string
	}{
		"a new object": {
			layout.Meta{}, 0,
			layout.Meta{Rev: revs("Z"), Revs: revs("Z")},
			[]string{"rev", revs("Z"), "revs", revs("Z")},
		},
		"next grows": {
			layout.Meta{Rev: revs("B"), Revs: revs("BA"), Next: 2, Fence: "F"}, 3,
			layout.Meta{Rev: revs("Z"), Revs: revs("ZBA"), Next: 3, Fence: "F"},
			[]string{"rev", revs("Z"), "revs", revs("ZBA"), "next", "3"},
		},
		"next never shrinks": {
			layout.Meta{Rev: revs("A"), Revs: revs("A"), Next: 2}, 1,
			layout.Meta{Rev: revs("Z"), Revs: revs("ZA"), Next: 2},
			[]string{"rev", revs("Z"), "revs", revs("ZA")},
		},
		"the oldest of 16 revs goes": {
			layout.Meta{Rev: revs("P"), Revs: revs("PONMLKJIHGFEDCBA")}, 0,
			layout.Meta{Rev: revs("Z"), Revs: revs("ZPONMLKJIHGFEDCB")},
			[]string{"rev", revs("Z"), "revs", revs("ZPONMLKJIHGFEDCB")},
		},
	} {
		after, op := c.before.Advance("b:foo", revs("Z"), c.next)
		assert.Equal(t, c.after, after, name)
		assert.Equal(t, metaOp(backend.HSet, c.hset...), op, name)
	}
}

func TestAdvanceUnguardedBuildsOnWhatTheServerHolds(t *testing.T) {
	meta := layout.Meta{Rev: revs("A"), Revs: revs("A"), Next: 2}
	setRev, prependRev := metaOp(backend.HSet, "rev", revs("Z")), metaOp(backend.HPrepend, "revs", revs("Z"), "256")
	assert.Equal(t, []backend.Op{setRev, prependRev}, meta.AdvanceUnguarded("b:foo", revs("Z"), 2))
	assert.Equal(t, []backend.Op{setRev, prependRev, metaOp(backend.HMax, "next", "3")}, meta.AdvanceUnguarded("b:foo", revs("Z"), 3))
}

func TestRemembers(t *testing.T) {
	meta := layout.Meta{Revs: revs("CBA")}
	for token, remembered := range map[string]bool{
		revs("C"): true, revs("B"): true, revs("A"): true,
		revs("D"): false, "BBBBBBBBAAAAAAAA": false, "CCCC": false, "": false,
	} {
		assert.Equal(t, remembered, meta.Remembers(token), token)
	}
	assert.False(t, layout.Meta{Revs: "CCCC"}.Remembers("CCCC"), "a history that is cut short")
}

func TestSuccessorCountsUpInTheLastFourCharacters(t *testing.T) {
	for rev, successor := range map[string]string{
		"ABCDEFGHIJKL2222":  "ABCDEFGHIJKL2223",
		"ABCDEFGHIJKL2227":  "ABCDEFGHIJKL222A",
		"ABCDEFGHIJKL222Y":  "ABCDEFGHIJKL222Z",
		"ABCDEFGHIJKL222Z":  "ABCDEFGHIJKL2232",
		"ABCDEFGHIJKLYZZZ":  "ABCDEFGHIJKLZ222",
		"ABCDEFGHIJKLZZZZ":  "",
		"ABCDEFGHIJKLabcd":  "",
		"ABCDEFGHIJKL222":   "",
		"ABCDEFGHIJKL22222": "",
		"":                  "",
	} {
		assert.Equal(t, successor, layout.Meta{Rev: rev}.Successor(), rev)
		assert.Equal(t, successor != "", layout.Meta{Rev: rev}.Precedes(successor), rev)
	}
}

func TestPrecedes(t *testing.T) {
	meta := layout.Meta{Rev: "ABCDEFGHIJKL5555"}
	for rev, precedes := range map[string]bool{
		"ABCDEFGHIJKL5556":  true,
		"ABCDEFGHIJKLZ222":  true,
		"ABCDEFGHIJKL5555":  false,
		"ABCDEFGHIJKL5554":  false,
		"ABCDEFGHIJKM5556":  false,
		"ABCDEFGHIJKL55556": false,
		"B":                 false,
	} {
		assert.Equal(t, precedes, meta.Precedes(rev), rev)
	}
}

func TestUnchangedTellsAnAbsentFieldFromAnEmptyOne(t *testing.T) {
	for _, field := range []string{"rev", "fence", "deleted"} {
		full := parseMeta("rev", "the rev", "fence", "the fence", "deleted", "the deleted")
		assert.Equal(t, metaOp(backend.HEquals, field, "the "+field), full.Unchanged("b:foo", field))
		assert.Equal(t, metaOp(backend.HEquals, field, ""), parseMeta(field, "").Unchanged("b:foo", field))
		assert.Equal(t, metaOp(backend.HAbsent, field), parseMeta("revs", "").Unchanged("b:foo", field))
	}
}

func TestAnEntryAsAFieldAndAsAMember(t *testing.T) {
	for _, c := range []struct{ index, value, id, field, member string }{
		{"email", "a@b", "foo", "ix:email:a@b", "a@b\x00foo\x00T"},
		{"a:b", "c: d", "e: \x00", "ix:a%3Ab:c: d", "c: d\x00e%3A%20%00\x00T"},
		{"name", "", "7", "ix:name:", "\x007\x00T"},
	} {
		entry := layout.Entry{Index: c.index, Value: c.value, Token: "T"}
		assert.Equal(t, c.field, entry.Field())
		assert.Equal(t, c.member, entry.Member(c.id))
		assert.Equal(t, layout.Entry{Index: c.index, Value: c.value}, entry.WithoutToken())

		parsed, id, ok := layout.ParseMember(c.index, c.member)
		assert.True(t, ok, "%q", c.member)
		assert.Equal(t, entry, parsed)
		assert.Equal(t, c.id, id)
	}
}

func TestDamagedMembers(t *testing.T) {
	for name, member := range map[string]string{
		"a value alone":           "v",
		"no token":                "v\x00foo",
		"an empty token":          "v\x00foo\x00",
		"an empty id":             "v\x00\x00T",
		"an unescaped id":         "v\x00a:b\x00T",
		"an id that is not UTF-8": "v\x00\xff\x00T",
		"a third zero byte":       "v\x00foo\x00T\x00",
	} {
		_, _, ok := layout.ParseMember("email", member)
		assert.False(t, ok, name)
	}
}
