package checkout_test

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// everyChange returns a live change of each kind.
func everyChange(p *product) []automap.Change {
	return []automap.Change{
		p.Stock.Incrementing(2), p.Sizes[0].Stock.IncrementingWithin(3, 3, 3), p.Events.Appending("a", "b"), p.Notes.Appending("n"), p.Image.Putting("png"),
		p.Tags.Inserting("gone"), p.Tags.Deleting("gone"), p.Tags.Inserting("x", "y"), p.Tags.Deleting("x"),
		p.Prices.Putting("eur", 1), p.Prices.Putting("usd", 2), p.Prices.Deleting("eur"),
		p.Bids.Putting("ann", 1), p.Bids.Putting("bob", 2), p.Bids.Deleting("ann"),
		p.Tags.Inserting(), p.Prices.Deleting(),
	}
}

func TestEveryLiveChangeInOneWrite(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, options := range [][]automap.RepoOption{nil, {automap.WithEviction(), automap.WithNotifications()}} {
			bed.Reset()
			s := newShop(t, bed.Backend, 1, append(options, automap.WithTTL(time.Hour))...)
			s.calls.Reset()
			require.NoError(t, automap.Commit(t.Context(), append(everyChange(s.lamp), s.orders.Saving(&order{ID: "s/1"}))...))
			require.Equal(t, 1, s.calls.RoundTrips())
			require.Equal(t, []string{"a", "b"}, s.events())

			p := must.Fetch(t, s.products, "s/lamp", automap.With("stock", "notes", "image", "tags", "prices", "bids", "sizes.stock"))
			require.Equal(t, s.lamp.Rev(), p.Rev())
			require.JSONEq(t, `{"id":"s/lamp","price":0,"stock":3,"events":null,"notes":["n"],"image":"png","tags":["y"],"prices":{"usd":2},
				"bids":[{"member":"bob","score":2}],"sizes":[{"id":"xl","stock":3}],"retired":null}`, must.JSON(t, p))
			dump := bed.Dump()
			for key, entry := range dump {
				if strings.HasPrefix(key, "order:") {
					assert.Zero(t, entry.Deadline, "%s has taken another object's deadline", key)
				} else {
					assert.Equal(t, dump["product:{s}/lamp"].Deadline, entry.Deadline, key)
				}
			}
		}
	})
}

func TestFailedCheckWritesNothing(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, 1)
		p := s.lamp
		must.Save(t, s.orders, &order{ID: "s/taken"})
		spare := must.OpenField[automap.Counter](t, s.products, "s/lamp", "retired", "xs", "stock")
		take := spare.IncrementingWithin(-1, 0, 9)
		for name, c := range map[string]struct {
			spare   backend.Entry
			changes []automap.Change
			class   error
		}{
			"below":             {text("0"), []automap.Change{take}, automap.ErrOutOfRange},
			"missing is zero":   {backend.Entry{Type: backend.TypeNone}, []automap.Change{take}, automap.ErrOutOfRange},
			"above":             {text("11"), []automap.Change{take}, automap.ErrOutOfRange},
			"twice":             {text("1"), []automap.Change{take, take}, automap.ErrOutOfRange},
			"before a restock":  {text("0"), []automap.Change{take, spare.Incrementing(5)}, automap.ErrOutOfRange},
			"bounded overflow":  {text("9223372036854775807"), []automap.Change{spare.IncrementingWithin(1, 0, math.MaxInt64)}, automap.ErrOutOfRange},
			"overflow":          {text("1"), []automap.Change{spare.Incrementing(math.MaxInt64 - 1), spare.Incrementing(1)}, automap.ErrInvalid},
			"always overflows":  {text("0"), slices.Repeat([]automap.Change{spare.Incrementing(math.MinInt64)}, 3), automap.ErrInvalid},
			"no number":         {text("x"), []automap.Change{take}, automap.ErrCorrupt},
			"wrong type":        {backend.Entry{Type: backend.TypeList, List: []string{"1"}}, []automap.Change{take}, automap.ErrCorrupt},
			"low above high":    {text("1"), []automap.Change{spare.IncrementingWithin(0, 2, 1)}, automap.ErrInvalid},
			"NaN":               {text("1"), []automap.Change{p.Bids.Putting("x", math.NaN())}, automap.ErrInvalid},
			"no place":          {text("1"), []automap.Change{new(automap.Counter).Incrementing(1)}, automap.ErrInvalid},
			"no owner":          {text("1"), []automap.Change{must.OpenField[automap.Counter](t, s.products, "s/lamp", "sizes", "m", "stock").Incrementing(1)}, automap.ErrNotFound},
			"taken and too low": {text("0"), []automap.Change{take, s.orders.Saving(&order{ID: "s/taken"})}, automap.ErrExists},
		} {
			bed.Load(backend.Dump{spare.Key(): c.spare})
			before := bed.Dump()
			err := automap.Commit(t.Context(), slices.Concat(everyChange(p), []automap.Change{s.orders.Saving(&order{ID: "s/1"})}, c.changes)...)
			require.ErrorIs(t, err, c.class, name)
			require.Equal(t, before, bed.Dump(), name)
			if located, _ := errors.AsType[*automap.Error](err); errors.Is(err, automap.ErrOutOfRange) || errors.Is(err, automap.ErrCorrupt) {
				require.Equal(t, []string{spare.Key(), "size.Stock"}, []string{located.Key, located.Field}, name)
			}
		}

		bed.Load(backend.Dump{spare.Key(): text("-9223372036854775808")})
		require.NoError(t, automap.Commit(t.Context(), spare.Incrementing(math.MaxInt64), spare.IncrementingWithin(2, 1, 1), take, spare.Incrementing(math.MaxInt64)))
		require.EqualValues(t, math.MaxInt64, must.Get(spare.Get(t.Context()))(t))
	})
}

func text(s string) backend.Entry { return backend.Entry{Type: backend.TypeString, String: s} }

func TestLiveChangeThatTheCommitWouldUndoIsInvalid(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, 1)
		at := func(path ...string) automap.Change {
			return must.OpenField[automap.Counter](t, s.products, path...).Incrementing(1)
		}
		edited := func(edit func(*product)) automap.Change {
			p := must.Fetch(t, s.products, "s/lamp")
			edit(p)
			return s.products.Saving(p)
		}
		before := bed.Dump()
		for says, changes := range map[string][][]automap.Change{
			"creates or deletes the object": {
				{at("s/new", "stock"), s.products.Saving(&product{ID: "s/new"})},
				{s.products.Deleting(s.lamp), at("s/lamp", "sizes", "xl", "stock")},
			},
			"creates the field's owner": {
				{at("s/lamp", "sizes", "m", "stock"), edited(func(p *product) { p.Sizes = append(p.Sizes, &size{ID: "m"}) })},
				{at("s/lamp", "retired", "m", "stock"), edited(func(p *product) { p.Retired.Add(&size{ID: "m"}) })},
			},
			"removes the field's owner": {
				{at("s/lamp", "sizes", "xl", "stock"), edited(func(p *product) { p.Sizes = nil })},
				{at("s/lamp", "retired", "xs", "stock"), edited(func(p *product) { p.Retired.Remove("xs") })},
				{at("s/lamp", "retired", "xs", "stock"), edited(func(p *product) { p.Retired.Set(nil) })},
			},
			"assigns the field": {
				{at("s/lamp", "stock"), edited(func(p *product) { p.Stock = automap.CounterOf(9) })},
				{s.lamp.Notes.Appending("n"), edited(func(p *product) { p.Notes = automap.AppendListOf[string]() })},
				{at("s/lamp", "stock"), s.products.Saving(&product{ID: "s/lamp", Stock: automap.CounterOf(9)}, automap.IfRev(s.lamp.Rev()))},
			},
		} {
			for i, changes := range changes {
				err := automap.Commit(t.Context(), changes...)
				assert.ErrorIs(t, err, automap.ErrInvalid, "%s %d", says, i)
				assert.ErrorContains(t, err, says, i)
			}
		}
		require.Equal(t, before, bed.Dump())
	})
}

func TestLiveChangesComeBeforeTheirObjectAndFollowItsNewDeadline(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, options := range [][]automap.Option{nil, {automap.TTL(2 * time.Hour)}, {automap.Persist()}} {
			bed.Reset()
			s := newShop(t, bed.Backend, 1, automap.WithTTL(time.Hour), automap.WithEviction())
			p := s.lamp
			p.Events.Add("added")
			spare := must.OpenField[automap.Counter](t, s.products, "s/lamp", "retired", "xs", "stock")
			require.NoError(t, automap.Commit(t.Context(), s.products.Saving(p, options...), p.Events.Appending("live"), spare.Incrementing(1), s.orders.Saving(&order{ID: "s/1"})))
			require.Equal(t, []string{"live", "added"}, s.events())
			dump := bed.Dump()
			for _, key := range []string{p.Events.Key(), spare.Key()} {
				require.Equal(t, dump["product:{s}/lamp"].Deadline, dump[key].Deadline)
			}
			require.Zero(t, dump["order:{s}/1"].Deadline)
			bed.Load(backend.Dump{spare.Key(): {Type: backend.TypeNone}})
			require.ErrorIs(t, testbed.ErrOf(spare.Get(t.Context())), automap.ErrNotFound, "the manifest lists the key")
		}
	})
}

func TestLiveChangeOfAFieldThatTheStoredObjectLacks(t *testing.T) {
	type before struct {
		automap.Root
		ID    string `json:"id"`
		Stock int    `json:"stock"`
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, 0)
		must.Save(t, must.Open[before](t, bed.Backend, automap.WithName("product"), automap.WithHashTagsBefore("/")), &before{ID: "s/old", Stock: 2})
		s.lamp = must.Fetch(t, s.products, "s/old")
		s.lamp.Price = 5
		require.NoError(t, automap.Commit(t.Context(), append(s.checkout(&order{ID: "s/1"}), s.products.Saving(s.lamp))...))
		require.EqualValues(t, 1, s.stock())
		require.Equal(t, []string{"s/1"}, s.events())
		require.Equal(t, 5, must.Fetch(t, s.products, "s/old").Price)
	})
}

func TestLiveChangeIsNotOverwrittenToDropAMember(t *testing.T) {
	type oldNote struct{ Text, Secret string }
	type newNote struct{ Text string }
	type book[N any] struct {
		automap.Root
		ID    string                `json:"id"`
		Notes automap.AppendList[N] `json:"notes"`
	}
	b := memory.New()
	must.Save(t, must.Open[book[oldNote]](t, b), &book[oldNote]{ID: "b", Notes: automap.AppendListOf(oldNote{"first", "x"})})
	repo := must.Open[book[newNote]](t, b, automap.WithDropped("notes.Secret"))
	loaded := must.Fetch(t, repo, "b", automap.With("notes"))
	require.NoError(t, automap.Commit(t.Context(), repo.Saving(loaded), loaded.Notes.Appending(newNote{"second"})))
	must.Save(t, repo, loaded)
	require.Equal(t, []newNote{{"first"}, {"second"}}, must.Get(loaded.Notes.Range(t.Context(), 0, 9))(t))
}

func TestMovingLoadedDataByALiveChangeLosesNothing(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, 0)
		p := must.Fetch(t, s.products, "s/lamp", automap.With("sizes.stock"))
		merged := p.Stock.Incrementing(p.Sizes[0].Stock.Value())
		p.Sizes = nil
		must.Get(s.lamp.Sizes[0].Stock.Incr(t.Context(), 7))(t)
		require.ErrorIs(t, automap.Commit(t.Context(), merged, s.products.Saving(p)), automap.ErrConflict)
	})
}

func TestLiveChangesThatCannotBeOneWrite(t *testing.T) {
	s, elsewhere := newShop(t, memory.NewSharded(), 1), newShop(t, memory.New(), 1)
	must.Save(t, s.products, &product{ID: "t/lamp"})
	for _, other := range []*automap.Counter{&elsewhere.lamp.Sizes[0].Stock, must.OpenField[automap.Counter](t, s.products, "t/lamp", "stock")} {
		require.ErrorIs(t, automap.Commit(t.Context(), s.lamp.Stock.Incrementing(1), other.Incrementing(1)), automap.ErrUnsupported)
	}
	require.EqualValues(t, 1, s.stock())

	repo := must.Open[struct {
		automap.Root
		size
	}](t, testbed.Older(memory.New()), automap.WithName("size"))
	require.ErrorIs(t, automap.Commit(t.Context(), must.OpenField[automap.Counter](t, repo, "x", "stock").Incrementing(1)), automap.ErrUnsupported)
}

func TestMarkersOfManyFieldsAreAddedAfterOneRefusal(t *testing.T) {
	s := newShop(t, memory.New(), 0)
	older := must.Open[order](t, s.calls, automap.WithName("product"), automap.WithHashTagsBefore("/"))
	var changes []automap.Change
	for i := range 100 {
		id := "s/" + strconv.Itoa(i)
		must.Save(t, older, &order{ID: id})
		changes = append(changes, must.OpenField[automap.Counter](t, s.products, id, "stock").Incrementing(1))
	}
	s.calls.Reset()
	require.NoError(t, automap.Commit(t.Context(), changes...))
	require.Len(t, s.calls.Writes(), len(changes)+2)
	require.EqualValues(t, 1, must.Get(must.Fetch(t, s.products, "s/99").Stock.Get(t.Context()))(t))
}
