package core_test

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type (
	Building = sample.Building
	Flat     = sample.Flat
	Person   = sample.Person
	Mail     = sample.Mail
)

// Box holds any one value, and is stored as "box".
type Box[V any] struct {
	automap.Root
	ID string `json:"id"`
	V  V      `json:"v"`
}

// Tree nests to any depth.
type (
	Tree struct {
		automap.Root
		ID   string              `json:"id"`
		N    int                 `json:"n"`
		Kids automap.List[*Node] `json:"kids"`
	}
	Node struct {
		ID   string              `json:"id"`
		N    int                 `json:"n"`
		Kids automap.List[*Node] `json:"kids"`
	}
)

// nodes returns a full tree.
func nodes(width, depth int) (kids automap.List[*Node]) {
	for i := 0; depth > 0 && i < width; i++ {
		kids = append(kids, &Node{ID: strconv.Itoa(i), Kids: nodes(width, depth-1)})
	}
	return kids
}

func open[T any](t *testing.T, b backend.Backend, options ...automap.RepoOption) *automap.Repository[T] {
	t.Helper()
	repo, err := automap.NewRepository[T](b, options...)
	require.NoError(t, err)
	return repo
}

// holding returns a repository that has saved the object.
func holding[T any](t *testing.T, b backend.Backend, object *T, options ...automap.RepoOption) *automap.Repository[T] {
	t.Helper()
	repo := open[T](t, b, options...)
	require.NoError(t, repo.Save(t.Context(), object))
	return repo
}

func fetch[T any](t *testing.T, repo *automap.Repository[T], id string, with ...string) *T {
	t.Helper()
	object, err := repo.Fetch(t.Context(), id, automap.With(with...))
	require.NoError(t, err)
	return object
}

func load[T any](t *testing.T, list interface {
	Load(context.Context) ([]T, error)
},
) []T {
	t.Helper()
	items, err := list.Load(t.Context())
	require.NoError(t, err)
	return items
}

// everything is the With that loads all of a Building.
var everything = []string{"visitors", "mail", "flats.visitors", "flats.mail"}

// building returns the object in testdata/interop/building.json.
func building() *Building {
	return &Building{
		ID: "foo",
		Flats: automap.List[*Flat]{
			{
				ID: "102", Bedrooms: 1, Visitors: automap.LazyListOf(Person{ID: "v2", Name: "Bo"}),
				Mail: automap.AppendListOf(Mail{ID: "m1", Text: "hi <b> é"}, Mail{ID: "m2", Text: "second"}),
			},
			{ID: "101", Bedrooms: 3, Visitors: automap.LazyListOf[Person](), Mail: automap.AppendListOf[Mail]()},
		},
		Visitors: automap.LazyListOf(Person{ID: "v1", Name: "Ann"}),
		Mail:     automap.AppendListOf(Mail{ID: "m0", Text: "notice"}),
	}
}

func flats(n int) automap.List[*Flat] {
	list := make(automap.List[*Flat], n)
	for i := range list {
		list[i] = &Flat{ID: strconv.Itoa(i)}
	}
	return list
}

func flatIDs(b *Building) (ids []string) {
	for _, flat := range b.Flats {
		ids = append(ids, flat.ID)
	}
	return ids
}

func keys(bed *testbed.Bed) []string { return slices.Sorted(maps.Keys(bed.Dump())) }

func asJSON(t *testing.T, v any) string {
	t.Helper()
	out, err := json.Marshal(v)
	require.NoError(t, err)
	return string(out)
}

func text(s string) backend.Entry { return backend.Entry{Type: backend.TypeString, String: s} }

func hash(pairs ...string) backend.Entry {
	entry := backend.Entry{Type: backend.TypeHash, Hash: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		entry.Hash[pair[0]] = pair[1]
	}
	return entry
}

func errOf[T any](_ T, err error) error { return err }

// scaled returns full, or short under -short.
func scaled(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

// within puts each value into an S, in the field that has its type. Each type that a Repository is made for takes
// a second to compile, so the cases of a table share a few.
func within[S, V any](values ...V) []S {
	all := make([]S, len(values))
	fields := reflect.VisibleFields(reflect.TypeFor[S]())
	at := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Type == reflect.TypeFor[V]() })
	for i := range all {
		reflect.ValueOf(&all[i]).Elem().FieldByIndex(fields[at].Index).Set(reflect.ValueOf(&values[i]).Elem())
	}
	return all
}
