package main

import (
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// subject is a kind of object, with the mappers that can store it. C is its content, as for mapper.
type subject[C any] struct {
	name string
	// holds names the content in errors.
	holds string
	// sample returns new content, which is equal each time.
	sample func() C
	// edit is the change that a cycle makes.
	edit func(C)
	// data returns the part of the content that every mapper must fetch as it was stored.
	data func(C) any
	// Each item's JSON has the word itemMark once, and there are that many items. An account is its own one item.
	itemMark string
	items    int

	automapper func(backend.Backend, variant) (repoMapper[C], error)
	oneKey     func(oneKeyStore) mapper[C]
	byHand     func(*redis.Client) mapper[C]
}

// edited returns the sample after n cycles.
func (s subject[C]) edited(n int) C {
	content := s.sample()
	for range n {
		s.edit(content)
	}
	return content
}

// form says how the struct T, which a mapper stores, holds the content C.
type form[T, C any] struct {
	wrap    func(id string, content C) *T
	content func(*T) C
}

var accountForm = form[account, *account]{
	wrap: func(id string, a *account) *account {
		named := *a
		named.ID = id
		return &named
	},
	content: func(a *account) *account { return a },
}

var accounts = subject[*account]{
	name: "plain", holds: "account", itemMark: "logins", items: 1,
	sample: sampleAccount,
	edit:   func(a *account) { a.Logins++ },
	data: func(a *account) any {
		bare := *a
		bare.Root, bare.ID = automap.Root{}, ""
		return bare
	},
	automapper: func(b backend.Backend, v variant) (repoMapper[*account], error) {
		return newAutomapper(accountForm, b, v)
	},
	oneKey: oneKeyAccounts,
	byHand: func(c *redis.Client) mapper[*account] { return handAccounts{c} },
}

// targetFlats is the size of the building that most targets are for.
const targetFlats = 100

var hundredRealistic = buildings(realisticFlats, targetFlats)

// buildings have n flats each. A cycle edits the middle one.
func buildings[F any](kind flatKind[F], n int) subject[[]*F] {
	return subject[[]*F]{
		name: fmt.Sprintf("%s/%d", kind.name, n), holds: "flats", itemMark: "bedrooms", items: n,
		sample: func() []*F {
			flats := make([]*F, n)
			for i := range flats {
				flats[i] = kind.numbered(i)
			}
			return flats
		},
		edit: func(flats []*F) { kind.edit(flats[len(flats)/2]) },
		data: func(flats []*F) any { return flats },
		automapper: func(b backend.Backend, v variant) (repoMapper[[]*F], error) {
			return newAutomapper(form[building[F], []*F]{
				wrap: func(id string, flats []*F) *building[F] {
					return &building[F]{ID: id, Name: buildingName, Flats: flats}
				},
				content: func(b *building[F]) []*F { return b.Flats },
			}, b, v)
		},
		oneKey: oneKeyBuildings[F],
		byHand: func(c *redis.Client) mapper[[]*F] { return handBuildings[F]{c, kind.id} },
	}
}
