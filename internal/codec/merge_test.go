package codec

import (
	"cmp"
	stdjson "encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// updated decodes stored as a T, changes it, and returns the merged text.
func updated[T any](t *testing.T, stored string, change func(*T)) string {
	t.Helper()
	typ := reflect.TypeFor[T]()
	var v T
	require.NoError(t, For(typ).Unmarshal([]byte(stored), reflect.ValueOf(&v).Elem()))
	change(&v)
	fresh, err := For(typ).Marshal(&v)
	require.NoError(t, err)
	return plain.Merge(typ, stored, string(fresh))
}

type part struct {
	ID string `json:"id,omitempty"`
	A  int    `json:"a"`
}

type defaulted struct {
	N    int      `json:"n"`
	Tags []string `json:"tags,omitempty"`
	Part *part    `json:"part,omitempty"`
}

func (d *defaulted) UnmarshalJSON(data []byte) error {
	type plain defaulted
	d.N = 7
	return stdjson.Unmarshal(data, (*plain)(d))
}

type streamed struct{ N int }

func (s *streamed) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type plain streamed
	return json.UnmarshalDecode(dec, (*plain)(s))
}

// keepsInput holds the text that it was decoded from, and never writes it.
type keepsInput struct {
	N     int
	input string
}

func (k *keepsInput) UnmarshalJSON(data []byte) error {
	type plain keepsInput
	k.input = string(data)
	return stdjson.Unmarshal(data, (*plain)(k))
}

var clock atomic.Int64

// stamped differs each time that it is decoded.
type stamped struct{ N, Seen int64 }

func (s *stamped) UnmarshalJSON(data []byte) error {
	type plain stamped
	s.Seen = clock.Add(1)
	return stdjson.Unmarshal(data, (*plain)(s))
}

// picked takes one value from a map of strings.
type picked struct{ Name string }

func (p *picked) UnmarshalJSON(data []byte) error {
	var all map[string]string
	err := stdjson.Unmarshal(data, &all)
	p.Name = all["Name"]
	return err
}

func TestMergeKeepsWhatUnmarshalJSONDoesNotRead(t *testing.T) {
	assert.Equal(t, `{"n":8,"part":{"a":2,"b":[{}]},"x":9007199254740993}`,
		updated(t, ` {"x":9007199254740993, "part":{"b":[{}],"a":1}}`, func(d *defaulted) { d.N++; d.Part.A++ }))
	assert.Equal(t, `{"n":2,"part":{"a":1,"b":2}}`, updated(t, `{"N":1,"PART":{"a":1,"b":2}}`, func(d *defaulted) { d.N++ }))
	assert.Equal(t, `{"N":2,"x":null}`, updated(t, `{"N":1,"x":null}`, func(s *streamed) { s.N++ }))
	assert.Equal(t, `{"N":2,"x":1}`, updated(t, `{"N":1,"x":1}`, func(k *keepsInput) { k.N++ }))
	assert.Equal(t, `{"N":2,"Seen":0,"x":1}`, updated(t, `{"N":1,"x":1}`, func(s *stamped) { *s = stamped{N: 2} }))
	assert.Equal(t, `{"Name":"b","x":"y"}`, updated(t, `{"Name":"a","x":"y"}`, func(p *picked) { p.Name = "b" }))

	type promoting struct {
		defaulted
		Own int
	}
	assert.Equal(t, `{"n":2,"Own":3,"x":1}`, updated(t, `{"n":1,"Own":1,"x":1}`, func(p *promoting) { p.N, p.Own = 2, 3 }))
}

func TestMergeBringsBackNothingThatWasCleared(t *testing.T) {
	assert.Equal(t, `{"n":1,"x":1}`, updated(t, `{"n":1,"tags":["a"],"part":{"a":1,"b":2},"x":1}`, func(d *defaulted) { d.Tags, d.Part = nil, nil }))
	assert.Equal(t, `{"n":2,"x":1}`, updated(t, `{"n":1,"tags":[],"part":null,"x":1}`, func(d *defaulted) { d.N++ }))

	type (
		Inner struct{ Part part }
		outer struct{ *Inner }
	)
	assert.Equal(t, `{}`, updated(t, `{"Part":{"a":1,"b":2}}`, func(o *outer) { o.Inner = nil }))
}

// migrating reads "name" from "title" if that is there, and else from "label" if it has no name.
type migrating struct {
	Name string `json:"name"`
}

func (m *migrating) UnmarshalJSON(data []byte) error {
	var all struct{ Name, Title, Label string }
	err := stdjson.Unmarshal(data, &all)
	m.Name = cmp.Or(all.Title, all.Name, all.Label)
	return err
}

// careless panics if its legacy member is missing or no string.
type careless struct{ Name string }

func (c *careless) UnmarshalJSON(data []byte) error {
	var all map[string]any
	err := stdjson.Unmarshal(data, &all)
	c.Name = cmp.Or(all["old"], all["Name"]).(string)
	return err
}

// shape reads "radius" only if it is round.
type shape struct {
	Round bool
	Size  int
}

func (s *shape) UnmarshalJSON(data []byte) error {
	var all map[string]stdjson.RawMessage
	if err := stdjson.Unmarshal(data, &all); err != nil {
		return err
	}
	size := all["Size"]
	s.Round = string(all["Round"]) == "true"
	if s.Round && all["radius"] != nil {
		size = all["radius"]
	}
	return stdjson.Unmarshal(size, &s.Size)
}

func TestMergeDropsWhatUnmarshalJSONConsumed(t *testing.T) {
	for _, stored := range []string{
		`{"title":"a","x":1}`, `{"label":"a","x":1}`, `{"name":"a","label":"overridden","x":1}`, `{"title":"","x":1}`, `{"title":"a","x":1,"title":"a"}`,
	} {
		assert.Equal(t, `{"name":"b","x":1}`, updated(t, stored, func(m *migrating) { m.Name = "b" }), stored)
	}
	assert.Equal(t, `{"Name":"b","x":1}`, updated(t, `{"old":"a","x":1}`, func(c *careless) { c.Name = "b" }))

	assert.Equal(t, `{"Round":false,"Size":1}`, updated(t, `{"Round":true,"radius":1}`, func(s *shape) { s.Round = false }))
	assert.Equal(t, `{"Round":false,"Size":2,"radius":9}`, updated(t, `{"Size":1,"radius":9}`, func(s *shape) { s.Size++ }))
	assert.Equal(t, `{"Round":true,"Size":1,"x":1}`, updated(t, `{"Size":1,"radius":9,"x":1}`, func(s *shape) { s.Round = true }),
		"the radius would overwrite the size")
}

// computing writes a member that it does not read.
type computing struct{ N int }

func (c computing) MarshalJSON() ([]byte, error) {
	type plain computing
	return stdjson.Marshal(struct {
		plain
		Odd bool `json:",omitempty"`
	}{plain(c), c.N%2 == 1})
}

// hidden has no field that tells what it writes.
type hidden struct{ wire wire }

type wire struct {
	Note  string `json:"note,omitempty"`
	Main  part   `json:"main"`
	Parts []part `json:"parts,omitempty"`
}

func (h hidden) MarshalJSON() ([]byte, error)     { return stdjson.Marshal(h.wire) }
func (h *hidden) UnmarshalJSON(data []byte) error { return stdjson.Unmarshal(data, &h.wire) }

// extensible keeps all members but "n" in a map.
type extensible struct {
	N    int
	Rest map[string]any `json:"-"`
}

func (e extensible) MarshalJSON() ([]byte, error) {
	all := map[string]any{"n": e.N}
	maps.Copy(all, e.Rest)
	return stdjson.Marshal(all)
}

func (e *extensible) UnmarshalJSON(data []byte) error {
	err := stdjson.Unmarshal(data, &e.Rest)
	n, _ := e.Rest["n"].(float64)
	e.N = int(n)
	delete(e.Rest, "n")
	return err
}

func TestMergeLeavesToMarshalJSONWhatItWrites(t *testing.T) {
	assert.Equal(t, `{"N":3,"Odd":true,"x":1}`, updated(t, `{"N":1,"Odd":true,"x":1}`, func(c *computing) { c.N = 3 }))
	assert.Equal(t, `{"N":2,"x":1}`, updated(t, `{"N":1,"Odd":true,"x":1}`, func(c *computing) { c.N = 2 }))
	assert.Equal(t, `{"n":2,"y":{"z":1}}`, updated(t, `{"n":1,"x":1,"y":{"z":1}}`, func(e *extensible) { e.N++; delete(e.Rest, "x") }))
	assert.Equal(t, `{"main":{"a":2,"b":2},"x":1}`,
		updated(t, `{"note":"n","main":{"a":1,"b":2},"x":1}`, func(h *hidden) { h.wire.Note, h.wire.Main.A = "", 2 }))
	assert.Equal(t, `{"b":1}`, updated(t, `{"a":1}`, func(raw *stdjson.RawMessage) { *raw = []byte(`{"b":1}`) }))
}

// sorted puts its parts in order as it decodes them, and drops the negative ones.
type sorted []part

func (s *sorted) UnmarshalJSON(data []byte) error {
	err := stdjson.Unmarshal(data, (*[]part)(s))
	*s = slices.DeleteFunc(*s, func(p part) bool { return p.A < 0 })
	slices.SortFunc(*s, func(a, b part) int { return a.A - b.A })
	return err
}

// filled gives a default to each of its parts.
type filled struct{ Parts []part }

func (f *filled) UnmarshalJSON(data []byte) error {
	type plain filled
	err := stdjson.Unmarshal(data, (*plain)(f))
	for i := range f.Parts {
		f.Parts[i].A = cmp.Or(f.Parts[i].A, 7)
	}
	return err
}

// pruned drops the keys that start with "expired".
type pruned map[string]part

func (p *pruned) UnmarshalJSON(data []byte) error {
	err := stdjson.Unmarshal(data, (*map[string]part)(p))
	maps.DeleteFunc(*p, func(key string, _ part) bool { return strings.HasPrefix(key, "expired") })
	return err
}

func TestMergeFollowsElementsThroughMethods(t *testing.T) {
	assert.Equal(t, `[{"a":2,"b":20},{"a":3,"b":30}]`,
		updated(t, `[{"a":3,"b":30},{"a":-1,"b":0},{"a":1,"b":10},{"b":20,"a":2}]`, func(s *sorted) { *s = (*s)[1:] }))
	assert.Equal(t, `{"Parts":[{"a":7,"b":20}]}`, updated(t, `{"Parts":[{"a":1,"b":10},{"b":20}]}`, func(f *filled) { f.Parts = f.Parts[1:] }))
	assert.Equal(t, `{"main":{"a":0},"parts":[{"id":"y","a":5,"b":20},{"id":"z","a":1}]}`,
		updated(t, `{"parts":[{"id":"x","a":1,"b":10},{"id":"y","a":2,"b":20}]}`, func(h *hidden) { h.wire.Parts = []part{{"y", 5}, {"z", 1}} }))
	assert.Equal(t, `{"k":{"a":2,"b":2}}`,
		updated(t, `{"k":{"a":1,"b":2},"deleted":{"a":1,"b":2},"expired":{"a":1}}`, func(p *pruned) { *p = pruned{"k": {A: 2}} }))
}

// insisting cannot be decoded to zero.
type insisting struct {
	N int `json:",omitempty"`
}

func (i *insisting) UnmarshalJSON(data []byte) error {
	type plain insisting
	i.N = 7
	return stdjson.Unmarshal(data, (*plain)(i))
}

func TestMergeKeepsAnOmittedStructZero(t *testing.T) {
	type outer struct {
		Plain     part      `json:",omitzero"`
		Defaulted defaulted `json:",omitzero"`
		Insisting insisting `json:",omitzero"`
	}
	assert.Equal(t, `{"Plain":{"x":1},"Defaulted":{"n":0,"x":2}}`,
		updated(t, `{"Plain":{"a":1,"x":1},"Defaulted":{"n":1,"x":2},"Insisting":{"N":1,"x":3}}`, func(o *outer) { *o = outer{} }))
}
