// Package admin is the logic of the automap command. It knows objects by their markers alone, and needs no model.
package admin

import (
	"context"
	"errors"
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
}

// Collection is the objects of one name in a Database.
type Collection struct {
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
	return &Collection{db, name, s, s.Collection, other}, err
}

// Remove deletes an object. If there is none, it clears away what one left behind, and returns ErrNotFound.
func (c *Collection) Remove(ctx context.Context, id string) error {
	existed, err := c.store.Begin(ctx).Delete(id, store.Options{})
	if err == nil && !existed {
		return fault.At(c.keys.Root(id), "", fault.ErrNotFound)
	}
	return err
}

// IDs gives visit the id of each object once, in byte order. To find none while there are some with the opposite
// choice of hash tags is ErrInvalid.
func (c *Collection) IDs(ctx context.Context, visit func(id string) error) error {
	var ids spool.Sorter
	defer ids.Reset()
	found, others := false, false
	err := c.scan(ctx, func(key string) error {
		if id, rest, ok := c.keys.Owner(key); ok && rest == "" {
			found = true
			return ids.Add(spool.Entry{Name: id})
		}
		others = others || c.isOtherRoot(key)
		return nil
	})
	switch {
	case err != nil:
		return err
	case found || !others:
		return ids.Each(func(e spool.Entry) error { return visit(e.Name) })
	case c.db.HashTags:
		return fault.New(fault.ErrInvalid, "the keys of %q have no hash tags: drop --hash-tags", c.name)
	}
	return fault.New(fault.ErrInvalid, "the keys of %q have hash tags: add --hash-tags", c.name)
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
