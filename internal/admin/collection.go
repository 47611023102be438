// Package admin is the logic of the automap command. It knows objects by their markers alone, and needs no model.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/store"
)

// Database is a backend, and the way that keys are spelled in it.
type Database struct {
	Backend  backend.Backend
	Prefix   string
	HashTags bool
	// AllowEmpty says that Prefix is right even for a collection that has objects only under another.
	AllowEmpty bool
	// Warn, if not nil, is told what is suspicious and yet no error.
	Warn func(message string)
}

func (db Database) warn(format string, args ...any) {
	if db.Warn != nil {
		db.Warn(fmt.Sprintf(format, args...))
	}
}

// Collection is the objects of one name in a Database.
type Collection struct {
	// Zeros tells Check, by the name of a unique field, the text of its type's zero value, which many objects may have.
	Zeros map[string]string

	db    Database
	name  string
	store *store.Store
	keys  layout.Collection
	// otherKeys spells the keys with the opposite choice of hash tags.
	otherKeys layout.Collection
}

// Collection checks a name and the prefix. It does no I/O.
func (db Database) Collection(name string) (*Collection, error) {
	s, err := store.New(db.Backend, nil, store.Config{Prefix: db.Prefix, Name: name, HashTags: db.HashTags})
	if err != nil {
		return nil, err
	}
	other, err := layout.NewCollection(db.Prefix, name, !db.HashTags)
	return &Collection{db: db, name: name, store: s, keys: s.Collection, otherKeys: other}, err
}

// Remove deletes an object. If there is none, it clears away what one left behind, and returns ErrNotFound.
func (c *Collection) Remove(ctx context.Context, id string) error {
	existed, err := c.store.Begin(ctx).Delete(id, store.Options{})
	if err == nil && !existed {
		return fault.At(c.keys.Root(id), "", fault.ErrNotFound)
	}
	return err
}

// IDs gives visit the id of each object once, in byte order. To find none while there are some under another prefix,
// or with the opposite choice of hash tags, is ErrInvalid.
func (c *Collection) IDs(ctx context.Context, visit func(id string) error) error {
	var ids spool.Sorter
	defer ids.Reset()
	if err := c.collectIDs(ctx, &ids); err != nil {
		return err
	}
	return ids.Each(func(e spool.Entry) error { return visit(e.Name) })
}

// collectIDs adds the id of each object to ids, and makes sure that the flags hide none in silence.
func (c *Collection) collectIDs(ctx context.Context, ids *spool.Sorter) error {
	found, otherTags := false, false
	// stray is a key in the place of a root, whose id is not spelled as the flags say.
	stray := ""
	err := c.scan(ctx, func(key string) error {
		id, rest, ok := c.keys.Owner(key)
		if ok && rest == "" {
			found = true
			return ids.Add(spool.Entry{Name: id})
		}
		if !strings.Contains(key[len(c.keys.Base()):], ":") {
			stray, otherTags = key, otherTags || c.isOtherRoot(key)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case !found && otherTags:
		return fault.New(fault.ErrInvalid, "%s", c.wrongHashTags())
	case stray != "":
		c.db.warn("keys such as %q are passed over: they differ in --hash-tags, or their ids are not escaped as automap does it", stray)
	}
	if !found {
		return c.confirmEmpty(ctx)
	}
	return nil
}

func (c *Collection) isOtherRoot(key string) bool {
	_, rest, ok := c.otherKeys.Owner(key)
	return ok && rest == ""
}

func (c *Collection) scan(ctx context.Context, visit func(key string) error) error {
	for key, err := range c.db.Backend.Scan(ctx, backend.ScanRequest{Prefix: c.keys.Base()}) {
		if err == nil {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read runs one atomic plan.
func (c *Collection) read(ctx context.Context, ops ...backend.Op) ([]backend.Reply, error) {
	results, err := c.readEach(ctx, [][]backend.Op{ops})
	if err != nil {
		return nil, err
	}
	return results[0].Replies, results[0].Err
}

// readEach runs plans in one round trip. The only error left in a result is that of a key of the wrong type.
func (c *Collection) readEach(ctx context.Context, ops [][]backend.Op) ([]backend.ReadResult, error) {
	if len(ops) == 0 {
		return nil, nil
	}
	plans := make([]backend.ReadPlan, len(ops))
	for i := range plans {
		plans[i].Ops = ops[i]
	}
	results, err := c.db.Backend.Read(ctx, plans...)
	for _, result := range results {
		if result.Err != nil && !isTypeError(result.Err) {
			return nil, result.Err
		}
	}
	return results, err
}

// holds reports whether all the guards hold at one moment. None holds on a key of the wrong type.
func (c *Collection) holds(ctx context.Context, guards ...backend.Op) (bool, error) {
	replies, err := c.read(ctx, guards...)
	if isTypeError(err) {
		return false, nil
	}
	return err == nil && allHold(replies), err
}

// allHold reads the replies to guards.
func allHold(replies []backend.Reply) bool {
	return !slices.ContainsFunc(replies, func(r backend.Reply) bool { return r[0].Text != "1" })
}

// write runs one plan, and reports whether its guards held.
func (c *Collection) write(ctx context.Context, guards []backend.Op, ops ...backend.Op) (bool, error) {
	result, err := c.db.Backend.Write(ctx, backend.WritePlan{Guards: guards, Ops: ops})
	return err == nil && result.Failed == nil, err
}

func op(kind backend.Kind, key string, args ...string) backend.Op {
	return backend.Op{Kind: kind, Key: key, Args: args}
}

func typeIn(reply backend.Reply) backend.KeyType { return backend.KeyType(reply[0].Text) }

// numberIn reads a reply of one integer, or of an absent value, which is 0.
func numberIn(reply backend.Reply) int64 {
	n, _ := layout.ParseInt(reply[0].Text)
	return n
}

func isTypeError(err error) bool {
	_, ok := errors.AsType[*backend.TypeError](err)
	return ok
}

func isBeneath(key, parent string) bool { return strings.HasPrefix(key, parent+":") }

// batch collects values, and hands them on a round trip's worth at a time.
type batch[T any] struct {
	held    []T
	process func([]T) error
}

const batchSize = 100

func (b *batch[T]) add(v T) error {
	if b.held = append(b.held, v); len(b.held) < batchSize {
		return nil
	}
	return b.flush()
}

func (b *batch[T]) flush() error {
	held := b.held
	b.held = nil
	return b.process(held)
}
