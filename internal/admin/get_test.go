package admin_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestGetAssemblesEveryKind(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed.Backend, "", false).save(newEstate("a", 2), &estate{ID: "bare"})
		flat := `{"id":"f:%d","bedrooms":0,"mail":[{"id":"m","text":"hi"}],"visitors":[]}`
		require.Equal(t, `{"id":"a","town":"Leeds","annex":{"log":[1,2]},"flats":[`+fmt.Sprintf(flat+","+flat, 2, 1)+`],"visits":7,"photo":"AP8K",`+
			`"tags":["old","red"],"owners":{"a":{"id":"p","name":"Ann"}},"scores":[{"member":"x","score":0.1}]}`+"\n", s.get("a"))
		require.JSONEq(t, `{"id":"bare","town":"","annex":{"log":[]},"flats":[],"visits":0,
			"photo":null,"tags":[],"owners":{},"scores":[]}`, s.get("bare"))

		const unknownKind = `{"note":"estate:odd:note {\"type\":\"tall\"}"}`
		bed.Load(backend.Dump{"estate:odd": testbed.Text(unknownKind)})
		require.Equal(t, unknownKind+"\n", s.get("odd"))
	})
}

func TestGetPagesThroughLongFields(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		const n = 2100
		e := newEstate("a", n)
		var tags []string
		var scores []automap.Scored[string]
		for i := range n {
			e.Annex.Log.Add(i)
			tags, scores = append(tags, fmt.Sprintf("t%04d", i)), append(scores, automap.Scored[string]{Member: fmt.Sprintf("m%04d", i), Score: float64(i / 7)})
		}
		e.Tags, e.Scores = automap.SetOf(tags...), automap.SortedSetOf(scores...)
		s := newSite(t, bed.Backend, "", false).save(e)
		loaded := must.Fetch(t, s.repo, "a", automap.With("annex.log", "flats.mail", "flats.visitors", "visits", "photo", "tags", "owners", "scores"))
		want, err := json.Marshal(loaded)
		require.NoError(t, err)
		require.JSONEq(t, string(want), s.get("a"))
	})
}

func TestReadsAreAtOneRev(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		writer := newSite(t, bed.Backend, "", false).save(newEstate("a", 1))
		counting := testbed.Count(bed.Backend)
		s := newSite(t, counting, "", false)
		rivals := 0
		counting.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
			if rivals == 0 || !strings.HasSuffix(plans[0].Ops[0].Key, "%3A1:mail") {
				return nil
			}
			rivals--
			_, err := writer.repo.Update(t.Context(), "a", func(e *estate) error {
				e.Flats[0].Bedrooms++
				return nil
			})
			return err
		}})

		rivals = 2
		require.Contains(t, s.get("a"), `"bedrooms":2`)
		rivals = 2
		got := s.export()
		require.Equal(t, writer.export(), got)

		rivals = 1000
		var out strings.Builder
		require.ErrorIs(t, s.Get(t.Context(), "a", &out), automap.ErrConflict)
		require.Empty(t, out.String())
		var causes []error
		n, err := s.Export(t.Context(), &out, func(err error) { causes = append(causes, err) })
		require.NoError(t, err)
		require.Zero(t, n)
		require.Len(t, causes, 1)
		require.NotContains(t, out.String(), "Leeds")
	})
}

func TestGetNoticesThatASortedSetShifts(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		e := &estate{ID: "a"}
		writer := newSite(t, bed.Backend, "", false).save(e)
		for i := range 50 {
			require.NoError(t, e.Scores.Put(t.Context(), fmt.Sprint("m", i), float64(i)))
		}
		counting := testbed.Count(bed.Backend)
		counting.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
			if plans[0].Ops[0].Kind != backend.ZRange {
				return nil
			}
			return e.Scores.Put(t.Context(), "m49", -1)
		}})
		got := newSite(t, counting, "", false).get("a")
		require.Contains(t, got, `[{"member":"m49","score":-1},`)
		require.Equal(t, writer.get("a"), got)
	})
}
