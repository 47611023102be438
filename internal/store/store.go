// Package store does the I/O of a repository: it runs readings and drafts against a backend, settles lost replies,
// retries, caches and keeps indexes. It knows the user's types only by reflection.
package store

import (
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// Config is what a repository's options set.
type Config struct {
	Prefix, Name string
	HashTags     bool
	GenerateIDs  bool
	// TTL and Limit are zero for none.
	TTL   time.Duration
	Limit int
	Cache *CacheConfig
	// Observe, if set, is told of each finished call.
	Observe func(c *Call, op string, start time.Time, err error)
}

// Store is one collection on one backend.
type Store struct {
	Config
	// Model is nil for a store that knows its objects by their markers alone. Such a store can only Delete.
	Model      *model.Model
	Collection layout.Collection

	backend backend.Backend
	info    backend.Info
	kinds   map[backend.Kind]bool
	cache   *cache
	links   sync.Map // reflect.Type → *Store
	loads   flights
	// untilSweep counts down the calls before the next look for dead index entries.
	untilSweep atomic.Int32
	lastAge    atomic.Int64
	// counting is held by the create that enforces a limit over exactLimit.
	counting sync.Mutex
	// knownFormers holds what model.Index.Former gave for the registry as it was last read. It is nil until then.
	knownFormers atomic.Pointer[[]*model.Index]
}

// New checks a model and a configuration against a backend. It does no I/O. t may be nil.
func New(b backend.Backend, t reflect.Type, config Config) (*Store, error) {
	if v := reflect.ValueOf(b); b == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, fault.New(fault.ErrInvalid, "the backend is nil")
	}
	s := &Store{Config: config, backend: b, info: b.Info(), kinds: map[backend.Kind]bool{}}
	for _, kind := range s.info.Kinds {
		s.kinds[kind] = true
	}
	if s.info.Err != nil {
		return nil, s.info.Err
	}
	if s.info.Sharded && !s.HashTags {
		return nil, fault.New(backend.ErrUnsupported, "on a cluster the keys of an object must share a slot: add WithHashTags()")
	}
	var err error
	if t != nil {
		if s.Model, err = model.New(t); err != nil {
			return nil, err
		}
		if s.GenerateIDs && s.Model.ID.Set(reflect.New(t).Elem(), uuid.Max.String()) != nil {
			return nil, fault.New(fault.ErrInvalid, "%s cannot hold a UUID: make it a string, or drop WithGeneratedIDs", s.Model.ID.Label)
		}
		if s.Name == "" {
			s.Name = strings.ToLower(model.TypeName(t))
		}
	}
	if s.Collection, err = layout.NewCollection(s.Prefix, s.Name, s.HashTags); err != nil {
		return nil, err
	}
	if config.Cache != nil {
		s.cache, err = newCache(*config.Cache)
	}
	return s, err
}

// Backend implements field.Repository.
func (s *Store) Backend() backend.Backend { return s.backend }

// Of returns the store that a field came from.
func Of(origin field.Repository) *Store { return origin.(*Store) }

// Respell returns the one spelling of an id that a caller gave. Ids that were read from the store need none.
func (s *Store) Respell(id string) string { return s.Model.ID.Respell(id) }

// key checks an id, and returns its root key.
func (s *Store) key(id string) (string, error) {
	if err := layout.CheckID(id); err != nil {
		return "", err
	}
	return s.Collection.Root(id), nil
}

func (s *Store) baseline(object reflect.Value) *field.Baseline {
	return field.BaselineOf(object.FieldByIndex(s.Model.State))
}

// Options is what the options of one call set.
type Options struct {
	With []string
	// IfRev is nil for any rev.
	IfRev  *string
	Expiry *Expiry
}

func (o Options) checkRev(key, rev string) error {
	if o.IfRev != nil && *o.IfRev != rev {
		return fault.At(key, "", fault.New(fault.ErrConflict, "the object is not at the rev given to IfRev"))
	}
	return nil
}
