package evolve_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type shelf struct {
	ID    string                  `json:"id"`
	N     int                     `json:"n"`
	Books automap.LazyList[item]  `json:"books"`
	Log   automap.AppendList[int] `json:"log"`
}

type library = with[automap.List[*shelf]]

const plainLibrary = `{"id": "a", "f": [
	{"id": "y", "n": 1, "books": [{"id": "q", "n": 1}, {"id": "p", "n": 2}], "log": [1, 2], "unknown": "kept"},
	{"id": "x", "n": 2, "books": [], "log": [3]}]}`

// libraryAfter is plainLibrary as the struct sees it, with each old text changed to the new one.
func libraryAfter(oldNew ...string) string {
	return strings.NewReplacer(append(oldNew, `, "unknown": "kept"`, "")...).Replace(plainLibrary)
}

func TestAPlainJSONStringIsReadInPlace(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		storePlain(bed, plainLibrary)
		before := bed.Dump()
		v := deploy[library](t, bed)
		v.expect(libraryAfter(), "f.books", "f.log")

		s, err := automap.FetchItem[shelf](ctx, v.Repository, automap.Path{"a", "f", "y"}, automap.With("log"))
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2}, s.Log.Items())
		books, err := s.Books.Load(ctx)
		require.NoError(t, err)
		assert.Equal(t, []item{{"q", 1}, {"p", 2}}, books)
		book, err := automap.FetchItem[item](ctx, v.Repository, automap.Path{"a", "f", "y", "books", "p"})
		require.NoError(t, err)
		assert.Equal(t, item{"p", 2}, *book)
		last, err := must.OpenField[automap.AppendList[int]](t, v.Repository, "a", "f", "y", "log").Range(ctx, -1, 1)
		require.NoError(t, err)
		assert.Equal(t, []int{2}, last)

		_, err = must.OpenField[automap.AppendList[int]](t, v.Repository, "a", "f", "z", "log").Append(ctx, 1)
		assert.ErrorIs(t, err, automap.ErrNotFound)
		_, err = automap.UpdateItem(ctx, v.Repository, automap.Path{"a", "f", "z"}, func(*shelf) error { return nil })
		assert.ErrorIs(t, err, automap.ErrNotFound)
		assert.Equal(t, before, bed.Dump())
	})
}

func TestAPlainJSONStringIsAdoptedByItsFirstWrite(t *testing.T) {
	ctx := t.Context()
	save := func(edit func(*library)) func(version[library]) error {
		return func(v version[library]) error {
			d := v.get()
			edit(d)
			return v.Save(ctx, d)
		}
	}
	cases := map[string]struct {
		write func(version[library]) error
		want  string
	}{
		"Save": {save(func(d *library) { d.F[1].N = 5 }), libraryAfter(`"x", "n": 2`, `"x", "n": 5`)},
		"Save of lazy edits": {
			save(func(d *library) { d.F[0].Log.Add(9); d.F[0].Books.Remove("q"); d.F[0].Books.Add(item{"a", 3}) }),
			libraryAfter(`[1, 2]`, `[1, 2, 9]`, `{"id": "q", "n": 1}, {"id": "p", "n": 2}`, `{"id": "p", "n": 2}, {"id": "a", "n": 3}`),
		},
		"Save of a removal": {
			save(func(d *library) { d.F[1] = &shelf{ID: "w"} }),
			libraryAfter(`"x", "n": 2`, `"w", "n": 0`, `[3]`, `[]`),
		},
		"Replace": {func(v version[library]) error {
			return v.Replace(ctx, &library{ID: "a", F: []*shelf{{ID: "y", N: 1}, {ID: "x", N: 5}}})
		}, libraryAfter(`"x", "n": 2`, `"x", "n": 5`)},
		"UpdateItem": {func(v version[library]) error {
			_, err := automap.UpdateItem(ctx, v.Repository, automap.Path{"a", "f", "y", "books", "p"}, func(i *item) error { i.N++; return nil })
			return err
		}, libraryAfter(`"p", "n": 2`, `"p", "n": 3`)},
		"Append": {func(v version[library]) error {
			_, err := must.OpenField[automap.AppendList[int]](t, v.Repository, "a", "f", "x", "log").Append(ctx, 4)
			return err
		}, libraryAfter(`[3]`, `[3, 4]`)},
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				storePlain(bed, plainLibrary)
				v := deploy[library](t, bed)
				stale := v.get()
				assert.Empty(t, stale.Rev())
				require.NoError(t, c.write(v))
				v.expect(c.want, "f.books", "f.log")
				assert.NotEmpty(t, v.get().Rev())
				assert.Contains(t, bed.Dump()[bed.RootKey("doc", "a")+":f"].Hash["y"], `"kept"`)

				stale.N++
				assert.ErrorIs(t, v.Save(ctx, stale), automap.ErrConflict)
				require.NoError(t, v.Delete(ctx, "a"))
				assert.Empty(t, bed.Dump())
			})
		}
	})
}

func TestAdoptionLosesNoWriteOfTheProgramBefore(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		storePlain(bed, plainLibrary)
		v := deploy[library](t, bed)
		d := v.get()
		storePlain(bed, libraryAfter(`[3]`, `[3, 4]`))
		d.N++
		assert.ErrorIs(t, v.Save(t.Context(), d), automap.ErrConflict)
		v.expect(libraryAfter(`[3]`, `[3, 4]`), "f.books", "f.log")
	})
}
