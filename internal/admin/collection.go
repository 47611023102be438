// Package admin is the logic of the automap command. It knows objects by their markers alone, and needs no model.
package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
	"github.com/automap/automap/internal/txn"
)

// Database is a backend, and the way that keys are spelled in it.
type Database struct {
	Backend  backend.Backend
	Prefix   string
	HashTags layout.HashTags
	// Eviction says that the collections are under WithEviction.
	Eviction bool
	// AllowEmpty says that Prefix is right even for a collection that has objects only under another.
	AllowEmpty bool
	// Warn, if not nil, is told what is suspicious and yet no error.
	Warn func(message string)
	// FindExtras answers each query, in order. It may be nil if no other client can reach the backend's streams.
	FindExtras func(ctx context.Context, queries []ExtrasQuery) ([]Extras, error)
}

func (db Database) warn(format string, args ...any) {
	if db.Warn != nil {
		db.Warn(fmt.Sprintf(format, args...))
	}
}

// Collection is the objects of one name in a Database.
type Collection struct {
	// Zeros tells Check, by the path of a unique index's last field, the text of its type's zero value, which many objects may have.
	Zeros map[string]string

	db    Database
	name  string
	store *store.Store
	keys  layout.Collection
}

// Collection checks a name and the prefix. It does no I/O.
func (db Database) Collection(name string) (*Collection, error) {
	s, err := store.New(db.Backend, nil, store.Config{Prefix: db.Prefix, Name: name, HashTags: db.HashTags, Eviction: db.Eviction})
	if err != nil {
		return nil, err
	}
	return &Collection{db: db, name: name, store: s, keys: s.Objects.Keys}, nil
}

func (c *Collection) begin(ctx context.Context) *session.Session {
	return c.store.Objects.Driver.Begin(ctx)
}

// IDs gives visit the id of each object once, in byte order. To find none while there are some under another prefix,
// or with other hash tags, is ErrInvalid.
func (c *Collection) IDs(ctx context.Context, visit func(id string) error) error {
	var ids spool.Sorter
	defer ids.Reset()
	if _, err := c.collectIDs(ctx, &ids); err != nil {
		return err
	}
	return ids.Each(func(e spool.Entry) error { return visit(e.Name) })
}

// collectIDs adds the id of each object to ids, and makes sure that the flags hide none in silence. It returns one that
// they hide by its hash tags, if there is any.
func (c *Collection) collectIDs(ctx context.Context, ids *spool.Sorter) (hidden hiddenRoot, err error) {
	found := false
	// stray is a key in the place of a root, whose id is not spelled as the flags say.
	stray := ""
	err = c.scan(ctx, func(key string) error {
		id, rest, ok := c.keys.Owner(key)
		if ok && rest == "" {
			found = true
			return ids.Add(spool.Entry{Name: id})
		}
		if !strings.Contains(key[len(c.keys.Base()):], ":") {
			stray = key
			hidden.consider(c, key)
		}
		return nil
	})
	switch {
	case err != nil:
		return hidden, err
	case !found && hidden.found():
		return hidden, fault.New(fault.ErrInvalid, "%s", c.wrongHashTags(hidden.rootKey))
	case hidden.found():
		c.db.warn("keys such as %q are passed over: they differ in --hash-tags or --hash-tags-before", hidden.key)
	case stray != "":
		c.db.warn("keys such as %q are passed over: their ids are not escaped as automap does it", stray)
	}
	if !found {
		return hidden, c.confirmEmpty(ctx)
	}
	return hidden, nil
}

func (c *Collection) scan(ctx context.Context, visit func(key string) error) error {
	for key, err := range c.begin(ctx).Scan(c.keys.Base()) {
		if err == nil {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scanSorted is scan that gives visit the wanted keys in order, and so each once, though the server may give one again.
func (c *Collection) scanSorted(ctx context.Context, wanted func(key string) bool, visit func(key string) error) error {
	var keys spool.Sorter
	defer keys.Reset()
	err := c.scan(ctx, func(key string) error {
		if !wanted(key) {
			return nil
		}
		return keys.Add(spool.Entry{Name: key})
	})
	if err != nil {
		return err
	}
	return keys.Each(func(key spool.Entry) error { return visit(key.Name) })
}

// holds reports whether all the guards hold at one moment. None holds on a key of the wrong type.
func holds(s *session.Session, guards ...backend.Op) (all bool, err error) {
	if err = s.Ask(session.Guards(&all, guards...)...); fault.IsWrongType(err) {
		return false, nil
	}
	return all && err == nil, err
}

// write commits ops on the keys of one object, and reports whether the guards held. An error names key.
func (c *Collection) write(s *session.Session, key string, guards []backend.Op, ops ...backend.Op) (bool, error) {
	change := &txn.Change{Mode: txn.Blind, Objects: c.store.Objects, Key: key, Ops: ops, Unlimited: true}
	for _, guard := range guards {
		change.Require(txn.ConditionFailed, guard)
	}
	err := txn.Commit(s, change)
	if errors.Is(err, txn.ErrCondition) {
		return false, nil
	}
	return err == nil, err
}

func isBeneath(key, parent string) bool { return strings.HasPrefix(key, parent+":") }

// batch collects values, and hands them on a round trip's worth at a time.
type batch[T any] struct {
	held    []T
	process func([]T) error
}

func (b *batch[T]) add(v T) error {
	b.held = append(b.held, v)
	if len(b.held) < object.BatchSize {
		return nil
	}
	return b.flush()
}

func (b *batch[T]) flush() error {
	held := b.held
	b.held = nil
	return b.process(held)
}
