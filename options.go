package automap

import (
	"time"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/store"
	"github.com/automap/automap/internal/txn"
)

// RepoOption configures a Repository.
type RepoOption struct{ apply func(*store.Config) error }

// WithName sets the first segment of each key. The default is the type's name in lower case, so a repository
// without WithName no longer finds its objects once the type is renamed.
func WithName(name string) RepoOption {
	return RepoOption{func(c *store.Config) error {
		c.Name = name
		if name == "" {
			return invalid("WithName needs a name")
		}
		return nil
	}}
}

// WithPrefix puts text such as "app:" before each key. It must have no brace.
func WithPrefix(prefix string) RepoOption {
	return RepoOption{func(c *store.Config) error { c.Prefix = prefix; return nil }}
}

// WithHashTags puts braces around the id in each key, so that an object stays in one slot. A cluster needs it.
func WithHashTags() RepoOption {
	return RepoOption{func(c *store.Config) error { c.HashTags.On = true; return nil }}
}

// WithHashTagsBefore is WithHashTags for the part of the id before the first sep. With "/", the id "acme/7" has the key
// order:{acme}/7, so on a cluster a Commit can take any objects whose ids start with "acme/", from any repositories.
// An id without sep is its own tag, and one that starts with sep is ErrInvalid. WithHashTags beside it changes nothing.
//
// To give the option to a collection that has objects, or to change sep, export and import them.
func WithHashTagsBefore(sep string) RepoOption {
	return RepoOption{func(c *store.Config) error {
		c.HashTags = layout.HashTags{On: true, Before: sep}
		if sep == "" {
			return invalid("WithHashTagsBefore needs a separator: use WithHashTags to make the whole id the tag")
		}
		return nil
	}}
}

// WithGeneratedIDs gives a new object with no id a UUIDv7 when it is stored.
func WithGeneratedIDs() RepoOption {
	return RepoOption{func(c *store.Config) error { c.GenerateIDs = true; return nil }}
}

// WithTTL makes each object expire d after it is created, unless an Option or its expires tag says otherwise.
func WithTTL(d time.Duration) RepoOption {
	return RepoOption{func(c *store.Config) error {
		c.TTL = d
		if d <= 0 {
			return invalid("WithTTL needs a positive duration")
		}
		return nil
	}}
}

// WithSlidingTTL makes each object expire d after it was last used. Use is a fetch by id or by value, and a write that
// checks or changes the rev. Listing, Exists, Deadline, loading a Ref and the methods of lazy fields are not.
//
// A use moves the deadline as Touch does, and only once a tenth of d has passed, so an object lives for about nine
// tenths of d at least. If that fails, the call goes on, and the observer is told. An expiry Option wins for its own
// call. With WithTTL or an expires tag, NewRepository gives ErrInvalid.
func WithSlidingTTL(d time.Duration) RepoOption {
	return RepoOption{func(c *store.Config) error {
		c.SlidingTTL = d
		if d <= 0 {
			return invalid("WithSlidingTTL needs a positive duration")
		}
		return nil
	}}
}

// WithEviction is for a server that may evict keys, as hosted ones do by default. Each object then records which keys
// it has. A call that finds one of them missing gives ErrNotFound, writes none of its own data, and removes the rest of
// the object. A query or a new unique value on an index that was evicted is ErrNeedsReindex.
//
// Every process that uses the collection must have the option. Call Reindex once after turning it on.
func WithEviction() RepoOption {
	return RepoOption{func(c *store.Config) error { c.Eviction = true; return nil }}
}

// WithLimit keeps the newest n objects: after a create, an object that has n newer ones is deleted whole. While
// creates are in flight the collection can hold one more for each. To be sure of the count, a create in a full
// collection checks all n. So a limit over 5,000 lets the collection grow by a hundredth before it is cut back.
// Objects from before the option was set count once Reindex has run.
func WithLimit(n int) RepoOption {
	return RepoOption{func(c *store.Config) error {
		c.Limit = n
		if n <= 0 {
			return invalid("WithLimit needs a positive number")
		}
		return nil
	}}
}

// Option changes one call. One that does not apply to the call is ErrInvalid.
type Option struct {
	name  string
	class optionClass
	apply func(*store.Options) error
}

// optionClass is a set of options.
type optionClass uint8

const (
	loading optionClass = 1 << iota
	conditional
	expiring
	filling
)

// With loads lazy fields in the same snapshot as their object, and the targets of Refs after it. A path is stored
// names with dots between, as in "flats.visitors", and loads each lazy field and Ref on its way. It applies to each
// call that takes options and returns objects or items.
func With(paths ...string) Option {
	return Option{"With", loading, func(o *store.Options) error { o.With = append(o.With, paths...); return nil }}
}

// IfRev makes Save, Replace, Update, Upsert or Delete fail with ErrConflict, and not retry, if the object is at another rev.
// A missing object is ErrNotFound, except for Delete, where it is no error.
func IfRev(rev string) Option {
	return Option{"IfRev", conditional, func(o *store.Options) error { o.IfRev = &rev; return nil }}
}

// FailOpen makes FetchOrCreate return the loaded object unstored, with a zero Root, if the server is down or full,
// holds an object that cannot be read, or cannot take this one. The observer gets the error. Such calls share no load.
// An error from load, a bad id, ErrInvalid and the end of the caller's context still fail the call.
func FailOpen() Option {
	return Option{"FailOpen", filling, func(o *store.Options) error { o.FailOpen = true; return nil }}
}

// TTL makes the object that is written expire, whole, after d on the server's clock.
func TTL(d time.Duration) Option {
	return expiry("TTL", txn.ExpireIn(d), d > 0, "TTL needs a positive duration")
}

// ExpireAt makes the object that is written expire, whole, at t. A time in the past removes it.
func ExpireAt(t time.Time) Option {
	return expiry("ExpireAt", txn.ExpireAt(t), !t.IsZero(), "ExpireAt needs a time: use Persist for no deadline")
}

// Persist takes the deadline off the object that is written.
func Persist() Option { return expiry("Persist", &txn.Expiry{}, true, "") }

func expiry(name string, e *txn.Expiry, valid bool, problem string) Option {
	return Option{name, expiring, func(o *store.Options) error {
		if !valid {
			return invalid("%s", fault.Safe(problem))
		}
		if o.Expiry != nil {
			return invalid("give only one of TTL, ExpireAt and Persist")
		}
		o.Expiry = e
		return nil
	}}
}

func parse(options []Option, allowed optionClass) (store.Options, error) {
	if len(options) == 0 {
		return store.Options{}, nil
	}
	var o store.Options
	for _, option := range options {
		if option.apply == nil {
			continue
		}
		if option.class&allowed == 0 {
			return o, invalid("the option %s does not apply to this call", fault.Safe(option.name))
		}
		if err := option.apply(&o); err != nil {
			return o, err
		}
	}
	return o, nil
}
