// Package store has one function for each operation of a repository. Each says in which order things happen, and
// leaves the work to the packages below it. It knows the user's types only by reflection: an object here is an
// addressable struct.
package store

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
	"github.com/automap/automap/internal/watch"
)

// Config is what a repository's options set.
type Config struct {
	Prefix, Name string
	HashTags     layout.HashTags
	GenerateIDs  bool
	Model        model.Options
	// Eviction says that the server may evict keys.
	Eviction bool
	// Notifications says that writes publish, and watchers subscribe. PollInterval is zero for the default.
	Notifications bool
	PollInterval  time.Duration
	// SecretIDs keeps ids out of the text of errors.
	SecretIDs bool
	// TTL, SlidingTTL and Limit are zero for none.
	TTL, SlidingTTL time.Duration
	Limit           int
	Cache           *cache.Config
	// Observe, if set, is told of each finished call.
	Observe func(s *session.Session, collection, op string, start time.Time, err error)
}

// Store is one collection on one backend.
type Store struct {
	Config
	Objects *object.Collection
	Indexes *index.Indexes
	// Named says that the name was given, and not taken from the type.
	Named bool

	loader *read.Loader
	hub    *watch.Hub
	// creating lets the concurrent calls of FetchOrCreate for one id share one load.
	creating cache.Flights
	// waitingSince holds, by id, the time since which the call that leads has been waiting for the server. It has none
	// during that call's load.
	waitingSince sync.Map
}

// New checks a type and a configuration against a backend. It does no I/O. With a nil type, the store knows its
// objects by their markers alone, and can only delete them.
func New(b backend.Backend, t reflect.Type, config Config) (*Store, error) {
	driver, err := session.NewDriver(b)
	if err != nil {
		return nil, err
	}
	if driver.Sharded && !config.HashTags.On {
		return nil, fault.New(backend.ErrUnsupported, "on a cluster the keys of an object must share a slot: add WithHashTags(), or WithHashTagsBefore")
	}
	objects, named := &object.Collection{Driver: driver, Queue: new(queue.Queue), Looks: object.NewInterruptedLooks()}, config.Name != ""
	if t != nil {
		config.Model.TagsBefore = config.HashTags.Before
		if objects.Model, err = model.New(t, config.Model); err != nil {
			return nil, err
		}
		if id := objects.Model.ID; config.GenerateIDs && id.Set(reflect.New(t).Elem(), uuid.Max.String()) != nil {
			return nil, fault.New(fault.ErrInvalid, "%s cannot hold a UUID: make it a string, or drop WithGeneratedIDs", id.Label)
		}
		config.Name = cmp.Or(config.Name, strings.ToLower(model.TypeName(t)))
	}
	if objects.Keys, err = layout.NewCollection(config.Prefix, config.Name, config.HashTags); err != nil {
		return nil, err
	}
	if err := config.check(objects); err != nil {
		return nil, err
	}
	st := &Store{Config: config, Objects: objects, Named: named}
	objects.Evicts, objects.Discard, objects.SlidingTTL = config.Eviction, st.discard, config.SlidingTTL
	objects.Indexed = config.Limit > 0 || t != nil && (len(objects.Model.Indexes) > 0 || objects.Model.Dropped != nil)
	objects.Notifies, objects.Fences = config.Notifications, object.NewFences()
	st.hub = &watch.Hub{Driver: driver, Interval: cmp.Or(config.PollInterval, watch.DefaultInterval), Subscribes: config.Notifications}
	st.loader = &read.Loader{Objects: objects, Repository: st}
	st.Indexes = index.New(objects, st.loader, config.Limit)
	if config.Cache != nil {
		st.loader.Cache, err = cache.New(*config.Cache, driver.Now)
	}
	return st, err
}

// check refuses options that contradict each other or the model, or that the driver cannot serve.
func (c Config) check(objects *object.Collection) error {
	needs := func(option string, kinds ...backend.Kind) error {
		for _, kind := range kinds {
			if !objects.Driver.Supports(kind) {
				return fault.New(backend.ErrUnsupported, "%s needs the operation %q, which the driver does not know: update it", fault.Safe(option), kind)
			}
		}
		return nil
	}
	var err error
	switch {
	case c.SlidingTTL == 0:
	case c.TTL > 0:
		err = fault.New(fault.ErrInvalid, "WithSlidingTTL and WithTTL both say when an object expires: drop one")
	case objects.Model.Expires != nil:
		err = fault.New(fault.ErrInvalid, "WithSlidingTTL and the expires tag both say when an object expires: drop one")
	default:
		err = needs("WithSlidingTTL", backend.Outlives, backend.ExpiresWithin)
	}
	if err == nil && objects.Model != nil && objects.Model.DropsValues {
		err = needs("WithDropped, for a member in an AppendList or a live field,", backend.HasDigest)
	}
	if err == nil && objects.Model != nil && objects.Model.Streams {
		err = needs("a Stream", append(layout.StreamKinds(), backend.HFollow)...)
	}
	if err == nil && c.Notifications {
		err = needs("WithNotifications", backend.Publish)
	}
	if err == nil && c.Eviction {
		err = needs("WithEviction", backend.Intact, backend.Listed, backend.Enlist, backend.ZContains)
	}
	return err
}

// Of returns the store that a field is bound to.
func Of(r field.Repository) *Store { return r.(*Store) }

// Backend implements field.Repository.
func (st *Store) Backend() backend.Backend { return st.Objects.Driver.Backend }

// Loader implements read.Repository.
func (st *Store) Loader() *read.Loader { return st.loader }

// Respell returns the one spelling of an id that a caller gave. Ids that were read from the backend need none.
func (st *Store) Respell(id string) string { return st.Objects.Model.ID.Respell(id) }

// turnsAt returns the turns for the attempts of a call on an object.
func (st *Store) turnsAt(id string, role queue.Role) txn.Turns {
	return txn.Turns{st.Objects.Queue.At(st.Objects.Keys.Root(id), role)}
}

// Options is what the options of one call set.
type Options struct {
	With []string
	// IfRev is nil for any rev.
	IfRev  *string
	Expiry *txn.Expiry
	// FailOpen lets FetchOrCreate do without the backend.
	FailOpen bool
}

func (o Options) checkRev(key, rev string) error {
	if o.IfRev != nil && *o.IfRev != rev {
		return fault.At(key, "", fault.New(fault.ErrConflict, "the object is not at the rev given to IfRev"))
	}
	return nil
}
