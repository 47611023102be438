package automap_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

type Shop struct {
	automap.Root
	ID     string                     `json:"id"`
	Name   string                     `json:"name"`
	Shelf  automap.List[Item]         `json:"shelf"`
	Cellar automap.LazyList[Item]     `json:"cellar"`
	Log    automap.AppendList[string] `json:"log"`
}

type Item struct {
	ID    string `json:"id"`
	Price int    `json:"price"`
}

// newShops returns a repository that holds the shop "corner".
func newShops(options ...automap.RepoOption) *automap.Repository[Shop] {
	shops := must(automap.NewRepository[Shop](memory.New(), options...))
	check(shops.Save(ctx, &Shop{ID: "corner", Shelf: automap.List[Item]{{"tea", 3}, {"jam", 4}}}))
	return shops
}

func ExampleRepository() {
	shops := must(automap.NewRepository[Shop](memory.New()))
	check(shops.Save(ctx, &Shop{ID: "corner", Name: "Corner Shop"}))

	mine, theirs := must(shops.Fetch(ctx, "corner")), must(shops.Fetch(ctx, "corner"))
	theirs.Name = "Their Shop"
	check(shops.Save(ctx, theirs))

	mine.Name = "My Shop"
	fmt.Println(shops.Save(ctx, mine))
	// Output:
	// automap: Save "shop:corner": conflict: another writer changed the object since it was read
}

func ExampleRepository_Update() {
	shops := newShops()
	shop := must(shops.Update(ctx, "corner", func(s *Shop) error {
		s.Shelf = append(s.Shelf, Item{"rye", 2})
		return nil
	}))
	fmt.Println(shop.Shelf)
	// Output: [{tea 3} {jam 4} {rye 2}]
}

func ExampleList() {
	shops := newShops()
	shop := must(shops.Fetch(ctx, "corner"))
	shop.Shelf[1].Price = 5

	for _, op := range must(shops.Plan(ctx, shop)).Ops {
		if op.Key == "shop:corner:shelf" {
			fmt.Println(op.Kind, op.Args)
		}
	}
	// Output: hset [jam {"i":1,"json":{"id":"jam","price":5}}]
}

func ExampleLazyList() {
	shops := newShops()
	shop := must(shops.Fetch(ctx, "corner"))
	shop.Cellar.Add(Item{"port", 20}, Item{"ale", 2})
	check(shops.Save(ctx, shop))

	fmt.Println(shop.Cellar.Loaded(), must(shop.Cellar.Get(ctx, "ale")))
	fmt.Println(must(shop.Cellar.Load(ctx)))
	// Output:
	// false {ale 2}
	// [{port 20} {ale 2}]
}

func ExampleAppendList() {
	log := must(automap.Open[automap.AppendList[string]](newShops(), automap.Path{"corner", "log"}))
	fmt.Println(must(log.Append(ctx, "opened", "sold tea", "closed")))
	fmt.Println(must(log.Range(ctx, -2, 2)))
	// Output:
	// 3
	// [sold tea closed]
}

func ExampleUpdateItem() {
	item := must(automap.UpdateItem(ctx, newShops(), automap.Path{"corner", "shelf", "tea"}, func(i *Item) error {
		i.Price++
		return nil
	}))
	fmt.Println(*item)
	// Output: {tea 4}
}

func ExampleCommit() {
	shops := newShops()
	from, to := must(shops.Fetch(ctx, "corner")), &Shop{ID: "market"}
	from.Shelf, to.Shelf = from.Shelf[:1], from.Shelf[1:]
	check(automap.Commit(ctx, shops.Saving(from), shops.Saving(to)))

	for _, shop := range must(shops.FetchMany(ctx, []string{"corner", "market"})) {
		fmt.Println(shop.ID, shop.Shelf)
	}
	// Output:
	// corner [{tea 3}]
	// market [{jam 4}]
}

func ExampleWithCache() {
	shops := newShops(automap.WithCache(automap.CacheConfig{MaxEntries: 1000}))
	must(shops.Fetch(ctx, "corner"))
	fmt.Println(shops.CacheStats().Hits)
	// Output: 1
}

func ExampleWithObserver() {
	shops := newShops(automap.WithObserver(func(_ context.Context, e automap.Event) {
		fmt.Println(e.Op, e.Collection, e.RoundTrips, e.Err)
	}))
	must(shops.Fetch(ctx, "corner"))
	// Output:
	// Save shop 1 <nil>
	// Fetch shop 1 <nil>
}

func ExampleTTL() {
	store := memory.New()
	shops := must(automap.NewRepository[Shop](store))
	check(shops.Save(ctx, &Shop{ID: "pop-up", Log: automap.AppendListOf("opened")}, automap.TTL(time.Hour)))

	store.Advance(2 * time.Hour)
	fmt.Println(must(shops.Exists(ctx, "pop-up")), len(store.Dump()))
	// Output: false 0
}

type User struct {
	automap.Root
	ID    string            `json:"id"`
	Email string            `json:"email" automap:"unique,fold"`
	Age   int               `json:"age" automap:"index"`
	Boss  automap.Ref[User] `json:"boss"`
}

func newUsers() *automap.Repository[User] {
	users := must(automap.NewRepository[User](memory.New()))
	check(users.Save(ctx, &User{ID: "ann", Email: "ann@example.com", Age: 41}))
	check(users.Save(ctx, &User{ID: "bo", Age: 19, Boss: automap.RefTo[User]("ann")}))
	check(users.Save(ctx, &User{ID: "cy", Age: 30}))
	return users
}

func ExampleQuery() {
	users := newUsers()
	found, _, err := users.Find(ctx, automap.Query{Field: "age", Min: 21, Desc: true})
	check(err)
	for _, user := range found {
		fmt.Println(user.ID, user.Age)
	}
	// Output:
	// ann 41
	// cy 30
}

func ExampleError() {
	err := newUsers().Save(ctx, &User{ID: "di", Email: "ANN@example.com"})
	if e, ok := errors.AsType[*automap.Error](err); ok && errors.Is(err, automap.ErrDuplicate) {
		fmt.Println(e.Field, "is taken")
	}
	// Output: User.Email is taken
}

func ExampleRef() {
	users := newUsers()
	check(automap.Link(users, users))
	bo := must(users.Fetch(ctx, "bo", automap.With("boss")))
	fmt.Println(bo.Boss.Value().Email)
	// Output: ann@example.com
}

type Game struct {
	automap.Root
	ID      string                    `json:"id"`
	Seats   automap.Counter           `json:"seats"`
	Motto   automap.Value[string]     `json:"motto"`
	Players automap.Set[string]       `json:"players"`
	Levels  automap.Map[int]          `json:"levels"`
	Scores  automap.SortedSet[string] `json:"scores"`
}

func saved(game *Game) *Game {
	game.ID = "chess"
	check(must(automap.NewRepository[Game](memory.New())).Save(ctx, game))
	return game
}

func ExampleCounter() {
	game := saved(&Game{Seats: automap.CounterOf(1)})
	fmt.Println(game.Seats.IncrWithin(ctx, -1, 0, 100))
	fmt.Println(game.Seats.IncrWithin(ctx, -1, 0, 100))
	// Output:
	// 0 true <nil>
	// 0 false <nil>
}

func ExampleValue() {
	game := saved(&Game{})
	check(game.Motto.Put(ctx, "touch, move"))
	fmt.Println(game.Motto.Get(ctx))
	// Output: touch, move true <nil>
}

func ExampleSet() {
	game := saved(&Game{Players: automap.SetOf("ann")})
	fmt.Println(must(game.Players.Insert(ctx, "ann", "bo")), must(game.Players.Has(ctx, "bo")), game.Players.Key())
	// Output: 1 true game:chess:players
}

func ExampleMap() {
	game := saved(&Game{Levels: automap.MapOf(map[string]int{"ann": 3})})
	check(game.Levels.Put(ctx, "bo", 1))
	for pair, err := range game.Levels.All(ctx) {
		fmt.Println(pair.Key, pair.Value, err)
	}
	// Output:
	// ann 3 <nil>
	// bo 1 <nil>
}

func ExampleSortedSet() {
	game := saved(&Game{})
	for _, winner := range []string{"ann", "bo", "cy", "bo", "cy", "bo"} {
		must(game.Scores.Incr(ctx, winner, 1))
	}
	fmt.Println(must(game.Scores.RangeDesc(ctx, 0, 2)))
	// Output: [{bo 3} {cy 2}]
}

func ExampleWithIndex() {
	type Ticket struct {
		automap.Root
		ID       string  `json:"id"`
		Tenant   string  `json:"tenant"`
		Assignee *string `json:"assignee"`
		Priority int     `json:"priority"`
	}
	tickets := must(automap.NewRepository[Ticket](memory.New(), automap.WithIndex("tenant", "assignee", "priority")))
	check(tickets.Save(ctx, &Ticket{ID: "printer", Tenant: "acme", Priority: 1}))
	check(tickets.Save(ctx, &Ticket{ID: "outage", Tenant: "acme", Priority: 3}))
	check(tickets.Save(ctx, &Ticket{ID: "login", Tenant: "acme", Priority: 2, Assignee: new("ann")}))
	check(tickets.Save(ctx, &Ticket{ID: "invoice", Tenant: "globex", Priority: 2}))

	unassigned, _, err := tickets.Find(ctx, automap.Query{
		Where: map[string]any{"tenant": "acme", "assignee": nil}, Field: "priority", Desc: true,
	})
	check(err)
	for _, ticket := range unassigned {
		fmt.Println(ticket.ID)
	}
	// Output:
	// outage
	// printer
}

type Payment interface{ Last4() string }

type Card struct {
	Number string `json:"-" automap:"name=number"`
}

func (c Card) Last4() string { return c.Number[len(c.Number)-4:] }

func ExampleWithVariants() {
	type Order struct {
		automap.Root
		ID      string  `json:"id"`
		Payment Payment `json:"payment"`
	}
	store := memory.New()
	orders := must(automap.NewRepository[Order](store, automap.WithVariants("type", map[string]Payment{"card": Card{}})))
	check(orders.Save(ctx, &Order{ID: "7", Payment: Card{Number: "12345678"}}))

	fmt.Println(store.Dump()["order:7"].String)
	fmt.Println(must(orders.Fetch(ctx, "7")).Payment.Last4())
	// Output:
	// {"id":"7","payment":{"type":"card","number":"12345678"}}
	// 5678
}
