package plans_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed/must"
)

// Shop has lists at two levels.
type Shop struct {
	automap.Root
	ID     string                   `json:"id"`
	Name   string                   `json:"name,omitempty"`
	Aisles automap.LazyList[*Aisle] `json:"aisles"`
	Visits automap.Counter          `json:"visits"`
}

type Aisle struct {
	ID    string                 `json:"id"`
	Label string                 `json:"label,omitempty"`
	Goods automap.LazyList[Good] `json:"goods"`
	Sold  automap.Counter        `json:"sold"`
}

type Good struct {
	ID string `json:"id"`
}

// Board has a field of each kind that is written at once.
type Board struct {
	automap.Root
	ID     string                     `json:"id"`
	Log    automap.AppendList[string] `json:"log"`
	Hits   automap.Counter            `json:"hits"`
	Motto  automap.Value[string]      `json:"motto"`
	Tags   automap.Set[string]        `json:"tags"`
	Ranks  automap.SortedSet[string]  `json:"ranks"`
	Prices automap.Map[int]           `json:"prices"`
}

type User struct {
	automap.Root
	ID    string `json:"id"`
	Email string `json:"email" automap:"unique"`
	Team  string `json:"team" automap:"index"`
}

func newShop(id string) *Shop {
	aisle := &Aisle{ID: "a", Goods: automap.LazyListOf(Good{"tea"}), Sold: automap.CounterOf(1)}
	return &Shop{ID: id, Aisles: automap.LazyListOf(aisle), Visits: automap.CounterOf(5)}
}

// newLargeShop returns a shop that is too large to be deleted or imported in one write.
func newLargeShop(id string) *Shop {
	shop := newShop(id)
	for i := range 10_001 {
		shop.Aisles.Items()[0].Goods.Add(Good{strconv.Itoa(i)})
	}
	return shop
}

// repository adds to a Repository the calls that set a scene, and must not fail.
type repository[T any] struct {
	*automap.Repository[T]
	t *testing.T
}

func open[T any](tr *transcript, options ...automap.RepoOption) repository[T] {
	return openOn[T](tr, tr, options...)
}

func openOn[T any](tr *transcript, b backend.Backend, options ...automap.RepoOption) repository[T] {
	return repository[T]{must.Open[T](tr.t, b, append(slices.Clip(options), automap.WithObserver(tr.observe))...), tr.t}
}

func (r repository[T]) stored(object *T, options ...automap.Option) *T {
	require.NoError(r.t, r.Save(r.t.Context(), object, options...))
	return object
}

func (r repository[T]) fetched(id string, options ...automap.Option) *T {
	return must.Fetch(r.t, r.Repository, id, options...)
}

func (r repository[T]) save(object *T, options ...automap.Option) func() error {
	return func() error { return r.Save(r.t.Context(), object, options...) }
}

func (r repository[T]) delete(id string, options ...automap.Option) func() error {
	return func() error { return r.Delete(r.t.Context(), id, options...) }
}

func (tr *transcript) commit(changes ...automap.Change) func() error {
	return func() error { return automap.Commit(tr.t.Context(), changes...) }
}

// byHand writes to the store as another program would.
func (tr *transcript) byHand(kind backend.Kind, key string, args ...string) {
	_, err := tr.store.Write(tr.t.Context(), backend.WritePlan{Ops: []backend.Op{{Kind: kind, Key: key, Args: args}}})
	require.NoError(tr.t, err)
}

// result writes down the value that a call gave, and returns its error.
func (tr *transcript) result(value any, err error) error {
	tr.printf("value: %v", value)
	return err
}
