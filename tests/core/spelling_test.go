package core_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// lowered is a string that is decoded in lower case.
type lowered string

func (l *lowered) UnmarshalText(text []byte) error {
	*l = lowered(strings.ToLower(string(text)))
	return nil
}

type keyedItem[ID any] struct {
	ID   ID              `json:"id"`
	N    int             `json:"n"`
	Hits automap.Counter `json:"hits"`
}

type keyed[ID any] struct {
	automap.Root
	ID    ID                               `json:"id"`
	N     int                              `json:"n"`
	Self  automap.Ref[keyed[ID]]           `json:"self" automap:"index"`
	Items automap.LazyList[*keyedItem[ID]] `json:"items"`
}

// sameObject stores an object and an item with the id, and reaches them by another spelling of it in every call.
func sameObject[ID any](t *testing.T, bed *testbed.Bed, id ID, stored, other string) {
	t.Run(other, func(t *testing.T) {
		bed.Reset()
		ctx := t.Context()
		object := &keyed[ID]{ID: id, Self: automap.RefTo[keyed[ID]](other), Items: automap.LazyListOf(&keyedItem[ID]{ID: id})}
		repo := holding(t, bed.Backend, object, automap.WithName("k"))
		require.NoError(t, automap.Link(repo, repo))
		bump := func(k *keyed[ID]) error { k.N++; return nil }

		require.NoError(t, testbed.ErrOf(repo.Update(ctx, other, bump)))
		require.NoError(t, testbed.ErrOf(repo.Upsert(ctx, other, bump)))
		require.NoError(t, testbed.ErrOf(repo.Deadline(ctx, other)))
		require.NoError(t, testbed.ErrOf(repo.FetchOrCreate(ctx, other, func(context.Context) (*keyed[ID], error) { return nil, assert.AnError })))
		require.NoError(t, testbed.ErrOf(automap.UpdateItem(ctx, repo, automap.Path{other, "items", other}, func(i *keyedItem[ID]) error { i.N++; return nil })))
		hits := must.OpenField[automap.Counter](t, repo, other, "items", other, "hits")
		require.NoError(t, testbed.ErrOf(hits.Incr(ctx, 1)))
		assert.Equal(t, "k:"+stored+":items:"+stored+":hits", hits.Key())
		exists, err := repo.Exists(ctx, other)
		require.NoError(t, err)
		assert.True(t, exists)

		many, err := repo.FetchMany(ctx, []string{other}, automap.With("self"))
		require.NoError(t, err)
		fetched := many[0]
		require.NotNil(t, fetched)
		assert.Equal(t, 2, fetched.N)
		assert.Same(t, fetched, fetched.Self.Value())
		assert.Equal(t, other, fetched.Self.ID(), "a Ref keeps its text")
		require.NoError(t, testbed.ErrOf(fetched.Self.Load(ctx)))
		item, err := fetched.Items.Get(ctx, other)
		require.NoError(t, err)
		assert.Equal(t, 1, item.N)

		fetched.Items.Remove(other)
		fetched.Self = automap.RefTo[keyed[ID]](stored)
		require.NoError(t, repo.Save(ctx, fetched))
		assert.ErrorIs(t, testbed.ErrOf(automap.FetchItem[keyedItem[ID]](ctx, repo, automap.Path{stored, "items", stored})), automap.ErrNotFound)
		require.NoError(t, testbed.ErrOf(repo.FetchBy(ctx, "self", other)))

		require.NoError(t, repo.Delete(ctx, other))
		assert.Equal(t, []string{"k::indexes"}, bed.Keys())
		require.NoError(t, testbed.ErrOf(repo.Upsert(ctx, other, bump)))
		assert.Equal(t, 1, must.Fetch(t, repo, stored).N)
	})
}

func TestAnIDIsAValueOfItsType(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		sameObject(t, bed, 7, "7", "007")
		sameObject(t, bed, uint8(7), "7", "+7")
		sameObject(t, bed, uuid.NameSpaceDNS, uuid.NameSpaceDNS.String(), strings.ToUpper(uuid.NameSpaceDNS.String()))
		sameObject(t, bed, lowered("Ann"), "ann", "ANN")
	})
}

func TestTextThatTheIDsTypeDoesNotTakeNamesNoObject(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		small := holding(t, bed.Backend, &keyed[uint8]{ID: 255}, automap.WithName("small"))
		require.NoError(t, small.Save(t.Context(), &keyed[uint8]{ID: 0}))
		for _, id := range []string{"256", "511", "-1", "x", " 0", "0.0"} {
			assert.ErrorIs(t, testbed.ErrOf(small.Fetch(t.Context(), id)), automap.ErrNotFound, id)
		}
		texts := holding(t, bed.Backend, &keyed[string]{ID: "7"}, automap.WithName("texts"))
		assert.ErrorIs(t, testbed.ErrOf(texts.Fetch(t.Context(), "007")), automap.ErrNotFound)
	})
}

// trimmed changes its id as it is decoded, which the id's own type does not tell.
type trimmed struct {
	automap.Root
	ID string `json:"id"`
}

func (v *trimmed) UnmarshalJSON(data []byte) error {
	type plain trimmed
	err := json.Unmarshal(data, (*plain)(v))
	v.ID = strings.TrimSpace(v.ID)
	return err
}

func TestAnObjectThatWouldBeFetchedWithAnotherIDIsRefused(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[trimmed](t, bed.Backend)
		require.ErrorIs(t, repo.Save(t.Context(), &trimmed{ID: " a"}), automap.ErrInvalid)
		assert.Empty(t, bed.Keys())
		require.NoError(t, repo.Save(t.Context(), &trimmed{ID: "a"}))
	})
}

func TestDeleteReachesAnObjectThatIsStoredUnderAnotherSpelling(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		holding(t, bed.Backend, &keyed[string]{ID: "Ann"}, automap.WithName("k"))
		repo := holding(t, bed.Backend, &keyed[lowered]{ID: "ann"}, automap.WithName("k"))
		require.NoError(t, repo.Delete(t.Context(), "Ann"))
		assert.NotContains(t, bed.Keys(), "k:Ann")
		assert.Contains(t, bed.Keys(), "k:ann")
	})
}
