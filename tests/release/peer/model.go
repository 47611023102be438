package main

import (
	"errors"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// estate has a field of each kind, and an index of each class.
type estate struct {
	automap.Root
	ID      string              `json:"id"`
	Email   string              `json:"email" automap:"unique,fold"`
	Code    string              `json:"code" automap:"unique"`
	Town    string              `json:"town" automap:"index"`
	Floors  int                 `json:"floors" automap:"index"`
	Area    float64             `json:"area" automap:"index"`
	Open    bool                `json:"open" automap:"index"`
	Built   time.Time           `json:"built" automap:"index"`
	Styles  []string            `json:"styles" automap:"index"`
	Owner   automap.Ref[person] `json:"owner" automap:"index"`
	Created time.Time           `json:"created,omitzero" automap:"created"`
	Updated time.Time           `json:"updated,omitzero" automap:"updated"`
	Edits   int                 `json:"edits"`

	Flats    automap.List[*flat]        `json:"flats"`
	Visitors automap.LazyList[guest]    `json:"visitors"`
	Log      automap.AppendList[string] `json:"log"`
	Visits   automap.Counter            `json:"visits"`
	Photo    automap.Value[[]byte]      `json:"photo"`
	Labels   automap.Set[string]        `json:"labels"`
	Scores   automap.SortedSet[string]  `json:"scores"`
	Keys     automap.Map[guest]         `json:"keys"`
}

type flat struct {
	ID    string                     `json:"id"`
	Beds  int                        `json:"beds"`
	Note  string                     `json:"note"`
	Rooms automap.List[string]       `json:"rooms"`
	Mail  automap.AppendList[string] `json:"mail"`
}

type guest struct {
	ID string `json:"id"`
}

type person struct {
	automap.Root
	ID   string `json:"id"`
	Name string `json:"name"`
}

// narrowEstate is an estate to a program that does not know most of its members.
type narrowEstate struct {
	automap.Root
	ID    string                    `json:"id"`
	Edits int                       `json:"edits"`
	Flats automap.List[*narrowFlat] `json:"flats"`
}

type narrowFlat struct {
	ID   string `json:"id"`
	Beds int    `json:"beds"`
}

// session takes its deadline from a tag.
type session struct {
	automap.Root
	ID    string                     `json:"id"`
	Seen  time.Time                  `json:"seen" automap:"updated,expires=2h"`
	Pages automap.AppendList[string] `json:"pages"`
}

// event is in a collection with a limit and a lifetime.
type event struct {
	automap.Root
	ID    string                     `json:"id"`
	Lines automap.AppendList[string] `json:"lines"`
}

const maxEvents = 2

// exactAccount and foldedAccount are one collection before and after a change of its tag.
type exactAccount struct {
	automap.Root
	ID    string `json:"id"`
	Email string `json:"email" automap:"unique"`
}

type foldedAccount struct {
	automap.Root
	ID    string `json:"id"`
	Email string `json:"email" automap:"unique,fold"`
}

// club has a long list, and narrowClub is a club to a program that knows no key beneath its members.
type club struct {
	automap.Root
	ID      string                    `json:"id"`
	Members automap.LazyList[*member] `json:"members"`
}

type member struct {
	ID     string               `json:"id"`
	Badges automap.List[string] `json:"badges"`
	Visits automap.Counter      `json:"visits"`
}

type narrowClub struct {
	automap.Root
	ID      string                  `json:"id"`
	Members automap.LazyList[guest] `json:"members"`
}

type app struct {
	estates        *automap.Repository[estate]
	narrowEstates  *automap.Repository[narrowEstate]
	people         *automap.Repository[person]
	sessions       *automap.Repository[session]
	events         *automap.Repository[event]
	exactAccounts  *automap.Repository[exactAccount]
	foldedAccounts *automap.Repository[foldedAccount]
	clubs          *automap.Repository[club]
	narrowClubs    *automap.Repository[narrowClub]
}

func newApp(b backend.Backend) (*app, error) {
	a := new(app)
	err := errors.Join(
		// The cache makes each process depend on the other's revs.
		open(b, &a.estates, automap.WithCache(automap.CacheConfig{})),
		open(b, &a.narrowEstates, automap.WithName("estate")),
		open(b, &a.people),
		open(b, &a.sessions),
		open(b, &a.events, automap.WithLimit(maxEvents), automap.WithTTL(3*time.Hour)),
		open(b, &a.exactAccounts, automap.WithName("account")),
		open(b, &a.foldedAccounts, automap.WithName("account")),
		open(b, &a.clubs),
		open(b, &a.narrowClubs, automap.WithName("club"), automap.WithCache(automap.CacheConfig{})),
	)
	if err != nil {
		return nil, err
	}
	return a, automap.Link(a.estates, a.people)
}

func open[T any](b backend.Backend, repo **automap.Repository[T], options ...automap.RepoOption) (err error) {
	if b.Info().Sharded {
		options = append(options, automap.WithHashTags())
	}
	*repo, err = automap.NewRepository[T](b, options...)
	return err
}
