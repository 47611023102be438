package fuzz_test

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

var oddJSON = []string{"", "null", "[]", "{}", `"x"`, "-1", "1e999", "{", "\xff", `{"id":"a"} x`, strings.Repeat("[", 20_000)}

func FuzzRoot(f *testing.F) {
	root := newStore(f).Dump()["shop:a"].String
	for _, seed := range append([]string{
		root, root[:len(root)/2],
		strings.Replace(root, "shop:a:shelves", "shop:b:shelves", 1),
		strings.Replace(root, `\"hash\"`, `\"list\"`, 1),
		strings.Replace(root, `"id":"a"`, `"id":"b"`, 1),
		strings.Replace(root, `"sales":`, `"sales" :`, 1),
		strings.Replace(root, `"sales":`, `"SALES":`, 1),
		strings.Replace(root, `"shop:a:sales`, `"\u0073hop:a:sales`, 1),
		root[:len(root)-1] + `,"sales":[{"sum":1}]}`,
		`{"id":"a"}`,
		`{"id":"a","office":{"desks":[1,2]},"shelves":[{"id":"x","boxes":[{"id":"y"}],"sales":[{}]}],"staff":[{"id":"x"}]}`,
		`{"id":"a","sales":[{"sum":1}],"visits":3,"best":{},"codes":[1,1],"prices":{"x":{}},"top":[{"member":1,"score":2}]}`,
		`{"id":"a","shelves":[{"id":"x"},{"id":"x"},null,{}]}`,
		`{"id":"a","other":"shop:a:other {\"type\":\"hash\"}","parent":7}`,
	}, oddJSON...) {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, root string, foreign bool) {
		s := newStore(t)
		s.write(backend.Set, "shop:a", root)
		if foreign {
			s.write(backend.Unlink, "shop:a::meta")
		}
		s.exercise()
	})
}

func FuzzItem(f *testing.F) {
	hashes := []string{"shop:a:shelves", "shop:a:staff", "shop:a:shelves:x:boxes", "shop:a:office:desks"}
	stored := newStore(f).Dump()
	for i, key := range hashes {
		for _, field := range slices.Sorted(maps.Keys(stored[key].Hash)) {
			item := stored[key].Hash[field]
			f.Add(uint8(i), field, item)
			f.Add(uint8(i), "%:{\x00", item)
			f.Add(uint8(i), "", item)
			f.Add(uint8(i), field, strings.Replace(item, `"i":`, `"i":-922337203685477580`, 1))
		}
		f.Add(uint8(i), "x", `{"i":9223372036854775807,"json":{"id":"x"}}`)
		f.Add(uint8(i), "x", `{"json":{"id":"x","boxes":[{"id":"y"}],"sales":[{}]},"i":0.5}`)
		f.Add(uint8(i), "x", `{"i":0,"json":{"id":"x","boxes":[{"id":"y"}],"sales":[{}]}}`)
		f.Add(uint8(i), "7", `{"i":0,"json":null}`)
	}
	for _, seed := range oddJSON {
		f.Add(uint8(0), "x", seed)
	}
	f.Fuzz(func(t *testing.T, hash uint8, field, item string) {
		s := newStore(t)
		s.write(backend.HSet, hashes[int(hash)%len(hashes)], field, item)
		s.exercise()
	})
}

func FuzzMeta(f *testing.F) {
	root := newStore(f).Dump()["shop:a"].String
	for _, field := range []string{"rev", "revs", "next", "fence", "deleted", "ix:name:x", "ix:name:name of a", "ix:%:\x00"} {
		for _, value := range []string{"", "x", "9223372036854775807", "0123456789ABCDEF" + root} {
			f.Add(field, value, false)
			f.Add(field, value, true)
		}
	}
	f.Fuzz(func(t *testing.T, field, value string, rootless bool) {
		s := newStore(t)
		s.write(backend.HSet, "shop:a::meta", field, value)
		if rootless {
			s.write(backend.Unlink, "shop:a")
		}
		s.exercise()
	})
}

func FuzzIndex(f *testing.F) {
	for _, member := range slices.Sorted(maps.Keys(newStore(f).Dump()["shop::index:name"].ZSet)) {
		value, _, _ := strings.Cut(member, "\x00")
		for _, seed := range []string{"", "\x00\x00", value, value + "\x00", value + "\x00c\x00t", value + "\x00%\x00t", member + "x", member + "\x00"} {
			f.Add(seed, int8(0), "")
		}
		f.Add(member, int8(-1), "")
		f.Add("z\x00a\x00t", int8(-1), "")
		f.Add(member, int8(0), "pending")
		f.Add(member, int8(0), "\xff")
	}
	f.Add("name of a\x00%", int8(4), "")
	f.Fuzz(func(t *testing.T, member string, score int8, registered string) {
		s := newStore(t)
		for _, index := range []string{"shop::index:name", "shop::index:ranks"} {
			s.write(backend.ZAdd, index, backend.Int(int64(score)).Text, member)
		}
		if registered != "" {
			s.write(backend.HSet, "shop::indexes", "name", registered)
		}
		s.exercise()
	})
}

func FuzzLiveValue(f *testing.F) {
	for _, seed := range append([]string{"1", "01", "+1", "65536", "9223372036854775807", `{"sum":"x"}`, `{"sum":1}`}, oddJSON...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		s := newStore(t)
		s.write(backend.RPush, "shop:a:sales", value)
		s.write(backend.RPush, "shop:a:shelves:x:sales", value)
		s.write(backend.Set, "shop:a:visits", value)
		s.write(backend.Set, "shop:a:best", value)
		s.write(backend.SAdd, "shop:a:codes", value)
		s.write(backend.HSet, "shop:a:prices", "x", value, value, "{}")
		s.write(backend.ZAdd, "shop:a:top", "inf", value)
		s.exercise()
	})
}

// FuzzKey gives a key of any name any type, or removes it.
func FuzzKey(f *testing.F) {
	for key := range newStore(f).Dump() {
		if !strings.HasPrefix(key, "shop:b") {
			for kind := range uint8(4) {
				f.Add(key, kind, "x")
			}
		}
	}
	for _, key := range []string{"shop:", "shop::", "shop:%", "shop:%61", "shop:{c}", "shop:\xff", "shop:c", "shop:c::meta", "shop:a::w:x"} {
		f.Add(key, uint8(1), `{"id":"c"}`)
		f.Add(key, uint8(2), "rev")
	}
	f.Fuzz(func(t *testing.T, key string, kind uint8, text string) {
		if key == "" {
			t.Skip("the backend takes no empty key")
		}
		entries := []backend.Entry{
			{Type: backend.TypeNone},
			{Type: backend.TypeString, String: text},
			{Type: backend.TypeHash, Hash: map[string]string{text: text}},
			{Type: backend.TypeList, List: []string{text}},
			{Type: backend.TypeSet, Set: []string{text}},
			{Type: backend.TypeZSet, ZSet: map[string]float64{text: 0}},
		}
		s := newStore(t)
		s.Load(backend.Dump{key: entries[int(kind)%len(entries)]})
		s.exercise()
	})
}

func FuzzCursor(f *testing.F) {
	s := newStore(f)
	_, next, err := s.repo.Find(s.ctx, automap.Query{Field: "name", Limit: 1})
	require.NoError(f, err)
	position, err := base64.RawURLEncoding.DecodeString(next)
	require.NoError(f, err)
	for _, seed := range []string{string(position), "", "name\x00", "name\x00\x00", "name\x00\xff\x00%", "ranks\x00a\x00b"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, position string, desc bool) {
		s := newStore(t)
		for _, after := range []string{position, base64.RawURLEncoding.EncodeToString([]byte(position))} {
			for _, q := range []automap.Query{{}, {In: []any{"name of a", "name of b"}}, {Min: "a", Max: "z"}} {
				q.Field, q.After, q.Desc, q.Limit = "name", after, desc, 1
				if _, _, err := s.repo.Find(s.ctx, q); err != nil {
					require.ErrorIs(t, err, automap.ErrInvalid)
				}
				s.page(q)
			}
		}
	})
}
