package evolve_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// version is one release of a program. All releases work on the object "a" of one collection.
type version[T any] struct {
	*automap.Repository[T]
	t *testing.T
}

func deploy[T any](t *testing.T, bed *testbed.Bed) version[T] {
	t.Helper()
	options := []automap.RepoOption{automap.WithName("doc")}
	if bed.Sharded {
		options = append(options, automap.WithHashTags())
	}
	repo, err := automap.NewRepository[T](bed.Backend, options...)
	require.NoError(t, err)
	return version[T]{repo, t}
}

func (v version[T]) get(with ...string) *T {
	v.t.Helper()
	object, err := v.Fetch(v.t.Context(), "a", automap.With(with...))
	require.NoError(v.t, err)
	return object
}

func (v version[T]) edit(change func(*T)) {
	v.t.Helper()
	_, err := v.Upsert(v.t.Context(), "a", func(object *T) error { change(object); return nil })
	require.NoError(v.t, err)
}

// expect compares the object, as JSON, with want.
func (v version[T]) expect(want string, with ...string) {
	v.t.Helper()
	got, err := json.Marshal(v.get(with...))
	require.NoError(v.t, err)
	require.JSONEq(v.t, want, string(got))
}

func open[F, T any](v version[T], path ...string) *F {
	v.t.Helper()
	field, err := automap.Open[F](v.Repository, append(automap.Path{"a"}, path...))
	require.NoError(v.t, err)
	return field
}

func rootKey(bed *testbed.Bed) string {
	if bed.Sharded {
		return "doc:{a}"
	}
	return "doc:a"
}

// storePlain leaves nothing in the store but the object as one JSON string.
func storePlain(bed *testbed.Bed, text string) {
	bed.Reset()
	bed.Load(backend.Dump{rootKey(bed): {Type: backend.TypeString, String: text}})
}

// with is a root whose one field changes its type between releases.
type with[F any] struct {
	automap.Root
	ID string `json:"id"`
	N  int    `json:"n,omitempty"`
	F  F      `json:"f"`
}

type item struct {
	ID string `json:"id"`
	N  int    `json:"n,omitempty"`
}
