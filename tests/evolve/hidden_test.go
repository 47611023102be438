package evolve_test

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestDecodingTheApplicationsJSONKeepsHiddenFields(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		v := deploy[everywhere[login]](t, bed)
		must.Save(t, v.Repository, filledWith(login{"l", "old", "secret"}))
		object := v.get(lazyFields...)
		const edited = `{"id":"l","email":"new"}`
		require.NoError(t, json.Unmarshal([]byte(`{"items":[{"id":"first"},`+edited+`],"lazy":[{"id":"first"},`+edited+`],"value":`+edited+
			`,"map":{"j":{"id":"l"},"k":`+edited+`},"set":[{"id":"l","email":"old"},{"id":"m"}],"log":[{"id":"l","email":"old"},{"id":"m"}]`+
			`,"nested":[{"id":"first","items":[{"id":"l"}]},{"id":"n","items":[`+edited+`]}]}`), object))
		must.Save(t, v.Repository, object)

		object = v.get(lazyFields...)
		kept, same := login{"l", "new", "secret"}, login{"l", "old", "secret"}
		assert.Equal(t, automap.List[login]{{ID: "first"}, kept}, object.Items)
		assert.Equal(t, []login{{ID: "first"}, kept}, object.Lazy.Items())
		assert.Equal(t, map[string]login{"j": {ID: "l"}, "k": kept}, object.Map.Items())
		assert.Equal(t, []login{same, {ID: "m"}}, object.Set.Items())
		assert.Equal(t, []login{same, {ID: "m"}}, object.Log.Items())
		assert.Equal(t, automap.List[*nestedList[login]]{{"first", automap.List[login]{{ID: "l"}}}, {"n", automap.List[login]{kept}}}, object.Nested)
		value, _ := object.Value.Value()
		assert.Equal(t, kept, value)
	})
}

func TestDecodingIntoAnUnloadedFieldWithHiddenFieldsIsRefused(t *testing.T) {
	type owner struct {
		ID    string               `json:"id"`
		Login automap.Value[login] `json:"login"`
	}
	bed := testbed.Memory.New(t)
	v := deploy[everywhere[login]](t, bed)
	must.Save(t, v.Repository, filledWith(login{"l", "old", "secret"}))
	object := v.get()
	for _, body := range []string{`{"lazy":[{"id":"l"}]}`, `{"log":[{"id":"l"}]}`, `{"value":{"id":"l"}}`, `{"set":[]}`, `{"map":{}}`} {
		err := json.Unmarshal([]byte(body), object)
		assert.ErrorIs(t, err, automap.ErrInvalid, body)
		assert.ErrorContains(t, err, "load the field", body)
	}
	require.NoError(t, json.Unmarshal([]byte(`{"lazy":null}`), object))
	must.Save(t, v.Repository, object)
	expectEverywhere(t, v, login{"l", "old", "secret"})

	bed.Reset()
	beneath := deploy[with[automap.List[*owner]]](t, bed)
	beneath.edit(func(w *with[automap.List[*owner]]) {
		w.F = automap.List[*owner]{{"o", automap.ValueOf(login{ID: "l", Hash: "secret"})}}
	})
	const body = `{"f":[{"id":"o","login":{"id":"l","email":"new"}}]}`
	assert.ErrorIs(t, json.Unmarshal([]byte(body), beneath.get()), automap.ErrInvalid)
	loaded := beneath.get("f.login")
	require.NoError(t, json.Unmarshal([]byte(body), loaded))
	must.Save(t, beneath.Repository, loaded)
	assert.Contains(t, storedText(t, bed), `{"id":"l","mail":"new","pw":"secret"}`)
}

func TestAHiddenFieldGoesToNoOtherValue(t *testing.T) {
	type team struct {
		ID      string  `json:"id"`
		Owner   *login  `json:"owner"`
		Members []login `json:"members"`
	}
	for name, c := range map[string]struct {
		before, want team
		body         string
	}{
		"another id in a field": {team{Owner: &login{"ann", "", "1"}}, team{Owner: &login{ID: "bob"}}, `"owner":{"id":"bob"}`},
		"no ids": {
			team{Members: []login{{"", "a", "1"}, {"", "b", "2"}}}, team{Members: []login{{"", "b", "2"}}}, `"members":[{"email":"b"}]`,
		},
		"one id twice": {
			team{Members: []login{{"x", "a", "1"}, {"x", "b", "2"}}}, team{Members: []login{{"x", "b", "2"}}}, `"members":[{"id":"x","email":"b"}]`,
		},
		"an edit of one of two without ids": {
			team{Members: []login{{"", "a", "1"}, {"x", "", "2"}, {"", "b", "3"}}}, team{Members: []login{{"", "a", "1"}, {"", "c", "3"}}}, `"members":[{"email":"a"},{"email":"c"}]`,
		},
	} {
		c.before.ID, c.want.ID = "t", "t"
		list := automap.List[team]{c.before}
		require.NoError(t, json.Unmarshal([]byte(`[{"id":"t",`+c.body+`}]`), &list), name)
		assert.Equal(t, c.want, list[0], name)
	}
}

func TestAFieldThatAnotherShadowsIsHiddenToo(t *testing.T) {
	type outer struct {
		login
		Contact string `json:"email" automap:"name=contact"`
	}
	list := automap.List[outer]{{login{"l", "inner", "secret"}, "outer"}}
	want := list[0]
	require.NoError(t, json.Unmarshal([]byte(must.JSON(t, list)), &list))
	assert.Equal(t, want, list[0])
}

type branch struct {
	Text     string               `json:"text"`
	Secret   string               `json:"-" automap:"name=secret"`
	Branches automap.List[branch] `json:"branches,omitempty"`
}

func TestKeepingHiddenFieldsCostsLittleAtAnyDepth(t *testing.T) {
	var tree automap.List[branch]
	for range 90 {
		tree = automap.List[branch]{{Text: "leaf", Secret: "1"}, {Text: strings.Repeat("x", 1000), Secret: "2", Branches: tree}}
	}
	body := []byte(must.JSON(t, tree))
	allocated := func(into *automap.List[branch]) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, json.Unmarshal(body, into))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	decoded := tree
	assert.Less(t, allocated(&decoded), 2*allocated(new(automap.List[branch])))
	assert.Equal(t, tree, decoded)
}
