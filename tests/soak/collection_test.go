package soak_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// ids are those of the objects in each collection. They are few, so that clients meet.
var ids = []int{101, 102}

// tagEnd is the separator of WithHashTagsBefore. It gives all the ids the tag "1", and lets them stay integers, which
// have other spellings: "00101" must not pass for an id with an empty tag.
const tagEnd = "0"

// kind is a stored type with the options of its repository.
type kind struct {
	label   string
	options []automap.RepoOption
	// firstLife is the duration of WithTTL, and renewal that of an "updated,expires" tag.
	firstLife, renewal time.Duration
	// sliding is the duration of WithSlidingTTL.
	sliding                    time.Duration
	hasRank, hasTuples, evicts bool
	open                       opener
}

// opener makes a repository for a collection, with its Refs pointing into owners. It returns what makes its users.
type opener func(c *collection, b backend.Backend, owners *automap.Repository[plain], options []automap.RepoOption) (func(*client) caller, error)

// kinds lists what a round's second collection can be. The first is what Refs point to. It is plain, and has
// WithEviction if the second does.
func kinds() []kind {
	const firstLife = 20 * time.Millisecond
	return []kind{
		{label: "plain", open: openAs[plain]},
		{label: "expires tag", open: openAs[session], renewal: sessionLife},
		{label: "WithTTL", open: openAs[plain], firstLife: firstLife, options: []automap.RepoOption{automap.WithTTL(firstLife)}},
		// There are never more objects than this limit, so none may be evicted.
		{label: "WithLimit", open: openAs[plain], options: []automap.RepoOption{automap.WithLimit(len(ids))}},
		{label: "order=", open: openAs[ranked], hasRank: true},
		evicting(kind{label: "plain", open: openAs[plain]}),
		evicting(kind{label: "expires tag", open: openAs[session], renewal: sessionLife}),
		evicting(sliding(longestLife)),
		sliding(longestLife),
		sliding(longLife),
	}
}

// evicting adds WithEviction to a kind.
func evicting(k kind) kind {
	k.label, k.evicts, k.options = k.label+", WithEviction", true, append(k.options, automap.WithEviction())
	return k
}

func sliding(d time.Duration) kind {
	return kind{
		label: fmt.Sprintf("WithSlidingTTL(%s)", d), open: openAs[plain], firstLife: d, sliding: d,
		options: []automap.RepoOption{automap.WithSlidingTTL(d)},
	}
}

// collection is the objects of one kind in one round.
type collection struct {
	kind
	// segment is the collection's name in its keys.
	segment   string
	histories map[int]*history
	// outages has the time from each eviction of an index or the registry to the end of its repair, and rebuilds each
	// call of Reindex.
	outages, rebuilds history
	claimants         claimants
}

func newCollection(segment string, k kind) *collection {
	c := &collection{kind: k, segment: segment, histories: map[int]*history{}}
	for _, id := range ids {
		c.histories[id] = &history{}
	}
	return c
}

func (c *collection) repoOptions(common []automap.RepoOption) []automap.RepoOption {
	return slices.Concat(common, c.options, []automap.RepoOption{automap.WithName(c.segment)})
}

func openAs[T any](c *collection, b backend.Backend, owners *automap.Repository[plain], options []automap.RepoOption) (func(*client) caller, error) {
	repo, err := automap.NewRepository[T](b, c.repoOptions(options)...)
	if err != nil {
		return nil, err
	}
	return usersOf(c, repo), automap.Link(repo, owners)
}

func usersOf[T any](c *collection, repo *automap.Repository[T]) func(*client) caller {
	table := calls[T]()
	return func(cl *client) caller {
		return &user[T]{client: cl, collection: c, repo: repo, table: table, held: map[int]*replica[T]{}}
	}
}

// process stands for one program: a repository for each of a round's collections, which its clients share.
type process []func(*client) caller

func (r *round) startProcess(b backend.Backend, cached bool) (process, error) {
	options := append(r.repoOptions(cached), automap.WithObserver(r.observe))
	owners, err := automap.NewRepository[plain](b, r.owners.repoOptions(options)...)
	if err != nil {
		return nil, err
	}
	if err := automap.Link(owners, owners); err != nil {
		return nil, err
	}
	others, err := r.others.open(r.others, b, owners, options)
	return process{usersOf(r.owners, owners), others}, err
}

func (p process) admit(c *client) *client {
	for _, newUser := range p {
		c.callers = append(c.callers, newUser(c))
	}
	return c
}
