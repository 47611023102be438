package evolve_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// added is what a new release adds, to the root and to its items.
type added struct {
	List  automap.List[item]      `json:"list"`
	Lazy  automap.LazyList[item]  `json:"lazy"`
	Log   automap.AppendList[int] `json:"log"`
	Views automap.Counter         `json:"views"`
	Note  automap.Value[string]   `json:"note"`
	Box   struct {
		Tags automap.Set[string] `json:"tags"`
	} `json:"box"`
}

type grownItem struct {
	item
	added
}

type (
	small = with[automap.List[item]]
	grown struct {
		with[automap.List[*grownItem]]
		added
	}
)

func deployGrown(t *testing.T, bed *testbed.Bed) (version[small], version[grown]) {
	t.Helper()
	bed.Reset()
	old := deploy[small](t, bed)
	require.NoError(t, old.Save(t.Context(), &small{ID: "a", F: []item{{ID: "x"}, {ID: "y"}}}, automap.TTL(time.Hour)))
	return old, deploy[grown](t, bed)
}

func TestNewFieldsReadAsEmptyAndWriteNothing(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		_, next := deployGrown(t, bed)
		before := bed.Dump()
		d := next.get()
		for _, fields := range []*added{&d.added, &d.F[1].added} {
			assert.Empty(t, fields.List)
			for _, length := range []func() (int, error){
				func() (int, error) { return fields.Lazy.Len(ctx) },
				func() (int, error) { return fields.Log.Len(ctx) },
				func() (int, error) { return fields.Box.Tags.Len(ctx) },
				func() (int, error) { items, err := fields.Lazy.Load(ctx); return len(items), err },
				func() (int, error) { n, err := fields.Views.Get(ctx); return int(n), err },
			} {
				n, err := length()
				require.NoError(t, err)
				assert.Zero(t, n)
			}
			_, err := fields.Lazy.Get(ctx, "x")
			assert.ErrorIs(t, err, automap.ErrNotFound)
		}
		d = next.get("views", "f.log")
		assert.True(t, d.Views.Loaded() && d.F[0].Log.Loaded())
		_, err := must.OpenField[automap.Counter](t, next.Repository, "a", "f", "z", "views").Incr(ctx, 1)
		assert.ErrorIs(t, err, automap.ErrNotFound)
		assert.Equal(t, before, bed.Dump())
	})
}

func TestNewFieldsTakeWritesThroughOpenBeforeAnySave(t *testing.T) {
	const writers = 4
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		old, next := deployGrown(t, bed)
		var group errgroup.Group
		for range writers {
			for _, owner := range [][]string{{"a"}, {"a", "f", "y"}} {
				views := must.OpenField[automap.Counter](t, next.Repository, append(owner, "views")...)
				log := must.OpenField[automap.AppendList[int]](t, next.Repository, append(owner, "log")...)
				tags := must.OpenField[automap.Set[string]](t, next.Repository, append(owner, "box", "tags")...)
				group.Go(func() error { _, err := views.Incr(ctx, 1); return err })
				group.Go(func() error { _, err := log.Append(ctx, 7); return err })
				group.Go(func() error { _, err := tags.Insert(ctx, "t"); return err })
			}
		}
		require.NoError(t, group.Wait())
		old.edit(func(d *small) { d.N, d.F[1].N = 1, 2 })

		d := next.get("views", "log", "box.tags", "f.views", "f.log", "f.box.tags")
		for _, fields := range []*added{&d.added, &d.F[1].added} {
			assert.EqualValues(t, writers, fields.Views.Value())
			assert.Len(t, fields.Log.Items(), writers)
			assert.Equal(t, []string{"t"}, fields.Box.Tags.Items())
		}
		stored := bed.Dump()
		for key, entry := range stored {
			assert.Equal(t, stored[bed.RootKey("doc", "a")].Deadline, entry.Deadline, key)
		}
		require.NoError(t, old.Delete(ctx, "a"))
		assert.Empty(t, bed.Dump())
	})
}

func TestNewListsTakeWritesAtSave(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		_, next := deployGrown(t, bed)
		fill := func(fields *added) {
			fields.List = append(fields.List, item{ID: "l"})
			fields.Lazy.Add(item{ID: "z"})
			fields.Note = automap.ValueOf("note")
		}
		_, err := automap.UpdateItem(t.Context(), next.Repository, automap.Path{"a", "f", "x"}, func(i *grownItem) error { fill(&i.added); return nil })
		require.NoError(t, err)
		next.edit(func(d *grown) { fill(&d.added); fill(&d.F[1].added) })
		const want = `"list": [{"id": "l"}], "lazy": [{"id": "z"}], "note": "note", "log": null, "views": null, "box": {"tags": null}}`
		next.expect(`{"id": "a", "f": [{"id": "x", `+want+`, {"id": "y", `+want+`], `+want, "lazy", "note", "f.lazy", "f.note")
	})
}

// The first write adds the field's marker. A Save from before it must neither conflict nor drop the marker.
func TestTheFirstLiveWriteToANewFieldMakesNoSaveConflict(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		_, next := deployGrown(t, bed)
		for range 2 {
			d := next.get()
			_, err := d.Views.Incr(t.Context(), 1)
			require.NoError(t, err)
			_, err = must.OpenField[automap.Counter](t, next.Repository, "a", "f", "x", "views").Incr(t.Context(), 1)
			require.NoError(t, err)
			d.N, d.F[0].N = 1, 1
			require.NoError(t, next.Save(t.Context(), d))
		}
		d := next.get("views", "f.views")
		assert.Equal(t, []int64{2, 2}, []int64{d.Views.Value(), d.F[0].Views.Value()})
	})
}

func TestTheFirstLiveWriteMakesNoConflictForASaveWhoseRequestIsLost(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		_, rival := deployGrown(t, bed)
		lossy := testbed.Count(bed.Backend)
		repo := must.Open[grown](t, lossy, automap.WithName("doc"))
		d := must.Fetch(t, repo, "a")
		lossy.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
			lossy.SetHooks(testbed.Hooks{})
			_, err := rival.get().Views.Incr(t.Context(), 1)
			require.NoError(t, err)
			return io.ErrUnexpectedEOF
		}})
		d.Log.Add(7)
		require.NoError(t, repo.Save(t.Context(), d))
		d = rival.get("views", "log")
		assert.EqualValues(t, 1, d.Views.Value())
		assert.Equal(t, []int{7}, d.Log.Items())
	})
}

func TestAFirstLiveWriteHidesNoRivalSave(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		_, next := deployGrown(t, bed)
		stale := next.get()
		_, err := stale.Views.Incr(t.Context(), 1)
		require.NoError(t, err)
		next.edit(func(d *grown) { d.N = 7 })
		_, err = must.OpenField[automap.Counter](t, next.Repository, "a", "f", "x", "views").Incr(t.Context(), 1)
		require.NoError(t, err)
		stale.N = 1
		require.ErrorIs(t, next.Save(t.Context(), stale), automap.ErrConflict)
	})
}
