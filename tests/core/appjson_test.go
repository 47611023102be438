package core_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestFieldTypesInTheApplicationsJSON(t *testing.T) {
	type all struct {
		automap.Root
		List    automap.List[byte]
		Lazy    automap.LazyList[int]
		Log     automap.AppendList[string]
		Counter automap.Counter
		Value   automap.Value[string]
		Set     automap.Set[int]
		Sorted  automap.SortedSet[string]
		Map     automap.Map[bool]
		Ref     automap.Ref[Building]
	}
	const (
		zero = `{"List":[],"Lazy":null,"Log":null,"Counter":null,"Value":null,"Set":null,"Sorted":null,"Map":null,"Ref":null}`
		full = `{"List":[1],"Lazy":[2],"Log":["a"],"Counter":3,"Value":"b","Set":[4],"Sorted":[{"member":"c","score":5}],"Map":{"d":true},"Ref":"e"}`
	)
	var v all
	assert.Equal(t, zero, must.JSON(t, v))
	require.NoError(t, json.Unmarshal([]byte(full), &v))
	assert.Equal(t, full, must.JSON(t, v))
	assert.Equal(t, full, must.JSON(t, &v))
	require.NoError(t, json.Unmarshal([]byte(zero), &v))
	assert.Equal(t, strings.NewReplacer("[1]", "[]", `"e"}`, "null}").Replace(full), must.JSON(t, v), "null leaves a lazy field alone")
	for _, name := range []string{"List", "Lazy", "Log", "Counter", "Value", "Set", "Sorted", "Map", "Ref"} {
		assert.Error(t, json.Unmarshal([]byte(`{"`+name+`":true}`), new(all)), name)
	}
}

func TestMarshalRefusesACycleOfItems(t *testing.T) {
	node := &Node{ID: "n"}
	node.Kids = automap.List[*Node]{node}
	assert.ErrorContains(t, testbed.ErrOf(json.Marshal(node)), "cycle")
}

// A client gets a building, swaps its flats, drops a visitor and adds mail, while other mail arrives.
func TestGetEditPut(t *testing.T) {
	for name, put := range map[string]func(*testing.T, *automap.Repository[Building], []byte, string) error{
		"into the fetched object": func(t *testing.T, repo *automap.Repository[Building], body []byte, _ string) error {
			return testbed.ErrOf(repo.Update(t.Context(), "foo", func(b *Building) error { return json.Unmarshal(body, b) }))
		},
		"into the loaded object": func(t *testing.T, repo *automap.Repository[Building], body []byte, _ string) error {
			return testbed.ErrOf(repo.Update(t.Context(), "foo", func(b *Building) error { return json.Unmarshal(body, b) }, everything))
		},
		"into a new object": func(t *testing.T, repo *automap.Repository[Building], body []byte, rev string) error {
			var b Building
			require.NoError(t, json.Unmarshal(body, &b))
			return repo.Save(t.Context(), &b, automap.IfRev(rev))
		},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
				repo := holding(t, bed.Backend, building())
				got := must.Fetch(t, repo, "foo", automap.With("mail", "visitors"))
				var doc map[string]any
				require.NoError(t, json.Unmarshal([]byte(must.JSON(t, got)), &doc))
				sent := doc["flats"].([]any)
				delete(sent[1].(map[string]any), "bedrooms")
				doc["flats"], doc["visitors"], doc["mail"] = []any{sent[1], sent[0]}, []any{}, append(doc["mail"].([]any), Mail{ID: "put"})
				require.NoError(t, testbed.ErrOf(got.Mail.Append(t.Context(), Mail{ID: "meanwhile"})))
				require.NoError(t, put(t, repo, []byte(must.JSON(t, doc)), got.Rev()))

				want := building()
				want.Flats[0], want.Flats[1] = want.Flats[1], want.Flats[0]
				want.Flats[0].Bedrooms = 0
				want.Visitors.Set(nil)
				want.Mail.Add(Mail{ID: "meanwhile"}, Mail{ID: "put"})
				assert.JSONEq(t, must.JSON(t, want), must.JSON(t, must.Fetch(t, repo, "foo", everything)))
			})
		})
	}
}
