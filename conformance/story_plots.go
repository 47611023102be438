package conformance

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
)

type (
	building struct {
		automap.Root
		ID       string                   `json:"id"`
		Flats    automap.List[*flat]      `json:"flats"`
		Visitors automap.LazyList[person] `json:"visitors"`
	}
	flat struct {
		ID    string                     `json:"id"`
		Rooms automap.List[int]          `json:"rooms"`
		Mail  automap.AppendList[string] `json:"mail"`
	}
	person struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}
)

func tellLists(t *telling[building]) {
	t.step("create", t.repo.Save(t.ctx, &building{
		ID:       "foo",
		Flats:    automap.List[*flat]{{ID: "2", Rooms: []int{12, 9}, Mail: automap.AppendListOf("é")}, {ID: "1:a", Rooms: []int{7}}},
		Visitors: automap.LazyListOf(person{"a", "Ann"}, person{"b", "Bo"}),
	}))
	b := t.update("reorder, and edit lists that are not loaded", func(b *building) {
		b.Flats[0], b.Flats[1] = b.Flats[1], b.Flats[0]
		b.Flats[0].Mail.Add("first")
		b.Visitors.Remove("a")
		b.Visitors.Add(person{"c", "Cy"}, person{"b", "Bob"})
	})
	_, err := b.Flats[0].Mail.Append(t.ctx, "second")
	t.must(err)
	b = t.update("append, and remove a flat", func(b *building) { b.Flats = b.Flats[:1] }, automap.With("visitors", "flats.mail"))
	require.Equal(t.t, []person{{"b", "Bob"}, {"c", "Cy"}}, b.Visitors.Items())
	require.Equal(t.t, []string{"first", "second"}, b.Flats[0].Mail.Items())
}

type game struct {
	automap.Root
	ID      string                    `json:"id"`
	Hits    automap.Counter           `json:"hits"`
	Motto   automap.Value[string]     `json:"motto"`
	Players automap.Set[string]       `json:"players"`
	Scores  automap.SortedSet[string] `json:"scores"`
	Seats   automap.Map[int]          `json:"seats"`
}

func errOf[T any](_ T, err error) error { return err }

func tellLive(t *telling[game]) {
	g := &game{ID: "foo", Hits: automap.CounterOf(5), Players: automap.SetOf("b", "a"), Seats: automap.MapOf(map[string]int{"a": 1})}
	t.step("create", t.repo.Save(t.ctx, g, automap.ExpireAt(time.UnixMilli(far))))
	t.must(errOf(g.Hits.Incr(t.ctx, -7)))
	t.must(g.Motto.Put(t.ctx, "play on"))
	t.must(errOf(g.Players.Delete(t.ctx, "a")))
	t.must(errOf(g.Scores.Incr(t.ctx, "b", 1.5)))
	t.step("write at once", g.Seats.Clear(t.ctx))
	t.update("assign, and drop the deadline", func(g *game) { g.Players = automap.SetOf("c") }, automap.Persist())
}

type account struct {
	automap.Root
	ID     string               `json:"id"`
	Email  string               `json:"email" automap:"unique,fold"`
	Age    int                  `json:"age" automap:"index"`
	Tags   []string             `json:"tags" automap:"index"`
	Friend automap.Ref[account] `json:"friend"`
}

func tellIndexes(t *telling[account]) {
	t.step("create", t.repo.Save(t.ctx, &account{ID: "foo", Email: "Ann@example.com", Age: 30, Tags: []string{"x", "y"}}))
	t.update("change values, and set a deadline", func(a *account) {
		a.Age, a.Tags, a.Friend = -1, []string{"y", "z"}, automap.RefTo[account]("bar")
	}, automap.ExpireAt(time.UnixMilli(far)))
	found, err := t.repo.FetchBy(t.ctx, "email", "ann@EXAMPLE.com")
	t.must(err)
	require.Equal(t.t, -1, found.Age)
	require.ErrorIs(t.t, t.repo.Save(t.ctx, &account{ID: "bar", Email: "ann@example.com"}), automap.ErrDuplicate)
}
