package object

import (
	"errors"
	"maps"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// eachMetaPage gives visit the fields and values of a meta hash, some at a time. One of the wrong type has none.
func eachMetaPage(s *session.Session, root string, r repeats, visit func(page backend.Reply) error) error {
	cursor := &Cursor{Child: document.Child{Place: layout.Place{Key: layout.MetaKey(root), Kind: layout.KindIn(backend.TypeHash)}}}
	cursor.Distinct = r == noRepeats
	for !cursor.Done {
		if err := Advance(s, StepSize/2, cursor); err != nil {
			return err
		}
		if err := visit(cursor.Page); err != nil {
			return err
		}
	}
	return nil
}

// ErrMoved says that a rival has changed or removed an object, or built its manifest, during the work on that.
var ErrMoved = errors.New("the object has changed")

// BuildManifest gives an object a manifest that counts, unless it has one. It keeps the rev, and gives ErrMoved at any
// other. filled holds keys that are known to have had data at that rev. They are listed even if they are missing by now.
func (c *Collection) BuildManifest(s *session.Session, root, rev string, filled []string) error {
	h := &Head{Key: root}
	switch err := Alive(s, root).Ask(h.AskRoot(), c.AskMeta(h)); {
	case err != nil:
		return err
	case !h.Exists() || h.Meta.Rev != rev:
		return ErrMoved
	case h.Meta.ManifestCounts():
		return nil
	}
	// Once the manifest counts, a step that comes late must not take a key that has been evicted off the list.
	guards := []backend.Op{layout.Exists(root), layout.MetaIs(root, layout.Rev, rev), layout.MetaIs(root, layout.Manifest, h.Meta.Manifest)}
	step := func(ops ...backend.Op) error { return stepUnder(s, guards, ops...) }
	// A manifest that was voided may list keys to which no marker leads any more.
	stale := map[string]bool{}
	var entries []layout.Entry
	err := eachMetaPage(s, root, noRepeats, func(page backend.Reply) error {
		entries = append(entries, layout.ParseMeta(page).Entries...)
		for _, key := range layout.ListedKeys(root, page) {
			stale[key] = true
		}
		return nil
	})
	if err == nil {
		err = c.eachBatch(s, h, func(keys []string) error {
			for _, key := range keys {
				delete(stale, key)
			}
			return step(layout.OnManifest(backend.Enlist, root, keys))
		})
	}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(stale)), StepSize) {
		if err == nil {
			err = step(layout.DropFromManifest(root, batch))
		}
	}
	for batch := range slices.Chunk(filled, StepSize) {
		if err == nil {
			err = step(layout.AddToManifest(root, batch))
		}
	}
	if err == nil {
		err = step(layout.ListEntries(root, entries), layout.Op(backend.HSet, layout.MetaKey(root), layout.Manifest, rev))
	}
	if errors.Is(err, errStop) {
		return ErrMoved
	}
	return err
}

// CompleteManifest lists the keys that writers without WithEviction have made, in a manifest that counts. Their live
// writes keep the rev, and so do not void it. The error for an object that it finds lost is ErrNotFound.
func (c *Collection) CompleteManifest(s *session.Session, h *Head) error {
	// known is the latest meta hash that is surely of the object whose walk began, and not of a new one with its id.
	known := h.Meta
	return c.eachBatch(s, h, func(keys []string) error {
		// Each key takes three arguments.
		for batch := range slices.Chunk(keys, StepSize/2) {
			now, unlisted, err := c.findUnlisted(s, h.Key, batch)
			switch {
			case err != nil:
				return err
			case !now.ManifestCounts():
				return ErrMoved
			case now.Remembers(known.Rev):
				known = now
			}
			if len(unlisted) == 0 {
				continue
			}
			// No guard names the rev, which a busy rival would always have moved. Since each key is still there, none
			// that has been evicted is taken off the list.
			err = stepUnder(s, append(unlisted, known.SameObject(h.Key)), layout.OnManifest(backend.Enlist, h.Key, layout.KeysOf(unlisted)))
			if errors.Is(err, errStop) {
				return ErrMoved
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// findUnlisted reads an object's meta hash. For each of the keys that exists and is not listed, it returns the guard
// that it still exists. The error is ErrNotFound if the object has lost one of the keys.
func (c *Collection) findUnlisted(s *session.Session, root string, keys []string) (meta layout.Meta, unlisted []backend.Op, err error) {
	now := Head{Key: root}
	var listed session.Reply
	queries := []session.Query{listed.To(layout.ReadListed(root, keys)), c.AskMeta(&now)}
	types := make([]session.Reply, len(keys))
	for i, key := range keys {
		queries = append(queries, types[i].To(layout.Op(backend.Type, key)))
	}
	if err := c.Reader(s, root).Ask(queries...); err != nil {
		return meta, nil, err
	}
	for i, key := range keys {
		if types[i].Exists() && !listed.Values[i].Present {
			unlisted = append(unlisted, layout.HasType(key, types[i].KeyType()))
		}
	}
	return now.Meta, unlisted, nil
}

// eachBatch gives visit the keys beneath a root, StepSize at a time.
func (c *Collection) eachBatch(s *session.Session, h *Head, visit func(keys []string) error) error {
	batches := batcher{flush: visit}
	if err := c.eachKey(s, h.Key, h.Root, mayRepeat, func(keys []string, _ int) error { return batches.add(keys) }); err != nil {
		return err
	}
	return batches.finish()
}

// FindEvicted returns the name of a key that the object's manifest lists and that is missing, or "" if there is none.
// It changes nothing, and needs no WithEviction.
func (c *Collection) FindEvicted(s *session.Session, root string) (name string, err error) {
	readOnly := *c
	readOnly.Evicts, readOnly.Discard = true, func(_ *session.Session, _, missing string) error {
		name = missing
		return nil
	}
	err = eachMetaPage(s, root, mayRepeat, func(page backend.Reply) error { return readOnly.CheckKeys(s, root, layout.ListedKeys(root, page)) })
	if errors.Is(err, fault.ErrNotFound) {
		return name, nil
	}
	return "", err
}
