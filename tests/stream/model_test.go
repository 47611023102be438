package stream_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// holding is a root with one more field.
type holding[F any] struct {
	automap.Root
	ID    string `json:"id"`
	Field F      `json:"field"`
}

func refusal[F any](options ...automap.RepoOption) error {
	return testbed.ErrOf(automap.NewRepository[holding[F]](memory.New(), options...))
}

func TestModelsThatAreRefused(t *testing.T) {
	type stream = automap.Stream[int]
	type zero struct {
		S stream `automap:"max=0"`
	}
	type word struct {
		S stream `automap:"max=ten"`
	}
	type twice struct {
		S stream `automap:"max=1,max=2"`
	}
	type onList struct {
		S automap.AppendList[int] `automap:"max=1"`
	}
	type eager struct {
		S stream `automap:"eager"`
	}
	for i, c := range []struct {
		err  error
		says string
	}{
		{refusal[zero](), "a whole number from 1"},
		{refusal[word](), "a whole number from 1"},
		{refusal[twice](), "takes one max="},
		{refusal[onList](), "max= is for a Stream"},
		{refusal[eager](), "never loaded whole"},
		{refusal[[]stream](), "inside a plain slice"},
		{refusal[automap.Stream[room]](), "inside a value of Stream"},
		{refusal[automap.Stream[post]](automap.WithDropped("field.gone")), "entries of a Stream never change"},
	} {
		assert.ErrorIs(t, c.err, automap.ErrInvalid, i)
		assert.ErrorContains(t, c.err, c.says, i)
	}
	_, err := automap.NewRepository[chat](testbed.Older(memory.New()))
	assert.ErrorIs(t, err, automap.ErrUnsupported)
}

func TestStreamIsNeverLoaded(t *testing.T) {
	repo, c := newChat(t, testbed.Memory.New(t))
	appendEach(t, &c.Log, 1)
	for _, path := range []string{"log", "rooms.posts", "old.posts"} {
		_, err := repo.Fetch(t.Context(), "c", automap.With(path))
		assert.ErrorIs(t, err, automap.ErrInvalid)
		assert.ErrorContains(t, err, "never loaded whole")
	}
	c.Log.Add(2)
	text := must.JSON(t, c)
	require.JSONEq(t, `{"id":"c","title":"","log":null,"recent":null,"posts":null,"rooms":[{"id":"r","posts":null}],"old":null}`, text)
	require.NoError(t, json.Unmarshal([]byte(text), c))
	require.ErrorIs(t, json.Unmarshal([]byte(`{"log":[3]}`), c), automap.ErrInvalid)
	must.Save(t, repo, c)
	require.Equal(t, []int{1, 2}, stored(t, &c.Log))

	for _, err := range callEach(t, new(automap.Stream[int])) {
		assert.ErrorIs(t, err, automap.ErrInvalid)
		assert.ErrorContains(t, err, "no place yet")
	}
	assert.ErrorIs(t, testbed.ErrOf(c.Posts.Append(t.Context(), &post{}, nil)), automap.ErrInvalid)
	assert.Empty(t, stored(t, &c.Posts))
}

func TestPlainSliceBecomesAStreamAndKeepsItsCursors(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		must.Save(t, must.Open[holding[[]int]](t, bed.Backend), &holding[[]int]{ID: "h", Field: []int{7, 7, 8}}, &holding[[]int]{ID: "empty"})
		repo := must.Open[holding[automap.Stream[int]]](t, bed.Backend)
		h := must.Fetch(t, repo, "h")
		inline := must.Get(h.Field.After(t.Context(), "", 9))(t)
		require.Equal(t, []int{7, 7, 8}, values(inline))
		id := must.Get(h.Field.Append(t.Context(), 9))(t)
		require.Equal(t, append(inline, automap.Entry[int]{ID: id, Value: 9}), must.Get(h.Field.After(t.Context(), "", 9))(t))
		h.Field.Add(10)
		must.Save(t, repo, h)
		require.Equal(t, []int{7, 7, 8, 9, 10}, stored(t, &h.Field))

		empty := must.Fetch(t, repo, "empty")
		empty.Field.Add(1)
		must.Save(t, repo, empty)
		require.Equal(t, []int{1}, stored(t, &empty.Field))

		_, err := must.Open[holding[automap.AppendList[int]]](t, bed.Backend).Fetch(t.Context(), "h")
		require.ErrorContains(t, err, "stored as a Stream and cannot become a AppendList")
	})
}

func TestStructThatLacksTheStream(t *testing.T) {
	type bareRoom struct {
		ID string `json:"id"`
	}
	type older struct {
		automap.Root
		ID    string                  `json:"id"`
		Title string                  `json:"title"`
		Rooms automap.List[*bareRoom] `json:"rooms"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		_, c := newChat(t, bed)
		for _, s := range []*automap.Stream[int]{&c.Log, &c.Recent, &c.Rooms[0].Posts} {
			appendEach(t, s, 4)
		}
		repo := must.Open[older](t, bed.Backend, automap.WithName("chat"), automap.WithDropped("recent"))
		must.Get(repo.Update(t.Context(), "c", func(o *older) error { o.Rooms = nil; return nil }))(t)
		require.Equal(t, []int{1, 2, 3, 4}, stored(t, &c.Log))
		require.Equal(t, []string{"chat:c", "chat:c::meta", "chat:c:log"}, bed.Keys())
		require.ElementsMatch(t, []string{"s:log", "s:posts"}, streamFields(bed, "chat:c"))
	})
}

type event interface{ isEvent() }

type joined struct {
	Token string `json:"-" automap:"name=token"`
}

func (joined) isEvent() {}

func TestEntriesAreStoredInTheModelsDialect(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[holding[automap.Stream[event]]](t, bed.Backend, automap.WithVariants("type", map[string]event{"joined": joined{}}))
		h := &holding[automap.Stream[event]]{ID: "h"}
		h.Field.Add(joined{"secret"})
		must.Save(t, repo, h)
		require.JSONEq(t, `{"type":"joined","token":"secret"}`, bed.Dump()[h.Field.Key()].Stream[0].Value)
		require.Equal(t, []event{joined{"secret"}}, stored(t, &h.Field))
	})
}
