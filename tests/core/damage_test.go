package core_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

const secret = "hunter2"

func TestDamagedDataIsCorruptAndCanBeDeleted(t *testing.T) {
	const root, list, mail = "building:foo", "building:foo:flats", "building:foo:mail"
	item := func(value string) backend.Entry { return testbed.Hash("101", value) }
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for name, c := range map[string]struct {
			key   string
			entry backend.Entry
		}{
			"a root that is no JSON":      {root, testbed.Text(secret)},
			"a root that is cut short":    {root, testbed.Text(`{"id":"foo","name":"hunter2`)},
			"a root that is no object":    {root, testbed.Text(`["hunter2"]`)},
			"a root that is null":         {root, testbed.Text(`null`)},
			"a root of another key type":  {root, testbed.Hash("a", secret)},
			"a member of another type":    {root, testbed.Text(`{"id":"foo","count":"hunter2"}`)},
			"a text in place of a list":   {root, testbed.Text(`{"id":"foo","flats":"hunter2"}`)},
			"a marker with a foreign key": {root, testbed.Text(`{"id":"foo","flats":"hunter2:x {\"type\":\"hash\"}"}`)},
			"a list of another key type":  {list, testbed.Text(secret)},
			"an item with no envelope":    {list, item(`{"id":"101","x":"hunter2"}`)},
			"an item with no number":      {list, item(`{"i":"hunter2","json":{"id":"101"}}`)},
			"an item that is null":        {list, item(`{"i":0,"json":null}`)},
			"an item that does not fit":   {list, item(`{"i":0,"json":{"id":"101","bedrooms":"hunter2"}}`)},
			"an item with text after it":  {list, item(`{"i":0,"json":{"id":"101"}hunter2}`)},
			"an entry that is no JSON":    {mail, backend.Entry{Type: backend.TypeList, List: []string{secret}}},
		} {
			repo := holding(t, bed.Backend, &Building{ID: "foo", Flats: automap.List[*Flat]{{ID: "101"}}})
			bed.Load(backend.Dump{c.key: c.entry})
			b, err := repo.Fetch(t.Context(), "foo", automap.With("mail"))
			assert.Nil(t, b, name)
			assert.ErrorIs(t, err, automap.ErrCorrupt, name)
			if e, ok := errors.AsType[*automap.Error](err); assert.True(t, ok, name) {
				// A bad marker is reported under the key that it should name.
				assert.Regexp(t, "^Fetch "+c.key+"(:flats)?$", e.Op+" "+e.Key, name)
			}
			assert.NotContains(t, fmt.Sprintf("%+v", err), secret, name)
			require.NoError(t, repo.Delete(t.Context(), "foo"), name)
			require.Empty(t, bed.Dump(), name)
		}
	})
}

func TestErrorsHoldNoValues(t *testing.T) {
	type account struct {
		automap.Root
		ID    string
		Email string `automap:"unique"`
		Score float64
		Since time.Time
		PIN   int8
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), holding(t, bed.Backend, &account{ID: "a", Email: secret})
		bed.Load(backend.Dump{"account:time": testbed.Text(`{"ID":"time","Since":"hunter2"}`), "account:pin": testbed.Text(`{"ID":"pin","PIN":48151623}`)})
		for _, err := range []error{
			repo.Save(ctx, &account{ID: "a", Email: secret}),
			repo.Save(ctx, &account{ID: "b", Email: secret}),
			repo.Save(ctx, &account{ID: "b", Email: secret + "\xff"}),
			repo.Save(ctx, &account{ID: "b", Email: secret + "!", Score: math.NaN()}),
			repo.Save(ctx, &account{ID: "b", Email: strings.Repeat(secret, 200)}),
			testbed.ErrOf(repo.FetchBy(ctx, "Email", secret+"?")),
			testbed.ErrOf(repo.Fetch(ctx, "time")),
			testbed.ErrOf(repo.Fetch(ctx, "pin")),
		} {
			require.Error(t, err)
			assert.NotRegexp(t, secret+"|48151623", fmt.Sprintf("%+v", err))
		}
	})
}

func TestAnErrorNamesTheOperationKeyAndField(t *testing.T) {
	repo := must.Open[Building](t, testbed.Memory.New(t).Backend)
	err := repo.Save(t.Context(), &Building{ID: "a\x1b[2J", Flats: automap.List[*Flat]{{ID: "1\x1b", Visitors: automap.LazyListOf(Person{})}}})
	e, ok := errors.AsType[*automap.Error](err)
	require.True(t, ok)
	assert.Equal(t, automap.Error{Op: "Save", Key: "building:a%1B[2J:flats:1%1B:visitors", Field: "Flat.Visitors", Err: e.Err}, *e)
	assert.NotContains(t, err.Error(), "\x1b")
}

func TestStructsChange(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		bed.Load(backend.Dump{"building:foo": testbed.Text(`{"id":"foo","built":9007199254740993,"mail":null,"flats":[{"id":"b","floor":2},{"id":"a"}]}`)})
		b := must.Fetch(t, repo, "foo", everything)
		assert.Equal(t, []string{"b", "a"}, flatIDs(b))
		assert.Empty(t, b.Rev())
		b.Name, b.Flats[0].Bedrooms = "new", 4
		require.NoError(t, repo.Save(t.Context(), b))
		dump := bed.Dump()
		assert.Contains(t, dump["building:foo"].String, `"built":9007199254740993`)
		assert.Contains(t, dump["building:foo:flats"].Hash["b"], `"floor":2`)
		assert.JSONEq(t, must.JSON(t, b), must.JSON(t, must.Fetch(t, repo, "foo", everything)))
	})
}
