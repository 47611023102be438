// Package must makes the calls that set a test up, and fails the test if one of them fails.
//
// It is apart from package testbed so that the packages which automap imports can use that one in their own tests.
package must

import (
	"encoding/json"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

// Open returns a repository on b, with hash tags if b is sharded.
func Open[T any](t testing.TB, b backend.Backend, options ...automap.RepoOption) *automap.Repository[T] {
	t.Helper()
	if b.Info().Sharded {
		options = append(slices.Clip(options), automap.WithHashTags())
	}
	repo, err := automap.NewRepository[T](b, options...)
	require.NoError(t, err)
	return repo
}

// OpenCounted is Open, and also returns the record of the repository's calls to b.
func OpenCounted[T any](t testing.TB, b backend.Backend, options ...automap.RepoOption) (*automap.Repository[T], *testbed.Counting) {
	t.Helper()
	calls := testbed.Count(b)
	return Open[T](t, calls, options...), calls
}

// OpenField returns the lazy field at a path, as automap.Open does.
func OpenField[F, T any](t testing.TB, repo *automap.Repository[T], path ...string) *F {
	t.Helper()
	field, err := automap.Open[F](repo, path)
	require.NoError(t, err)
	return field
}

// Save saves the objects in turn.
func Save[T any](t testing.TB, repo *automap.Repository[T], objects ...*T) {
	t.Helper()
	for _, object := range objects {
		require.NoError(t, repo.Save(t.Context(), object))
	}
}

// Fetch returns the object with that id.
func Fetch[T any](t testing.TB, repo *automap.Repository[T], id string, options ...automap.Option) *T {
	t.Helper()
	object, err := repo.Fetch(t.Context(), id, options...)
	require.NoError(t, err)
	return object
}

// Collect returns all that an iterator yields.
func Collect[T any](t testing.TB, all iter.Seq2[T, error]) []T {
	t.Helper()
	items, err := testbed.Collect(all)
	require.NoError(t, err)
	return items
}

// JSON returns v as encoding/json writes it.
func JSON(t testing.TB, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return string(text)
}

// Get returns the value of any other call, as in must.Get(counter.Incr(ctx, 1))(t). The test comes last, because Go
// passes on the results of a call only as the whole list of arguments.
func Get[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}
