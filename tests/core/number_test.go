package core_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// The stored bytes must not depend on the Go version, which decides whether json.Number has JSON methods.
func TestNumbersAreStoredAlikeByEveryBuild(t *testing.T) {
	const huge = json.Number("123456789012345678901234567890")
	type (
		price  struct{ N json.Number }
		ledger struct {
			automap.Root
			ID      string
			Plain   json.Number
			Quoted  json.Number `json:",string"`
			Any     any
			Log     automap.AppendList[json.Number]
			Members automap.Set[json.Number]
			Prices  automap.Set[price]
			Last    automap.Value[json.Number]
		}
	)
	anything := map[string]any{"n": []any{huge, 1.5, "text", nil}}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, &ledger{
			ID: "a", Plain: "1.10", Quoted: "2.20", Any: anything, Log: automap.AppendListOf[json.Number]("3.30"),
			Members: automap.SetOf("4.40", huge), Prices: automap.SetOf(price{huge}), Last: automap.ValueOf[json.Number]("5.50"),
		})
		dump := bed.Dump()
		assert.Contains(t, dump["ledger:a"].String, `"Plain":1.10,"Quoted":"2.20","Any":{"n":[`+string(huge)+`,1.5,"text",null]}`)
		assert.Equal(t, []string{"3.30"}, dump["ledger:a:Log"].List)
		assert.Equal(t, "5.50", dump["ledger:a:Last"].String)

		got := must.Fetch(t, repo, "a", automap.With("Log", "Members", "Prices"))
		assert.Equal(t, []any{json.Number("1.10"), json.Number("2.20"), anything}, []any{got.Plain, got.Quoted, got.Any})
		assert.Equal(t, []json.Number{"3.30"}, got.Log.Items())
		assert.ElementsMatch(t, []json.Number{"4.40", huge}, got.Members.Items())
		assert.Equal(t, []price{{huge}}, got.Prices.Items())

		got.Plain = "no number"
		require.ErrorIs(t, repo.Save(t.Context(), got), automap.ErrInvalid)
	})
}
