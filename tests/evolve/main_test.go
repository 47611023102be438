package evolve_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// version is one release of a program. All releases work on the object "a" of one collection.
type version[T any] struct {
	*automap.Repository[T]
	t *testing.T
}

func deploy[T any](t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) version[T] {
	t.Helper()
	return version[T]{must.Open[T](t, bed.Backend, append(options, automap.WithName("doc"))...), t}
}

func (v version[T]) get(with ...string) *T {
	v.t.Helper()
	return must.Fetch(v.t, v.Repository, "a", automap.With(with...))
}

func (v version[T]) edit(change func(*T)) {
	v.t.Helper()
	_, err := v.Upsert(v.t.Context(), "a", func(object *T) error { change(object); return nil })
	require.NoError(v.t, err)
}

// expect compares the object, as JSON, with want.
func (v version[T]) expect(want string, with ...string) {
	v.t.Helper()
	require.JSONEq(v.t, want, must.JSON(v.t, v.get(with...)))
}

// storedText returns every key with all that it holds, but for the meta hashes, whose tokens could spell any word.
func storedText(t *testing.T, bed *testbed.Bed) string {
	t.Helper()
	var text strings.Builder
	for key, entry := range bed.Dump() {
		if !strings.HasSuffix(key, "::meta") {
			fmt.Fprintln(&text, key, entry.String, entry.Hash, entry.List, entry.Set, entry.ZSet)
		}
	}
	return text.String()
}

// refusal returns the error with which NewRepository refuses a model.
func refusal[T any](options ...automap.RepoOption) error {
	return testbed.ErrOf(automap.NewRepository[T](memory.New(), options...))
}

// storePlain leaves nothing in the store but the object as one JSON string.
func storePlain(bed *testbed.Bed, text string) {
	bed.Reset()
	bed.Load(backend.Dump{bed.RootKey("doc", "a"): {Type: backend.TypeString, String: text}})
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
